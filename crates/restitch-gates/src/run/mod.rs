//! What a member does, supposing that the value of a finding is null, or that it is not.
//!
//! This is a walk of the tree in the order of execution, which follows only the tests of that one
//! value. It is no proof: it is run on both sides of a patch, so that its errors cancel out.

mod condition;
mod exprs;
mod stmts;

use restitch_analysis::Semantics;
use restitch_ir::{ExprId, ExprKind, File, LocalId, Name, StmtId};

pub(super) use self::condition::null_test;
use super::calls::called_delegate;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Suppose {
    Nothing,
    Null,
    NotNull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    /// A call whose result is dropped, so it is there for its effect.
    Command,
    /// A call whose result is used, and that may have an effect too.
    Call,
    /// A call that is known, or named, to change nothing.
    Query,
    Close,
    /// Of a field, property or element.
    Write,
    /// `++` or `--` of a local variable.
    Count,
    Throw,
    Yield,
    Lock,
    /// A number, a truth value, or an arithmetic or ordering operator.
    Constant,
    /// A read of the value, other than to test it for null.
    Use,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only after a jump or an exception.
    Ended,
    Reached,
    /// A test of the value leads past it, and the run goes on or returns as if all were well.
    Skipped,
}

#[derive(Debug, Clone)]
pub(super) struct Effect {
    pub(super) action: Action,
    /// Of the method, field, exception or constant.
    pub(super) name: String,
    /// The variable that it acts on, or that its chain of calls starts from.
    pub(super) object: Option<Name>,
    pub(super) code: String,
    pub(super) reach: Reach,
    /// The conditions that it depends on, other than tests of the value.
    pub(super) conditions: Vec<String>,
    /// The exceptions that are caught around it and not thrown again.
    pub(super) swallowed: Vec<Name>,
    /// Its statement uses the value, or something made from it.
    pub(super) related: bool,
    /// It is in a lambda, which may run later or never.
    pub(super) deferred: bool,
    /// It only deals with a failure to close.
    pub(super) cleanup: bool,
    pub(super) in_project: bool,
}

#[derive(Debug, Default)]
pub(super) struct Run {
    pub(super) effects: Vec<Effect>,
    /// The parts of every condition.
    pub(super) conditions: Vec<String>,
    /// The types of each `catch` that does not throw again.
    pub(super) swallowing: Vec<Name>,
    /// What the member's own tests do with a null: the first statement of each such branch.
    pub(super) fallbacks: Vec<String>,
    /// The statements that are reached.
    pub(super) statements: Vec<String>,
    /// Jumps out of a loop over a collection, taken because one element gave a null.
    pub(super) abandoned_loops: Vec<String>,
    /// The `return` statements that the supposition chose.
    pub(super) returns: Vec<String>,
    /// The value flows into other variables.
    pub(super) spreads: bool,
    pub(super) null_tests: usize,
}

impl Run {
    /// Of `members` together, so that code may move between them. `subjects` are [`spelling`]s.
    pub(super) fn of<'a>(
        members: impl Iterator<Item = &'a Semantics<'a>>,
        subjects: &[String],
        suppose: Suppose,
    ) -> Self {
        let mut run = Self::default();
        for semantics in members {
            let context = Context::default();
            let (aliases, derived, file) = (Vec::new(), Vec::new(), semantics.file);
            let reach = Reach::Reached;
            let mut walker = Walker {
                semantics,
                file,
                subjects,
                suppose,
                aliases,
                derived,
                reach,
                context,
                conditions: Vec::new(),
                returned: false,
                run,
            };
            walker.member();
            run = walker.run;
        }
        run
    }
}

struct Walker<'a> {
    semantics: &'a Semantics<'a>,
    file: &'a File,
    subjects: &'a [String],
    suppose: Suppose,
    /// Variables that were given the value, and those that were given something made from it.
    aliases: Vec<LocalId>,
    derived: Vec<LocalId>,
    reach: Reach,
    conditions: Vec<String>,
    /// The supposition chose a `return`, which the end of a loop does not undo.
    returned: bool,
    context: Context,
    run: Run,
}

/// What holds inside a part of the tree, and ends with it.
#[derive(Debug, Clone, Default)]
struct Context {
    /// In a branch that the supposition chose.
    decided: bool,
    related: bool,
    deferred: bool,
    cleanup: bool,
    swallowed: Vec<Name>,
    /// The nearest loop, if it runs over a collection.
    each: Option<StmtId>,
}

impl Walker<'_> {
    fn within<T>(
        &mut self,
        change: impl FnOnce(&mut Context),
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.context.clone();
        change(&mut self.context);
        let result = walk(self);
        self.context = outer;
        result
    }

    fn record(&mut self, action: Action, name: &str, code: &str) -> &mut Effect {
        let Context { related, deferred, cleanup, .. } = self.context;
        let index = self.run.effects.len();
        self.run.effects.push(Effect {
            action,
            name: name.to_owned(),
            object: None,
            code: super::one_line(code),
            reach: self.reach,
            conditions: self.conditions.clone(),
            swallowed: self.context.swallowed.clone(),
            related,
            deferred,
            cleanup,
            in_project: false,
        });
        &mut self.run.effects[index]
    }

    fn is_subject(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        match &self.file[expr].kind {
            ExprKind::Local(local) if self.aliases.contains(local) => true,
            ExprKind::Assign { op: None, target, value } => {
                self.is_subject(*target) || self.is_subject(*value)
            }
            _ => is_spelled(self.file, expr, self.subjects),
        }
    }

    fn calls_subject(&self, expr: ExprId) -> bool {
        called_delegate(self.semantics, expr)
            .is_some_and(|it| self.subjects.contains(&spelling(it)))
    }

    fn mentions_subject(&self, expr: ExprId) -> bool {
        self.file.exprs_in(expr).into_iter().any(|inner| {
            let is_derived = |local| self.derived.contains(&local);
            self.is_subject(inner)
                || self.calls_subject(inner)
                || matches!(self.file[inner].kind, ExprKind::Local(it) if is_derived(it))
        })
    }
}

/// Code without what two spellings of one value may differ in: blanks, `this.`, `?.` and `!`.
pub(super) fn spelling(code: &str) -> String {
    let compact: String = code.split_whitespace().collect();
    compact.replace("?.", ".").replace("!.", ".").trim_start_matches("this.").to_owned()
}

pub(super) fn is_spelled(file: &File, expr: ExprId, subjects: &[String]) -> bool {
    let code = file.text(expr);
    let ends_alike = |subject: &String| subject.as_bytes().last() == code.as_bytes().last();
    subjects.iter().any(ends_alike) && subjects.contains(&spelling(code))
}

/// The variable or field that `expr` is, or that its chain of members and calls starts from.
pub(super) fn root_name(file: &File, expr: ExprId) -> Option<Name> {
    match &file[file.peel(expr)].kind {
        ExprKind::Local(local) => Some(file[*local].name),
        ExprKind::Name(name) => Some(*name),
        ExprKind::Member { object, name, .. } => root_name(file, *object).or(Some(*name)),
        ExprKind::Index { object, .. } | ExprKind::Cast { value: object, .. } => {
            root_name(file, *object)
        }
        ExprKind::Call(call) => root_name(file, call.receiver?),
        _ => None,
    }
}
