//! A patch for speed does less work, and still says what the code said.

use std::collections::BTreeMap;

use restitch_core::{Finding, Origin};

use crate::behaviour::Study;
use crate::symbolic::{Callee, EventKind, Path};
use crate::uncovered::only_adds;
use crate::{Rejection, Verdict, surplus};

/// The rules whose cost the models show.
const MEASURED_RULES: [&str; 3] = ["string-concat-in-loop", "list-search-in-loop", "count-for-any"];

pub(crate) fn is_modelled(target: &Finding) -> bool {
    MEASURED_RULES.contains(&target.rule.as_str())
}

/// Rejects the patch if it does the slow thing of `target` in other words.
pub(crate) fn mends(study: &Study, target: &Finding) -> Verdict {
    for comparison in study.comparisons.iter().filter(|it| it.holds(&target.location)) {
        let terms = &study.terms;
        let logs = |paths: &mut dyn Iterator<Item = &Path>| {
            let reads = paths.flat_map(|path| path.events_of(EventKind::Read(Callee::Logger)));
            let lines = reads.map(|it| (it.code.range, (terms.name(it.term), it.code.to_string())));
            lines.collect::<BTreeMap<_, _>>().into_values().collect::<Vec<_>>()
        };
        let (old, new) = (logs(&mut comparison.old_paths()), logs(&mut comparison.new_paths()));
        let names = |all: &[(_, String)]| all.iter().map(|it| it.0).collect();
        let lost = surplus(names(&old), names(&new));
        if let Some((_, code)) =
            old.iter().find(|it| comparison.is_complete && lost.contains(&it.0))
        {
            return Err(Rejection(format!("it drops {code}")));
        }

        let [old, new] = [&comparison.versions.old, &comparison.versions.new]
            .map(|it| it.semantics.file.source.slice(it.semantics.project[it.body.method].range));
        let is_idle = target.origin == Origin::Builtin
            && only_adds(comparison.versions.old.semantics.file, old, new)
            && comparison.pairs.iter().all(|it| {
                it.new.steps >= it.old.steps
                    && it.new.reads().count() >= it.old.reads().count()
                    && study.latitude.difference(terms, &it.old, &it.new).is_none()
            });
        if is_idle && study.change.members.len() == 1 && study.fields.restructured.is_empty() {
            return Err(Rejection("it does all that the code did".to_owned()));
        }

        let (old, new) = (costs(comparison.old_paths()), costs(comparison.new_paths()));
        let is_measured = comparison.is_complete
            && is_modelled(target)
            && old.contains_key(&target.location.line);
        let total = |costs: &Costs| costs.values().map(|it| u32::from(it.0)).sum::<u32>();
        if let Some((_, code)) =
            new.values().max().filter(|_| is_measured && total(&new) >= total(&old))
        {
            return Err(Rejection(format!("{code} does as much work as the code did")));
        }
    }
    Ok(Vec::new())
}

/// For each line whose work grows with the input, the power by which it does, and its code.
type Costs = BTreeMap<u32, (u8, String)>;

fn costs<'p, 'a: 'p>(paths: impl Iterator<Item = &'p Path<'a>>) -> Costs {
    let mut costs = Costs::new();
    for event in paths.flat_map(|path| &path.events) {
        if let EventKind::Cost(power) = event.kind {
            let known =
                costs.entry(event.code.line()).or_insert_with(|| (power, event.code.to_string()));
            known.0 = known.0.max(power);
        }
    }
    costs
}
