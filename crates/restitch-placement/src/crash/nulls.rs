//! Which value a crash found null, and the way that it came through the frames.

use restitch_analysis::{Target, argument_for};
use restitch_core::{Kind, Location, TraceStep};
use restitch_engine::Engine;
use restitch_ir::{ExprId, ExprKind, ParamMode, StmtKind};
use restitch_reports::NullClue;

use super::Site;
use super::frames::Spot;
use super::suspects::{Source, Suspect, source_of, suspects};

const DECLARED: &str = "is the field that held no value";

/// `spots` are the project's frames, from the top.
pub(super) fn explain(engine: &Engine, spots: &[Spot], clue: &NullClue, site: &mut Site) {
    let top = &spots[0];
    let found = suspects(engine, top, clue);
    let Some((&Suspect { value, is_passed, .. }, rivals)) = found.split_first() else {
        site.cause = "nothing here can be null, so the source may have changed".to_owned();
        site.add_steps(spots[1..].iter().map(Spot::as_caller));
        return;
    };
    let mut way = vec![(top, value)];
    for caller in &spots[1..] {
        let &(callee, value) = way.last().expect("it starts with the top frame");
        let Some(argument) = argument_behind(callee, value, caller) else { break };
        way.push((caller, argument));
    }
    site.add_steps(spots[way.len()..].iter().map(Spot::as_caller));
    let (outermost, first_value) = way[way.len() - 1];
    let origin = origin(engine, outermost, first_value);
    let step = |spot: &Spot, expr, words: &str| {
        spot.step(spot.member.file.range(expr), format!("{} {words}", spot.member.quote(expr)))
    };
    site.cause =
        describe(top, value, rivals, origin.iter().find(|it| !it.message.ends_with(DECLARED)));
    site.trace.extend(origin);
    site.crash.callers = site.add_steps(way[1..].iter().map(|it| step(it.0, it.1, "is passed on")));
    site.crash.rivals =
        site.add_steps(rivals.iter().map(|it| step(top, it.value, "may be the null instead")));
    let links = rivals.iter().zip(&site.crash.rivals).filter(|it| it.0.is_link);
    site.crash.links = links.map(|it| *it.1).collect();
    site.trace.push(step(top, value, if is_passed { "is refused" } else { "is dereferenced" }));
    site.location = top.location(top.member.file.range(value));
}

fn describe(top: &Spot, value: ExprId, rivals: &[Suspect], origin: Option<&TraceStep>) -> String {
    let name = top.member.quote(value);
    let others: Vec<_> = rivals.iter().map(|it| top.member.quote(it.value)).collect();
    let what = match &others[..] {
        [] => format!("{name} was null"),
        _ => format!("{name} was most likely null, or else {}", others.join(" or ")),
    };
    let Some(TraceStep { location, message }) = origin else { return what };
    let file = location.file.rsplit('/').next().unwrap_or_default();
    format!("{what}; at {file}:{}, {message}", location.line)
}

/// What `caller` passed, if `value` is a parameter that still holds it.
fn argument_behind(callee: &Spot, value: ExprId, caller: &Spot) -> Option<ExprId> {
    let Source::Parameter(local) = source_of(&callee.member, value) else { return None };
    let (home, file) = (callee.member.file, caller.member.file);
    let method = &home[home[local].method];
    let position = method.params.iter().position(|param| param.local == local)?;
    let is_direct = caller.level.callees.first() == Some(&callee.level.frame);
    let call = caller.call().filter(|_| is_direct && method.parent.is_none())?;
    let (receiver, args) = match &file[call].kind {
        ExprKind::Call(call) => (call.receiver, &call.args),
        ExprKind::New(new) => (None, &new.args),
        ExprKind::ConstructorCall { args, .. } => (None, args),
        _ => return None,
    };
    let extended = receiver.filter(|&it| {
        method.params[0].mode == ParamMode::Extension
            && caller.member.semantics.target(it) != Target::Type
    });
    let at = argument_for(home, method, args, usize::from(extended.is_some()), position);
    let argument = extended.filter(|_| position == 0).or(at.map(|at| args[at].value));
    argument.map(|it| file.peel(it))
}

/// The steps by which `value` comes to be null: the analysis's own, if it has a candidate there.
fn origin(engine: &Engine, spot: &Spot, value: ExprId) -> Vec<TraceStep> {
    let (member, range) = (&spot.member, spot.member.file.range(value));
    let mut candidates = engine.candidates_in(member.file.path()).iter();
    if let Some(own) = candidates.find(|it| it.kind == Kind::Null && it.location.range == range) {
        let before_use = own.trace.iter().position(|step| step.location.range == range);
        return own.trace[..before_use.unwrap_or(own.trace.len()).max(1).min(own.trace.len())]
            .to_vec();
    }
    let Source::Given(given) = source_of(member, value) else { return Vec::new() };
    let project = member.project;
    let step_in = |file, range, message: String| TraceStep {
        location: Location::new(&project.file(file).source, range),
        message,
    };
    let declared = match member.semantics.target(given) {
        Target::Field(id) => {
            let name = project[id].name;
            Some(step_in(id.file, project[id].name_range, format!("`{name}` {DECLARED}")))
        }
        Target::Method(id) | Target::Extension(id) => {
            let home = project.file(id.file);
            let mut inside = home.stmts.iter().filter(|it| project[id].range.contains(it.1.range));
            let gives_null = inside.find(|(_, stmt)| {
                matches!(stmt.kind, StmtKind::Return(Some(it)) if home.text(it) == "null")
            });
            let range = gives_null.map_or(project[id].name_range, |it| it.1.range);
            Some(step_in(id.file, range, format!("`{}` returned null", project[id].name)))
        }
        Target::Library(_) | Target::Unknown | Target::Type => None,
    };
    let assigned = (given != value).then(|| {
        spot.step(member.file.range(given), format!("it comes from {}", member.quote(given)))
    });
    declared.into_iter().chain(assigned).collect()
}
