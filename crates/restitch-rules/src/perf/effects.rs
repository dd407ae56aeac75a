//! Whether it would show if code ran less often, or not at all.

use restitch_analysis::{Analysis, Class, Fact, MethodId, Semantics, Target, Trait};
use restitch_core::{Declined, Safety};
use restitch_ir::{ArgMode, Call, ExprId, ExprKind, FieldKind, Name, Node};

use super::shapes;
use super::spot::Spot;

/// How many calls deep the project's own methods are read.
pub(super) const MAX_DEPTH: u8 = 3;

/// First words of methods that change something, for those whose code cannot be read.
const CHANGING_VERBS: &[&str] = &[
    "add",
    "append",
    "clear",
    "close",
    "decrement",
    "delete",
    "dequeue",
    "dispose",
    "enqueue",
    "increment",
    "insert",
    "move",
    "next",
    "offer",
    "poll",
    "pop",
    "print",
    "println",
    "push",
    "put",
    "read",
    "record",
    "remove",
    "reset",
    "save",
    "send",
    "set",
    "take",
    "update",
    "write",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Risk {
    None,
    /// It depends on code that cannot be read, or on what callers pass.
    Possible,
    Evident,
}

impl Risk {
    pub(super) fn worst(risks: impl IntoIterator<Item = Self>) -> Self {
        risks.into_iter().max().unwrap_or(Self::None)
    }

    pub(super) fn possible_if(doubt: bool) -> Self {
        if doubt { Self::Possible } else { Self::None }
    }

    pub(super) fn grade(self, reason: &str) -> Result<Safety, Declined> {
        match self {
            Self::None => Ok(Safety::Safe),
            Self::Possible => Ok(Safety::Review),
            Self::Evident => Err(Declined::because(reason)),
        }
    }
}

pub(super) fn review_if(doubt: bool) -> Safety {
    if doubt { Safety::Review } else { Safety::Safe }
}

impl Spot<'_> {
    /// The effects of `expr`, with those of the lambdas in it.
    pub(super) fn effect(&self, expr: ExprId) -> Risk {
        self.reader().of_all(expr.into())
    }

    /// The same for its last step, leaving its operands aside.
    pub(super) fn step_effect(&self, expr: ExprId) -> Risk {
        self.reader().of_step(expr, expr.into())
    }

    /// The effects of drawing elements from a sequence, which may be lazy and made elsewhere.
    pub(super) fn drawing_effect(&self, sequence: ExprId) -> Risk {
        let own = self.effect(sequence);
        let mut source = self.file.peel(sequence);
        while let Some(link) = shapes::link(self.file, source).filter(|it| self.is_operator(it)) {
            source = self.file.peel(link.receiver);
        }
        let is_stored = |expr| {
            self.project.has_trait(self.class(expr), Trait::Container) || self.is_string(expr)
        };
        let streamed = shapes::called(self.file, source, &["stream"], 0);
        if is_stored(source) || streamed.is_some_and(|link| is_stored(link.receiver)) {
            return own;
        }
        let earlier = self.origin(source).filter(|&value| {
            self.local_of(source).is_some()
                && self.file.range(value).end < self.file.range(source).start
        });
        own.max(earlier.map_or(Risk::Possible, |value| self.drawing_effect(value)))
    }

    fn reader(&self) -> Reader<'_> {
        Reader { analysis: self.analysis, semantics: &self.semantics, depth: 0 }
    }
}

struct Reader<'a> {
    analysis: &'a Analysis,
    semantics: &'a Semantics<'a>,
    depth: u8,
}

