//! A patch closes only what the code owns, only once nobody needs it, and no later than before.

use restitch_analysis::body::{Body, ControlFlow, Definition, Op, Point, Root, Var};
use restitch_analysis::{Class, MethodId, Semantics};
use restitch_core::{Finding, Location};
use restitch_ir::Name;

use crate::behaviour::Study;
use crate::nulls::FaultyPaths;
use crate::pairing::{Comparison, Pair};
use crate::symbolic::{Code, Effect, End, EventKind, Head, Path, Term, Terms};
use crate::{Rejection, Verdict};

/// What one path does with resources.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'p, 'a> {
    pub(crate) terms: &'p Terms,
    pub(crate) path: &'p Path<'a>,
}

#[derive(Clone, Copy)]
struct Close<'a> {
    resource: Term,
    /// The index of the effect.
    at: usize,
    code: Code<'a>,
}

impl<'p, 'a> Resources<'p, 'a> {
    pub(crate) fn of_pair(terms: &'p Terms, pair: &'p Pair<'a>) -> [Self; 2] {
        pair.sides().map(|path| Self { terms, path })
    }

    /// With those of what the closed wrappers wrap.
    fn closes(self) -> Vec<Close<'a>> {
        let effects = self
            .path
            .effects
            .iter()
            .enumerate()
            .filter(|it| self.terms.head(it.1.term) == Head::Close);
        let direct = effects.map(|(at, it)| Close {
            resource: self.terms.operand(it.term),
            at,
            code: it.code,
        });
        let (mut all, mut next): (Vec<_>, _) = (direct.collect(), 0);
        while let Some(&close) = all.get(next) {
            next += 1;
            for resource in self.wrapped(close.resource).filter(|&it| it < close.resource) {
                all.push(Close { resource, ..close });
            }
        }
        all
    }

    fn wrapped(self, outer: Term) -> impl Iterator<Item = Term> {
        self.path.events.iter().filter_map(move |event| match event.kind {
            EventKind::Wraps(inner) if event.term == outer => Some(inner),
            _ => None,
        })
    }

    /// Whether `value` is `resource`, holds it, or works only while it is open.
    fn needs(self, value: Term, resource: Term) -> bool {
        let linked = self.path.events.iter().filter_map(|event| match event.kind {
            EventKind::Wraps(inner) | EventKind::Needs(inner) if event.term == value => Some(inner),
            _ => None,
        });
        let is_holder =
            matches!(self.terms.head(value), Head::Sequence | Head::Escaped(..) | Head::Closure(_));
        let held = self.terms.args(value).iter().copied().filter(|_| is_holder);
        value == resource
            || linked.chain(held).any(|inner| inner < value && self.needs(inner, resource))
    }

    /// A wrapper of an unknown class is taken to close what it was made of.
    pub(crate) fn releases(self, resource: Term) -> bool {
        let is_related = |it: &Close| {
            self.terms.mentions(it.resource, resource) && self.may_wrap(it.resource, resource)
                || self.needs(resource, it.resource)
        };
        self.closes().iter().any(is_related)
    }

    fn may_wrap(self, value: Term, resource: Term) -> bool {
        let is_made = matches!(self.terms.head(value), Head::New(..) | Head::Call(..));
        let is_given = |&it: &Term| {
            self.path
                .events
                .iter()
                .any(|event| event.term == it && matches!(event.kind, EventKind::HandedOver { .. }))
        };
        value == resource
            || self.wrapped(value).any(|it| it < value && self.may_wrap(it, resource))
            || is_made
                && self
                    .terms
                    .args(value)
                    .iter()
                    .any(|it| is_given(it) && self.may_wrap(*it, resource))
    }

    fn hands_on(self, resource: Term) -> bool {
        let given = self
            .path
            .events
            .iter()
            .filter(|it| matches!(it.kind, EventKind::HandedOver { .. }))
            .map(|it| it.term);
        let mut values = given
            .chain(self.stores().map(|it| self.terms.args(it.term)[1]))
            .chain(self.path.result());
        values.any(|it| self.needs(it, resource) || self.may_wrap(it, resource))
    }

    /// Those that no later one overwrites.
    fn stores(self) -> impl Iterator<Item = &'p Effect<'a>> {
        let (terms, effects) = (self.terms, &self.path.effects);
        let field = move |it: &Effect| {
            (terms.head(it.term) == Head::Assign).then(|| terms.operand(it.term))
        };
        let is_last = move |&(at, effect): &(usize, &Effect)| {
            field(effect).is_some() && effects[at + 1..].iter().all(|it| field(it) != field(effect))
        };
        effects.iter().enumerate().filter(is_last).map(|it| it.1)
    }

    /// What the code at `place` opens, if this path gets there and it does not fail.
    pub(crate) fn opened_at(self, place: &Location) -> Option<Term> {
        let made = self
            .path
            .effects
            .iter()
            .filter(|it| matches!(self.terms.head(it.term), Head::Call(..) | Head::New(..)));
        let made =
            made.map(|it| (it.term, it.code)).chain(self.path.reads().map(|it| (it.term, it.code)));
        let inside = made.filter(|it| it.1.overlaps(place) && place.range.contains(it.1.range));
        let resource = inside.min_by_key(|it| place.range.len() - it.1.range.len())?.0;
        self.has(resource).then_some(resource)
    }

    fn has(self, resource: Term) -> bool {
        let (terms, path) = (self.terms, self.path);
        (path.has_effect(resource) || path.reads().any(|it| it.term == resource))
            && !path.condition.is_null(terms, resource)
            && !path.condition.failures(terms).any(|it| it == resource)
    }

    /// The calls after `close` that still need what it closed.
    fn late_uses(self, close: Close) -> impl Iterator<Item = (Term, Code<'a>)> {
        let terms = self.terms;
        let is_direct = terms.operand(self.path.effects[close.at].term) == close.resource;
        let is_open =
            is_direct || self.path.events_of(EventKind::Opens).any(|it| it.term == close.resource);
        let calls = self.path.effects[close.at..]
            .iter()
            .filter(|it| matches!(terms.head(it.term), Head::Call(..) | Head::New(..)));
        let calls = calls.filter(move |it| {
            terms.args(it.term).iter().any(|&arg| self.needs(arg, close.resource))
        });
        // A query of the resource itself, as `toString`, may work on a closed one. A view does not.
        let reads = self.path.reads().filter(move |it| {
            let object = terms.args(it.term).first().filter(|&&it| it != close.resource);
            it.position > close.at && object.is_some_and(|&it| self.needs(it, close.resource))
        });
        let uses = calls.map(|it| (it.term, it.code)).chain(reads.map(|it| (it.term, it.code)));
        uses.filter(move |_| is_open && terms.head(close.resource) != Head::This)
    }

    /// How messages call `resource`: by the code that makes or reads it.
    fn name(self, close: Close<'a>) -> String {
        let made = self.path.effects.iter().map(|it| (it.term, it.code));
        let mut all = made.chain(self.path.events.iter().map(|it| (it.term, it.code)));
        match (self.terms.head(close.resource), all.find(|it| it.0 == close.resource)) {
            (Head::Input(name), _) => format!("`{name}`"),
            (_, found) => found.map_or(close.code, |it| it.1).to_string(),
        }
    }
}

/// Rejects the patch unless it closes the resource of `target`, or does without it.
pub(crate) fn mends(study: &Study, target: &Finding) -> Verdict {
    let (terms, subject) = (&study.terms, study.change.subject_of(target));
    let closes_more = study.pairs().any(|pair| new_closes(terms, pair).next().is_some())
        || study.added.iter().any(|(_, path)| !Resources { terms, path }.closes().is_empty());
    let (mut is_opened, mut is_kept, mut is_closed, mut is_handed_on) =
        (false, false, false, false);
    for pair in study.pairs() {
        let [old, new] = Resources::of_pair(terms, pair);
        let Some(resource) = old.opened_at(&target.location) else { continue };
        is_opened = true;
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
            notes.extend(closes_in_time(old, new)?);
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
    let is_lent = match (terms.head(resource), terms.args(resource)) {
        // A helper that exists to close its argument, or a callee that is handed a leaked one, owns it.
        (Head::Input(_), _) => study.change.targets.iter().any(|it| comparison.holds(&it.location)),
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
