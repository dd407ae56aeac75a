//! A patch closes only what the code owns, only once nobody needs it, and no later than before.

use restitch_analysis::body::{Body, ControlFlow, Definition, Op, Point, Root, Var};
use restitch_analysis::{Class, MethodId, Semantics};
use restitch_core::{Crash, Finding};
use restitch_ir::{ExprKind, Name};

use crate::behaviour::Study;
use crate::lifetimes::{Close, Resources};
use crate::nulls::FaultyPaths;
use crate::pairing::{Comparison, Pair};
use crate::symbolic::{Code, Effect, End, EventKind, Head, Term, Terms};
use crate::{Rejection, Verdict};

/// Rejects the patch unless it closes the resource of `target`, or does without it.
pub(crate) fn mends(study: &Study, target: &Finding) -> Verdict {
    let (terms, subject) = (&study.terms, study.change.subject_of(target));
    if let Some(verdict) = releases_lock(study, target) {
        return verdict;
    }
    let closes_more = study.pairs().any(|pair| new_closes(terms, pair).next().is_some())
        || study.added.iter().any(|(_, path)| !Resources { terms, path }.closes().is_empty());
    let (mut is_opened, mut is_kept, mut is_closed, mut is_handed_on) =
        (false, false, false, false);
    for pair in study.pairs() {
        let [old, new] = Resources::of_pair(terms, pair);
        let Some(resource) = old.opened_at(&target.location) else { continue };
        is_opened = true;
        // A field is there on the paths that fail before they read it, too.
        is_closed |= matches!(terms.head(resource), Head::Field(_))
            && study
                .pairs()
                .any(|it| new_closes(terms, it).any(|close| close.resource == resource));
        if !new.has(resource) {
            continue;
        }
        is_kept = true;
        let defers = |it: Resources| it.path.events_of(EventKind::ClosesLater).count();
        is_closed |= new.releases(resource) && !old.releases(resource) || defers(new) > defers(old);
        is_handed_on |= new.hands_on(resource);
        let is_left = matches!(pair.new.end, End::Return(_))
            && !new.releases(resource)
            && !new.hands_on(resource);
        if let Some(test) = pair.new_tests(terms).next().filter(|_| is_left) {
            return Err(Rejection(format!(
                "depending on {}, it leaves `{subject}` open",
                test.code
            )));
        }
    }
    let is_complete = study.comparisons.iter().all(|it| it.is_complete);
    match is_closed
        || is_opened && !is_kept
        || closes_more && (is_handed_on || !is_opened || !is_complete)
    {
        true => Ok(Vec::new()),
        false => Err(Rejection(format!(
            "it does not close `{subject}`, and only hides it from the analysis"
        ))),
    }
}

/// `None` unless `target` takes a lock. Then each path that took it still does, and none keeps it.
fn releases_lock(study: &Study, target: &Finding) -> Option<Verdict> {
    let mut verdict = None;
    for pair in study.pairs() {
        let mut taken =
            pair.old.events.iter().filter(|it| matches!(it.kind, EventKind::Lock(Some(_))));
        let Some(lock) = taken.find(|it| it.code.overlaps(&target.location)) else { continue };
        let (code, mut events) = (lock.code, pair.new.events.iter());
        if !events.any(|it| it.term == lock.term && matches!(it.kind, EventKind::Lock(_))) {
            return Some(Err(Rejection(format!("it drops {code}"))));
        }
        if pair.new.end != End::Cut && pair.new.held.contains(&lock.term) {
            return Some(Err(Rejection(format!("a path still ends with the lock of {code} held"))));
        }
        verdict = Some(Ok(Vec::new()));
    }
    verdict
}

fn new_closes<'a>(terms: &Terms, pair: &Pair<'a>) -> impl Iterator<Item = Close<'a>> {
    let [old, new] = Resources::of_pair(terms, pair).map(Resources::closes);
    new.into_iter().filter(move |close| old.iter().all(|it| it.resource != close.resource))
}

pub(crate) fn judge(study: &Study) -> Verdict {
    let (terms, mut notes) = (&study.terms, Vec::new());
    for comparison in &study.comparisons {
        let closed = comparison.old_paths().flat_map(|path| Resources { terms, path }.closes());
        let mut owned: Vec<_> = closed.map(|it| it.resource).collect();
        let sites = comparison
            .old_paths()
            .flat_map(|path| study.change.targets.iter().map(move |it| (path, it)));
        owned
            .extend(sites.filter_map(|(path, target)| {
                Resources { terms, path }.opened_at(&target.location)
            }));
        let faulty = FaultyPaths::of(study.change, terms, comparison);
        for pair in comparison.pairs.iter().filter(|it| !faulty.contains(it)) {
            let [old, new] = Resources::of_pair(terms, pair);
            for close in new_closes(terms, pair) {
                if !owned.contains(&close.resource) {
                    owns(study, comparison, new, close)?;
                    owned.push(close.resource);
                }
                notes.extend(outlives(new, close)?);
            }
            uses_nothing_closed(old, new)?;
            // Such a patch is meant to close later, or to leave that to the owner.
            if study.change.targets.iter().all(|it| it.rule != Crash::CLOSED) {
                notes.extend(closes_in_time(old, new)?);
            }
        }
    }
    for (_, path) in &study.added {
        let new = Resources { terms, path };
        let borrowed = new.closes().into_iter().find(|it| {
            study.change.new_side().any(|member| is_lent_field(terms, member, it.resource))
        });
        borrowed.map_or(Ok(()), |close| Err(not_owned(&new.name(close))))?;
    }
    notes.sort();
    notes.dedup();
    Ok(notes)
}

