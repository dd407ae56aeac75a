//! The values that can have been the null of a crash, by their odds.

use restitch_analysis::body::{Argument, ControlFlow, Definition, Op, Point, Var};
use restitch_analysis::{Convention, Fact, FaultKind, FileId, MethodId, NullUse, Target, Trait};
use restitch_engine::Engine;
use restitch_ir::{
    Annotation, ExprId, ExprKind, Literal, LocalId, MethodKind, Modifiers, Name, Node, StmtKind,
};
use restitch_reports::{Body, NullClue, NullValue};

use super::frames::{Nearness, Spot};
use crate::code::Member;

/// A value with this share of the best one's odds is named too.
const RIVAL_SHARE: f64 = 0.08;
/// With this share, a patch guards it too where one test can.
const CLOSE_SHARE: f64 = 0.3;
const MAX_NAMED: usize = 4;
const TRUSTING_USES: usize = 3;
/// Of a member with more uses, those nearest to the frame's line are weighed.
const MAX_WEIGHED: usize = 200;

// What each piece of evidence multiplies the odds by.
const CERTAIN: f64 = 40.0;
const LIKELY: f64 = 4.0;
const LESS_LIKELY: f64 = 0.4;
const UNLIKELY: f64 = 0.1;
const NEXT_TO_IMPOSSIBLE: f64 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Suspect {
    pub(super) value: ExprId,
    /// It is an argument, and not dereferenced here.
    pub(super) is_passed: bool,
    /// The first suspect is read from it, and is hardly more likely.
    pub(super) is_link: bool,
    /// The call or other expression that needs it.
    user: ExprId,
    method: MethodId,
    var: Var,
    at: Point,
}

pub(super) enum Source {
    Parameter(LocalId),
    /// The value itself, or what a variable was last given.
    Given(ExprId),
    /// The variable of a loop or of a lambda.
    Element,
    /// One of several assignments.
    Various,
}

/// The likeliest first, with those that come close.
pub(super) fn suspects(engine: &Engine, spot: &Spot, clue: &NullClue) -> Vec<Suspect> {
    let (member, all) = (&spot.member, uses(&spot.member));
    let mut found = narrowed(spot, clue, all.clone());
    let here = spot.level.frame.line.unwrap_or(0);
    found.sort_by_key(|it| member.line_of_call(it.user).abs_diff(here));
    found.truncate(MAX_WEIGHED);
    let mut weighed: Vec<_> =
        found.into_iter().map(|it| (it, odds(engine, spot, &all, &it))).collect();
    weighed.sort_by(|a, b| b.1.total_cmp(&a.1));
    let Some(&(best, best_odds)) = weighed.first() else { return Vec::new() };
    let range = |it: &Suspect| member.file.range(it.value);
    let starts = |short: &Suspect, long: &Suspect| {
        !short.is_passed
            && range(short).start == range(long).start
            && range(short).end < range(long).end
    };
    let is_close = |odds: f64| odds >= best_odds * CLOSE_SHARE;
    // One test of the longest chain can cover the shorter ones.
    let longer =
        (0..weighed.len()).filter(|&at| is_close(weighed[at].1) && starts(&best, &weighed[at].0));
    let longest =
        longer.filter(|&at| !weighed[at].0.is_passed).max_by_key(|&at| range(&weighed[at].0).end);
    weighed[..=longest.unwrap_or(0)].rotate_right(1);
    let first = weighed[0].0;
    weighed.iter_mut().for_each(|(it, odds)| it.is_link = is_close(*odds) && starts(it, &first));
    let least = best_odds * RIVAL_SHARE;
    let mut named: Vec<Suspect> = Vec::new();
    for (suspect, _) in weighed.into_iter().filter(|it| it.1 >= least) {
        if named.len() < MAX_NAMED
            && !named.iter().any(|it| member.reads_alike(it.value, suspect.value))
        {
            named.push(suspect);
        }
    }
    named
}

