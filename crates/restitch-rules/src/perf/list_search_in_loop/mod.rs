//! A list is scanned in every round of a loop, where a set would answer at once.

mod replace;

use restitch_analysis::{Class, Conflict, Effects, Location, SpeedList, Type, TypeId};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, ExprKind, FieldDecl, Modifiers, Node, StmtId, StmtKind, TypeKind};

use super::proof::{Proof, finish, prove};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const SEARCHES: &[&str] = &["contains", "Contains"];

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
    proof: Proof,
}

fn examine(spot: &Spot) -> Option<Waste> {
    let search = shapes::called(spot.file, spot.expr, SEARCHES, 1)?;
    let list = search.receiver;
    if !is_list(spot, list) || !spot.is_path(list) {
        return None;
    }
    let mut loops = spot.loops_around(spot.expr);
    loops.retain(|it| spot.is_known_before(list, it.stmt));
    let mut plans = loops.iter().map(|it| Plan::new(spot, list, it.stmt));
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
    Some(
        Waste::new(message, fix)
            .repeated_at(plan.searches[1..].iter().map(|it| it.expr).collect())
            .evident_if(is_evident),
    )
}

fn is_list(spot: &Spot, list: ExprId) -> bool {
    let lists = spot.speed_list(SpeedList::Lists);
    let is_list = match spot.created_as(list) {
        Some(name) => {
            lists.iter().any(|it| it.rsplit('.').next() == Some(name))
                && !spot.element_type(list).is_unknown()
        }
        None => {
            spot.has_type_in(SpeedList::Lists, list)
                || spot.class(list) == spot.semantics.basics().array
        }
    };
    let is_interface =
        spot.has_type(list, &["IList", "IReadOnlyList"]) && spot.created_as(list).is_none();
    is_list || is_interface
}

/// Plain values, objects that are compared by identity, and records of such.
fn hashes_alike(spot: &Spot, ty: &Type, depth: u8) -> bool {
    const MAX_NESTING: u8 = 3;
    let project = spot.project;
    let Class::Project(id) = ty.class else { return project.is_plain(ty) };
    let is_alike = |id: TypeId| {
        let decl = project.type_decl(id);
        let names = ["equals", "hashCode", "Equals", "GetHashCode"];
        let is_fixed = |field| {
            let decl: &FieldDecl = &project[field];
            decl.modifiers.has(Modifiers::STATIC)
                || decl.modifiers.has(Modifiers::FINAL)
                    && hashes_alike(spot, &project.field_type(field), depth + 1)
        };
        names.iter().all(|&name| project.methods_named(id, name.into()).is_empty())
            && decl.annotations.is_empty()
            && project.is_fully_known(Class::Project(id))
            && (!project.has_generated_members(id)
                || decl.kind == TypeKind::Class
                    && depth < MAX_NESTING
                    && project.fields_of(id).all(is_fixed))
    };
    project.is_plain(ty)
        || project.is_closed(ty.class)
            && !project.has_conversion(ty, "implicit")
            && project.family(id).into_iter().all(is_alike)
}

fn has_own_search(spot: &Spot, list: ExprId) -> bool {
    let project = spot.project;
    let mut kinds = project.subclasses(spot.class(list)).iter();
    kinds.any(|&id| !project.methods_named(id, spot.pick("contains", "Contains").into()).is_empty())
}

