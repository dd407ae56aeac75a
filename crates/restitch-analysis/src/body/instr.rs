//! The instructions of a body.

use restitch_ir::{ArgMode, BinaryOp, ExprId, LocalId, MethodIdx, Name, UnaryOp};
use smallvec::SmallVec;

use super::Var;
use crate::{Class, FieldId, Handover, Inputs, NullCause, NullUse, Target};

#[derive(Debug)]
pub struct Instr {
    pub op: Op,
    pub expr: ExprId,
}

#[derive(Debug)]
pub enum Op {
    Set {
        to: Var,
        value: Value,
    },
    Load {
        to: Var,
        from: Place,
    },
    Store {
        to: Place,
        value: Var,
    },
    /// A cell of an array; `index` is `None` for one of several dimensions.
    LoadElement {
        to: Var,
        array: Var,
        index: Option<Var>,
    },
    /// Also an entry of a collection initialiser, which has no index.
    StoreElement {
        array: Var,
        index: Option<Var>,
        value: Var,
    },
    /// Never `!` or a step, which are branches and a `Binary`.
    Unary {
        to: Var,
        op: UnaryOp,
        value: Var,
    },
    /// Arithmetic, bits, or the `+` of strings. In C# it may be a class's own operator.
    Binary {
        to: Var,
        op: BinaryOp,
        left: Var,
        right: Var,
    },
    Compare {
        to: Var,
        op: BinaryOp,
        left: Var,
        right: Var,
    },
    /// `explicit` tells the author's own test from one that `?.`, `??` or a pattern implies.
    IsNull {
        to: Var,
        value: Var,
        explicit: bool,
    },
    /// The class is unknown where a C# object is converted to `bool`.
    IsType {
        to: Var,
        value: Var,
        class: Class,
    },
    /// C#'s `as`, where it can fail.
    As {
        to: Var,
        value: Var,
        class: Class,
    },
    Cast {
        to: Var,
        value: Var,
        class: Class,
    },
    Compose {
        to: Var,
        kind: Composite,
        parts: Box<[Var]>,
    },
    Closure(Box<Closure>),
    /// Throws if `value` is null. It stands before the load, store or call that needs the value.
    Dereference {
        value: Var,
        usage: NullUse,
    },
    Call(Box<Call>),
    /// The test of a for-each loop, before its `first` round or after any.
    HasNext {
        to: Var,
        of: Var,
        first: bool,
    },
    Next {
        to: Var,
        of: Var,
    },
    /// A LINQ query, which reads `of` when it is consumed.
    Query {
        to: Var,
        of: Var,
    },
    /// The value goes where the graph does not follow it.
    HandOver {
        value: Var,
        how: Handover,
    },
    /// The end of a `using` or try-with-resources.
    Dispose {
        value: Var,
        class: Class,
    },
    /// The start of a `synchronized` or `lock` statement.
    Lock(Var),
    Unlock(Var),
    /// The condition of an `assert` is false. The path goes on, as it does with assertions off.
    AssertionFails,
    /// C#'s postfix `!`, which checks nothing.
    Vouch(Var),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Copy(Var),
    /// A local that a closure assigns, so that it may change at any time.
    Shared(Var),
    /// What the graph cannot express. It may have run any code.
    Opaque,
    /// An argument that is left out, an `out` argument, `default`, or a part of a tuple.
    Unknown,
    /// A fraction, a long text, or a type's name; the source says which.
    NotNull,
    /// The exception that the enclosing `catch` has taken.
    Caught,
    Null,
    /// The null of a `?.` whose receiver, in this variable, is null.
    SkippedChain(Var),
    /// Also the truth values, as 0 and 1.
    Int(i64),
    /// A string or character as it is spelt, with its quotes.
    Text(Name),
    /// An enum member, a class literal, or what is named like a constant of an unknown class.
    Constant(Name),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Composite {
    /// Of these elements.
    Array,
    /// Of these dimensions.
    SizedArray,
    /// Of so many elements that they are evaluated and handed over, but not listed.
    LongArray,
    Tuple,
    /// An interpolated string, with the values of its holes.
    Text,
}

/// A lambda, a method reference, or the instance of an anonymous class.
#[derive(Debug)]
pub struct Closure {
    pub to: Var,
    pub lambda: Option<MethodIdx>,
    /// The object of a method reference, or the anonymous instance.
    pub object: Option<Var>,
    pub captured: Box<[(LocalId, Var)]>,
}

/// A field, or a property with no code that the project has.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// `None` for a static field.
    pub object: Option<Var>,
    pub name: Name,
    /// The name of the class that declares it, so that `A.name` is not `B.name`. For an unknown
    /// static member it is the class as written, and for any other unknown member it is empty.
    pub owner: Name,
    pub field: Option<FieldId>,
    /// Why a library's member may be null.
    pub absence: Option<NullCause>,
}

