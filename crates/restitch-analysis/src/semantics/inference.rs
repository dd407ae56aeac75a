//! Type arguments that a call leaves out, and the types that a lambda gets from its place.

use restitch_core::Language;
use restitch_ir::{ExprId, ExprKind, MethodIdx, Modifiers, Name};
use smallvec::SmallVec;

use super::overloads::Match;
use super::{Semantics, Target};
use crate::signature::position_of;
use crate::{Class, Signature, Type};

/// What a functional interface or a delegate takes and gives.
pub(super) struct Function {
    pub(super) params: SmallVec<[Type; 2]>,
    pub(super) returns: Option<Type>,
}

/// All that a call says of its callee's type parameters, apart from its arguments.
#[derive(Clone, Copy)]
pub(super) struct Context<'c> {
    pub(super) holder: &'c Type,
    pub(super) type_args: &'c [restitch_ir::TypeRef],
    pub(super) expected: &'c Type,
}

/// An unknown type here means that the arguments disagree.
type Bindings = SmallVec<[(Name, Type); 2]>;

impl Semantics<'_> {
    /// `declared`, a type in the signature of `callee`, as this call sees it.
    pub(super) fn instantiate(&self, declared: &Type, callee: &Match, context: Context) -> Type {
        if !declared.has_variables() {
            return declared.clone();
        }
        let (signature, bindings) = (callee.signature, self.infer(callee, context));
        let of_call = |name| {
            let bound = bindings.iter().find(|it| it.0 == name).map(|it| it.1.clone());
            signature.bound_of(name).map(|_| bound.unwrap_or_default())
        };
        let ty = self.seen_through(context.holder, signature.owner, declared.clone(), &of_call);
        ty.or_else(|| {
            let Class::Variable(name) = declared.class else { return Type::UNKNOWN };
            let owner = self.project.library().binary(signature.owner);
            let is_self = owner.zip(position_of(name)).is_some_and(|(it, at)| it.is_self_type(at));
            if is_self { context.holder.clone() } else { Type::UNKNOWN }
        })
    }

    /// The type `declared` of a member of `owner`, with the type arguments of `holder` filled in.
    pub(super) fn seen_through(
        &self,
        holder: &Type,
        owner: Class,
        declared: Type,
        of_call: &dyn Fn(Name) -> Option<Type>,
    ) -> Type {
        if !declared.has_variables() {
            return declared;
        }
        let owner = self.project.upcast(holder, owner).unwrap_or_default();
        declared.substitute(&|name| {
            of_call(name).or_else(|| self.project.argument(&owner, name)).unwrap_or_default()
        })
    }

    pub(super) fn function(&self, ty: &Type) -> Option<Function> {
        if self.project.is_exactly(ty.class, "System.Linq.Expressions.Expression") {
            return self.function(ty.args().first()?);
        }
        let signature = self.project.function(ty)?;
        let seen = |it: &Type| self.seen_through(ty, signature.owner, it.clone(), &|_| None);
        Some(Function {
            params: signature.params.iter().map(|it| seen(&it.ty)).collect(),
            returns: signature.returns.as_ref().map(seen),
        })
    }

    /// What calling a lambda that has been read gives; `None` for nothing.
    pub(super) fn value_of_lambda(&self, lambda: MethodIdx) -> Option<Type> {
        let result = self.results.get(&lambda).cloned().flatten();
        if !self.file[lambda].modifiers.has(Modifiers::ASYNC) {
            return result;
        }
        let task = self.project.library().class(Language::CSharp, "System.Threading.Tasks.Task");
        Some(Type::new(task.unwrap_or_default(), Vec::from_iter(result)))
    }

    fn infer(&self, callee: &Match, context: Context) -> Bindings {
        let (signature, mut bindings) = (callee.signature, Bindings::new());
        if signature.variables.is_empty() {
            return bindings;
        }
        let written = signature.variables.iter().rev().zip(context.type_args.iter().rev());
        bindings.extend(written.map(|(&(name, _), written)| (name, self.resolve(written))));
        if bindings.len() == signature.variables.len() {
            return bindings;
        }
        for (at, slot) in callee.slots.iter().enumerate().filter(|it| it.1.param.has_variables()) {
            let (declared, actual) = match self.file[slot.value].kind {
                ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => {
                    let Some(wanted) = self.function(slot.param).and_then(|it| it.returns) else {
                        continue;
                    };
                    (wanted, self.result_of_function(slot.value))
                }
                _ if at == 0 && callee.is_on_receiver => {
                    (slot.param.clone(), self.receiver_type(slot.value))
                }
                _ => (slot.param.clone(), self.type_of(slot.value).clone()),
            };
            self.unify(&declared, &actual, signature, true, &mut bindings);
        }
        // As `T` in `sorted(comparing(it -> it.name))`, where no argument tells it.
        let (returns, expected) = (signature.result(), context.expected);
        if let Some(seen) =
            self.project.upcast(&returns, expected.class).filter(|it| !it.args().is_empty())
        {
            self.unify(&seen, expected, signature, false, &mut bindings);
        }
        bindings
    }

    /// `is_value` where a value of `actual` is passed as a `declared`, so that another may widen it.
    fn unify(
        &self,
        declared: &Type,
        actual: &Type,
        callee: &Signature,
        is_value: bool,
        bindings: &mut Bindings,
    ) {
        let project = self.project;
        match declared.class {
            _ if actual.is_unknown() || !declared.has_variables() => {}
            Class::Variable(name) if callee.bound_of(name).is_some() => {
                let actual = Type::new(self.boxed(actual.class), actual.args().to_vec());
                match bindings.iter_mut().find(|it| it.0 == name) {
                    None => bindings.push((name, actual)),
                    Some((_, known))
                        if !is_value || project.is_subclass(actual.class, known.class) => {}
                    Some((_, known)) if project.is_subclass(known.class, actual.class) => {
                        *known = actual
                    }
                    Some((_, known)) => *known = Type::UNKNOWN,
                }
            }
            class => {
                // An array converts to a span of its elements.
                let as_span = || (actual.class == self.basics.array).then(|| actual.clone());
                let Some(seen) = project.upcast(actual, class).or_else(as_span) else { return };
                for (declared, actual) in declared.args().iter().zip(seen.args()) {
                    self.unify(declared, actual, callee, false, bindings);
                }
            }
        }
    }

    /// Of a lambda that has been read, or of a method reference whose overloads agree.
    fn result_of_function(&self, function: ExprId) -> Type {
        match self.file[function].kind {
            ExprKind::Lambda(lambda) if self.results.contains_key(&lambda) => {
                self.value_of_lambda(lambda).unwrap_or_default()
            }
            ExprKind::MethodRef { object, name } if name == "new" => self.type_of(object).clone(),
            ExprKind::MethodRef { object, name } => {
                let holder = self.type_of(object);
                let result = |it: &Signature| match it.variables.is_empty() {
                    true => self.seen_through(holder, it.owner, it.result(), &|_| None),
                    false => Type::UNKNOWN,
                };
                let component = || match self.find_field(holder, name) {
                    Some((ty, Target::Field(_))) => ty,
                    _ => Type::UNKNOWN,
                };
                agreed(self.methods_of(holder, name).map(result)).or_else(component)
            }
            _ => Type::UNKNOWN,
        }
    }
}

/// What all of `types` have in common.
pub(super) fn agreed(types: impl Iterator<Item = Type>) -> Type {
    fn common(a: Type, b: Type) -> Type {
        match () {
            () if a == b => a,
            () if a.class != b.class => Type::UNKNOWN,
            () if a.args().len() != b.args().len() => a.class.into(),
            () => Type::new(
                a.class,
                a.args().iter().zip(b.args()).map(|(a, b)| common(a.clone(), b.clone())).collect(),
            ),
        }
    }
    types.reduce(common).unwrap_or_default()
}
