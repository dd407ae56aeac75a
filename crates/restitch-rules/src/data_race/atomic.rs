//! Counters and flags that change in one step.

use restitch_analysis::{Access, Class, Fact, Nature, RaceKind, State, Target, Trait};
use restitch_core::{Declined, Fix, Language, TextRange};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldDecl, FieldKind, Literal, MethodIdx, MethodKind, Modifiers,
    Node, StmtKind, TypeKind, UnaryOp,
};

use super::proof::{self, declarations, steps};
use super::{Attempt, Scene, declaration};
use crate::edit::Patch;
use crate::site::{Proof, prove};

/// What an assignment or increment does to a counter.
#[derive(Clone, Copy)]
enum Change {
    Step { up: bool, gives_old: bool },
    Add { amount: ExprId, negated: bool },
    Set(ExprId),
}

/// Mends the two steps of state that is atomic everywhere else.
pub(super) fn in_one_step(scene: &Scene) -> Attempt {
    let is_interlocked = scene.unit.uses_of(scene.race.state).iter().any(|it| it.access.atomic);
    match scene.race.nature {
        Nature::Atomic => add_and_get(scene).or_else(|| compare_and_set(scene)),
        _ if is_interlocked => interlock(scene),
        _ => None,
    }
}

/// Turns a plain or volatile counter into an atomic one.
pub(super) fn convert(scene: &Scene) -> Attempt {
    let is_counter = scene.race.also.is_empty() && scene.race.kind != RaceKind::LazyInit;
    match (is_counter, scene.site.is_java()) {
        (false, _) => None,
        (true, true) => to_atomic(scene, scene.field()?),
        (true, false) => interlock(scene),
    }
}

fn to_atomic(scene: &Scene, field: &FieldDecl) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let class = match (field.ty.name.as_str(), field.ty.array_depth) {
        ("int", 0) => "java.util.concurrent.atomic.AtomicInteger",
        ("long", 0) => "java.util.concurrent.atomic.AtomicLong",
        _ => return None,
    };
    let (changes, reads) = (changes(scene)?, reads(scene));
    let is_alone = file.fields.iter().filter(|(_, other)| other.range == field.range).count() == 1;
    let is_hidden = field.modifiers.has(Modifiers::PRIVATE)
        && field.annotations.is_empty()
        && declarations::foreign_annotation(
            site.project,
            site.method.file,
            &file[field.owner].annotations,
        )
        .is_none()
        && !declaration::is_serialized(scene, field)
        && !file.source.text().contains(&format!("\"{}\"", field.name));
    if !is_alone || !is_hidden || !are_all_mentions(scene, field) {
        return None;
    }
    let mut patch = Patch::new(site);
    let class = patch.spell_named(class);
    declaration::modifier(scene, field, "volatile")
        .into_iter()
        .for_each(|it| patch.replace_range(it, ""));
    patch.replace_range(field.ty.range, &format!("final {class}"));
    match field.initializer {
        Some(value) => surround(&mut patch, file.range(value), &format!("new {class}("), ")"),
        None => patch.insert(field.name_range.end, &format!(" = new {class}()")),
    }
    for &(access, change) in
        changes.iter().filter(|it| !field.range.contains(file.range(it.0.action)))
    {
        let name = patch.code(access.expr);
        match change {
            Change::Step { up, gives_old } => {
                let verb = if up {
                    ["getAndIncrement", "incrementAndGet"]
                } else {
                    ["getAndDecrement", "decrementAndGet"]
                };
                patch
                    .replace(access.action, &format!("{name}.{}()", verb[usize::from(!gives_old)]));
            }
            Change::Add { amount, negated } => call_with(
                scene,
                &mut patch,
                access.action,
                &format!("{name}.addAndGet("),
                amount,
                negated,
            ),
            Change::Set(value) if is_statement(scene, access.action) => {
                call_with(scene, &mut patch, access.action, &format!("{name}.set("), value, false);
            }
            Change::Set(_) => return None,
        }
    }
    for read in reads.iter().filter(|&&read| !is_consumed(scene, &changes, read)) {
        patch.insert(file.range(*read).end, ".get()");
    }
    let State::Field(id) = scene.race.state else { return None };
    let is_hidden =
        declarations::may_redeclare(scene, id, field.modifiers.has(Modifiers::STATIC), &[]);
    Some(
        is_hidden.and_then(|proof| {
            finish(scene, patch, site.project.field_type(id).class, &changes, proof)
        }),
    )
}

