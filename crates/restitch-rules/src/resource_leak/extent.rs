//! How far a resource's scope reaches, and the variables that must outlive it.

use std::collections::HashSet;

use restitch_analysis::{Class, Fact, Target, Trait};
use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{ExprId, ExprKind, LocalId, StmtId, StmtKind, TypeKind};

use super::closing::Closing;
use super::reach::is_data;
use super::release::Access;
use super::resource::Resource;
use super::values::{is_null, mentions};
use crate::edit::{Patch, unqualified_words};
use crate::site::{Proof, Site, prove};

/// Past this, declaring a variable earlier is a smaller change than indenting all its uses.
const MAX_ADDED_LINES: u32 = 12;

/// With more declarations parted from their values, the method wants restructuring instead.
const MAX_SPLITS: usize = 2;

/// A run of neighbouring statements.
pub(super) struct Extent {
    pub(super) list: Vec<StmtId>,
    /// The first statement inside the new block.
    pub(super) start: usize,
    /// The first one after it. The old close, if there is one, lies before this.
    pub(super) end: usize,
    pub(super) closing: Option<Closing>,
}

impl Extent {
    /// From `start` to the old close, or else to the last statement that needs the resource.
    pub(super) fn new(
        resource: &Resource,
        list: Vec<StmtId>,
        start: usize,
        needs: &[ExprId],
    ) -> Self {
        let site = resource.site;
        let is_needed = |&stmt: &StmtId| needs.iter().any(|&need| site.contains(stmt, need));
        let end = list.iter().rposition(is_needed).map_or(start, |last| start.max(last + 1));
        let closing_at =
            |at: usize| Some((at, Closing::of_local(site, list[at], resource.local()?)?));
        // A connection or port can be opened again after `Close`.
        let class = resource.ty.class;
        let can_reopen =
            site.project.has_trait(class, Trait::Dormant) || !site.project.needs_closing(class);
        let is_reopened = |&(at, _): &(usize, Closing)| {
            let mut later = resource.lifetime.uses.iter();
            let mut writes = resource.local().into_iter().flat_map(|local| site.writes_of(local));
            let follows = |expr| list[at + 1..end].iter().any(|&stmt| site.contains(stmt, expr));
            later.any(|&expr| can_reopen && follows(expr) && !site.step_is_effect_free(expr))
                || writes.any(follows)
        };
        match (start..end).filter_map(closing_at).find(|found| !is_reopened(found)) {
            Some((at, closing)) => Self { list, start, end: at + 1, closing: Some(closing) },
            None => Self { list, start, end, closing: None },
        }
    }

    pub(super) fn inside(&self) -> &[StmtId] {
        &self.list[self.start..self.end]
    }

    /// [`Self::inside`] without the old close.
    pub(super) fn work(&self) -> Vec<StmtId> {
        let closing = self.closing.as_ref().map(|closing| closing.stmt);
        self.inside().iter().copied().filter(|&stmt| Some(stmt) != closing).collect()
    }

    /// From the acquisition to the end of the new block.
    pub(super) fn range(&self, resource: &Resource) -> TextRange {
        let ranges = self.inside().iter().map(|&stmt| resource.site.file.range(stmt));
        ranges.fold(resource.site.file.range(resource.stmt), TextRange::cover)
    }

    pub(super) fn holds(&self, site: &Site, expr: ExprId) -> bool {
        self.inside().iter().any(|&stmt| site.contains(stmt, expr))
    }

    /// Whether the resource may as well stay open to the end of the block.
    pub(super) fn could_reach_end(&self, resource: &Resource) -> bool {
        self.list[self.end..].iter().all(|&stmt| self.may_cover(resource, stmt))
    }

    /// Takes in the later statements that need its variables, where that does no harm.
    pub(super) fn grow(&mut self, resource: &Resource) {
        let site = resource.site;
        let lines = |first: StmtId, last: StmtId| {
            let (source, file) = (&site.file.source, site.file);
            source.line_of(file.range(last).end) - source.line_of(file.range(first).start)
        };
        let mut end = self.end;
        while let Some(last) = self.last_use_of_variables(site, end) {
            if !self.list[end..=last].iter().all(|&stmt| self.may_cover(resource, stmt)) {
                return;
            }
            end = last + 1;
        }
        let is_long =
            end > self.end && lines(self.list[self.end], self.list[end - 1]) > MAX_ADDED_LINES;
        if !is_long
            || self.split_count(site) > 1
            || self.outliving(site).iter().any(|&local| self.movable(site, local).is_none())
        {
            self.end = end;
        }
    }