impl Reader<'_> {
    fn of_all(&self, node: Node) -> Risk {
        let mut worst = Risk::None;
        for expr in self.semantics.file.exprs_in(node) {
            worst = worst.max(self.of_step(expr, node));
            if worst == Risk::Evident {
                break;
            }
        }
        worst
    }

    /// Changes to the variables that `scope` declares do not count.
    fn of_step(&self, expr: ExprId, scope: Node) -> Risk {
        let (file, project) = (self.semantics.file, self.semantics.project);
        if let Some(target) = shapes::written(file, expr) {
            return match file[target].kind {
                _ if self.is_own(target, scope) => Risk::None,
                ExprKind::Index { object, .. } if self.is_own(object, scope) => Risk::Possible,
                _ => Risk::Evident,
            };
        }
        match (&file[expr].kind, self.semantics.target(expr)) {
            (ExprKind::Await(_), _) => Risk::Evident,
            (ExprKind::Unknown(_) | ExprKind::Throw(_) | ExprKind::Invoke { .. }, _) => {
                Risk::Possible
            }
            (ExprKind::Call(call), _) => self.of_call(expr, call, scope),
            (ExprKind::MethodRef { object, name }, _) => {
                self.of_reference(self.semantics.class_of(*object), *name)
            }
            (ExprKind::New(_), Target::Method(method)) => {
                Risk::possible_if(!self.analysis.is_pure(method))
            }
            (ExprKind::New(_), _) => {
                let class = self.semantics.class_of(expr);
                let is_known = matches!(class, Class::Library(_) | Class::Project(_));
                Risk::possible_if(!is_known || project.needs_closing(class))
            }
            (_, Target::Field(field)) if project[field].kind == FieldKind::Property => {
                let getter =
                    project[field].getter.map(|index| MethodId { file: field.file, index });
                getter.map_or(Risk::Possible, |getter| self.of_method(getter))
            }
            _ => Risk::None,
        }
    }

    fn of_call(&self, expr: ExprId, call: &Call, scope: Node) -> Risk {
        let (semantics, project) = (self.semantics, self.semantics.project);
        let mut outputs = call.args.iter().filter(|arg| arg.mode != ArgMode::Value);
        if outputs.any(|arg| !self.is_own(arg.value, scope)) {
            return Risk::Evident;
        }
        let receiver = call.receiver.map_or(Class::Unknown, |it| semantics.class_of(it));
        let is_factory = |it| matches!(semantics.file.text(it), "Collectors" | "Comparator");
        match semantics.target(expr) {
            Target::Method(method) | Target::Extension(method) => self.of_method(method),
            Target::Field(field) if project[field].kind == FieldKind::Component => {
                Risk::possible_if(!call.args.is_empty() || project.field_type(field).is_unknown())
            }
            Target::Library(id)
                if project.library().member(id).has(Fact::Pure)
                    || project.is_a(receiver, "java.util.stream.BaseStream") =>
            {
                let takes_code = project.library().member(id).has(Fact::Each);
                let code = call.args.iter().filter(|_| takes_code);
                Risk::worst(code.map(|arg| self.of_callback(arg.value)))
            }
            Target::Unknown if call.receiver.is_some_and(is_factory) => Risk::None,
            _ if call.receiver.is_some_and(|it| self.is_own(it, scope)) => Risk::Possible,
            _ => by_name(&call.name),
        }
    }

    /// An argument that an operator may call. The body of a lambda is read with its expression.
    fn of_callback(&self, arg: ExprId) -> Risk {
        let (semantics, class) = (self.semantics, self.semantics.class_of(arg));
        match semantics.file[arg].kind {
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => Risk::None,
            ExprKind::Name(name) if semantics.target(arg) == Target::Unknown => {
                self.of_reference(Class::Project(semantics.owner), name)
            }
            _ => Risk::possible_if(
                ![Trait::Value, Trait::Immutable]
                    .iter()
                    .any(|&it| semantics.project.has_trait(class, it)),
            ),
        }
    }

    fn of_reference(&self, class: Class, name: Name) -> Risk {
        let project = self.semantics.project;
        let Class::Project(owner) = class else {
            return if project.has_trait(class, Trait::Immutable) {
                Risk::None
            } else {
                by_name(&name)
            };
        };
        match project.methods_named(owner, name) {
            [] => Risk::possible_if(project.field_named(owner, name).is_none()),
            methods => Risk::worst(methods.iter().map(|&method| self.of_method(method))),
        }
    }

    fn of_method(&self, method: MethodId) -> Risk {
        let project = self.semantics.project;
        if self.analysis.is_pure(method) && !project[method].is_iterator {
            // Code outside the project may implement it too.
            return Risk::possible_if(project[method].body.is_none());
        }
        let of_body = |&method: &MethodId| match project[method].body {
            Some(body) if self.depth < MAX_DEPTH => {
                let semantics = &Semantics::of(project, method);
                Reader { analysis: self.analysis, semantics, depth: self.depth + 1 }
                    .of_all(body.into())
            }
            _ => by_name(&project[method].name),
        };
        let overriders = project.overriders(method).iter().filter(|_| self.depth == 0);
        Risk::worst(overriders.chain([&method]).map(of_body)).max(Risk::Possible)
    }

    fn is_in_lambda(&self, expr: ExprId, scope: Node) -> bool {
        let file = self.semantics.file;
        file.method_at(file.range(expr))
            .is_some_and(|it| file.range(scope).contains(file[it].range))
    }

    fn is_own(&self, expr: ExprId, scope: Node) -> bool {
        let file = self.semantics.file;
        match file[expr].kind {
            ExprKind::Local(local) => file.range(scope).contains(file[local].name_range),
            ExprKind::Declare(_) => self.depth > 0 || self.is_in_lambda(expr, scope),
            ExprKind::Discard | ExprKind::New(_) => true,
            _ => shapes::named(file, expr, &["append", "Append", "AppendLine"])
                .is_some_and(|link| self.is_own(link.receiver, scope)),
        }
    }
}

fn by_name(name: &str) -> Risk {
    let name = name.strip_prefix("getAnd").or_else(|| name.strip_prefix("Try")).unwrap_or(name);
    let end = name.char_indices().skip(1).find(|(_, letter)| !letter.is_lowercase());
    let verb = name[..end.map_or(name.len(), |(at, _)| at)].to_lowercase();
    if CHANGING_VERBS.contains(&verb.as_str()) { Risk::Evident } else { Risk::Possible }
}