fn interlock(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let (counter, is_field) = match scene.race.state {
        State::Field(id) => {
            scene.field().filter(|it| it.kind == FieldKind::Field)?;
            (site.project.field_type(id).class, true)
        }
        State::Local(_, local) => (site.semantics.local_type(local).class, false),
    };
    let basics = site.semantics.basics();
    if ![basics.int, basics.long].contains(&counter) {
        return None;
    }
    let changes = changes(scene)?;
    if changes
        .iter()
        .any(|it| !matches!(it.1, Change::Set(_)) && steps::is_checked(scene, it.0.action))
    {
        return Some(Err(Declined::because(
            "`Interlocked` would wrap around where `checked` throws",
        )));
    }
    let mut patch = Patch::new(site);
    let class = patch.spell_named("System.Threading.Interlocked");
    for &(access, change) in &changes {
        let name = patch.code(access.expr);
        match change {
            Change::Step { up, gives_old } => {
                let (verb, undo) = if up { ("Increment", "-") } else { ("Decrement", "+") };
                let call = format!("{class}.{verb}(ref {name})");
                let is_operand = site.parent_expr(access.action).is_some();
                patch.replace(
                    access.action,
                    &match (gives_old, is_operand) {
                        (false, _) => call,
                        (true, false) => format!("{call} {undo} 1"),
                        (true, true) => format!("({call} {undo} 1)"),
                    },
                );
            }
            Change::Add { amount, negated } => call_with(
                scene,
                &mut patch,
                access.action,
                &format!("{class}.Add(ref {name}, "),
                amount,
                negated,
            ),
            Change::Set(_) => {}
        }
    }
    if is_field && scene.race.kind == RaceKind::Unprotected {
        let reader = if counter == basics.long {
            class
        } else {
            patch.spell_named("System.Threading.Volatile")
        };
        for read in reads(scene).into_iter().filter(|&read| !is_consumed(scene, &changes, read)) {
            surround(&mut patch, file.range(read), &format!("{reader}.Read(ref "), ")");
        }
    }
    let is_hidden = !is_field || scene.race.state.has(site.project, Modifiers::PRIVATE);
    let proof =
        prove(is_hidden, format!("code outside the class can change `{}` too", scene.name()));
    let mut old_values =
        changes.iter().filter(|it| matches!(it.1, Change::Step { gives_old: true, .. }));
    let is_undecided = old_values.any(|it| {
        let is_whole = |&method: &MethodIdx| {
            file[method].body.is_some_and(|body| file.range(body) == file.range(it.0.action))
        };
        site.method_of(it.0.action).filter(is_whole).is_some_and(|it| {
            file[it].returns.is_none() || file[it].modifiers.has(Modifiers::ASYNC)
        })
    });
    let is_referred_to = |read: &ExprId| {
        let before = file.source.text()[..file.range(*read).start as usize].trim_end();
        before.ends_with('&') && !before.ends_with("&&")
            || [" ref", "(ref", " in", "(in"].iter().any(|it| before.ends_with(it))
    };
    // Such a lambda may be an expression tree, which other code reads.
    let is_quoted = |&read: &ExprId| {
        site.method_of(read)
            .is_some_and(|it| file[it].kind == MethodKind::Lambda && file[it].expression_bodied)
    };
    let is_rewritten = |read: &&ExprId| is_field && !is_consumed(scene, &changes, **read);
    let proof = proof.and(prove(
        !reads(scene).iter().filter(is_rewritten).any(is_quoted),
        "a lambda that reads it may be an expression tree",
    ));
    let is_in_class = scene.field().is_none_or(|it| file[it.owner].kind == TypeKind::Class);
    let proof = proof.and(prove(
        is_in_class && !reads(scene).iter().any(is_referred_to),
        format!("other code may hold a reference to `{}`, or a copy", scene.name()),
    ));
    let proof =
        proof.and(prove(!is_undecided, "it is not known whether the old value is returned"));
    Some(finish(scene, patch, counter, &changes, proof))
}

/// `counter.set(counter.get() + n)`
fn add_and_get(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let (action, read) =
        (scene.action_of(scene.race.access)?, scene.action_of(scene.race.other?.0)?);
    let ExprKind::Call(call) = &file[action].kind else { return None };
    let ExprKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), left, right } =
        file[file.peel(call.args.first()?.value)].kind
    else {
        return None;
    };
    let is_number = site.project.is_a(site.semantics.class_of(call.receiver?), "java.lang.Number");
    let mut patch = Patch::new(site);
    if left != read
        || !is_number
        || !is_named(scene, read, "get")
        || call.name != "set"
        || patch.has_comment(file.range(action))
    {
        return None;
    }
    let start = format!("{}.addAndGet(", patch.code(call.receiver?));
    call_with(scene, &mut patch, action, &start, right, op == BinaryOp::Sub);
    let proof = steps::may_add(scene, site.semantics.class_of(read), right, op == BinaryOp::Sub)
        .and(prove(lambda_of(scene, action).is_none(), "the lambda would now have a result"));
    Some(proof::finish(patch, format!("Add to `{}` in one step", scene.name()), proof))
}