    /// Refuses a block that would part many declarations, or that of a resource, from their values.
    pub(super) fn check_few_move(&self, resource: &Resource) -> Result<(), Declined> {
        let site = resource.site;
        let is_resource = |&local: &LocalId| {
            site.project.needs_closing(site.semantics.local_type(local).class)
                && site
                    .declaration_of(local)
                    .is_some_and(|(_, value)| value.is_some_and(|it| !is_constant(site, it)))
        };
        if self.outliving(site).iter().any(is_resource) {
            return Err(resource.declined("ends before another resource that starts after it"));
        }
        match self.split_count(site) > MAX_SPLITS {
            true => Err(resource.declined("needs a block that too many variables would outlive")),
            false => Ok(()),
        }
    }

    /// How many variables would be declared before the block, and assigned inside it.
    fn split_count(&self, site: &Site) -> usize {
        let values = self.outliving(site).into_iter().filter_map(|it| site.declaration_of(it)?.1);
        values.filter(|&value| !is_constant(site, value)).count()
    }

    /// Declares before the block the variables that are used after it, and gives that code.
    pub(super) fn hoist(&self, patch: &mut Patch, site: &Site) -> Result<String, Declined> {
        let file = site.file;
        let is_declaration = |&stmt: &StmtId| match (&file[stmt].kind, file.language()) {
            (StmtKind::Labeled { .. }, Language::Java) => false,
            (StmtKind::Labeled { .. }, Language::CSharp) => true,
            (kind, _) => matches!(kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_)),
        };
        if self.inside().iter().any(is_declaration) {
            return Err(Declined::because(
                "a new block would hide a local function, type or label",
            ));
        }
        let is_using =
            |&stmt: &StmtId| matches!(file[stmt].kind, StmtKind::Declare { using: Some(_), .. });
        if self.inside().iter().any(is_using)
            && !self.list[self.end..].iter().all(|&s| is_trivial(site, s))
        {
            return Err(Declined::because("a new block would end another `using` sooner"));
        }
        let mut code = String::new();
        for local in self.outliving(site) {
            let hidden = || {
                let name = file[local].name;
                Declined::because(format!("a new block would hide `{name}` from later code"))
            };
            let (stmt, value) = self.movable(site, local).ok_or_else(hidden)?;
            let whole = TextRange::new(file.range(stmt).start, patch.end_of(stmt));
            match value {
                Some(value) if !is_constant(site, value) || patch.has_comment(whole) => {
                    code += &split(patch, site, stmt, local, value).ok_or_else(hidden)?;
                }
                _ => {
                    code += &patch.code(stmt);
                    patch.delete(stmt);
                }
            }
            code.push('\n');
        }
        Ok(code)
    }

    /// Puts those declarations above the acquisition, where they need no protection. If that lies
    /// inside, gives them to stand before the block.
    pub(super) fn hoist_above(
        &self,
        patch: &mut Patch,
        resource: &Resource,
    ) -> Result<String, Declined> {
        let code = self.hoist(patch, resource.site)?;
        if code.is_empty() || self.list[..self.start].last() != Some(&resource.stmt) {
            return Ok(code);
        }
        patch.insert_above(resource.stmt, code.trim_end()).map(|()| String::new())
    }

    /// The variables declared inside and used after.
    pub(super) fn outliving(&self, site: &Site) -> Vec<LocalId> {
        let Some(&last) = self.inside().last() else { return Vec::new() };
        let is_later = |&expr: &ExprId| {
            site.file.range(expr).start >= site.file.range(last).end
                || self.closing.as_ref().is_some_and(|closing| site.contains(closing.stmt, expr))
        };
        let declared = self.inside().iter().flat_map(|&stmt| site.declared_in(stmt));
        let is_in_closing =
            |local| self.closing.iter().any(|c| site.declared_in(c.stmt).contains(&local));
        let words = self.later_words(site);
        // A pattern, a `case` label or `nameof` can name a variable without an expression that reads it.
        let is_named = |local: LocalId| {
            let decl = &site.file[local];
            words.contains(decl.name.as_str())
                && self.inside().iter().any(|&it| shares(site, it, decl.name_range))
        };
        declared
            .filter(|&local| {
                !is_in_closing(local)
                    && (site.uses_of(local).iter().any(is_later) || is_named(local))
            })
            .collect()
    }

    /// The names that the statements after the block spell, other than those of members.
    fn later_words<'a>(&self, site: &Site<'a>) -> HashSet<&'a str> {
        let ranges = self.list[self.end..].iter().map(|&stmt| site.file.range(stmt));
        let later = ranges.reduce(TextRange::cover);
        later.into_iter().flat_map(|range| unqualified_words(&site.file.source, range)).collect()
    }

    fn last_use_of_variables(&self, site: &Site, end: usize) -> Option<usize> {
        let inside = &self.list[self.start..end];
        let declared: Vec<_> = inside.iter().flat_map(|&stmt| site.declared_in(stmt)).collect();
        let uses_one = |&stmt: &StmtId| declared.iter().any(|&local| mentions(site, stmt, local));
        self.list[end..].iter().rposition(uses_one).map(|at| end + at)
    }

    /// Whether it makes no difference to `stmt` that the resource is still open.
    fn may_cover(&self, resource: &Resource, stmt: StmtId) -> bool {
        let site = resource.site;
        let is_unrelated = || {
            let mut related = resource.sources().into_iter().chain(resource.local());
            self.closing.is_none()
                && resource.lifetime.closes.is_empty()
                && resource.release.access != Access::Writes
                && !related.any(|local| mentions(site, stmt, local))
        };
        is_trivial(site, stmt) || is_unrelated()
    }

    /// The declaration of `local`, if it could stand before the block.
    fn movable(&self, site: &Site, local: LocalId) -> Option<(StmtId, Option<ExprId>)> {
        let file = site.file;
        let (stmt, value) =
            site.declaration_of(local).filter(|(s, _)| self.inside().contains(s))?;
        let StmtKind::Declare { variables, using: None } = &file[stmt].kind else { return None };
        let before = TextRange::new(
            file.range(self.list[self.start.saturating_sub(1)]).start,
            file.range(stmt).start,
        );
        let is_namesake =
            |range: TextRange, name| before.contains(range) && name == file[local].name;
        let clashes = file.locals.iter().any(|(_, other)| is_namesake(other.name_range, other.name))
            || file.exprs.iter().any(|(_, expr)| matches!(expr.kind, ExprKind::Name(name) if is_namesake(expr.range, name)));
        let in_closing = self.closing.as_ref().is_some_and(|c| mentions(site, c.stmt, local));
        (variables.len() == 1 && !clashes && !in_closing).then_some((stmt, value))
    }
}

