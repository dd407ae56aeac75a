//! Pairs the paths of a body before and after a patch that the same inputs would take.

use std::rc::Rc;

use restitch_analysis::{Analysis, MethodId};
use restitch_core::Location;
use restitch_core::diff::changes;
use restitch_ir::Name;
use rustc_hash::FxHashSet;

use crate::symbolic::{
    Code, Condition, Depth, End, Event, EventKind, Head, Machine, Path, Program, Routine, Side,
    Site, Term, Terms,
};
use crate::wording::one_line;

/// The instructions that one comparison may execute.
const FUEL: usize = 250_000;
/// How often each side is run again with what the other one has assumed.
const MAX_REFINEMENTS: u8 = 3;

/// One body, before and after.
#[derive(Clone)]
pub(crate) struct Versions<'a> {
    pub(crate) old: Rc<Routine<'a>>,
    pub(crate) new: Rc<Routine<'a>>,
}

pub(crate) struct Pair<'a> {
    pub(crate) old: Rc<Path<'a>>,
    pub(crate) new: Rc<Path<'a>>,
}

pub(crate) struct Comparison<'a> {
    pub(crate) versions: Versions<'a>,
    /// Those with the same old path stand together.
    pub(crate) pairs: Vec<Pair<'a>>,
    /// No budget ran out.
    pub(crate) is_complete: bool,
}

pub(crate) struct Pairing<'a> {
    pub(crate) machine: Machine<'a>,
    pub(crate) old: Side<'a>,
    pub(crate) new: Side<'a>,
}

type Agrees<'t, 'a> = &'t dyn Fn(&Terms, &Path<'a>, &Path<'a>) -> bool;

impl<'a> Pairing<'a> {
    pub(crate) fn new(before: &'a Analysis, after: &'a Analysis) -> Self {
        let [old, new] = [before, after].map(|it| Side::new(Program::new(it)));
        Self { machine: Machine::new(), old, new }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.machine.terms
    }

    /// Lets the old code meet a null at `place`.
    pub(crate) fn add_null_site(&mut self, place: &Location) {
        let project = self.old.program.analysis.project();
        let file = project.file_id(&place.file).map(|id| project.file(id));
        let is_exact = file.is_some_and(|file| file.expr_at(place.range).is_some());
        self.old.null_sites.push(Site { place: place.clone(), is_exact });
    }

    /// The two members, and then the lambdas and other methods inside them that were edited.
    pub(crate) fn versions(&mut self, old: MethodId, new: MethodId) -> Vec<Versions<'a>> {
        let (old_inner, old_texts) = nested(self.old.program.analysis, old);
        let (new_inner, new_texts) = nested(self.new.program.analysis, new);
        let mut methods = vec![(old, new)];
        for change in changes(&old_texts, &new_texts) {
            let mut others = new_inner[change.new].iter();
            for &inner in &old_inner[change.old] {
                let [before, after] =
                    [&self.old, &self.new].map(|it| it.program.analysis.project());
                let is_like = |it: &&MethodId| {
                    let [old, new] = [&before[inner], &after[**it]];
                    (old.name, old.params.len()) == (new.name, new.params.len())
                };
                let Some(&other) = others.find(is_like) else { break };
                let name = Name::from(&format!("lambda {}", self.old.lambdas.len()));
                self.old.lambdas.insert(inner, name);
                self.new.lambdas.insert(other, name);
                methods.push((inner, other));
            }
        }
        let mut both = |(old, new)| {
            Some(Versions {
                old: self.old.program.routine(old)?,
                new: self.new.program.routine(new)?,
            })
        };
        methods.into_iter().filter_map(&mut both).collect()
    }

    /// The paths of a body that has no old version.
    pub(crate) fn alone(&mut self, routine: &Rc<Routine<'a>>) -> Vec<Path<'a>> {
        self.machine.fuel = FUEL;
        self.machine.paths(
            &mut self.new,
            (routine, &parameters(routine)),
            Depth::Body,
            Condition::default(),
        )
    }

    /// A pair that `agrees` needs no closer look.
    pub(crate) fn compare(
        &mut self,
        versions: &Versions<'a>,
        depth: Depth,
        agrees: Agrees<'_, 'a>,
    ) -> Comparison<'a> {
        (self.machine.fuel, self.machine.is_complete) = (FUEL, true);
        let [old_inputs, new_inputs] = [&versions.old, &versions.new].map(|it| parameters(it));
        // A renamed parameter is the same input.
        let new_inputs =
            if old_inputs.len() == new_inputs.len() { old_inputs.clone() } else { new_inputs };
        let mut search = Search {
            pairing: self,
            versions,
            inputs: [old_inputs, new_inputs],
            depth,
            agrees,
            failures: FxHashSet::default(),
            pairs: Vec::new(),
        };
        for old in search.old_paths(Condition::default()) {
            search.follow(Rc::new(old), MAX_REFINEMENTS);
        }
        let pairs = search.pairs;
        let is_complete =
            self.machine.is_complete && pairs.iter().any(|it| it.old.end != End::Null);
        Comparison { versions: versions.clone(), pairs, is_complete }
    }
}

struct Search<'s, 'a> {
    pairing: &'s mut Pairing<'a>,
    versions: &'s Versions<'a>,
    inputs: [Vec<Name>; 2],
    depth: Depth,
    agrees: Agrees<'s, 'a>,
    /// The effects of the new paths on which something throws that has no handler in the old code.
    failures: FxHashSet<(Vec<Term>, End)>,
    pairs: Vec<Pair<'a>>,
}