/// `if (!done.get()) { done.set(true); .. }`, or `if (done.get()) return; done.set(true);`
fn compare_and_set(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let (action, read) =
        (scene.action_of(scene.race.access)?, scene.action_of(scene.race.other?.0)?);
    let (store, ExprKind::Call(call)) = (site.parents.statement_of(action)?, &file[action].kind)
    else {
        return None;
    };
    let sets_true =
        matches!(file[call.args.first()?.value].kind, ExprKind::Literal(Literal::Bool(true)));
    let (condition, when_absent) = site.test_just_before(store)?;
    let is_plain = match file[condition].kind {
        ExprKind::Unary { op: UnaryOp::Not, operand } => when_absent && operand == read,
        _ => !when_absent && condition == read,
    };
    let is_flag = site
        .project
        .is_a(site.semantics.class_of(call.receiver?), "java.util.concurrent.atomic.AtomicBoolean");
    let is_alone =
        is_statement(scene, action) && call.name == "set" && is_named(scene, read, "get");
    if !sets_true || !is_plain || !is_flag || !is_alone {
        return None;
    }
    let mut patch = Patch::new(site);
    let negation = if when_absent { "" } else { "!" };
    patch.replace(
        condition,
        &format!("{negation}{}.compareAndSet(false, true)", patch.code(call.receiver?)),
    );
    patch.delete(store);
    // Both methods are final, and nothing runs between the two.
    Some(proof::finish(patch, format!("Test and set `{}` in one step", scene.name()), Ok(())))
}

/// Every plain write of the counter. `None` if one is of another form, or depends on a test of it.
fn changes<'a>(scene: &'a Scene) -> Option<Vec<(&'a Access, Change)>> {
    let (site, file) = (&scene.site, scene.site.file);
    let mut found = Vec::new();
    for body in &scene.unit.bodies {
        for access in body.accesses.iter().filter(|it| it.state == scene.race.state && !it.atomic) {
            if body.method.file != site.method.file
                || access.is_write() && body.test_of(access).is_some()
            {
                return None;
            }
            if !access.is_write() {
                continue;
            }
            let is_old = |expr| file.text(expr) == file.text(access.expr);
            let change = match file[access.action].kind {
                ExprKind::Unary { op, .. } => Change::Step {
                    up: matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement),
                    gives_old: matches!(op, UnaryOp::PostIncrement | UnaryOp::PostDecrement)
                        && !is_statement(scene, access.action),
                },
                ExprKind::Assign {
                    op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), value, ..
                } => Change::Add { amount: value, negated: op == BinaryOp::Sub },
                ExprKind::Assign { op: None, target, value } if target == access.expr => match file
                    [value]
                    .kind
                {
                    ExprKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), left, right }
                        if is_old(left) =>
                    {
                        Change::Add { amount: right, negated: op == BinaryOp::Sub }
                    }
                    // `old = count; count = 0;` would still lose what is added in between.
                    _ if body
                        .accesses
                        .iter()
                        .any(|it| it.state == access.state && !it.is_write()) =>
                    {
                        return None;
                    }
                    _ => Change::Set(value),
                },
                _ => return None,
            };
            let semantics = restitch_analysis::Semantics::of(site.project, body.method);
            let is_fraction = |amount| semantics.class_of(amount) == semantics.basics().double;
            let is_read_back = body.accesses.iter().any(|it| {
                it.state == access.state && !it.is_write() && !site.contains(access.action, it.expr)
            });
            if is_read_back || matches!(change, Change::Add { amount, .. } if is_fraction(amount)) {
                return None;
            }
            found.push((access, change));
        }
    }
    Some(found)
}

fn reads(scene: &Scene) -> Vec<ExprId> {
    let accesses = scene.unit.bodies.iter().flat_map(|body| &body.accesses);
    let is_read =
        |it: &&Access| it.state == scene.race.state && !it.is_write() && !it.atomic && !it.contents;
    accesses.filter(is_read).map(|access| access.expr).collect()
}

/// Whether `read` is the old value in one of `changes`, and so disappears with it.
fn is_consumed(scene: &Scene, changes: &[(&Access, Change)], read: ExprId) -> bool {
    let site = &scene.site;
    changes.iter().any(|&(access, change)| match change {
        Change::Step { .. } => site.contains(access.action, read),
        Change::Add { amount, .. } => {
            site.contains(access.action, read) && !site.contains(amount, read)
        }
        Change::Set(_) => false,
    })
}