/// Whether the variable that is declared at `name` in `stmt` can be seen by its later neighbours.
fn shares(site: &Site, stmt: StmtId, name: TextRange) -> bool {
    let file = site.file;
    let mut inner = site.statements_in(stmt).into_iter().skip(1);
    let is_lambda = |expr: ExprId| {
        matches!(
            file[expr].kind,
            ExprKind::Lambda(_) | ExprKind::New(_) | ExprKind::Switch(_) | ExprKind::Query { .. }
        ) && file.range(expr).contains(name)
    };
    matches!(file[stmt].kind, StmtKind::Declare { .. } | StmtKind::Expr(_) | StmtKind::If { .. })
        && file.range(stmt).contains(name)
        && !inner.any(|it| file.range(it).contains(name))
        && !file.exprs_in(stmt).into_iter().any(is_lambda)
}

/// `T x` of `T x = value;`, or of `T x;`.
pub(super) fn declarator(site: &Site, stmt: StmtId, value: Option<ExprId>) -> TextRange {
    let range = site.file.range(stmt);
    let end = value.map_or(range.end, |value| site.file.range(value).start);
    let code = site.file.source.slice(TextRange::new(range.start, end));
    let code = code.trim_end().trim_end_matches(['=', ';']).trim_end();
    TextRange::new(range.start, range.start + code.len() as u32)
}

/// A jump, or a return of what is already computed.
pub(super) fn is_trivial(site: &Site, stmt: StmtId) -> bool {
    match site.file[stmt].kind {
        StmtKind::Return(value) => value.is_none_or(|value| is_computed(site, value)),
        StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Empty => true,
        _ => false,
    }
}

/// Whether `value` is made of variables and literals, by steps that run none of the project's code.
pub(super) fn is_computed(site: &Site, value: ExprId) -> bool {
    let is_builtin =
        |expr| is_null(site, expr) || is_data(site.project, site.semantics.type_of(expr));
    site.file.exprs_in(value).into_iter().all(|expr| match site.file[expr].kind {
        ExprKind::Literal(_)
        | ExprKind::Local(_)
        | ExprKind::Paren(_)
        | ExprKind::This(_)
        | ExprKind::Conditional { .. } => true,
        ExprKind::Binary { left, right, .. } => {
            site.semantics.null_test(expr).is_some() || is_builtin(left) && is_builtin(right)
        }
        ExprKind::Cast { value, .. } => is_builtin(value) && is_builtin(expr),
        ExprKind::Unary { .. } => site.step_is_effect_free(expr),
        _ => false,
    })
}