/// Every dereference and argument of the member that can be null at all, in the order of evaluation.
fn uses(member: &Member) -> Vec<Suspect> {
    let (file, whole) = (member.file, member.semantics.member);
    let own = file.methods.iter().map(|it| it.0).filter(|&it| file.member_of(it) == whole.index);
    let mut found = Vec::new();
    for (index, map) in own.filter_map(|it| Some((it, member.semantics.source_map(it)?))) {
        let method = MethodId { index, ..whole };
        for (at, instr) in map.body.instrs() {
            let suspect = |value, var, user, is_passed| Suspect {
                value: file.peel(value),
                is_passed,
                is_link: false,
                user,
                method,
                var,
                at,
            };
            let passed = |it: &Argument| suspect(it.expr, it.var, instr.expr, true);
            match &instr.op {
                &Op::Dereference { value, usage } => {
                    let user = member.user_of(instr.expr).filter(|_| usage != NullUse::Unboxing);
                    found.push(suspect(instr.expr, value, user.unwrap_or(instr.expr), false));
                }
                Op::Call(call) => found.extend(call.args.iter().map(passed)),
                // The test by which a method refuses its argument.
                &Op::IsNull { value, explicit: _, .. } => {
                    let local = map.body.local_of(value);
                    let mut mentions = file.exprs_in(instr.expr).into_iter();
                    let tested = mentions.find(
                        |&it| matches!(file[it].kind, ExprKind::Local(it) if Some(it) == local),
                    );
                    found.extend(tested.map(|it| suspect(it, value, it, true)));
                }
                _ => {}
            }
        }
    }
    found.retain(|it| can_be_null(member, it.value));
    found
}

/// Keeps what agrees with the message, with the frames above, and with the line.
fn narrowed(spot: &Spot, clue: &NullClue, mut found: Vec<Suspect>) -> Vec<Suspect> {
    let mut prefer = |holds: &dyn Fn(&Suspect) -> bool| {
        if found.iter().any(holds) {
            found.retain(holds);
        }
    };
    let member = &spot.member;
    let is_near = |it: &Suspect| spot.nearness(it.user) > Nearness::Elsewhere;
    if let Some(call) = spot.call() {
        // An extension's receiver is an argument too.
        let is_given = |it: &Suspect| it.user == call && (it.is_passed || clue.is_refused);
        prefer(&is_given);
        if let Some(NullValue::Parameter(name)) = &clue.value {
            prefer(&|it| it.is_passed == (name != "source"));
            prefer(&|it| member.variable_name(it.value).is_some_and(|own| own == name.as_str()));
        }
    } else {
        prefer(&|it| clue.value.as_ref().is_some_and(|value| is_named(member, it.value, value)));
        prefer(&|it| clue.member.as_ref().is_some_and(|name| member.calls(it.user, name)));
    }
    let wants_argument = clue.is_refused || !spot.level.callees.is_empty();
    if clue.value.is_some() || clue.is_refused {
        prefer(&|it| it.is_passed == clue.is_refused);
    }
    prefer(&is_near);

    prefer(&|it| wants_argument == it.is_passed || is_near(it));
    found
}

fn is_named(member: &Member, expr: ExprId, value: &NullValue) -> bool {
    match (value, &member.file[member.uncast(expr)].kind) {
        (NullValue::Named(name) | NullValue::Parameter(name), _) => {
            member.variable_name(member.uncast(expr)).is_some_and(|own| own == name.as_str())
        }
        (NullValue::ResultOf(name), ExprKind::Call(call)) => call.name == name.as_str(),
        (NullValue::Element, kind) => matches!(kind, ExprKind::Index { .. }),
        // A loop keeps its array in a variable of the compiler's.
        (NullValue::UnnamedVariable, kind) => {
            matches!(kind, ExprKind::Local(_))
                || matches!(member.parents.of(expr), Some(Node::Stmt(_)))
        }
        (NullValue::ResultOf(_), _) => false,
    }
}

fn can_be_null(member: &Member, expr: ExprId) -> bool {
    let (class, basics) = (member.semantics.class_of(expr), member.semantics.basics());
    let is_reference = class == basics.nullable || !member.project.has_trait(class, Trait::Value);
    let is_made = match member.file[member.uncast(expr)].kind {
        ExprKind::Literal(literal) => literal != Literal::Null,
        ExprKind::This(_)
        | ExprKind::Super
        | ExprKind::Type(_)
        | ExprKind::TypeOf(_)
        | ExprKind::New(_)
        | ExprKind::Array { .. }
        | ExprKind::Lambda(_)
        | ExprKind::MethodRef { .. }
        | ExprKind::Declare(_)
        | ExprKind::Interpolated(_) => true,
        _ => member.is_concatenation(expr),
    };
    is_reference && !is_made && member.semantics.target(expr) != Target::Type
}

