//! The instructions other than calls.

use restitch_analysis::body::{Closure, Composite, Instr, Op, Value, Var};
use restitch_analysis::{Class, Handover, MethodId, NullUse, Trait};
use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, Modifiers, Name, UnaryOp};

use super::frame::Frame;
use super::models::simple_name;
use super::path::Lambda;
use super::{End, EventKind, Head, Path, Term};
use crate::wording::one_line;

/// A collection that the code did not make is taken to hold at most so many elements.
const MAX_ELEMENTS: u32 = 2;

/// `for (i = 0; i < 100; i++)` would never end within the rounds that are followed. So beyond this,
/// a loop's test of two constants is left open, and it may end as any other loop does.
const MAX_COUNTED: u64 = 3;

impl<'a> Frame<'_, '_, 'a> {
    /// Adds the paths that come of `path` past `instr` to `out`.
    pub(super) fn step(&mut self, instr: &Instr, mut path: Path<'a>, out: &mut Vec<Path<'a>>) {
        let (expr, code) = (instr.expr, self.code);
        let get = |path: &Path, var: Var| path.current(path.vars[var.index()]);
        let result = match instr.op {
            Op::Call(ref call) => return self.call(expr, call, path, out),
            Op::Dereference { value, usage } => {
                let is_own = self.head(get(&path, value)) == Head::This;
                return match is_own && usage == NullUse::Dereference {
                    true => out.push(path),
                    false => self.use_value((value, expr), None, path, out),
                };
            }
            Op::Dispose { value, .. } => {
                let going = self.close(get(&path, value), path, out);
                return out.extend(going);
            }
            Op::HasNext { to, of, first } => return self.has_next((to, of), first, path, out),
            Op::As { to, value, class } => {
                let (value, null) = (get(&path, value), self.terms().null());
                let test = self.is_type(value, class);
                for (holds, mut path) in self.fork(test, path) {
                    path.vars[to.index()] = if holds { value } else { null };
                    out.push(path);
                }
                return;
            }
            Op::Cast { value, class, .. } => {
                let (value, project) = (get(&path, value), self.routine.semantics.project);
                let test = self.is_type(value, class);
                let fails = path.condition.decides(self.terms(), test) == Some(false);
                if fails && !path.condition.is_null(self.terms(), value) {
                    return out.push(self.thrown_by(test, path));
                }
                let operand = if let ExprKind::Cast { value, .. } = self.file()[expr].kind {
                    value
                } else {
                    expr
                };
                let is_kept = self.routine.semantics.class_of(operand) == class
                    || matches!(self.head(value), Head::Int(_) | Head::Length)
                    || !project.has_trait(class, Trait::Value);
                let name = simple_name(project, class).unwrap_or_default();
                if is_kept { value } else { self.terms().function(name, &[value]) }
            }
            Op::Set { to, value } => self.set(expr, to, value, &mut path),
            Op::Load { from, .. } => return self.load_place(instr, from, path, out),
            Op::Store { to, value } => {
                self.store_place(expr, to, get(&path, value), &mut path);
                return out.push(path);
            }
            Op::LoadElement { array, index, .. } => {
                let items = self.items_of(get(&path, array), &mut path);
                let index = index.map_or(items, |index| get(&path, index));
                self.element(items, index, &mut path)
            }
            Op::StoreElement { array, index, value } => {
                let (index, value) = (index.map(|it| get(&path, it)), get(&path, value));
                self.store_element(get(&path, array), index, value, &mut path);
                return out.push(path);
            }
            Op::Unary { op: UnaryOp::Negate, value, .. } => {
                self.terms().negation(get(&path, value))
            }
            Op::Unary { value, .. } => {
                let sign = self.file().text(expr).get(..1).unwrap_or_default();
                self.terms().function(sign, &[get(&path, value)])
            }
            Op::Binary { op, left, right, .. } | Op::Compare { op, left, right, .. } => {
                self.binary(expr, op, [get(&path, left), get(&path, right)], &mut path)
            }
            Op::IsNull { value, .. } => self.terms().make(Head::IsNull, &[get(&path, value)]),
            Op::IsType { value, class, .. } => self.is_type(get(&path, value), class),
            Op::Compose { kind, ref parts, .. } => {
                let parts: Vec<_> = parts.iter().map(|&part| get(&path, part)).collect();
                match kind {
                    Composite::Text => self.interpolate(expr, &parts, &mut path),
                    Composite::Array => self.terms().make(Head::Sequence, &parts),
                    Composite::LongArray => self.spelt(expr, &[]),
                    _ => self.terms().function(format!("{kind:?}"), &parts),
                }
            }
            Op::Closure(ref closure) => self.closure(expr, closure, &mut path),
            Op::Next { of, .. } => self.next(of, &mut path),
            Op::Query { of, .. } => {
                let (source, query) = (get(&path, of), self.spelt(expr, &[get(&path, of)]));
                path.note(EventKind::Needs(source), query, code);
                query
            }
            Op::HandOver { value, how } => {
                self.hand_over(value, how, &mut path);
                return out.push(path);
            }
            Op::Lock(object) | Op::Unlock(object) => {
                let monitor = self.terms().make(Head::Monitor, &[get(&path, object)]);
                match instr.op {
                    Op::Lock(_) => path.lock(monitor, None, code),
                    _ => path.unlock(monitor),
                }
                return out.push(path);
            }
            Op::AssertionFails | Op::Vouch(_) => return out.push(path),
        };
        instr.op.result().into_iter().for_each(|to| path.vars[to.index()] = result);
        out.push(path);
    }

