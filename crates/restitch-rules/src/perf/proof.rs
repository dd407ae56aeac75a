//! The preconditions that the families share. Each is established, or says what stands against it.

use restitch_analysis::{Class, Effects, Fact, Location, SpeedList, Target};
use restitch_core::{Declined, Fix, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, ExprKind, LocalId, Node, StmtKind};

use super::spot::Spot;
use crate::edit::Patch;
pub(super) use crate::site::{Proof, prove};

/// The patch, which is safe if `proof` holds.
pub(super) fn finish(
    patch: Patch,
    title: impl Into<String>,
    proof: Proof,
) -> Result<Fix, Declined> {
    Ok(patch.finish(title, Safety::Safe)?.requiring(proof))
}

impl Spot<'_> {
    pub(super) fn drawing(&self, sequence: ExprId) -> Effects {
        Effects::of_drawing(&self.semantics, sequence)
    }

    /// The effects of calling these lambdas or methods with any element.
    pub(super) fn calling(&self, functions: &[ExprId]) -> Effects {
        functions
            .iter()
            .fold(Effects::default(), |all, &it| all.and(Effects::of_calling(&self.semantics, it)))
    }

    /// What changing the collection `expr` writes.
    pub(super) fn contents(&self, expr: ExprId) -> Location {
        Location::Contents(self.semantics.object(expr))
    }

    /// What the elements of the collection `expr` depend on: the way to it, and its contents.
    pub(super) fn state_of(&self, expr: ExprId) -> Vec<Location> {
        self.effects(expr).reads.into_keys().chain([self.contents(expr)]).collect()
    }

    /// The library's own code answers the calls on `collection`, and getting at it changes nothing.
    pub(super) fn stock(&self, collection: ExprId) -> Proof {
        let doubt = "may be a subclass, wrapper or view that behaves otherwise";
        prove(self.semantics.is_stock(collection), format!("{} {doubt}", self.quote(collection)))?;
        self.pure(&self.effects(collection))
    }

    /// Declines if the class of `receiver` has a method of its own that would take a call of `name`.
    pub(super) fn leaves_to_library(&self, receiver: ExprId, name: &str) -> Result<(), Declined> {
        let declares = |class: &Class| matches!(*class, Class::Project(id) if !self.project.methods_named(id, name.into()).is_empty());
        let has_own = self.project.lineage(self.class(receiver)).iter().any(declares);
        super::require(!has_own, &format!("its class has a method `{name}` of its own"))
    }

    /// A list's own `ToArray` works without LINQ, and the operator in its place does not.
    pub(super) fn import_operators(&self, patch: &mut Patch, replaced: &super::shapes::Link) {
        if replaced.name == "ToArray" {
            patch.import_namespace("System.Linq");
        }
    }

    /// A builder prints `part` as `+` does. The arms of a choice take their type from the overload,
    /// unless all are strings.
    pub(super) fn appended_alike(&self, part: ExprId) -> Proof {
        let is_alike = match self.file[self.file.peel(part)].kind {
            ExprKind::Conditional { then, otherwise, .. } => [then, otherwise]
                .iter()
                .all(|&arm| self.is_string(arm) && self.appended_alike(arm).is_ok()),
            ExprKind::Switch(_) => false,
            _ => self.is_plain(part) && self.has_type_in(SpeedList::PrintedAlike, part),
        };
        let doubt = "otherwise, by another overload or a conversion";
        prove(is_alike, format!("a builder may print {} {doubt}", self.quote(part)))
    }

    /// For a patch that throws another exception where `expr` is null.
    pub(super) fn null_goes_unseen(&self, expr: ExprId) -> Proof {
        let doubt = "may be null, and a handler could tell the new exception from the old";
        prove(
            self.semantics.is_never_null(expr)
                || self.up_the_stack(&|site| prove(site.lets_exceptions_pass(), "")).is_ok(),
            format!("{} {doubt}", self.quote(expr)),
        )
    }

    /// What every family takes for granted: a LINQ operator is the library's, before and after,
    /// control follows the statements, and no callee sees the source.
    pub(super) fn ground(&self, fix: &Fix) -> Proof {
        let (file, project) = (self.file, self.project);
        let mut all = self.statements_in(self.body()).into_iter();
        prove(
            !all.any(|it| matches!(file[it].kind, StmtKind::Goto(_))),
            "its method has a `goto`",
        )?;
        for call in file.exprs_in(self.body()) {
            let ExprKind::Call(parts) = &file[call].kind else { continue };
            let arguments = TextRange::new(parts.name_range.end, file.range(call).end);
            if self.may_read_source(call)
                && fix.edits().iter().any(|edit| arguments.contains(edit.range))
            {
                return Err(Unproven(format!(
                    "`{}` may be told how its argument is spelt",
                    parts.name
                )));
            }
        }
        self.retypes_nothing_quoted(fix)?;
        let Class::Library(sequence) = self.semantics.basics().iterable else { return Ok(()) };
        let chain = std::iter::successors(Some(self.expr), |&it| self.parent_expr(it))
            .last()
            .unwrap_or(self.expr);
        let texts = fix.edits().iter().map(|edit| edit.text.as_str()).chain([file.text(chain)]);
        let mut names = texts.flat_map(|text| text.split(|it: char| !it.is_alphanumeric()));
        let is_taken = |name: &&str| {
            project.extends(Class::Library(sequence), (*name).into())
                && (*name == "AsSpan"
                    || project.library().members_of(sequence).any(|it| it.name == *name))
        };
        match names.find(is_taken) {
            Some(name) => {
                Err(Unproven(format!("the project has an extension method `{name}` of its own")))
            }
            None => Ok(()),
        }
    }

    /// `nameof(text.Trim)` no longer compiles once `text` has another type.
    fn retypes_nothing_quoted(&self, fix: &Fix) -> Proof {
        let member = self.file[self.semantics.member.index].range;
        let is_redeclared = |&local: &LocalId| {
            let declaration = self.declaration_of(local).map(|(stmt, _)| self.file.range(stmt));
            declaration.is_some_and(|it| fix.edits().iter().any(|edit| it.contains(edit.range)))
        };
        let mut locals = self.declared_within(member).into_iter().filter(is_redeclared);
        let quoted = locals.find(|&it| self.nameofs(it).iter().any(|text| text.contains('.')));
        quoted.map_or(Ok(()), |local| {
            Err(Unproven(format!("a `nameof` names a member of `{}`", self.file[local].name)))
        })
    }

    /// Whether the callee may have a parameter with C#'s `CallerArgumentExpression`, as guards do.
    fn may_read_source(&self, call: ExprId) -> bool {
        let is_guard =
            |fact: &Fact| matches!(fact, Fact::Requires(_) | Fact::Asserts(_) | Fact::Denies(_));
        let may_have_it = match self.semantics.target(call) {
            Target::Method(callee) | Target::Extension(callee) => {
                let mut annotations =
                    self.project[callee].params.iter().flat_map(|it| &it.annotations);
                annotations.any(|it| it.name == "CallerArgumentExpression")
            }
            Target::Library(id) => self.project.library().member(id).facts.iter().any(is_guard),
            Target::Unknown => true,
            Target::Field(_) | Target::Type => false,
        };
        self.pick(false, may_have_it)
    }

    /// Whether the method goes on in a `catch` or `finally` after an exception from `node`.
    pub(super) fn is_caught(&self, node: impl Into<Node>) -> bool {
        self.parents.ancestors(node).any(|outer| {
            matches!(outer, Node::Stmt(stmt)
                if matches!(&self.file[stmt].kind, StmtKind::Try(it) if !it.catches.is_empty() || it.finally.is_some()))
        })
    }
}
