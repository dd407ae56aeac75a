//! Turns a string variable into a `StringBuilder`, use by use.

use restitch_analysis::body::{Mark, Visit};
use restitch_analysis::{Class, Effects, SpeedList};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, LocalId, Node, StmtId, StmtKind};

use super::{growth, identity};
use crate::edit::Patch;
use crate::perf::proof::{Proof, finish, prove};
use crate::perf::{Spot, require, shapes};

struct Builder<'a> {
    spot: &'a Spot<'a>,
    patch: Patch<'a>,
    local: LocalId,
    name: &'a str,
    class: String,
    /// The appends that a loop repeats.
    steps: &'a [ExprId],
    proof: Proof,
    /// The reads that now make a string each.
    copies: Vec<ExprId>,
}

pub(super) fn rewrite(spot: &Spot, local: LocalId, steps: &[ExprId]) -> Result<Fix, Declined> {
    let declared = spot.declaration_of(local).and_then(|(_, value)| value);
    let Some(start) = declared.filter(|&value| spot.declared_by(value).is_some()) else {
        return Err(Declined::because("it is not declared on its own, with a first value"));
    };
    require(!spot.is_captured(local), "a lambda uses it")?;
    let mut patch = Patch::new(spot);
    let class =
        patch.spell_named(spot.pick("java.lang.StringBuilder", "System.Text.StringBuilder"));
    if let Some(ty) = &spot.file[local].ty {
        patch.replace_range(ty.range, &class);
    }
    let name = spot.file.source.slice(spot.file[local].name_range);
    let mut builder =
        Builder { spot, patch, local, name, class, steps, proof: Ok(()), copies: Vec::new() };
    builder.start_from(start)?;
    let mut absorbed = Vec::new();
    for mention in spot.uses_of(local) {
        match spot.parent_expr(mention).filter(|_| spot.is_written(mention)) {
            Some(write) => absorbed.push(builder.write(write)?),
            None if absorbed.last().is_some_and(|it| it.contains(spot.file.range(mention))) => {}
            None => builder.read(mention)?,
        }
    }
    if spot.is_for_fix() {
        builder.require(builder.is_handed_on_once());
        builder.require(identity::is_never_observed(spot));
    }
    finish(builder.patch, format!("Build `{name}` in a `StringBuilder`"), builder.proof)
}