impl<'a> Plan<'a> {
    fn new(spot: &'a Spot<'a>, list: ExprId, around: StmtId) -> Result<Self, Declined> {
        let links = spot.mentions(around, list).into_iter().filter_map(|it| spot.link_on(it));
        let (searches, others): (Vec<_>, Vec<_>) =
            links.filter(|it| it.args.len() == 1).partition(|it| SEARCHES.contains(&it.name));
        let additions = others.into_iter().filter(|it| matches!(it.name, "add" | "Add")).collect();
        let mut plan = Self { spot, list, around, searches, additions, proof: Ok(()) };
        plan.proof = plan.check_list()?.and(plan.check_elements()?);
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

    fn check_list(&self) -> Result<Proof, Declined> {
        let (spot, file) = (self.spot, self.spot.file);
        let may_be_custom = spot.created_as(self.list).is_none() && has_own_search(spot, self.list);
        require(!may_be_custom, "it may be a list of this project that searches in its own way")?;
        let steps = file.exprs_in(self.around);
        let holder = |&it: &ExprId| {
            if let ExprKind::Member { object, .. } = file[it].kind { Some(object) } else { None }
        };
        let leads_to_list = |tested| {
            std::iter::successors(Some(self.list), holder).any(|it| spot.same_value(it, tested))
        };
        let tests_for_null = |&step: &ExprId| match file[step].kind {
            ExprKind::Is { value, .. } => leads_to_list(value),
            _ => spot.semantics.null_test(step).is_some_and(|(tested, _)| leads_to_list(tested)),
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
            let is_put_off =
                spot.method_of(link.expr).is_some_and(|it| !spot.runs_in(link.expr, it));
            require(runs_here && !is_put_off, "a lambda may use the list later")?;
        }
        let mut proof = spot.stock(self.list);
        for addition in &self.additions {
            let (item, effects) = (addition.args[0], spot.effects(addition.args[0]));
            let is_repeatable = spot.is_path(item) || (effects.is_pure() && spot.is_plain(item));
            require(
                spot.as_statement(addition.expr).is_some() && is_repeatable,
                "the set could not follow what the loop adds",
            )?;
            let reader = effects.touches(spot.project, &spot.contents(self.list));
            proof = proof
                .and(spot.pure(&effects))
                .and(spot.without(reader, "what the loop adds depends on the list")?);
        }
        let is_rewritten = |it| {
            self.searches.iter().chain(&self.additions).any(|link| Node::Expr(link.expr) == it)
        };
        let others = spot.effects_where(self.around, |it| !is_rewritten(it));
        let doubt = format!(
            "{} may be null, and is copied even if the loop never searches it",
            spot.quote(self.list)
        );
        Ok(proof
            .and(spot.unchanged(
                &spot.state_of(self.list),
                &others,
                "the loop changes the list in a way that a set would miss",
            )?)
            .and(prove(spot.semantics.is_never_null(self.list), doubt)))
    }

    /// A set finds what the list finds only if hashes agree with equality, and stay as they are.
    fn check_elements(&self) -> Result<Proof, Declined> {
        let (spot, project) = (self.spot, self.spot.project);
        let element = spot.element_type(self.list);
        let declares = |id: TypeId, names: [&str; 2]| {
            project.lineage(Class::Project(id)).iter().any(|above| {
                matches!(*above, Class::Project(id)
                    if names.iter().any(|&name| !project.methods_named(id, name.into()).is_empty()))
            })
        };
        let own = if let Class::Project(id) = element.class { Some(id) } else { None };
        for kind in project.subclasses(element.class).iter().copied().chain(own) {
            require(
                !declares(kind, ["equals", "Equals"])
                    || declares(kind, ["hashCode", "GetHashCode"]),
                "its elements define equality without a hash code",
            )?;
        }
        let searches = self.searches.iter().map(|it| Node::Expr(it.expr));
        let mut compared = Effects::of_operations(&spot.semantics, searches).reads;
        compared.retain(|it, _| own.is_some() && matches!(it, Location::Field(_)));
        let changes = spot.effects(self.around).changes(project, compared.keys());
        require(
            !matches!(changes, Some(Conflict::Direct(_))),
            "the loop changes elements, and so perhaps their hash codes",
        )?;
        let name = project
            .class_name(element.class)
            .map_or("its elements".to_owned(), |it| format!("`{it}`"));
        let all = spot.local_of(self.list).map_or(Vec::new(), |it| spot.uses_of(it));
        let links = all
            .into_iter()
            .filter_map(|it| spot.link_on(it))
            .filter(|it| SEARCHES.contains(&it.name));
        let mut wanted = links.chain(self.searches.iter().cloned()).flat_map(|it| it.args);
        let is_odd =
            |&it: &ExprId| !spot.is_plain(it) && !hashes_alike(spot, spot.semantics.type_of(it), 0);
        Ok(prove(
            hashes_alike(spot, &element, 0),
            format!("the hash code of {name} may change, or disagree with equality"),
        )
        .and(wanted.find(is_odd).map_or(Ok(()), |it| {
            prove(false, format!("{} may have an equality of its own", spot.quote(it)))
        })))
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
        finish(
            patch,
            format!("Search a set of {} instead", spot.quote(self.list)),
            self.proof.clone(),
        )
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
            patch.spell_named(spot.pick("java.util.HashSet", "System.Collections.Generic.HashSet"));
        if spot.dialect().has_var {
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
            && spot.same_value(search.args[0], addition.args[0])
    }
}
