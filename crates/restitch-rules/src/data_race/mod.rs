mod atomic;
mod check;
mod concurrent;
mod declaration;
mod entry;
mod guard;
mod local;
mod new_lock;
mod proof;
mod publish;
mod region;
mod snapshot;
mod spelling;

pub(crate) use check::check;
use restitch_analysis::{Analysis, Body, Point, Race, RaceKind, State, Unit};
use restitch_core::{
    Declined, Finding, Fix, Kind, LanguageLevel, Origin, Safety, TraceStep, Unproven,
};
use restitch_ir::{ExprId, FieldDecl};

use crate::Rule;
use crate::site::Site;

pub(crate) const RULE: Rule = Rule {
    id: "data-race",
    kind: Kind::Race,
    summary: "Threads use the same state with nothing to keep them apart",
    page: include_str!("page.md"),
};

/// A race, with the class and the place that its rewrites work on.
struct Scene<'a> {
    site: Site<'a>,
    unit: Unit<'a>,
    race: Race,
}

/// `None` if the rewrite is not meant for code of this shape.
type Attempt = Option<Result<Fix, Declined>>;

pub(crate) fn rewrites(
    analysis: &Analysis,
    finding: &Finding,
    level: LanguageLevel,
) -> Result<Vec<Fix>, Declined> {
    let mut scene = Scene::new(analysis, finding, level)?;
    let mut fixes = remedies(&scene)?;
    for repeat in std::mem::take(&mut scene.race.repeats) {
        scene.site = Site::at(analysis, repeat.site.method.file, repeat.site.expr, level)?;
        scene.race = repeat;
        let more = remedies(&scene).map_err(|Declined(reason)| {
            Declined(format!(
                "in `{}`, which needs it too, {reason}",
                scene.site.file[scene.site.semantics.member.index].name
            ))
        })?;
        fixes = vec![joined(&fixes[0], &more[0])?];
    }
    Ok(fixes)
}

/// One patch for two methods, which may both need the same import or declaration.
fn joined(first: &Fix, second: &Fix) -> Result<Fix, Declined> {
    let added = second.edits().iter().filter(|it| !first.edits().contains(it));
    let fix = first.with_edits(first.edits().iter().chain(added).cloned().collect())?;
    Ok(fix.requiring(second.why_review().map_or(Ok(()), |it| Err(Unproven::because(it)))))
}

/// The patches for one method, the safe ones first.
fn remedies(scene: &Scene) -> Result<Vec<Fix>, Declined> {
    guard::check_writers(scene)?;
    let has_guard = scene.race.guard.is_some();
    let remedies: &[fn(&Scene) -> Attempt] = match scene.race.kind {
        RaceKind::Flag | RaceKind::DoubleCheck => &[declaration::make_volatile],
        RaceKind::ReadLock => &[guard::take_write_lock],
        RaceKind::ReplacedLock => &[new_lock::replace_monitor],
        RaceKind::InstanceLock => &[new_lock::make_static, new_lock::add],
        RaceKind::EarlyPublication => {
            &[publish::publish_last, publish::drop_first_test, guard::take]
        }
        RaceKind::CheckThenAct if has_guard => {
            &[entry::in_one_step, entry::adopt_winner, guard::take]
        }
        RaceKind::CheckThenAct => &[entry::in_one_step, entry::adopt_winner, new_lock::add],
        RaceKind::CompoundUpdate if has_guard => &[atomic::in_one_step, guard::take],
        RaceKind::CompoundUpdate => &[atomic::in_one_step, atomic::convert, new_lock::add],
        _ if has_guard => &[
            declaration::volatile_flag,
            guard::swap_monitor,
            guard::take,
            snapshot::copy_for_loop,
            snapshot::read_first,
        ],
        _ => &[
            local::make_local,
            declaration::volatile_flag,
            atomic::convert,
            concurrent::replace_collection,
            new_lock::add,
        ],
    };
    let (mut fixes, mut reason) = (Vec::new(), None);
    for attempt in remedies.iter().filter_map(|remedy| remedy(scene)) {
        match attempt {
            Ok(fix) => fixes.push(fix),
            Err(declined) => reason = reason.or(Some(declined)),
        }
    }
    fixes.sort_by_key(|fix| fix.safety != Safety::Safe);
    match fixes.is_empty() {
        true => Err(reason.unwrap_or_else(|| Declined::because("no rewrite fits this race"))),
        false => Ok(fixes),
    }
}

/// The locks of the class and the other access, for a finding from another tool.
pub(crate) fn context(analysis: &Analysis, finding: &Finding) -> Vec<TraceStep> {
    let scene = Scene::new(analysis, finding, LanguageLevel::default());
    scene.map(|scene| check::trace(analysis.project(), &scene.race)).unwrap_or_default()
}

impl<'a> Scene<'a> {
    fn new(
        analysis: &'a Analysis,
        finding: &Finding,
        level: LanguageLevel,
    ) -> Result<Self, Declined> {
        let given = Site::new(analysis, finding, level)?;
        let unit = Unit::around(analysis.project(), given.method);
        let presumed = unit.race_at(given.method, given.expr);
        let own = analysis.races(given.method.file);
        let is_same = |race: &&Race| {
            presumed.as_ref().is_some_and(|it| {
                it.site.method == race.site.method
                    && (it.state == race.state || race.also.contains(&it.state))
            })
        };
        let here = own.iter().filter(|race| race.site.expr == given.expr);
        let exact = here.clone().find(|it| {
            it.state.name(analysis.project()) == finding.subject
                && it.evidence.confidence == finding.confidence
        });
        let likely = own.iter().filter(|it| it.evidence.is_likely());
        let exact = exact
            .filter(|_| finding.origin == Origin::Builtin)
            .or_else(|| here.clone().find(|it| it.evidence.is_likely()));
        let Some(race) = exact.or(likely.clone().find(is_same)).cloned().or(presumed) else {
            return Err(Declined::because(
                "no state that its class changes is used there unguarded",
            ));
        };
        let site = Site::at(analysis, race.site.method.file, race.site.expr, level)?;
        Ok(Self { site, unit, race })
    }

    fn states(&self) -> Vec<State> {
        std::iter::once(self.race.state).chain(self.race.also.iter().copied()).collect()
    }

    fn name(&self) -> &'static str {
        self.race.state.name(self.site.project).as_str()
    }

    /// The declaration of the state, if it is a field in the file of the site.
    fn field(&self) -> Option<&'a FieldDecl> {
        let State::Field(field) = self.race.state else { return None };
        (field.file == self.site.method.file).then(|| &self.site.file[field.index])
    }

    fn body(&self) -> Option<&Body> {
        self.unit.body(self.race.site.method)
    }

    /// The assignment or call that the access at `point` is part of.
    fn action_of(&self, point: Point) -> Option<ExprId> {
        let accesses = &self.unit.body(point.method)?.accesses;
        let here = accesses.iter().filter(|access| access.expr == point.expr);
        let action = here.max_by_key(|access| (access.is_write(), access.contents))?.action;
        (point.method.file == self.site.method.file).then_some(action)
    }
}