/// Whether nothing names the field of another object, as in `other.count`.
fn are_all_mentions(scene: &Scene, field: &FieldDecl) -> bool {
    let accesses = || scene.unit.bodies.iter().flat_map(|body| &body.accesses);
    let file = scene.site.file;
    let outermost = std::iter::successors(Some(field.owner), |&it| file[it].outer).last();
    let class = file[outermost.unwrap_or(field.owner)].range;
    file.exprs.iter().all(|(id, expr)| match expr.kind {
        ExprKind::Name(name) | ExprKind::Member { name, .. }
            if name == field.name && class.contains(expr.range) =>
        {
            accesses().any(|access| access.expr == id)
        }
        _ => true,
    })
}

fn is_statement(scene: &Scene, expr: ExprId) -> bool {
    let site = &scene.site;
    match site.parents.of(expr) {
        Some(Node::Stmt(stmt)) => {
            matches!(site.file[stmt].kind, StmtKind::Expr(_) | StmtKind::For(_))
                || is_action(scene, expr)
        }
        _ => false,
    }
}

/// The lambda that is written `() => expr`.
fn lambda_of(scene: &Scene, expr: ExprId) -> Option<ExprId> {
    let file = scene.site.file;
    let (lambda, index) = scene.site.parents.ancestors(expr).find_map(|node| match node {
        Node::Expr(outer) => match file[outer].kind {
            ExprKind::Lambda(index) => Some((outer, index)),
            _ => None,
        },
        Node::Stmt(_) => None,
    })?;
    file[index].body.filter(|&body| file.range(body) == file.range(expr)).map(|_| lambda)
}

/// Whether `expr` is all of a lambda that a thread or a parallel loop runs for no result.
fn is_action(scene: &Scene, expr: ExprId) -> bool {
    let site = &scene.site;
    let Some(call) = lambda_of(scene, expr).and_then(|it| site.parent_expr(it)) else {
        return false;
    };
    let Some(index) = site.method_of(call) else { return false };
    let semantics = restitch_analysis::Semantics::of(
        site.project,
        restitch_analysis::MethodId { index, ..site.method },
    );
    let has = |fact| semantics.library_member(call).is_some_and(|it| it.has(fact));
    !site.is_java()
        && (has(Fact::Parallel) || has(Fact::Spawns))
        && !site.project.has_trait(semantics.class_of(call), Trait::Task)
}

fn is_named(scene: &Scene, call: ExprId, name: &str) -> bool {
    matches!(&scene.site.file[call].kind, ExprKind::Call(call) if call.name == name)
}

/// Turns `action` into `start`, then its part `argument`, then `)`.
fn call_with(
    scene: &Scene,
    patch: &mut Patch,
    action: ExprId,
    start: &str,
    argument: ExprId,
    negated: bool,
) {
    let file = scene.site.file;
    let (whole, kept) = (file.range(action), file.range(argument));
    let is_compound = matches!(
        file[argument].kind,
        ExprKind::Binary { .. }
            | ExprKind::Conditional { .. }
            | ExprKind::Unary { .. }
            | ExprKind::Assign { .. }
    );
    let (open, close) = match (negated, is_compound) {
        (false, _) => ("", ")"),
        // C# refuses to negate a constant that is the least of its type.
        (true, _) if is_worked_out_constant(scene, argument) => ("unchecked(-(", ")))"),
        (true, false) => ("-", ")"),
        (true, true) => ("-(", "))"),
    };
    patch.replace_range(TextRange::new(whole.start, kept.start), &format!("{start}{open}"));
    patch.replace_range(TextRange::new(kept.end, whole.end), close);
}

/// A C# constant expression whose value does not show, as a literal's does.
fn is_worked_out_constant(scene: &Scene, amount: ExprId) -> bool {
    let (site, file) = (&scene.site, scene.site.file);
    let is_constant = |it: ExprId| match (&file[it].kind, site.semantics.target(it)) {
        (ExprKind::Local(local), _) => file[*local].is_final,
        (ExprKind::Call(_) | ExprKind::Index { .. }, _) => false,
        (_, Target::Field(field)) => site.project[field].modifiers.has(Modifiers::CONST),
        _ => true,
    };
    file.language() == Language::CSharp
        && !matches!(file[file.peel(amount)].kind, ExprKind::Literal(_))
        && file.exprs_in(amount).into_iter().all(is_constant)
}

fn surround(patch: &mut Patch, range: TextRange, before: &str, after: &str) {
    patch.insert(range.start, before);
    patch.insert(range.end, after);
}

fn finish(
    scene: &Scene,
    patch: Patch,
    counter: Class,
    changes: &[(&Access, Change)],
    proof: Proof,
) -> Result<Fix, Declined> {
    let proof = proof.and_then(|()| {
        changes.iter().try_for_each(|it| match it.1 {
            Change::Add { amount, negated } => steps::may_add(scene, counter, amount, negated),
            Change::Step { .. } | Change::Set(_) => Ok(()),
        })
    });
    proof::finish(patch, format!("Change `{}` atomically", scene.name()), proof)
}