fn not_owned(name: &str) -> Rejection {
    Rejection(format!("it closes {name}, which this code does not own"))
}

fn owns<'a>(
    study: &Study,
    comparison: &Comparison,
    new: Resources<'_, 'a>,
    close: Close<'a>,
) -> Result<(), Rejection> {
    let (terms, member) = (new.terms, &comparison.versions.new.semantics);
    let made = new.path.effects.iter().find(|it| it.term == close.resource);
    let class = made
        .filter(|it| std::ptr::eq(it.code.file, member.file))
        .and_then(|it| member.file.expr_at(it.code.range));
    if let Some(body) = class.and_then(|it| member.lent_body(member.class_of(it))) {
        return Err(not_owned(&format!("`{}`", member.file.text(body))));
    }
    let resource = match terms.head(close.resource) {
        Head::After(_) => terms.operand(close.resource),
        _ => close.resource,
    };
    let member_before = comparison.versions.old.semantics.file;
    let is_lent = match (terms.head(resource), terms.args(resource)) {
        // A helper that exists to close its argument, or a callee that is handed a leaked one, owns it.
        (Head::Input(_), _) => {
            // A finding at the cast of a parameter says that the method was given it for good.
            let is_cast = |range| {
                member_before
                    .expr_at(range)
                    .is_some_and(|it| matches!(member_before[it].kind, ExprKind::Cast { .. }))
            };
            study
                .change
                .targets
                .iter()
                .any(|it| comparison.holds(&it.location) && !is_cast(it.location.range))
        }
        (Head::Query(_), []) => true,
        (Head::Query(_), &[object]) => terms.head(object) == Head::This,
        _ => is_lent_field(terms, member, resource),
    };
    if is_lent { Err(not_owned(&new.name(close))) } else { Ok(()) }
}

/// Whether `value` is a field to which the class of `member` gives nothing that it makes itself.
fn is_lent_field(terms: &Terms, member: &Semantics, value: Term) -> bool {
    let (Head::Field(name), project) = (terms.head(value), member.project) else { return false };
    let types = project.lineage(Class::Project(member.owner)).iter();
    let mut types =
        types.filter_map(|it| if let Class::Project(id) = it { Some(*id) } else { None });
    let Some(owner) = types.find(|&it| project.field_named(it, name).is_some()) else {
        return false;
    };
    let mentions = |&method: &MethodId| {
        project.file(method.file).source.slice(project[method].range).contains(name.as_str())
    };
    let bodies = project.methods_of(owner).filter(mentions).filter_map(|it| Body::of(project, it));
    !bodies.into_iter().any(|body| makes_value_of(&body, name))
}

fn makes_value_of(body: &Body, field: Name) -> bool {
    let flow = ControlFlow::of(body);
    let is_made = |var: Var, at: Point| {
        let path = flow.access_path(var, at);
        let is_call = |at| matches!(body.instr(at).map(|it| &it.op), Some(Op::Call(_)));
        let is_lent = |it: &Definition| match *it {
            Definition::At(at) => {
                let mut is_entry = false;
                body.instr(at).into_iter().for_each(|it| {
                    it.op.for_each_read(|var| {
                        is_entry |= !is_call(at)
                            && matches!(flow.access_path(var, at).root, Root::Entry(_));
                    })
                });
                is_entry
            }
            Definition::Entry => true,
        };
        path.fields.is_empty()
            && match path.root {
                Root::Result(at) => is_call(at),
                Root::Either(_, definitions) => !definitions.iter().any(is_lent),
                Root::Entry(_) | Root::Static => false,
            }
    };
    body.instrs().any(|(at, instr)| matches!(instr.op, Op::Store { to, value } if to.name == field && is_made(value, at)))
}