    fn set(&mut self, expr: ExprId, to: Var, value: Value, path: &mut Path<'a>) -> Term {
        let kind = &self.file()[expr].kind;
        match value {
            Value::Copy(from) | Value::Shared(from) => {
                let value = path.vars[from.index()];
                if path.fault.is_some() && self.routine.body.local_of(to).is_some() {
                    path.note(EventKind::Kept, value, self.code);
                }
                value
            }
            Value::Null | Value::SkippedChain(_) => self.terms().null(),
            Value::Int(number) => self.terms().int(number),
            Value::Constant(name) => self.terms().constant(name),
            Value::Text(spelling) => self.text(&spelling),
            Value::Opaque => self.effect(one_line(self.file().text(expr)).into(), &[], path),
            Value::Caught => path.exception.unwrap_or_else(|| self.terms().null()),
            Value::NotNull
                if matches!(kind, ExprKind::Literal(Literal::String | Literal::Char)) =>
            {
                self.text(self.file().text(expr))
            }
            Value::NotNull => {
                let spelling = one_line(self.file().text(expr));
                self.terms().constant(spelling)
            }
            Value::Unknown => match kind {
                ExprKind::Call(call) if call.name.eq_ignore_ascii_case("equals") => {
                    self.terms().int(0)
                }
                // An argument that is left out stands at its call.
                ExprKind::Call(_) | ExprKind::New(_) | ExprKind::ConstructorCall { .. } => {
                    self.terms().function("default", &[])
                }
                _ => self.spelt(expr, &[]),
            },
        }
    }

    /// What has no instructions is told by its text.
    fn spelt(&mut self, expr: ExprId, args: &[Term]) -> Term {
        let spelling = one_line(self.file().text(expr));
        self.terms().function(spelling, args)
    }

    fn text(&mut self, spelling: &str) -> Term {
        let unquoted =
            ['"', '\''].iter().find_map(|&it| spelling.strip_prefix(it)?.strip_suffix(it));
        self.terms().make(Head::Text(unquoted.unwrap_or(spelling).into()), &[])
    }

    fn is_type(&mut self, value: Term, class: Class) -> Term {
        let name = simple_name(self.routine.semantics.project, class).unwrap_or_default();
        self.terms().make(Head::IsType(name), &[value])
    }

    fn binary(&mut self, expr: ExprId, op: BinaryOp, pair: [Term; 2], path: &mut Path<'a>) -> Term {
        use BinaryOp::*;
        let (file, basics) = (self.file(), self.routine.semantics.basics());
        let class = self.routine.semantics.class_of(expr);
        // A character is held as a text, but a step or a sum of characters is a number.
        let is_number = self.routine.semantics.project.has_trait(class, Trait::Value);
        let is_text = class == basics.string
            || !is_number
                && pair
                    .iter()
                    .any(|&it| matches!(self.head(it), Head::Text(_) | Head::Concatenation));
        let numbers =
            pair.map(|it| if let Head::Int(number) = self.head(it) { Some(number) } else { None });
        let name = match (op, numbers, operands(file, expr)) {
            (Add, ..) if is_text => return self.concatenate(&pair, path),
            (Lt | Le | Gt | Ge, [Some(a), Some(b)], _)
                if a.abs_diff(b) > MAX_COUNTED && self.tests_loop() =>
            {
                return self.terms().function(format!("{op:?}"), &pair);
            }
            (BitAnd | BitOr, [Some(truth), _], _) if class == basics.boolean => {
                return if (truth != 0) == (op == BitAnd) { pair[1] } else { pair[0] };
            }
            // Only the source tells `<<` from `>>`.
            (Shift, _, Some([left, right])) => {
                let between = TextRange::new(file.range(left).end, file.range(right).start);
                file.source.slice(between).replace([' ', '='], "")
            }
            _ => format!("{op:?}"),
        };
        let is_arithmetic = self.is_arithmetic(expr, pair);
        let (terms, [left, right]) = (self.terms(), pair);
        let value = match op {
            Add if is_arithmetic => terms.sum(&pair),
            Sub if is_arithmetic => {
                let negated = terms.negation(right);
                terms.sum(&[left, negated])
            }
            Eq | Ne => terms.equal(left, right),
            Lt | Ge => terms.less(left, right),
            Gt | Le => terms.less(right, left),
            Mul | BitAnd | BitOr | BitXor => {
                terms.function(name, &[left.min(right), left.max(right)])
            }
            _ => terms.function(name, &pair),
        };
        if matches!(op, Ne | Ge | Le) { terms.not(value) } else { value }
    }