pub(super) fn source_of(member: &Member, value: ExprId) -> Source {
    let (file, value) = (member.file, member.uncast(value));
    let ExprKind::Local(local) = file[value].kind else { return Source::Given(value) };
    let is_parameter = file[file[local].method].params.iter().any(|it| it.local == local);
    let definitions = || {
        let map = member.semantics.source_map(file.method_at(file.range(value))?)?;
        let around = std::iter::once(value.into()).chain(member.parents.ancestors(value));
        let at = around.into_iter().find_map(|node| map.points_of(node).next())?;
        let found = ControlFlow::of(&map.body).reaching_definitions(map.body.var_of(local)?, at);
        let [Definition::At(only)] = found[..] else { return Some((found.len(), None)) };
        Some((0, Some(map.body.instr(only)?.expr)))
    };
    let initializer = member.semantics.declaration_of(local).and_then(|it| it.1);
    let is_lambdas = is_parameter && file[file[local].method].kind == MethodKind::Lambda;
    match definitions() {
        _ if is_lambdas || !is_parameter && member.semantics.declaration_of(local).is_none() => {
            Source::Element
        }
        Some((1, _)) if is_parameter => Source::Parameter(local),
        Some((1, _)) => initializer.map_or(Source::Various, |it| Source::Given(member.uncast(it))),
        Some((_, Some(given))) => match file[given].kind {
            ExprKind::Assign { value, .. } => Source::Given(member.uncast(value)),
            _ if initializer.is_some_and(|it| file.range(it).contains(file.range(given))) => {
                Source::Given(member.uncast(initializer.unwrap_or(given)))
            }
            _ => Source::Various,
        },
        _ => Source::Various,
    }
}

fn odds(engine: &Engine, spot: &Spot, all: &[Suspect], suspect: &Suspect) -> f64 {
    let member = &spot.member;
    let mut candidates = engine.analysis().candidates(suspect.method.file).iter();
    let candidate = candidates.find(|it| {
        matches!(it.kind, FaultKind::Null { .. }) && member.file.peel(it.site) == suspect.value
    });
    let needs_it = |fact: &Fact| matches!(fact, Fact::Dereferences(_) | Fact::Requires(_));
    let callee = member.semantics.library_member(suspect.user);
    let factors = [
        (candidate.is_some(), LIKELY + CERTAIN * candidate.map_or(0.0, |it| it.confidence)),
        (candidate.is_none() && is_cleared(member, all, suspect), NEXT_TO_IMPOSSIBLE),
        (spot.nearness(suspect.user) != Nearness::OnLine, LESS_LIKELY),
        // The callee would be on the stack, unless it was inlined.
        (suspect.is_passed, UNLIKELY),
        (suspect.is_passed && candidate.is_none(), LESS_LIKELY),
        (
            !spot.runs(suspect.user),
            if spot.level.frame.body == Body::Own { LESS_LIKELY } else { NEXT_TO_IMPOSSIBLE },
        ),
        (is_trusted(member, suspect.value), LESS_LIKELY * LESS_LIKELY),
        (
            suspect.is_passed && callee.is_some_and(|it| it.facts.iter().any(needs_it)),
            LIKELY * LIKELY,
        ),
        (is_tested_in(member, suspect.method.file, suspect.value), LIKELY),
    ];
    let of_source = match source_of(member, suspect.value) {
        Source::Parameter(_) => LESS_LIKELY,
        Source::Given(given) => odds_of_giving_null(member, given),
        Source::Element => LESS_LIKELY * LESS_LIKELY,
        Source::Various => 1.0,
    };
    factors.iter().filter(|it| it.0).map(|it| it.1).product::<f64>() * of_source
}

/// Whether the value has been used or tested on every way here.
fn is_cleared(member: &Member, all: &[Suspect], suspect: &Suspect) -> bool {
    let Some(map) = member.semantics.source_map(suspect.method.index) else { return false };
    let flow = ControlFlow::of(&map.body);
    let is_variable = map.body.local_of(suspect.var).is_some();
    let holds_same = |at| {
        let definitions = |at| flow.reaching_definitions(suspect.var, at);
        !is_variable || definitions(at) == definitions(suspect.at)
    };
    let was_used = all.iter().any(|other| {
        (other.method, other.is_passed) == (suspect.method, false)
            && other.at != suspect.at
            && member.reads_alike(other.value, suspect.value)
            && flow.dominates(other.at, suspect.at)
            && holds_same(other.at)
    });
    was_used
        || flow.guards(suspect.at).any(|guard| {
            let tested =
                member.semantics.null_test(guard.condition).filter(|_| guard.holds.is_some());
            tested.is_some_and(|(tested, _)| member.reads_alike(tested, suspect.value))
        })
}

