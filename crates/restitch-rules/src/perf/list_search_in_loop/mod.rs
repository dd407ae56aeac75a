//! A list is scanned in every round of a loop, where a set would answer at once.

mod replace;

use restitch_analysis::{Class, Type};
use restitch_core::{Declined, Fix, Safety, TextRange};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, StmtId, StmtKind};

use super::effects::{Risk, review_if};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const SEARCHES: &[&str] = &["contains", "Contains"];
const LISTS: &[&str] = &["List", "ArrayList", "LinkedList"];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "list-search-in-loop",
        "A list is scanned in every round of a loop",
        include_str!("page.md"),
    ),
    reported: Reported::InLoops,
    is_candidate: |file, expr| shapes::is_call(file, expr, SEARCHES),
    examine,
};

/// What one loop does with the list.
struct Plan<'a> {
    spot: &'a Spot<'a>,
    list: ExprId,
    around: StmtId,
    searches: Vec<Link>,
    additions: Vec<Link>,
    safety: Safety,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let search = shapes::called(spot.file, spot.expr, SEARCHES, 1)?;
    let list = search.receiver;
    let doubt = kind_of_list(spot, list).filter(|_| spot.path(list).is_some())?;
    let mut loops = spot.loops_around(spot.expr);
    loops.retain(|it| spot.is_known_before(list, it.stmt));
    let mut plans = loops.iter().map(|it| Plan::new(spot, list, it.stmt, doubt));
    let message = format!("{} is scanned in every round of the loop", spot.quote(list));
    let plan = match plans.next()? {
        Ok(innermost) => plans.map_while(Result::ok).last().unwrap_or(innermost),
        Err(reason) => return Some(Waste::new(message, Err(reason))),
    };
    let as_set = plan.types_of_mere_set();
    // Most lists are too short for a second collection to pay.
    let is_evident = plan.searches[0].expr == spot.expr
        && !plan.additions.is_empty()
        && (as_set.is_some() || plan.grows_with_argument());
    let fix = as_set.map_or_else(|| plan.rewrite(), |types| plan.replace(types));
    Some(Waste::new(message, fix).evident_if(is_evident))
}

/// `None` unless it is a list or array; `Review` for an interface, which may hide a comparer.
fn kind_of_list(spot: &Spot, list: ExprId) -> Option<Safety> {
    let is_list = match spot.created_as(list) {
        Some(name) => LISTS.contains(&name) && !spot.element_type(list).is_unknown(),
        None => spot.has_type(list, LISTS) || spot.class(list) == spot.semantics.basics().array,
    };
    let is_interface =
        spot.has_type(list, &["IList", "IReadOnlyList"]) && spot.created_as(list).is_none();
    (is_list || is_interface).then_some(review_if(!is_list))
}

fn has_own_search(spot: &Spot, list: ExprId) -> bool {
    let project = spot.project;
    let mut kinds =
        project.type_ids().filter(|&id| project.is_subclass(Class::Project(id), spot.class(list)));
    kinds.any(|id| !project.methods_named(id, spot.word("contains", "Contains").into()).is_empty())
}

impl<'a> Plan<'a> {
    fn new(
        spot: &'a Spot<'a>,
        list: ExprId,
        around: StmtId,
        safety: Safety,
    ) -> Result<Self, Declined> {
        let links = spot.mentions(around, list).into_iter().filter_map(|it| spot.link_on(it));
        let (searches, others): (Vec<_>, Vec<_>) =
            links.filter(|it| it.args.len() == 1).partition(|it| SEARCHES.contains(&it.name));
        let additions = others.into_iter().filter(|it| matches!(it.name, "add" | "Add")).collect();
        let mut plan = Self { spot, list, around, searches, additions, safety };
        plan.safety = safety.max(plan.check_list()?).max(plan.check_elements()?);
        Ok(plan)
    }

    /// Whether the loop collects the elements of a parameter, whose number any caller may choose.
    fn grows_with_argument(&self) -> bool {
        let (spot, file) = (self.spot, self.spot.file);
        let StmtKind::ForEach { target, iterable, .. } = file[self.around].kind else {
            return false;
        };
        let method = &file[spot.semantics.member.index];
        let (ExprKind::Declare(element) | ExprKind::Local(element)) = file[target].kind else {
            return false;
        };
        let is_element = |link: &Link| spot.local_of(link.args[0]) == Some(element);
        method.params.iter().any(|param| spot.local_of(iterable) == Some(param.local))
            && self.additions.iter().any(is_element)
    }

