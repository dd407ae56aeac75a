//! The same regular expression is compiled again and again.

mod field;
mod pattern;

use restitch_analysis::{Class, Location};
use restitch_core::{Declined, Fix, Language, Safety, TextRange};
use restitch_ir::{ExprId, ExprKind, File, Literal, LocalId, Node, StmtId, StmtKind};

use super::loops::Loop;
use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const COMPILING: &[&str] = &["compile", "matches", "replaceAll", "replaceFirst", "split"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "repeated-regex",
        "The same regular expression is compiled again and again",
        include_str!("page.md"),
    ),
    reported: Reported::InLoops,
    is_candidate,
    examine,
};

fn is_candidate(file: &File, expr: ExprId) -> bool {
    match (&file[expr].kind, file.language()) {
        (ExprKind::New(new), Language::CSharp) => {
            !new.args.is_empty() && new.ty.as_ref().is_none_or(|ty| ty.name.ends_with("Regex"))
        }
        (_, Language::Java) => shapes::is_call(file, expr, COMPILING),
        _ => false,
    }
}

struct Compilation<'a> {
    spot: &'a Spot<'a>,
    /// The pattern and its options.
    inputs: Vec<ExprId>,
    /// A call that compiles on the way, such as `text.matches(pattern)`, and the text.
    shorthand: Option<(Link, ExprId)>,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let compilation = Compilation::at(spot).filter(|_| !is_kept(spot))?;
    let loops = spot.loops_around(spot.expr);
    let is_constant = compilation.inputs.iter().all(|&it| spot.is_constant(it));
    let outermost =
        loops.iter().map_while(|it| Some((it, compilation.invariant(it.stmt).ok()?))).last();
    let as_local =
        outermost.map(|(around, proof)| compilation.keep_in_local(around, &loops, proof));
    let is_settled = !spot.is_for_fix() && matches!(as_local, Some(Ok(_)));
    let as_field = (is_constant && !is_settled).then(|| field::hoist(&compilation));
    let fix = match (as_field, as_local) {
        (Some(Ok(fix)), _) if fix.safety == Safety::Safe => Ok(fix),
        (_, Some(Ok(fix))) => Ok(fix),
        (Some(fix), _) | (None, Some(fix)) => fix,
        (None, None) if loops.is_empty() => return None,
        (None, None) => Err(Declined::because("its pattern may differ from round to round")),
    };
    let when = if loops.is_empty() { "on every call" } else { "in every round of the loop" };
    let is_evident = !loops.is_empty() && compilation.shorthand.is_none();
    Some(Waste::new(format!("a regular expression is compiled {when}"), fix).evident_if(is_evident))
}

/// Whether the result is stored only while its variable is still null.
fn is_kept(spot: &Spot) -> bool {
    let file = spot.file;
    let store = spot.parent_expr(spot.expr).map(|it| &file[it].kind);
    let Some(&ExprKind::Assign { op, target, .. }) = store else { return false };
    let tests_target = |stmt: StmtId| matches!(file[stmt].kind, StmtKind::If { condition, .. } if !spot.mentions(condition, target).is_empty());
    op.is_some() || spot.enclosing(spot.expr).into_iter().any(tests_target)
}

impl<'a> Compilation<'a> {
    fn at(spot: &'a Spot<'a>) -> Option<Self> {
        if let ExprKind::New(new) = &spot.file[spot.expr].kind {
            let inputs = new.args.iter().map(|arg| arg.value).collect();
            return spot.has_type(spot.expr, &["Regex"]).then_some(Self {
                spot,
                inputs,
                shorthand: None,
            });
        }
        let link = shapes::link(spot.file, spot.expr)?;
        let (is_static, is_text) =
            (spot.names_type(link.receiver, "Pattern"), spot.is_string(link.receiver));
        let text = match (link.name, &link.args[..]) {
            ("compile", _) if is_static => {
                return Some(Self { spot, inputs: link.args, shorthand: None });
            }
            ("matches", [_, text]) if is_static => *text,
            ("split", [pattern]) if is_text && is_real_pattern(spot, *pattern) => link.receiver,
            ("matches", [_]) | ("replaceAll" | "replaceFirst", [_, _]) if is_text => link.receiver,
            _ => return None,
        };
        Some(Self { spot, inputs: vec![link.args[0]], shorthand: Some((link, text)) })
    }

    fn class(&self, patch: &mut Patch) -> String {
        patch.spell_named(
            self.spot.pick("java.util.regex.Pattern", "System.Text.RegularExpressions.Regex"),
        )
    }

    /// The expression that compiles the pattern.
    fn code(&self, patch: &mut Patch) -> String {
        match self.shorthand {
            Some(_) => format!("{}.compile({})", self.class(patch), patch.code(self.inputs[0])),
            None => patch.code(self.spot.expr),
        }
    }

    /// The variable that holds the compiled pattern and nothing else.
    fn variable(&self) -> Option<LocalId> {
        let local = self.spot.declared_by(self.spot.expr).filter(|_| self.shorthand.is_none());
        local.filter(|&it| {
            self.spot.writes_of(it).is_empty()
                && !(self.spot.is_for_fix() && self.spot.lends_its_name(it))
        })
    }