    /// Whether an operand is known to be a number, so that their order does not matter.
    fn is_arithmetic(&self, expr: ExprId, values: [Term; 2]) -> bool {
        let (semantics, terms) = (&self.routine.semantics, &self.run.machine.terms);
        let mut classes = operands(self.file(), expr)
            .into_iter()
            .flatten()
            .chain([expr])
            .map(|it| semantics.class_of(it));
        self.caller.is_model
            || values.iter().any(|&it| terms.is_number(it))
            || classes.any(|class| {
                [Trait::Value, Trait::Boxed]
                    .iter()
                    .any(|&it| semantics.project.has_trait(class, it))
            })
    }

    fn tests_loop(&self) -> bool {
        let (loops, block) = (&self.routine.loops, self.at.block);
        self.routine.body[block]
            .end
            .successors()
            .any(|next| loops[next.index()] < loops[block.index()])
    }

    pub(super) fn concatenate(&mut self, parts: &[Term], path: &mut Path<'a>) -> Term {
        let parts: Vec<_> = parts.iter().map(|&it| self.printed(it, path)).collect();
        let text = self.terms().concatenation(&parts);
        if self.loops() > 0 && !self.caller.is_amortized {
            // A text that is longer in each round is copied in each.
            let (terms, range) = (&self.run.machine.terms, self.code.range);
            let size = |text| {
                let parts = terms.args(text).iter().copied().chain([text]);
                let size = |it| if let Head::Text(text) = terms.head(it) { text.len() } else { 1 };
                parts.map(size).sum::<usize>()
            };
            let last = path.events_of(EventKind::Built).filter(|it| it.code.range == range).last();
            if last.is_some_and(|last| size(last.term) < size(text)) {
                path.note(EventKind::Cost(self.loops() + 1), text, self.code);
            }
            path.note(EventKind::Built, text, self.code);
        }
        text
    }

    /// `value` as it is printed, which for a builder is its text.
    pub(super) fn printed(&mut self, value: Term, path: &mut Path<'a>) -> Term {
        let cell = self.terms().find(Head::Field("text".into()), &[path.current(value)]);
        let text = path.cells.iter().find(|it| Some(it.0) == cell).map(|it| it.1);
        text.unwrap_or_else(|| path.escape(self.terms(), value))
    }

    fn interpolate(&mut self, expr: ExprId, values: &[Term], path: &mut Path<'a>) -> Term {
        let (file, mut parts) = (self.file(), Vec::new());
        let ExprKind::Interpolated(holes) = &file[expr].kind else {
            return self.spelt(expr, values);
        };
        let quote = file.text(expr).find('"').unwrap_or_default();
        let mut start = file.range(expr).start as usize + quote + 1;
        let ranges = holes.iter().map(|&hole| file.range(hole).as_usize());
        let end = file.range(expr).end as usize - 1;
        for (at, hole) in ranges.chain(std::iter::once(end..end)).enumerate() {
            let between = file.source.text().get(start..hole.start).unwrap_or_default();
            let between = between.strip_prefix('}').unwrap_or(between);
            let text = between.strip_suffix('{').unwrap_or(between);
            parts.push(self.terms().make(Head::Text(text.into()), &[]));
            parts.extend(values.get(at));
            start = hole.end;
        }
        self.concatenate(&parts, path)
    }