/// Turns `T x = value;` into `x = value;`, and gives `T x;`.
fn split(
    patch: &mut Patch,
    site: &Site,
    stmt: StmtId,
    local: LocalId,
    value: ExprId,
) -> Option<String> {
    let (file, head) = (site.file, declarator(site, stmt, Some(value)));
    let name = file.source.slice(file[local].name_range);
    let is_special =
        ["const ", "ref ", "scoped "].iter().any(|word| file.text(stmt).starts_with(word));
    // Without its initialiser, a `final` variable is no constant to a `switch` or a conversion.
    let runs_code = |it: ExprId| {
        matches!(
            file[it].kind,
            ExprKind::Call(_) | ExprKind::New(_) | ExprKind::Array { .. } | ExprKind::Index { .. }
        )
    };
    if is_special
        || file[local].is_final && !file.exprs_in(value).into_iter().any(runs_code)
        || file.text(value).starts_with(['{'])
        || file.text(value).starts_with("stackalloc")
        || patch.has_comment(head)
    {
        return None;
    }
    let declaration = match file[local].ty {
        Some(_) => patch.code_at(head),
        None => {
            let ty = site.semantics.local_type(local);
            let is_generic = matches!(ty.class, Class::Library(_)) && !ty.args().is_empty();
            let may_be_null = site.nullable()
                && !is_generic
                && !site.project.has_trait(ty.class, Trait::Value)
                && !matches!(file[value].kind, ExprKind::New(_) | ExprKind::Literal(_));
            format!("{}{} {name}", patch.spell(&ty)?, if may_be_null { "?" } else { "" })
        }
    };
    patch.replace_range(head, name);
    Some(declaration + ";")
}

/// Each variable that `patch` parts from its initialiser surely keeps its type.
pub(super) fn check_splits(patch: &Patch, site: &Site) -> Proof {
    let (file, project) = (site.file, site.project);
    site.declared_in(site.body()).into_iter().try_for_each(|local| {
        let Some((_, Some(value))) = site.declaration_of(local) else { return Ok(()) };
        let ty = site.semantics.local_type(local);
        if !patch.is_edited(file[local].name_range)
            || is_constant(site, value)
            || project.needs_closing(ty.class)
        {
            return Ok(());
        }
        // What a span or another `ref struct` may point to is settled by its initialiser.
        let may_point = match ty.class {
            Class::Project(id) => project.type_decl(id).kind == TypeKind::Struct,
            class => project.has_trait(class, Trait::Value) && !ty.args().is_empty(),
        };
        let is_evident = match (&file[value].kind, site.semantics.target(value)) {
            (ExprKind::New(new), _) => new.body.is_none() && ty.args().is_empty(),
            (ExprKind::Cast { .. } | ExprKind::Interpolated(_), _) => ty.args().is_empty(),
            (ExprKind::Call(_), Target::Method(method)) => {
                ty.args().is_empty() && project.return_type(method) == ty
            }
            (ExprKind::Call(_) | ExprKind::Member { .. }, Target::Library(id)) => {
                is_data(project, &ty)
                    && !project.has_trait(ty.class, Trait::Container)
                    && project.library().member(id).result_class() == ty.class
            }
            _ => false,
        };
        let reason = format!(
            "`{}` is now declared apart from its value, which may change its type",
            file[local].name
        );
        prove(!may_point && (file[local].ty.is_some() || is_evident), reason)
    })
}

/// A literal, a new array or an empty collection: the same wherever it is evaluated.
fn is_constant(site: &Site, value: ExprId) -> bool {
    site.is_constant_with(value, &|expr| match &site.file[expr].kind {
        ExprKind::Array { items, .. } => Some(items.to_vec()),
        ExprKind::New(new) => {
            let class = site.semantics.class_of(expr);
            let is_fresh =
                site.semantics.library_member(expr).is_some_and(|it| it.has(Fact::Fresh));
            let args = new.args.iter().map(|it| it.value);
            (matches!(class, Class::Library(_))
                && new.body.is_none()
                && (is_fresh || site.project.has_trait(class, Trait::Container)))
            .then(|| args.chain(new.initializers.iter().map(|it| it.value)).collect())
        }
        _ => None,
    })
}