impl<'a> Search<'_, 'a> {
    fn old_paths(&mut self, given: Condition) -> Vec<Path<'a>> {
        let Pairing { machine, old, .. } = self.pairing;
        let paths = machine.paths(old, (&self.versions.old, &self.inputs[0]), self.depth, given);
        self.comparable(paths)
    }

    fn new_paths(&mut self, given: Condition) -> Vec<Path<'a>> {
        let Pairing { machine, new, .. } = self.pairing;
        let paths = machine.paths(new, (&self.versions.new, &self.inputs[1]), self.depth, given);
        self.comparable(paths)
    }

    fn comparable(&self, mut paths: Vec<Path<'a>>) -> Vec<Path<'a>> {
        let Versions { old, new } = self.versions;
        for path in &mut paths {
            if old.is_async() != new.is_async() {
                path.return_last_task(self.pairing.terms());
            }
            if path.result().is_some() && old.is_action() {
                path.end = End::Return(None);
            }
        }
        paths
    }

    /// Runs the new code under the condition of `old`. Where that leads it to assume more, the old
    /// code is run again too, as it may depend on that: on a call that throws, say.
    fn follow(&mut self, old: Rc<Path<'a>>, refinements: u8) {
        for new in self.new_paths(old.condition.clone()) {
            let terms = &self.pairing.machine.terms;
            let fails_more =
                new.condition.failures(terms).count() > old.condition.failures(terms).count();
            let is_settled = old.fault.is_some()
                || old.end == End::Null
                || new.condition.len() == old.condition.len()
                || !fails_more && (self.agrees)(terms, &old, &new);
            let new = Rc::new(new);
            if is_settled {
                self.pairs.push(Pair { old: old.clone(), new });
                continue;
            }
            let effects =
                new.effects.iter().map(|it| it.term).chain(new.condition.failures(terms)).collect();
            if fails_more && !self.failures.insert((effects, new.end)) {
                continue;
            }
            for old in self.old_paths(new.condition.clone()).into_iter().map(Rc::new) {
                if old.condition.len() == new.condition.len() {
                    self.pairs.push(Pair { old, new: new.clone() });
                } else if refinements > 0 {
                    self.follow(old, refinements - 1);
                } else {
                    self.pairing.machine.is_complete = false;
                }
            }
        }
    }
}

impl<'a> Pair<'a> {
    pub(crate) fn sides(&self) -> [&Path<'a>; 2] {
        [&self.old, &self.new]
    }

    /// The tests of the new path, other than for null, that the old one does not make.
    pub(crate) fn new_tests<'p>(&'p self, terms: &'p Terms) -> impl Iterator<Item = &'p Event<'a>> {
        let atom = |term| if terms.head(term) == Head::Not { terms.operand(term) } else { term };
        let is_old =
            move |term| self.old.events_of(EventKind::Test).any(|it| atom(it.term) == term);
        let tests = self.new.events_of(EventKind::Test);
        tests.filter(move |it| terms.head(atom(it.term)) != Head::IsNull && !is_old(atom(it.term)))
    }
}

impl<'a> Comparison<'a> {
    pub(crate) fn old_paths(&self) -> impl Iterator<Item = &Path<'a>> + Clone {
        self.by_old_path().map(|pairs| &*pairs[0].old)
    }

    pub(crate) fn new_paths(&self) -> impl Iterator<Item = &Path<'a>> + Clone {
        self.pairs.iter().map(|pair| &*pair.new)
    }

    pub(crate) fn by_old_path(&self) -> impl Iterator<Item = &[Pair<'a>]> + Clone {
        self.pairs.chunk_by(|a, b| Rc::ptr_eq(&a.old, &b.old))
    }

    pub(crate) fn holds(&self, place: &Location) -> bool {
        self.versions.holds(place)
    }
}

impl<'a> Versions<'a> {
    /// Whether `place` lies in the old body.
    pub(crate) fn holds(&self, place: &Location) -> bool {
        let file = self.old.semantics.file;
        file.path() == place.file && file[self.old.body.method.index].range.overlaps(place.range)
    }

    /// A call that is gone, if none came in its place.
    pub(crate) fn dropped_call(&self) -> Option<Code<'a>> {
        let [old, new] = [&self.old, &self.new]
            .map(|it| it.body.calls().map(|call| it.code_of(call.0)).collect::<Vec<_>>());
        let is_among = |all: &[Code], code: &Code| all.iter().any(|it| it.reads_as(code));
        let dropped = old.iter().filter(|it| !is_among(&new, it)).max_by_key(|it| it.range.len());
        dropped.copied().filter(|_| new.iter().all(|it| is_among(&old, it)))
    }

    /// The names of the calls that one has more of than the other.
    pub(crate) fn unequal_calls(&self) -> Vec<Name> {
        let [old, new] = [&self.old, &self.new]
            .map(|it| it.body.calls().map(|it| it.1.name).collect::<Vec<_>>());
        [crate::surplus(old.clone(), new.clone()), crate::surplus(new, old)].concat()
    }
}

fn parameters(routine: &Routine) -> Vec<Name> {
    let file = routine.semantics.file;
    file[routine.body.method.index].params.iter().map(|it| file[it.local].name).collect()
}

/// The methods inside `member`, outermost first, and the text of each.
fn nested(analysis: &Analysis, member: MethodId) -> (Vec<MethodId>, Vec<String>) {
    let file = analysis.project().file(member.file);
    let whole = file[member.index].range;
    let inside = file.methods.iter().filter(|it| it.1.range != whole && whole.contains(it.1.range));
    let mut inside: Vec<_> = inside.collect();
    inside.sort_by_key(|(_, method)| method.range.start);
    let described = |(index, method): (_, &restitch_ir::MethodDecl)| {
        (MethodId { index, ..member }, one_line(file.source.slice(method.range)))
    };
    inside.into_iter().map(described).unzip()
}
