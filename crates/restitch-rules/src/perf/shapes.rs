//! Shapes of code, read from the tree alone.

use restitch_core::TextRange;
use restitch_ir::{
    ArgMode, BinaryOp, ExprId, ExprKind, File, Literal, LocalId, StmtId, StmtKind, UnaryOp,
};

/// `receiver.name(args)`, without `?.`, labels, `ref` or type arguments.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) expr: ExprId,
    pub(super) receiver: ExprId,
    pub(super) name: &'static str,
    pub(super) name_range: TextRange,
    pub(super) args: Vec<ExprId>,
    /// From the end of the receiver to the end of the call: what dropping the link removes.
    pub(super) tail: TextRange,
}

pub(super) fn link(file: &File, expr: ExprId) -> Option<Link> {
    let expr = file.peel(expr);
    let ExprKind::Call(call) = &file[expr].kind else { return None };
    let is_plain = call.args.iter().all(|arg| arg.label.is_none() && arg.mode == ArgMode::Value);
    let receiver = call.receiver.filter(|_| is_plain && !call.conditional)?;
    call.type_args.is_empty().then(|| Link {
        expr,
        receiver,
        name: call.name.as_str(),
        name_range: call.name_range,
        args: call.args.iter().map(|arg| arg.value).collect(),
        tail: TextRange::new(file.range(receiver).end, file.range(expr).end),
    })
}

/// A link with one of these names.
pub(super) fn named(file: &File, expr: ExprId, names: &[&str]) -> Option<Link> {
    is_call(file, file.peel(expr), names).then(|| link(file, expr)).flatten()
}

/// The same with this many arguments.
pub(super) fn called(file: &File, expr: ExprId, names: &[&str], arity: usize) -> Option<Link> {
    named(file, expr, names).filter(|link| link.args.len() == arity)
}

pub(super) fn is_call(file: &File, expr: ExprId, names: &[&str]) -> bool {
    matches!(&file[expr].kind, ExprKind::Call(call) if names.contains(&call.name.as_str()))
}

/// The object of `object.name`, for one of these names.
pub(super) fn property(file: &File, expr: ExprId, names: &[&str]) -> Option<ExprId> {
    match file[file.peel(expr)].kind {
        ExprKind::Member { object, name, conditional: false } => {
            names.contains(&name.as_str()).then_some(object)
        }
        _ => None,
    }
}

/// The collection and position of `a[i]` or `a.get(i)`.
pub(super) fn element(file: &File, expr: ExprId) -> Option<(ExprId, ExprId)> {
    match &file[expr].kind {
        ExprKind::Index { object, args, conditional: false } if args.len() == 1 => {
            Some((*object, args[0].value))
        }
        ExprKind::Call(_) => called(file, expr, &["get"], 1).map(|it| (it.receiver, it.args[0])),
        _ => None,
    }
}

/// The collection or string whose stored size `expr` reads.
pub(super) fn size_of(file: &File, expr: ExprId) -> Option<ExprId> {
    let method = || called(file, expr, &["size", "length"], 0).map(|link| link.receiver);
    property(file, expr, &["Count", "Length"]).or_else(method)
}

pub(super) fn int(file: &File, expr: ExprId) -> Option<i64> {
    match file[file.peel(expr)].kind {
        ExprKind::Literal(Literal::Int(value)) => Some(value),
        _ => None,
    }
}

pub(super) fn is_literal(file: &File, expr: ExprId, wanted: Literal) -> bool {
    matches!(file[file.peel(expr)].kind, ExprKind::Literal(literal) if literal == wanted)
}

/// For `n > 0`, `n == 0`, `1 <= n` and the like: `n`, and whether the test asks for some or none.
pub(super) fn zero_test(file: &File, expr: ExprId) -> Option<(ExprId, bool)> {
    use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
    let ExprKind::Binary { op, left, right } = file[expr].kind else { return None };
    match (int(file, left), op, int(file, right)) {
        (None, Gt | Ne, Some(0)) | (None, Ge, Some(1)) => Some((left, true)),
        (None, Eq | Le, Some(0)) | (None, Lt, Some(1)) => Some((left, false)),
        (Some(0), Lt | Ne, None) | (Some(1), Le, None) => Some((right, true)),
        (Some(0), Eq | Ge, None) | (Some(1), Gt, None) => Some((right, false)),
        _ => None,
    }
}

/// `expr` without its `!` operators, and whether their number is even.
pub(super) fn without_not(file: &File, expr: ExprId) -> (ExprId, bool) {
    match file[file.peel(expr)].kind {
        ExprKind::Unary { op: UnaryOp::Not, operand } => {
            let (inner, is_positive) = without_not(file, operand);
            (inner, !is_positive)
        }
        _ => (file.peel(expr), true),
    }
}

/// What an assignment, `++` or `--` writes.
pub(super) fn written(file: &File, expr: ExprId) -> Option<ExprId> {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    match file[expr].kind {
        ExprKind::Assign { target, .. }
        | ExprKind::Unary {
            op: PreIncrement | PreDecrement | PostIncrement | PostDecrement,
            operand: target,
        } => Some(file.peel(target)),
        _ => None,
    }
}

pub(super) fn statement_expr(file: &File, stmt: StmtId) -> Option<ExprId> {
    if let StmtKind::Expr(expr) = file[stmt].kind { Some(expr) } else { None }
}

/// The parameter and result of `x => result`.
pub(super) fn simple_lambda(file: &File, expr: ExprId) -> Option<(LocalId, ExprId)> {
    let ExprKind::Lambda(method) = file[file.peel(expr)].kind else { return None };
    let ([param], StmtKind::Block(body)) = (&*file[method].params, &file[file[method].body?].kind)
    else {
        return None;
    };
    let [only] = **body else { return None };
    if let StmtKind::Return(Some(result)) = file[only].kind {
        Some((param.local, result))
    } else {
        None
    }
}

/// The text of `expr`, in parentheses unless it binds tighter than any operator.
pub(super) fn operand(file: &File, expr: ExprId) -> String {
    use ExprKind::{Call, Index, Interpolated, Literal, Local, Member, Name, Paren};
    match file[expr].kind {
        Call(_)
        | Index { .. }
        | Interpolated(_)
        | Literal(_)
        | Local(_)
        | Member { .. }
        | Name(_)
        | Paren(_) => file.text(expr).to_owned(),
        _ => format!("({})", file.text(expr)),
    }
}

/// The last name in `a.b`, without the marks of a private field.
pub(super) fn last_name(file: &File, expr: ExprId) -> &str {
    let name = match file[file.peel(expr)].kind {
        ExprKind::Local(local) => file[local].name.as_str(),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => name.as_str(),
        _ => "",
    };
    name.strip_prefix("m_").unwrap_or(name).trim_start_matches('_')
}

/// `word` with its first letter in upper or lower case.
pub(super) fn with_initial(word: &str, is_upper: bool) -> String {
    let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
    (if is_upper { first.to_uppercase() } else { first.to_lowercase() }) + rest
}

/// What tells a finding from its like, and survives a patch to its arguments.
pub(super) fn subject(file: &File, expr: ExprId) -> String {
    let named = written(file, expr).or_else(|| link(file, expr).map(|link| link.receiver));
    file.text(named.unwrap_or(expr)).split_whitespace().collect()
}

pub(super) fn between(file: &File, left: ExprId, right: ExprId) -> TextRange {
    TextRange::new(file.range(left).end, file.range(right).start)
}