#[derive(Debug)]
pub struct Call {
    pub result: Var,
    /// Never `Extension`: such a call is a `Method` whose first argument is the receiver. A
    /// `Field` is an abstract property or indexer.
    pub target: Target,
    /// `new` for a constructor, `this[]` for an indexer, `Invoke` for a delegate, and `await`.
    pub name: Name,
    pub form: CallForm,
    /// `None` for a static method.
    pub receiver: Option<Argument>,
    /// For a method of the project, in the order of its parameters.
    pub args: SmallVec<[Argument; 2]>,
    /// Of the awaited value, if the call is awaited.
    pub returns: Class,
    pub awaited: bool,
    /// Why a library's result may be null, and the arguments for which it is likely to refuse null.
    pub absence: Option<NullCause>,
    pub refuses_null: Inputs,
    /// The field that it gets or sets, if Lombok writes the method.
    pub accessor_of: Option<FieldId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CallForm {
    Virtual,
    /// Through `super` or `base`, so that no override runs.
    Direct,
    Property,
    /// Of a property or indexer. The last argument is the value.
    Setter,
    New,
    /// One constructor's call of another.
    Chained,
}

/// After the call, the variable of an `out` or `ref` argument is stored where it came from.
#[derive(Debug, Clone, Copy)]
pub struct Argument {
    pub var: Var,
    pub expr: ExprId,
    pub class: Class,
    pub mode: ArgMode,
    pub label: Option<Name>,
}

impl Call {
    /// The receiver as 0, or an argument from 1.
    pub fn input(&self, input: usize) -> Option<&Argument> {
        input.checked_sub(1).map_or(self.receiver.as_ref(), |position| self.args.get(position))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Argument> {
        self.receiver.iter().chain(&self.args)
    }
}

impl Op {
    /// The variable that takes its result. A call also sets its `out` and `ref` arguments.
    pub fn result(&self) -> Option<Var> {
        match *self {
            Self::Set { to, .. }
            | Self::Load { to, .. }
            | Self::LoadElement { to, .. }
            | Self::Unary { to, .. }
            | Self::Binary { to, .. }
            | Self::Compare { to, .. }
            | Self::IsNull { to, .. }
            | Self::IsType { to, .. }
            | Self::As { to, .. }
            | Self::Cast { to, .. }
            | Self::Compose { to, .. }
            | Self::HasNext { to, .. }
            | Self::Next { to, .. }
            | Self::Query { to, .. } => Some(to),
            Self::Closure(ref closure) => Some(closure.to),
            Self::Call(ref call) => Some(call.result),
            Self::Store { .. }
            | Self::StoreElement { .. }
            | Self::Dereference { .. }
            | Self::HandOver { .. }
            | Self::Dispose { .. }
            | Self::Lock(_)
            | Self::Unlock(_)
            | Self::AssertionFails
            | Self::Vouch(_) => None,
        }
    }

    pub fn writes(&self, var: Var) -> bool {
        let is_output = |arg: &Argument| arg.var == var && arg.mode != ArgMode::Value;
        self.result() == Some(var)
            || matches!(self, Self::Call(call) if call.args.iter().any(is_output))
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(Var)) {
        let reads = match *self {
            Self::Set { value, .. } => match value {
                Value::Copy(from) | Value::Shared(from) | Value::SkippedChain(from) => {
                    [Some(from), None, None]
                }
                _ => return,
            },
            Self::Load { from, .. } => [from.object, None, None],
            Self::Store { to, value } => [to.object, Some(value), None],
            Self::LoadElement { array, index, .. } => [Some(array), index, None],
            Self::StoreElement { array, index, value } => [Some(array), index, Some(value)],
            Self::Binary { left, right, .. } | Self::Compare { left, right, .. } => {
                [Some(left), Some(right), None]
            }
            Self::Unary { value, .. }
            | Self::IsNull { value, .. }
            | Self::IsType { value, .. }
            | Self::As { value, .. }
            | Self::Cast { value, .. }
            | Self::Dereference { value, .. }
            | Self::HasNext { of: value, .. }
            | Self::Next { of: value, .. }
            | Self::Query { of: value, .. }
            | Self::HandOver { value, .. }
            | Self::Dispose { value, .. }
            | Self::Lock(value)
            | Self::Unlock(value)
            | Self::Vouch(value) => [Some(value), None, None],
            Self::Compose { ref parts, .. } => return parts.iter().copied().for_each(visit),
            Self::Closure(ref closure) => {
                closure.captured.iter().for_each(|&(_, var)| visit(var));
                [closure.object, None, None]
            }
            Self::Call(ref call) => return call.inputs().for_each(|arg| visit(arg.var)),
            Self::AssertionFails => return,
        };
        reads.into_iter().flatten().for_each(visit);
    }
}
