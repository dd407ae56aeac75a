//! Which slots a null reaches through arguments, stores and results, and by which way.

use std::collections::VecDeque;

use enumset::EnumSet;
use rustc_hash::FxHashMap;

use crate::fault::signs;
use crate::flow::{NullUses, Slot, Supply};
use crate::{Event, MethodId, NullCause, Project, ProjectSign, Step};

/// The order and the conditions of the transfers are ignored, so a longer way says little.
const MAX_HOPS: u8 = 4;

pub(super) struct Arrivals(FxHashMap<Slot, Arrival>);

/// The shortest way of a null to one slot.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    cause: NullCause,
    start: Step,
    previous: Option<Slot>,
    /// The last transfer.
    step: Step,
    hops: u8,
    /// It came to an overridden method, and from there to this one.
    pub(super) is_dispatched: bool,
}

impl Arrivals {
    pub(super) fn of(project: &Project, all: &[(MethodId, &NullUses)]) -> Self {
        let mut onward: FxHashMap<Slot, Vec<(Slot, Step)>> = FxHashMap::default();
        let mut waiting = VecDeque::new();
        let mut overridden: FxHashMap<MethodId, Vec<MethodId>> = FxHashMap::default();
        for (base, overriders) in project.overridden_methods() {
            overriders.iter().for_each(|&it| overridden.entry(it).or_default().push(base));
        }
        for &(method, uses) in all {
            let step = |expr, event| Step {
                file: method.file,
                range: project.file(method.file).range(expr),
                event,
            };
            for transfer in &uses.transfers {
                let to = transfer.to;
                let event = match to {
                    Slot::Result(_) => Event::Returned,
                    Slot::Parameter(..) => Event::Passed,
                    _ => Event::Stored,
                };
                let (step, start) = (step(transfer.expr, event), step);
                match transfer.from {
                    Supply::Slot(from) => onward.entry(from).or_default().push((to, step)),
                    Supply::Null(cause, origin) => {
                        let start = start(origin, Event::Null(cause));
                        let (previous, hops, is_dispatched) = (None, 1, false);
                        waiting.push_back((
                            to,
                            Arrival { cause, start, previous, step, hops, is_dispatched },
                        ));
                    }
                }
            }
        }
        let mut reached = FxHashMap::default();
        while let Some((slot, arrival)) = waiting.pop_front() {
            if reached.contains_key(&slot) {
                continue;
            }
            reached.insert(slot, arrival);
            let same = Arrival { is_dispatched: true, ..arrival };
            match slot {
                Slot::Parameter(method, input) => {
                    let others = project.overriders(method).iter();
                    waiting.extend(others.map(|&it| (Slot::Parameter(it, input), same)));
                }
                Slot::Result(method) => {
                    let bases = overridden.get(&method).into_iter().flatten();
                    waiting.extend(bases.map(|&it| (Slot::Result(it), same)));
                }
                _ => {}
            }
            let (previous, hops) = (Some(slot), arrival.hops + 1);
            for &(to, step) in onward.get(&slot).filter(|_| hops <= MAX_HOPS).into_iter().flatten()
            {
                waiting.push_back((
                    to,
                    Arrival { previous, step, hops, is_dispatched: false, ..arrival },
                ));
            }
        }
        Self(reached)
    }

    pub(super) fn at(&self, slot: Slot) -> Option<&Arrival> {
        self.0.get(&slot)
    }

    pub(super) fn signs(&self, slot: Slot) -> EnumSet<ProjectSign> {
        self.at(slot).map_or(EnumSet::new(), |arrival| {
            let is_written = matches!(arrival.cause, NullCause::Literal | NullCause::Annotated);
            signs([
                (is_written, ProjectSign::NullArrives),
                (!is_written, ProjectSign::NullMayArrive),
                (arrival.hops > 2, ProjectSign::FromAfar),
                (arrival.is_dispatched, ProjectSign::ThroughOverride),
            ])
        })
    }

    /// From the null to `slot`; empty if none arrives.
    pub(super) fn trace(&self, slot: Slot) -> Vec<Step> {
        let way = std::iter::successors(self.at(slot), |arrival| self.at(arrival.previous?));
        let mut steps: Vec<_> =
            way.map(|it| it.step).chain(self.at(slot).map(|it| it.start)).collect();
        steps.reverse();
        steps.dedup_by_key(|step| (step.file, step.range));
        steps
    }
}
