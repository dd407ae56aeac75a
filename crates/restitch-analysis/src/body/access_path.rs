//! What a variable stands for at a point, as a root and the fields read from it.

use restitch_ir::Name;
use smallvec::SmallVec;

use super::{ControlFlow, Definition, Op, Point, Value, Var};

/// Copies and loads that are followed back.
const MAX_STEPS: usize = 16;

/// Two equal paths are the same value, unless one of their fields is assigned in between.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AccessPath {
    pub root: Root,
    /// Each as its declaring class and its name, as in a [`Place`](super::Place).
    pub fields: SmallVec<[(Name, Name); 2]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Root {
    /// The first field is static.
    Static,
    /// `this`, a parameter or a captured local, as it was on entry.
    Entry(Var),
    /// The result of a call, a creation or any other instruction.
    Result(Point),
    /// A variable that holds the value of one of several assignments.
    Either(Var, Vec<Definition>),
}

impl ControlFlow<'_> {
    /// The value of `var` just before `at`, seen through copies, casts and loads.
    pub fn access_path(&self, mut var: Var, mut at: Point) -> AccessPath {
        let mut fields = SmallVec::new();
        let mut steps = 0..MAX_STEPS;
        let root = loop {
            if var == Var::THIS {
                break Root::Entry(var);
            }
            let definitions = self.reaching_definitions(var, at);
            at = match *definitions {
                [Definition::Entry] => break Root::Entry(var),
                [Definition::At(only)] => only,
                _ => break Root::Either(var, definitions),
            };
            var = match self.body.instr(at).filter(|_| steps.next().is_some()).map(|it| &it.op) {
                Some(
                    &(Op::Set { value: Value::Copy(from), .. } | Op::Cast { value: from, .. }),
                ) => from,
                Some(Op::Load { from, .. }) => {
                    fields.insert(0, (from.owner, from.name));
                    let Some(object) = from.object else { break Root::Static };
                    object
                }
                _ => break Root::Result(at),
            };
        };
        AccessPath { root, fields }
    }
}
