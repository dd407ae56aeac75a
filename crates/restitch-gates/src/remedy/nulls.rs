//! The value is still used in the same way, and a guard that was not there stands before the use.

use restitch_analysis::{Convention, Semantics};
use restitch_ir::{ArgMode, BinaryOp, ExprId, ExprKind, File, Literal, Node, Parents, StmtKind};

use super::stores;
use crate::calls::{called_delegate, classify};
use crate::change::exprs_of;
use crate::run::{Action, is_spelled, null_test, spelling};
use crate::surplus;

/// Words in the names of calls that test their argument for null, in lower case.
const TESTING_WORDS: [&str; 5] = ["null", "empty", "blank", "hastext", "haslength"];
/// And of those that give something else for a null.
const REPLACING_WORDS: [&str; 4] = ["getordefault", "orelse", "nonnull", "ifabsent"];

pub(super) fn mends(old: &Semantics, new: &Semantics, site: ExprId) -> bool {
    let subject = spelling(called_delegate(old, site).unwrap_or(old.file.text(site)));
    let mut sources = vec![subject.clone()];
    let is_null = |value: ExprId| matches!(old.file[value].kind, ExprKind::Literal(Literal::Null));
    let given =
        stores(old).into_iter().filter(|(name, value)| *name == subject && !is_null(*value));
    sources.extend(given.map(|(_, value)| spelling(old.file.text(value))));
    let [old, new] = [old, new].map(|member| Value::new(member, &sources));
    let usage = old.usage(site);
    !surplus(new.guards_of_uses(usage), old.guards_of_uses(usage)).is_empty()
}

/// The value that may be null, on one side of the edit.
struct Value<'a> {
    member: &'a Semantics<'a>,
    file: &'a File,
    parents: Parents,
    exprs: Vec<ExprId>,
    stores: Vec<(String, ExprId)>,
    /// Its spellings: what makes it, and the variables that hold it.
    names: Vec<String>,
}

impl<'a> Value<'a> {
    fn new(member: &'a Semantics<'a>, sources: &[String]) -> Self {
        let (file, stores) = (member.file, stores(member));
        let holders = stores.iter().filter(|&&(_, value)| is_spelled(file, value, sources));
        let names = sources.iter().chain(holders.map(|(name, _)| name)).cloned().collect();
        Self { member, file, parents: Parents::new(file), exprs: exprs_of(member), stores, names }
    }

    fn is(&self, expr: ExprId) -> bool {
        let delegate = called_delegate(self.member, expr).map(spelling);
        is_spelled(self.file, self.file.peel(expr), &self.names)
            || delegate.is_some_and(|name| self.names.contains(&name))
    }

