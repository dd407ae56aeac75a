//! The benchmark gate: runs the user's benchmark on both trees by turns, and compares them.

mod reports;
mod statistics;

use std::time::Instant;

use restitch_core::Speed;

use crate::baseline::Workbench;
use crate::files::{self, Watch};
use crate::process::Command;
use crate::{Error, FileChange, excerpt};
use reports::Times;

const PAIRS: usize = 10;
/// A slow benchmark stops at this many pairs, once they have taken longer than the time limit.
const FEWEST_PAIRS: usize = 4;

/// A result, or the reason in words why there is none.
type Measured<T> = Result<Result<T, String>, Error>;

pub(crate) fn measure(
    line: &str,
    before: &mut Workbench,
    after: &mut Workbench,
    patch: &[FileChange],
) -> Measured<Speed> {
    for (bench, laid) in [(&mut *before, &[][..]), (&mut *after, patch)] {
        if let Err(reason) = prepare(bench, patch, laid)? {
            return Ok(Err(reason));
        }
    }
    let trees = [(&*before, "untouched"), (&*after, "patched")];
    let (start, mut pairs) = (Instant::now(), Vec::new());
    // Round 0 is not counted: it fills caches, and may include the command's own build.
    for round in 0..=PAIRS {
        if pairs.len() >= FEWEST_PAIRS && start.elapsed() > after.options.time_limit {
            break;
        }
        after.options.report(&match round {
            0 => "warming up the benchmark".to_owned(),
            _ => format!("benchmarking, round {round} of {PAIRS}"),
        });
        let mut pair = [Times::new(), Times::new()];
        // Taking turns to go first cancels drift in the machine's speed.
        for side in [round % 2, 1 - round % 2] {
            match run(line, trees[side].0)? {
                Ok(times) => pair[side] = times,
                Err(words) => {
                    let tree = trees[side].1;
                    return Ok(Err(format!("the benchmark fails on the {tree} project\n{words}")));
                }
            }
        }
        pairs.extend((round > 0).then_some(pair));
    }
    Ok(statistics::compare(&pairs))
}

/// Lays `laid` and builds what `patch` affects. Where the untouched project has no working
/// build, the benchmark command may still bring its own.
fn prepare(bench: &mut Workbench, patch: &[FileChange], laid: &[FileChange]) -> Measured<()> {
    let changed = patch.iter().map(|change| bench.scratch.locate(&change.path));
    let plan = bench.plan(&changed.collect::<Result<Vec<_>, _>>()?)?;
    bench.lay(laid)?;
    Ok(match bench.build_all(&plan.working, "for the benchmark")? {
        Some(output) => Err(format!("the project does not build\n{}", excerpt::of(&output))),
        None => Ok(()),
    })
}

fn run(line: &str, bench: &Workbench) -> Measured<Times> {
    let layout = &bench.scratch.layout;
    let watch = Watch::start(&layout.tree, &["json"]);
    let output =
        bench.scratch.run(Command::shell(line).dir(&layout.root), bench.options.time_limit)?;
    if !output.success() {
        return Ok(Err(excerpt::of(&output)));
    }
    let texts = watch.reports().into_iter().map(|path| files::text(&path));
    let reports: Vec<Times> =
        texts.chain([output.stdout]).filter_map(|t| reports::read(&t)).collect();
    if reports.is_empty() {
        return Ok(Ok([(None, output.elapsed.as_secs_f64())].into()));
    }
    Ok(Ok(reports.into_iter().flatten().collect()))
}