    fn closure(&mut self, expr: ExprId, closure: &Closure, path: &mut Path<'a>) -> Term {
        let (file, object) = (self.file(), closure.object.map(|it| path.vars[it.index()]));
        let captured: Vec<_> =
            closure.captured.iter().map(|it| (it.0, path.vars[it.1.index()])).collect();
        let method = closure.lambda.map(|index| MethodId { index, ..self.routine.body.method });
        let values: Vec<_> = object.into_iter().chain(captured.iter().map(|it| it.1)).collect();
        let term = match method.and_then(|it| self.run.side.lambdas.get(&it)).copied() {
            Some(name) => self.terms().make(Head::Closure(name), &[]),
            None => self.terms().make(Head::Closure(one_line(file.text(expr)).into()), &values),
        };
        let lambda = match (method, &file[expr].kind) {
            // An `async` lambda goes on beside its caller.
            (Some(method), _) if file[method.index].modifiers.has(Modifiers::ASYNC) => None,
            (Some(method), _) => Some(Lambda::Body { method, captured }),
            (None, &ExprKind::MethodRef { object: written, name }) => {
                let class = file.text(written).rsplit('.').next().unwrap_or_default().into();
                let is_type = file.text(written).rsplit('.').next().is_some_and(is_class_name);
                Some(Lambda::Reference { class, name, object: object.filter(|_| !is_type) })
            }
            _ => None,
        };
        path.closures.extend(lambda.map(|lambda| (term, lambda)));
        term
    }

    fn hand_over(&mut self, var: Var, how: Handover, path: &mut Path<'a>) {
        let (body, file, value) = (&self.routine.body, self.file(), path.vars[var.index()]);
        let outer = body.local_of(var).filter(|&it| file[it].method != body.method.index);
        match (how, outer) {
            (Handover::Kept, _) => _ = self.effect(YIELD.into(), &[value], path),
            (_, Some(local)) if self.caller.calls == 0 => {
                let cell = self.terms().make(Head::Input(file[local].name), &[]);
                self.store(cell, value, path);
            }
            _ => path.note(EventKind::HandedOver { is_known: false }, value, self.code),
        }
    }

    fn has_next(
        &mut self,
        (to, of): (Var, Var),
        first: bool,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        if first {
            let items = self.items_of(path.current(path.vars[of.index()]), &mut path);
            path.vars[of.index()] = self.terms().make(Head::Cursor(0, 0), &[items]);
            if self.loops() > 0 && !self.caller.is_amortized {
                path.note(EventKind::Cost(self.loops() + 1), items, self.code);
            }
        }
        let (items, part, offset) = self.cursor(path.vars[of.index()]);
        let item = self.terms().items(items).get(part as usize).copied();
        let Some(spread) = item.filter(|&it| self.head(it) == Head::Spread) else {
            path.vars[to.index()] = self.terms().int(item.is_some().into());
            return out.push(path);
        };
        let terms = self.terms();
        let (index, length) = (terms.int(offset.into()), terms.length(terms.operand(spread)));
        let has_more = terms.less(index, length);
        if offset >= MAX_ELEMENTS {
            path.condition.assume(terms, has_more, false);
        }
        path.note(EventKind::Test, has_more, self.code);
        for (has_more, mut path) in self.fork(has_more, path) {
            if has_more {
                path.vars[to.index()] = self.terms().int(1);
                path.end = if offset < MAX_ELEMENTS { End::Running } else { End::Cut };
                out.push(path);
            } else {
                path.vars[of.index()] = self.terms().make(Head::Cursor(part + 1, 0), &[items]);
                self.has_next((to, of), false, path, out);
            }
        }
    }

    fn next(&mut self, of: Var, path: &mut Path<'a>) -> Term {
        let (items, part, offset) = self.cursor(path.vars[of.index()]);
        let terms = self.terms();
        let (mut element, mut next) =
            (terms.items(items)[part as usize], Head::Cursor(part + 1, 0));
        if terms.head(element) == Head::Spread {
            let index = terms.int(offset.into());
            element = terms.element(terms.operand(element), index);
            next = Head::Cursor(part, offset + 1);
        }
        path.vars[of.index()] = terms.make(next, &[items]);
        if self.caller.calls == 0 {
            path.note(EventKind::Next, element, self.code);
        }
        element
    }

    fn cursor(&self, cursor: Term) -> (Term, u32, u32) {
        match self.head(cursor) {
            Head::Cursor(part, offset) => (self.run.machine.terms.operand(cursor), part, offset),
            _ => unreachable!("a for-each loop starts with its first test"),
        }
    }
}

/// The name of the effect of `yield return`, and of any other value that the graph loses sight of.
pub(crate) const YIELD: &str = "yield";

fn operands(file: &File, expr: ExprId) -> Option<[ExprId; 2]> {
    match file[expr].kind {
        ExprKind::Binary { left, right, .. }
        | ExprKind::Assign { target: left, value: right, .. } => Some([left, right]),
        _ => None,
    }
}

pub(super) fn is_class_name(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}

pub(super) fn last_word(code: &str) -> Name {
    let code = code.split('<').next().unwrap_or(code);
    code.rsplit('.').next().unwrap_or(code).trim().into()
}