fn odds_of_giving_null(member: &Member, given: ExprId) -> f64 {
    let project = member.project;
    let is_nullable = |annotations: &[Annotation]| {
        annotations.iter().any(|it| project.library().names(Convention::Nullable, &it.name))
    };
    let tested_at_home = |file| if is_tested_in(member, file, given) { LIKELY } else { 1.0 };
    match (member.semantics.target(given), &member.file[given].kind) {
        _ if !can_be_null(member, given) => NEXT_TO_IMPOSSIBLE,
        (_, &ExprKind::Conditional { then, otherwise, .. }) => {
            odds_of_giving_null(member, then).max(odds_of_giving_null(member, otherwise))
        }
        (Target::Unknown, ExprKind::Index { .. }) => LIKELY * LESS_LIKELY,
        (_, ExprKind::As { .. } | ExprKind::Literal(_)) => LIKELY,
        _ if member.semantics.is_conditional(given) => LIKELY,
        (Target::Field(id), _) => match &project[id] {
            field if field.ty.nullable || is_nullable(&field.annotations) => LIKELY * LIKELY,
            field
                if field.modifiers.has(Modifiers::FINAL)
                    && field.initializer.is_some_and(|it| {
                        !matches!(
                            project.file(id.file)[it].kind,
                            ExprKind::Cast { .. } | ExprKind::As { .. }
                        )
                    }) =>
            {
                NEXT_TO_IMPOSSIBLE
            }
            field if field.modifiers.has(Modifiers::FINAL) => LESS_LIKELY * tested_at_home(id.file),
            _ => tested_at_home(id.file),
        },
        (Target::Method(id) | Target::Extension(id), _) => {
            let (method, home) = (&project[id], project.file(id.file));
            let inside = home.stmts.iter().filter(|it| method.range.contains(it.1.range));
            let mut results = inside.filter_map(|(_, stmt)| match stmt.kind {
                StmtKind::Return(result) => Some(&home[result?].kind),
                _ => None,
            });
            let is_declared = method.returns.as_ref().is_some_and(|it| it.nullable);
            if is_declared
                || is_nullable(&method.annotations)
                || results.clone().any(|it| matches!(it, ExprKind::Literal(Literal::Null)))
            {
                LIKELY * LIKELY
            } else if method.body.is_some()
                && results.all(|it| matches!(it, ExprKind::New(_) | ExprKind::This(_)))
            {
                NEXT_TO_IMPOSSIBLE
            } else {
                tested_at_home(id.file)
            }
        }
        (Target::Library(id), _) => {
            let nullable = [Fact::Nullable, Fact::SeldomNull, Fact::Lookup, Fact::NullIfEmpty];
            let is_nullable = nullable.iter().any(|&it| project.library().member(id).has(it));
            if is_nullable { LIKELY } else { UNLIKELY }
        }
        // Most likely a type or a constant that the sources do not declare.
        _ if starts_with_unknown_name(member, given) => UNLIKELY,
        _ => 1.0,
    }
}

fn starts_with_unknown_name(member: &Member, expr: ExprId) -> bool {
    match member.file[expr].kind {
        ExprKind::Name(name) => {
            member.semantics.target(expr) == Target::Unknown && name.starts_with(char::is_uppercase)
        }
        ExprKind::Member { object, .. } => starts_with_unknown_name(member, object),
        _ => false,
    }
}

/// Whether the file uses a field so often with no test that a null would have shown elsewhere.
fn is_trusted(member: &Member, value: ExprId) -> bool {
    let is_variable = matches!(member.file[value].kind, ExprKind::Local(_));
    let uses = member.file.source.text().matches(&format!("{}.", member.file.text(value))).count();
    !is_variable
        && uses >= TRUSTING_USES
        && !is_tested_in(member, member.semantics.member.file, value)
}

/// Whether `file` compares something of the name of `value` with null, or sets it to null.
fn is_tested_in(member: &Member, file: FileId, value: ExprId) -> bool {
    let name = match &member.file[member.uncast(value)].kind {
        ExprKind::Call(call) if call.args.is_empty() => Some(call.name),
        ExprKind::Local(_) => None,
        _ => member.variable_name(member.uncast(value)),
    };
    let text = member.project.file(file).source.text();
    let is_test = |(at, name): (usize, &str)| {
        let after = text[at + name.len()..].trim_start_matches(['(', ')', ' ']);
        !text[..at].ends_with(char::is_alphanumeric)
            && ["== null", "!= null", "= null", "is null", "is not null", "?.", "??", "!."]
                .iter()
                .any(|test| after.starts_with(test))
    };
    name.as_ref().map(Name::as_str).is_some_and(|name| text.match_indices(name).any(is_test))
}