/// Refuses a close while the resource, or something that reads from it, lives on.
fn outlives<'a>(new: Resources<'_, 'a>, close: Close<'a>) -> Result<Option<String>, Rejection> {
    let (terms, path, resource) = (new.terms, new.path, close.resource);
    let End::Return(result) = path.end else { return Ok(None) };
    let is_in_memory = terms.operand(path.effects[close.at].term) != resource
        && path.events_of(EventKind::Opens).all(|it| it.term != resource);
    if is_in_memory {
        return Ok(None);
    }
    let fault = |code: Code, what: &str| {
        Err(Rejection(format!("it closes {}, but {code} {what}", new.name(close))))
    };
    match result.filter(|&it| new.needs(it, resource)) {
        Some(value) if value == resource => return fault(path.last, "returns it"),
        Some(_) => return fault(path.last, "returns something that still uses it"),
        None => {}
    }
    if let Some(store) = new.stores().find(|it| new.needs(terms.args(it.term)[1], resource)) {
        return fault(store.code, "keeps it for later");
    }
    let running = path.effects.iter().filter(|it| {
        it.is_command && path.events_of(EventKind::Running).any(|task| task.term == it.term)
    });
    if let Some(task) = running.into_iter().find(|it| new.needs(it.term, resource)) {
        return fault(task.code, "leaves a task running that uses it");
    }
    let kept = path
        .events_of(EventKind::HandedOver { is_known: true })
        .find(|it| new.needs(it.term, resource));
    Ok(kept.map(|it| format!("{} may keep {}, which is now closed", it.code, new.name(close))))
}

fn uses_nothing_closed<'a>(
    old: Resources<'_, 'a>,
    new: Resources<'_, 'a>,
) -> Result<(), Rejection> {
    let known: Vec<_> =
        old.closes().into_iter().flat_map(|it| old.late_uses(it)).map(|it| it.0).collect();
    for close in new.closes() {
        if let Some((_, code)) = new.late_uses(close).find(|it| !known.contains(&it.0)) {
            return Err(Rejection(format!(
                "it closes {}, and {code} still uses it",
                new.name(close)
            )));
        }
    }
    Ok(())
}

/// What came after a close may rely on it: on the flushed file, or the released lock.
fn closes_in_time<'a>(
    old: Resources<'_, 'a>,
    new: Resources<'_, 'a>,
) -> Result<Option<String>, Rejection> {
    let (terms, now) = (old.terms, new.closes());
    if new.path.condition.failures(terms).any(|it| terms.head(it) == Head::Close)
        || new.path.end == End::Cut
    {
        return Ok(None);
    }
    let mut note = None;
    for close in old.closes() {
        let name = old.name(close);
        let Some(later) = now.iter().find(|it| it.resource == close.resource) else {
            let is_made = matches!(terms.head(close.resource), Head::New(..) | Head::Call(..));
            if (new.has(close.resource) || !is_made)
                && !new.path.condition.is_null(terms, close.resource)
                && !new.releases(close.resource)
            {
                return Err(Rejection(format!("it no longer closes {name}")));
            }
            continue;
        };
        let acts = |it: &&Effect| terms.head(it.term) != Head::Close && !it.is_allocation;
        let effects = old.path.effects[close.at..].iter().filter(acts);
        let effects = effects
            .filter(|it| new.path.effects[..later.at].iter().any(|other| other.term == it.term));
        let is_early = |term| {
            new.path.reads().any(|it| it.term == term)
                && new.path.reads().all(|it| it.term != term || it.position <= later.at)
        };
        let reads = old.path.reads().filter(|it| {
            it.position > close.at
                && matches!(terms.head(it.term), Head::Query(_))
                && is_early(it.term)
        });
        let moved: Vec<_> = effects
            .map(|it| (it.term, it.code))
            .chain(reads.map(|it| (it.term, it.code)))
            .collect();

        let is_object = |it: &Term| {
            matches!(
                terms.head(*it),
                Head::Input(_) | Head::Field(_) | Head::New(..) | Head::Call(..)
            )
        };
        let sources: Vec<_> = terms
            .parts(terms.args(close.resource).iter().copied())
            .into_iter()
            .filter(is_object)
            .collect();
        let shares = moved
            .iter()
            .find(|it| sources.iter().any(|&source| reaches(terms, it.0, source, close.resource)));
        let flushes = old.path.events_of(EventKind::Buffers).any(|it| it.term == close.resource);
        match (shares, moved.first().filter(|_| flushes)) {
            (Some((_, code)), Some(_)) => {
                return Err(Rejection(format!(
                    "{code} now runs before {name} is closed and flushed"
                )));
            }
            (Some((_, code)), _) | (_, Some((_, code))) => {
                _ = note.get_or_insert(format!("{code} now runs before {name} is closed"))
            }
            _ => {}
        }
    }
    Ok(note)
}

/// Whether `value` is made of `source` by another way than through `resource`.
fn reaches(terms: &Terms, value: Term, source: Term, resource: Term) -> bool {
    let (mut pending, mut seen) = (vec![value], rustc_hash::FxHashSet::from_iter([resource]));
    while let Some(term) = pending.pop() {
        if seen.insert(term) {
            pending.extend(terms.args(term));
        }
    }
    seen.contains(&source)
}