impl Builder<'_> {
    fn require(&mut self, proof: Proof) {
        self.proof = self.proof.clone().and(proof);
    }

    /// No text is handed on twice, as what was one object would then be two.
    fn is_handed_on_once(&self) -> Proof {
        let (spot, file) = (self.spot, self.spot.file);
        let is_only_read = |mention: ExprId| {
            spot.parent_expr(mention).is_some_and(|user| {
                match (&file[user].kind, spot.semantics.library_member(user)) {
                    (ExprKind::Interpolated(_), _) => true,
                    (ExprKind::Binary { op, left, right }, _) => {
                        *op == BinaryOp::Add
                            || *op != BinaryOp::Coalesce
                                && spot.is_plain(*left)
                                && spot.is_plain(*right)
                    }
                    (_, Some(member)) => {
                        spot.lists_class(SpeedList::TextReaders, Class::Library(member.owner))
                    }
                    _ => false,
                }
            })
        };
        let kept: Vec<_> = self.copies.iter().copied().filter(|&it| !is_only_read(it)).collect();
        let start = spot.declaration_of(self.local).map(|(stmt, _)| Mark::Leaves(stmt.into()));
        let judge = |mark| match mark {
            Mark::Leaves(Node::Expr(it)) if kept.contains(&it) => Visit::Stop,
            Mark::Leaves(Node::Expr(it))
                if shapes::written(file, it).and_then(|it| spot.local_of(it))
                    == Some(self.local) =>
            {
                Visit::Turn
            }
            _ if Some(mark) == start => Visit::Turn,
            _ => Visit::GoOn,
        };
        let doubt = format!(
            "`{}` is handed on more than once, and would be another object each time",
            self.name
        );
        prove(kept.iter().all(|&it| spot.is_established(it, &judge)), doubt)
    }

    fn start_from(&mut self, value: ExprId) -> Result<(), Declined> {
        let (spot, range) = (self.spot, self.spot.file.range(value));
        if self.is_empty_text(value) {
            self.patch.replace(value, &format!("new {}()", self.class));
            return Ok(());
        }
        let is_certain =
            spot.is_string(value) && spot.is_plain(value) && spot.semantics.is_never_null(value);
        let has_null = |it| shapes::is_literal(spot.file, it, Literal::Null);
        let is_text = spot.is_string(value) && !spot.file.exprs_in(value).into_iter().any(has_null);
        require(is_certain || is_text, "it may be null")?;
        self.require(prove(
            is_certain,
            format!("{} may be null, which a builder cannot be", spot.quote(value)),
        ));
        // Java's constructor throws on null, where `+=` and `append` write "null".
        let joint = if is_certain { "" } else { spot.pick("().append", "") };
        self.patch.insert(range.start, &format!("new {}{joint}(", self.class));
        self.patch.insert(range.end, ")");
        Ok(())
    }

    /// Returns the text that it has replaced at the start of `write`.
    fn write(&mut self, write: ExprId) -> Result<TextRange, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        require(spot.as_statement(write).is_some(), "it is changed inside an expression")?;
        if let Some((_, added)) = growth(file, write) {
            return self.append(write, added);
        }
        let ExprKind::Assign { op: None, target, value } = file[write].kind else {
            return Err(Declined::because("it is changed in a way that a builder does not offer"));
        };
        if self.is_empty_text(value) {
            self.patch
                .replace(write, &format!("{}.{}", self.name, spot.pick("setLength(0)", "Clear()")));
        } else {
            require(
                !self.is_read_in(value) || !self.is_in_loop(write),
                "the loop also rebuilds it",
            )?;
            let doubt =
                "the variable goes on as plain text, which a second variable would say better";
            self.require(prove(!self.is_read_in(value), doubt));
            self.start_from(value)?;
        }
        Ok(file.range(target))
    }

    fn append(&mut self, write: ExprId, mut parts: Vec<ExprId>) -> Result<TextRange, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        // Part by part, the builder changes while later parts are still to be evaluated.
        let reads_itself = parts.iter().any(|&part| self.is_read_in(part));
        let is_caught = spot.is_caught(write);
        let is_piecewise =
            parts.len() > 1 || matches!(file[file.peel(parts[0])].kind, ExprKind::Interpolated(_));
        require(!is_piecewise || !reads_itself, "what is appended reads the text so far")?;
        require(
            parts.len() == 1 || !is_caught,
            "an exception would leave half of a step appended",
        )?;
        self.require(prove(
            !is_piecewise || !is_caught,
            "an exception would leave half of a step appended",
        ));
        let is_written = |it: ExprId| spot.local_of(it) == Some(self.local) && spot.is_written(it);
        require(
            !parts.iter().flat_map(|&it| file.exprs_in(it)).any(is_written),
            "it is changed inside an expression",
        )?;
        // Compilers differ in whether an object is printed before later parts are evaluated.
        let object = parts.iter().find(|&&it| parts.len() > 1 && !spot.is_plain(it));
        self.require(object.map_or(Ok(()), |&it| {
            spot.pure(
                &Effects::of_printing(&spot.semantics, it)
                    .and(spot.effects_of_all(parts.iter().copied())),
            )
        }));
        if let [whole] = parts[..]
            && !reads_itself
            && !is_caught
            && !file.text(whole).contains('\n')
            && spot
                .concatenated(whole)
                .iter()
                .all(|&part| spot.is_plain(part) && !shapes::is_literal(file, part, Literal::Null))
        {
            parts = spot.concatenated(whole);
        }
        let call = spot.pick(".append(", ".Append(");
        // The call's own parentheses do for those of a part.
        for part in &mut parts {
            while let ExprKind::Paren(inner) = file[*part].kind {
                *part = inner;
            }
        }
        let head = TextRange::new(file.range(write).start, file.range(parts[0]).start);
        for (at, &part) in parts.iter().enumerate() {
            let is_array = spot.class(part) == spot.semantics.basics().array;
            let is_null = shapes::is_literal(file, part, Literal::Null);
            require(!is_array && !is_null, "a builder prints an array or `null` otherwise")?;
            self.require(spot.appended_alike(part));
            match at {
                0 => self.patch.replace_range(head, &format!("{}{call}", self.name)),
                _ => self
                    .patch
                    .replace_range(shapes::between(file, parts[at - 1], part), &format!("){call}")),
            }
        }
        let end = parts.last().map_or(head.end, |&last| file.range(last).end);
        self.patch.replace_range(TextRange::new(end, file.range(write).end), ")");
        Ok(head)
    }

    fn read(&mut self, mention: ExprId) -> Result<(), Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let parent = spot.parent_expr(mention);
        if parent.is_some_and(|it| shapes::size_of(file, it).is_some()) {
            return Ok(());
        } else if spot.link_on(mention).is_some_and(|link| link.name == "charAt") {
            self.require(prove(
                false,
                "the `charAt` of a builder fails in other words on a bad index",
            ));
            return Ok(());
        }
        if let Some((test, asks_empty)) = parent.and_then(|it| self.emptiness_test(it)) {
            let (test, is_positive) = spot.with_not(test);
            let relation = if asks_empty == is_positive { "==" } else { ">" };
            let code = format!("{}.{} {relation} 0", self.name, spot.pick("length()", "Length"));
            self.patch.replace(test, &spot.in_place_of(test, code));
            return Ok(());
        }
        let is_identity = parent.is_some_and(|it| {
            matches!(file[it].kind, ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, .. })
        });
        require(
            !spot.dialect().compares_strings_by_identity || !is_identity,
            "it is compared by identity",
        )?;
        let before =
            file.source.text()[..file.range(spot.with_parens(mention)).start as usize].trim_end();
        let is_by_reference =
            before.strip_suffix("in").is_some_and(|it| !it.ends_with(char::is_alphanumeric));
        require(parent.is_none() || !is_by_reference, "it is passed by reference")?;
        self.copies.push(mention);
        let is_named_by_it = parent.is_some_and(|it| spot.names_its_parts(it));
        require(!is_named_by_it, "its name becomes that of a member")?;
        require(!self.is_read_each_round(mention), "the loop reads the whole text each time")?;
        self.patch
            .replace(mention, &format!("{}.{}()", self.name, spot.pick("toString", "ToString")));
        Ok(())
    }

    /// The test, and whether it is true of empty text.
    fn emptiness_test(&self, expr: ExprId) -> Option<(ExprId, bool)> {
        let (spot, file) = (self.spot, self.spot.file);
        if let ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } =
            file[expr].kind
        {
            let is_test = !spot.dialect().compares_strings_by_identity
                && (self.is_empty_text(left) || self.is_empty_text(right));
            return is_test.then_some((expr, op == BinaryOp::Eq));
        }
        let link =
            shapes::link(file, expr).filter(|_| spot.semantics.library_member(expr).is_some())?;
        let is_test = match (link.name, &link.args[..]) {
            ("isEmpty", []) | ("IsNullOrEmpty", [_]) => true,
            ("equals" | "Equals", [other]) => {
                self.is_empty_text(*other) || self.is_empty_text(link.receiver)
            }
            _ => false,
        };
        is_test.then_some((expr, true))
    }

    /// Whether a loop that appends, or one after it, would call `toString` in every round.
    fn is_read_each_round(&self, mention: ExprId) -> bool {
        let spot = self.spot;
        let Some(around) = spot.loops_around(mention).first().map(|it| it.stmt) else {
            return false;
        };
        let is_branch = |&stmt: &StmtId| {
            spot.contains(around, stmt)
                && matches!(spot.file[stmt].kind, StmtKind::If { condition, .. } if !spot.contains(condition, mention))
        };
        let is_built_deeper = self
            .steps
            .iter()
            .any(|&step| spot.loops_around(step).iter().skip(1).any(|outer| outer.stmt == around));
        !is_built_deeper && !spot.enclosing(mention).iter().any(is_branch)
    }

    fn is_in_loop(&self, expr: ExprId) -> bool {
        let innermost = |it| self.spot.loops_around(it).first().map(|it| it.stmt);
        self.steps.iter().any(|&step| innermost(step) == innermost(expr))
    }

    fn is_read_in(&self, expr: ExprId) -> bool {
        self.spot
            .file
            .exprs_in(expr)
            .into_iter()
            .any(|it| self.spot.local_of(it) == Some(self.local))
    }

    fn is_empty_text(&self, expr: ExprId) -> bool {
        matches!(
            self.spot.file.text(expr),
            "\"\"" | "string.Empty" | "String.Empty" | "new String()"
        )
    }
}