    /// Whether it is the same in each round of the loop.
    fn invariant(&self, around: StmtId) -> Result<Proof, Declined> {
        let spot = self.spot;
        let is_own = |it: Node| {
            it == spot.expr.into() || self.inputs.iter().any(|&input| spot.contains(input, it))
        };
        let round = spot.effects_where(around, |it| !is_own(it));
        let culture_may_change = self.takes_culture()
            && spot.project.may_set_culture()
            && round.changes(spot.project, &[Location::Outside]).is_some();
        let mut proof =
            prove(!culture_may_change, "the loop may change the culture by which case is ignored");
        for &input in &self.inputs {
            proof = proof.and(spot.invariant(input, around, &round)?);
        }
        Ok(proof)
    }

    /// No code gets to see that it is the same object each time, or a null text at another time.
    fn is_only_matched_with(&self) -> Proof {
        let spot = self.spot;
        if let Some((link, text)) = &self.shorthand {
            let rest = spot.effects_of_all(link.args[1..].iter().copied().filter(|it| it != text));
            return if spot.semantics.is_never_null(*text) { Ok(()) } else { spot.pure(&rest) };
        }
        let uses = self.variable().map_or(vec![spot.expr], |it| spot.uses_of(it));
        let owner = spot.class(spot.expr);
        let is_match = |it: ExprId| {
            let member = spot.link_on(it).and_then(|link| spot.semantics.library_member(link.expr));
            member.is_some_and(|it| Class::Library(it.owner) == owner)
        };
        prove(
            uses.into_iter().all(is_match),
            "the compiled pattern is handed on, and would be the same object each time",
        )
    }

    /// Makes the spot use the pattern that `name` holds.
    fn use_compiled(&self, patch: &mut Patch, name: &str) {
        let Some((link, text)) = &self.shorthand else {
            return patch.replace(self.spot.expr, name);
        };
        let text = patch.code(*text);
        let code = match link.name {
            "split" => format!("{name}.split({text})"),
            "matches" => format!("{name}.matcher({text}).matches()"),
            method => format!("{name}.matcher({text}).{method}({})", patch.code(link.args[1])),
        };
        patch.replace(link.expr, &code);
    }

    /// Compiles on first use, so that a loop that never gets there neither pays nor throws.
    fn keep_in_local(
        &self,
        around: &Loop,
        loops: &[Loop],
        mut proof: Proof,
    ) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let mut patch = Patch::new(spot);
        let (class, code) = (self.class(&mut patch), self.code(&mut patch));
        let variable =
            self.variable().filter(|&it| is_only_one_so_named(spot, it) && !spot.is_captured(it));
        let name = match variable {
            Some(local) => file.source.slice(file[local].name_range).to_owned(),
            None => patch.fresh_name(&[spot.pick("pattern", "regex"), "compiled"]),
        };
        proof = proof.and(self.is_only_matched_with());
        let crosses_lambda =
            loops.iter().any(|it| it.is_lambda && spot.contains(around.stmt, it.stmt));
        let is_first =
            spot.evaluated_before(spot.expr).into_iter().all(|it| spot.effects(it).is_pure());
        if crosses_lambda || !spot.runs_once(spot.expr) || !is_first {
            let is_ready = self.inputs.iter().all(|&it| spot.is_known_before(it, around.stmt));
            require(is_ready, "its pattern is put together inside the loop")?;
            proof = proof.and(self.is_valid());
            patch.insert_above(around.stmt, &format!("{class} {name} = {code};"))?;
            match variable {
                Some(_) => patch.delete(spot.stmt),
                None => self.use_compiled(&mut patch, &name),
            }
        } else {
            let operands =
                self.shorthand.iter().flat_map(|(link, text)| link.args[1..].iter().chain([text]));
            let earlier = spot.effects_of_all(
                spot.evaluated_before(spot.expr).into_iter().chain(operands.copied()),
            );
            proof = proof.and(self.is_valid().or_else(|_| spot.pure(&earlier)));
            let mark = if spot.nullable() { "?" } else { "" };
            patch.insert_above(around.stmt, &format!("{class}{mark} {name} = null;"))?;
            let once = match spot.dialect().has_null_operators && spot.version() >= 8 {
                true => format!("{name} ??= {code};"),
                false => patch.layout.branch(
                    &patch.layout.header("if", &format!("{name} == null")),
                    &format!("{name} = {code};"),
                ),
            };
            if variable.is_some() {
                patch.replace(spot.stmt, &once);
            } else {
                patch.insert_before(spot.stmt, &once)?;
                self.use_compiled(&mut patch, &name);
            }
        }
        finish(patch, "Compile the regular expression once for the loop", proof)
    }
}

/// `String.split` has a fast path for one character, escaped or not.
fn is_real_pattern(spot: &Spot, pattern: ExprId) -> bool {
    let range = spot.file.range(pattern);
    shapes::is_literal(spot.file, pattern, Literal::String) && range.len() > 2 && {
        let text = spot.file.source.slice(TextRange::new(range.start + 1, range.end - 1));
        let escaped = text.strip_prefix("\\\\").filter(|it| !it.starts_with(char::is_alphanumeric));
        escaped.unwrap_or(text.strip_prefix('\\').unwrap_or(text)).chars().count() > 1
    }
}

/// Whether the declaration of `local` can move outwards without meeting or hiding a namesake.
fn is_only_one_so_named(spot: &Spot, local: LocalId) -> bool {
    let (file, name) = (spot.file, spot.file[local].name);
    let mut exprs =
        file[spot.semantics.member.index].body.into_iter().flat_map(|it| file.exprs_in(it));
    let mut declared = spot.declared_within(file[spot.semantics.member.index].range).into_iter();
    !declared.any(|it| it != local && file[it].name == name)
        && !exprs.any(|it| matches!(file[it].kind, ExprKind::Name(other) if other == name))
}