    /// The member that is used on `expr`, or the method that it is passed to.
    fn usage(&self, expr: ExprId) -> &'static str {
        if called_delegate(self.member, expr).is_some() {
            return "Invoke";
        }
        match self.user(expr).map(|user| &self.file[user].kind) {
            Some(ExprKind::Member { name, .. }) => name.as_str(),
            Some(ExprKind::Call(call)) => call.name.as_str(),
            Some(ExprKind::Invoke { .. }) => "Invoke",
            Some(ExprKind::Index { .. }) => "[]",
            Some(ExprKind::New(_)) => "new",
            _ => "",
        }
    }

    /// The expression that takes the value of `expr`.
    fn user(&self, expr: ExprId) -> Option<ExprId> {
        self.expressions_around(expr).find(|&outer| {
            self.file.peel(outer) == outer
                && !matches!(self.file[outer].kind, ExprKind::Binary { op: BinaryOp::Coalesce, .. })
        })
    }

    fn expressions_around(&self, expr: ExprId) -> impl Iterator<Item = ExprId> {
        self.parents.ancestors(expr).map_while(|node| match node {
            Node::Expr(outer) => Some(outer),
            Node::Stmt(_) => None,
        })
    }

    fn guards_of_uses(&self, usage: &str) -> Vec<String> {
        let tests: Vec<_> = self.exprs.iter().copied().filter(|&it| self.is_test(it)).collect();
        let is_use = |&&expr: &&ExprId| {
            self.is(expr) && self.usage(expr) == usage && !self.is_only_named(expr)
        };
        let guards = |&used: &ExprId| {
            let start = self.file.range(used).start;
            let before = tests.iter().filter(move |&&test| self.file.range(test).end <= start);
            let tested = before.filter_map(move |&test| self.protection(test, used));
            let defaults = self.stores.iter().filter(move |&(name, value)| {
                let is_earlier = self.file.range(*value).end <= start;
                is_earlier && self.names.contains(name) && self.has_default(*value)
            });
            let defaults = defaults.map(|_| "default".to_owned());
            tested.chain(defaults).chain(self.tolerance(used).map(String::from))
        };
        self.exprs.iter().filter(is_use).flat_map(guards).collect()
    }

    /// Whether `expr` is the operand of a test or the target of a store, and so no use.
    fn is_only_named(&self, expr: ExprId) -> bool {
        self.user(expr).is_some_and(|user| match self.file[user].kind {
            ExprKind::Assign { target, .. } => target == expr,
            ExprKind::Call(_) | ExprKind::Member { .. } => false,
            _ => null_test(self.member, user).is_some(),
        })
    }

    /// How the use itself copes with a null.
    fn tolerance(&self, used: ExprId) -> Option<&'static str> {
        let is_default = |outer: ExprId| match self.file[outer].kind {
            ExprKind::Binary { op: BinaryOp::Coalesce, left, .. } => left == used,
            _ => false,
        };
        if self.expressions_around(used).next().is_some_and(is_default) {
            return Some("??");
        }
        match &self.file[self.user(used)?].kind {
            ExprKind::Member { conditional: true, .. }
            | ExprKind::Index { conditional: true, .. } => Some("?."),
            ExprKind::Call(call) if call.receiver == Some(used) => call.conditional.then_some("?."),
            ExprKind::Call(call) if call.name.to_lowercase().starts_with("equals") => {
                Some("equals")
            }
            _ => None,
        }
    }

    fn has_default(&self, value: ExprId) -> bool {
        match &self.file[self.file.peel(value)].kind {
            ExprKind::Binary { op: BinaryOp::Coalesce, .. } => true,
            ExprKind::Call(call) => has_any(&call.name, &REPLACING_WORDS),
            _ => false,
        }
    }

    /// Whether `expr` tells if the value is null, or refuses it then.
    fn is_test(&self, expr: ExprId) -> bool {
        if null_test(self.member, expr).is_some_and(|test| self.is(test.value)) {
            return true;
        }
        match &self.file[expr].kind {
            &ExprKind::Member { object, conditional, .. } => conditional && self.is(object),
            ExprKind::Is { value, .. } => {
                let cast = format!("{}as", spelling(self.file.text(*value)));
                self.names.iter().any(|name| name.starts_with(&cast))
            }
            ExprKind::Call(call) => {
                let tests = has_any(&call.name, &TESTING_WORDS);
                let is_tested = |arg: &restitch_ir::Arg| match self.file[arg.value].kind {
                    ExprKind::Declare(local) => {
                        self.names.iter().any(|name| self.file[local].name == name.as_str())
                    }
                    _ => (tests || arg.mode == ArgMode::Out) && self.is(arg.value),
                };
                let map = call.receiver.filter(|_| has_any(&call.name, &["containskey"]));
                let lookup = map.map(|map| format!("{}.get(", spelling(self.file.text(map))));
                call.args.iter().any(is_tested)
                    || lookup.is_some_and(|it| self.names.iter().any(|name| name.starts_with(&it)))
            }
            _ => false,
        }
    }

    /// The condition that holds `test`, if it decides whether `used` is reached with a null.
    fn protection(&self, test: ExprId, used: ExprId) -> Option<String> {
        let (file, place) = (self.file, self.file.range(used));
        let is_logic = |&outer: &ExprId| {
            matches!(
                file[outer].kind,
                ExprKind::Binary { .. } | ExprKind::Unary { .. } | ExprKind::Paren(_)
            )
        };
        let condition = self.expressions_around(test).take_while(is_logic).last().unwrap_or(test);
        let holder = self.parents.of(condition)?;
        let protects = match holder {
            _ if file.range(condition).contains(place) => true,
            Node::Stmt(stmt) => match file[stmt].kind {
                StmtKind::If { .. } => file.range(stmt).contains(place) || self.deals_with(holder),
                StmtKind::While { .. } | StmtKind::For(_) => file.range(stmt).contains(place),
                StmtKind::Expr(_) => self.refuses(condition),
                _ => false,
            },
            Node::Expr(outer) => match file[outer].kind {
                ExprKind::Conditional { .. } => {
                    file.range(outer).contains(place) || self.is_stored(outer)
                }
                _ => self.refuses(outer),
            },
        };
        protects.then(|| spelling(file.text(condition)))
    }

    /// An assertion is left out of the builds that users run, and so mends nothing.
    fn refuses(&self, expr: ExprId) -> bool {
        let library = self.member.project.library();
        matches!(&self.file[expr].kind, ExprKind::Call(call)
            if library.follows(Convention::Checks, &call.name) && !has_any(&call.name, &["assert"]))
    }

    fn is_stored(&self, value: ExprId) -> bool {
        self.stores.iter().any(|(name, stored)| *stored == value && self.names.contains(name))
    }

    /// Whether a branch leaves, or replaces the value.
    fn deals_with(&self, branches: Node) -> bool {
        let mut deals = false;
        self.file.walk(branches, &mut |node| {
            deals |= match node {
                Node::Stmt(stmt) => matches!(
                    self.file[stmt].kind,
                    StmtKind::Return(_)
                        | StmtKind::Throw(_)
                        | StmtKind::Break(_)
                        | StmtKind::Continue(_)
                ),
                Node::Expr(expr) => {
                    self.is_stored(expr)
                        || self.refuses(expr)
                        || matches!(classify(self.member, expr, true), Some((Action::Throw, _)))
                }
            };
            !deals
        });
        deals
    }
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}