    /// Whether the list is a variable that is made empty for this loop, and not used before it.
    fn is_empty_at_start(&self) -> bool {
        let (spot, file) = (self.spot, self.spot.file);
        let (Some(local), Some(origin)) = (spot.local_of(self.list), spot.origin(self.list)) else {
            return false;
        };
        let is_repeated = |outer: StmtId| spot.is_loop(outer) && !spot.contains(outer, origin);
        let ExprKind::New(new) = &file[origin].kind else { return false };
        new.args.is_empty()
            && new.initializers.is_empty()
            && new.body.is_none()
            && spot
                .uses_of(local)
                .iter()
                .all(|&it| file.range(it).start >= file.range(self.around).start)
            && spot.method_of(origin) == spot.method_of(self.around)
            && !spot.enclosing(self.around).into_iter().any(is_repeated)
    }

    fn check_list(&self) -> Result<Safety, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let may_be_custom = spot.created_as(self.list).is_none() && has_own_search(spot, self.list);
        require(!may_be_custom, "it may be a list of this project that searches in its own way")?;
        let mut steps = file.exprs_in(self.around);
        let path = spot.path(self.list);
        let leads_to_list =
            |it| spot.path(it).zip(path.as_ref()).is_some_and(|(it, path)| path.starts_with(&it));
        let tests_for_null = |&step: &ExprId| match file[step].kind {
            ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right } => {
                [left, right].iter().any(|&it| shapes::is_literal(file, it, Literal::Null))
                    && (leads_to_list(left) || leads_to_list(right))
            }
            ExprKind::Is { value, .. } => leads_to_list(value),
            _ => false,
        };
        require(!steps.iter().any(tests_for_null), "the loop expects that the list may be null")?;
        let mut inside = spot.statements_in(self.around).into_iter();
        require(
            !inside.any(|it| matches!(file[it].kind, StmtKind::Lock { .. })),
            "the loop takes a lock, so other threads may change the list",
        )?;
        for link in self.searches.iter().chain(&self.additions) {
            let runs_here = spot.loops_around(link.expr).iter().any(|it| it.stmt == self.around)
                || spot.method_of(link.expr) == spot.method_of(self.around);
            require(runs_here, "a lambda may use the list later")?;
        }
        for addition in &self.additions {
            let item = addition.args[0];
            let is_repeatable = spot.path(item).is_some()
                || (spot.effect(item) == Risk::None && spot.is_plain_value(spot.class(item)));
            require(
                spot.as_statement(addition.expr).is_some() && is_repeatable,
                "the set could not follow what the loop adds",
            )?;
        }
        steps.retain(|&step| self.additions.iter().all(|it| it.expr != step));
        let is_exposed = spot.suspends(self.around) && !spot.is_private(self.list);
        let risk = spot.change(self.list, &steps).max(Risk::possible_if(is_exposed));
        // The set is built even if the loop never gets to the search.
        let may_be_null = spot.created_as(self.list).is_none() && !spot.is_private(self.list);
        Ok(risk
            .grade("the loop changes the list in a way that a set would miss")?
            .max(review_if(may_be_null)))
    }

    /// A set finds what the list finds only if hashes agree with equality, and stay as they are.
    fn check_elements(&self) -> Result<Safety, Declined> {
        let (spot, project) = (self.spot, self.spot.project);
        let element = spot.element_type(self.list).class;
        if spot.is_plain_value(element) {
            return Ok(Safety::Safe);
        }
        let declares = |class: Class, names: [&str; 2]| {
            project.lineage(class).iter().any(|above| {
                matches!(*above, Class::Project(id)
                    if names.iter().any(|&name| !project.methods_named(id, name.into()).is_empty()))
            })
        };
        let kinds =
            project.type_ids().map(Class::Project).filter(|&it| project.is_subclass(it, element));
        let mut is_identity = project.is_fully_known(element);
        for kind in kinds {
            let has_equals = declares(kind, ["equals", "Equals"]);
            require(
                !has_equals || declares(kind, ["hashCode", "GetHashCode"]),
                "its elements define equality without a hash code",
            )?;
            is_identity &= !has_equals
                && matches!(kind, Class::Project(id) if !project.type_decl(id).is_record
                    && project.type_decl(id).kind == restitch_ir::TypeKind::Class
                    && project.type_decl(id).annotations.is_empty());
        }
        let changes_element = |step: ExprId| {
            let changed = match (
                shapes::written(spot.file, step).map(|it| &spot.file[it].kind),
                &spot.file[step].kind,
            ) {
                (Some(ExprKind::Member { object, .. }), _) => Some(*object),
                (_, ExprKind::Call(call)) => call.receiver.filter(|&it| {
                    spot.class(it) == element && spot.step_effect(step) == Risk::Evident
                }),
                _ => None,
            };
            changed.is_some_and(|it| spot.class(it) == element)
        };
        let is_stable =
            is_identity || !spot.file.exprs_in(self.around).into_iter().any(changes_element);
        require(is_stable, "the loop changes elements, and so perhaps their hash codes")?;
        Ok(review_if(!is_identity))
    }

    fn rewrite(&self) -> Result<Fix, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let mut patch = Patch::new(spot);
        let wanted = shapes::with_initial(shapes::last_name(file, self.list), false) + "Set";
        let set = patch.fresh_name(&[&wanted]);
        let declaration = self.declaration(&mut patch, &set, &spot.element_type(self.list))?;
        patch.insert_above(self.around, &declaration)?;
        let mut additions: Vec<_> = self.additions.iter().collect();
        for search in &self.searches {
            let Some(at) = additions.iter().position(|it| self.guards(search, it)) else {
                patch.replace(search.receiver, &set);
                continue;
            };
            let (test, is_positive) = spot.with_not(search.expr);
            let head = TextRange::new(file.range(test).start, search.name_range.end);
            let not = if is_positive { "!" } else { "" };
            patch.replace_range(head, &format!("{not}{set}.{}", additions.remove(at).name));
            patch.replace_range(TextRange::new(search.tail.end, file.range(test).end), "");
        }
        for addition in additions {
            let Some(stmt) = spot.as_statement(addition.expr) else { continue };
            patch.insert_after(
                stmt,
                &format!("{set}.{}({});", addition.name, patch.code(addition.args[0])),
            )?;
        }
        patch.finish(format!("Search a set of {} instead", spot.quote(self.list)), self.safety)
    }

    fn declaration(
        &self,
        patch: &mut Patch,
        set: &str,
        element: &Type,
    ) -> Result<String, Declined> {
        let spot = self.spot;
        let list = if self.is_empty_at_start() { "" } else { spot.file.text(self.list) };
        let Some(element) = patch.spell(element) else {
            return Err(Declined::because("the type of its elements is not known"));
        };
        let class =
            patch.spell_named(spot.word("java.util.HashSet", "System.Collections.Generic.HashSet"));
        if !spot.is_java() {
            return Ok(format!("var {set} = new {class}<{element}>({list});"));
        }
        let (interface, argument) =
            (patch.spell_named("java.util.Set"), if spot.version() >= 8 { "" } else { &element });
        let modifier = if spot.version() >= 8 { "" } else { "final " };
        Ok(format!("{modifier}{interface}<{element}> {set} = new {class}<{argument}>({list});"))
    }

    /// Whether `addition` comes next exactly when `search` fails, so that one `add` can do for both.
    fn guards(&self, search: &Link, addition: &Link) -> bool {
        let (spot, file) = (self.spot, self.spot.file);
        let (test, is_positive) = spot.with_not(search.expr);
        let Some(stmt) = spot.parents.statement_of(test) else { return false };
        let StmtKind::If { condition, then, otherwise } = file[stmt].kind else { return false };
        let (siblings, at) = spot.list_around(stmt);
        let next = match (is_positive, otherwise) {
            (false, _) => spot.statements(then).first().copied(),
            (true, Some(otherwise)) => spot.statements(otherwise).first().copied(),
            (true, None) => siblings.get(at + 1).copied().filter(|_| !spot.completes(then)),
        };
        condition == test
            && next == spot.as_statement(addition.expr)
            && spot.same_code(search.args[0], addition.args[0])
    }
}
