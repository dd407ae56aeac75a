//! Whether some code can change a variable, or the collection that it holds.

use restitch_analysis::{Class, MethodId, Project, Semantics, Target, Trait};
use restitch_ir::{ArgMode, ExprId, ExprKind, LocalId, Modifiers, Name, Node, StmtKind};

use super::effects::{MAX_DEPTH, Risk};
use super::shapes;
use super::spot::Spot;

/// Methods whose result writes through to the collection.
const VIEWS: &[&str] = &["keySet", "values", "entrySet", "subList", "iterator", "listIterator"];

/// A variable or `this`, and the fields that lead on from it.
#[derive(PartialEq, Eq)]
pub(super) struct Path {
    root: Option<LocalId>,
    fields: Vec<Name>,
}

impl Path {
    pub(super) fn starts_with(&self, start: &Self) -> bool {
        self.root == start.root && self.fields.starts_with(&start.fields)
    }
}

impl Spot<'_> {
    /// `None` unless reading `expr` again is free and gives what the fields hold.
    pub(super) fn path(&self, expr: ExprId) -> Option<Path> {
        let expr = self.file.peel(expr);
        let (mut path, name) = match self.file[expr].kind {
            ExprKind::Local(local) => return Some(Path { root: Some(local), fields: Vec::new() }),
            ExprKind::This(None) => return Some(Path { root: None, fields: Vec::new() }),
            ExprKind::Name(name) => (Path { root: None, fields: Vec::new() }, name),
            ExprKind::Member { object, name, conditional: false } => (self.path(object)?, name),
            _ => return None,
        };
        if let Target::Field(field) = self.semantics.target(expr) {
            let decl = &self.project[field];
            if decl.getter.is_some() || decl.modifiers.has(Modifiers::VOLATILE) {
                return None;
            }
        }
        path.fields.push(name);
        Some(path)
    }

    pub(super) fn same_path(&self, a: ExprId, b: ExprId) -> bool {
        self.path(a).is_some_and(|path| Some(path) == self.path(b))
    }

    /// The places in `node` that name the same thing as `subject`.
    pub(super) fn mentions(&self, node: impl Into<Node>, subject: ExprId) -> Vec<ExprId> {
        let all = self.file.exprs_in(node).into_iter();
        all.filter(|&it| self.file.peel(it) == it && self.same_path(it, subject)).collect()
    }

    /// Whether `steps`, each taken without its operands, can change `subject` or its contents.
    pub(super) fn change(&self, subject: ExprId, steps: &[ExprId]) -> Risk {
        let Some(path) = self.path(subject) else { return Risk::Evident };
        let is_private = self.is_private(subject);
        let watch = Watch { spot: self, subject, path, is_private };
        Risk::worst(steps.iter().map(|&step| watch.risk(step)))
    }

    /// The same for everything that `expr` reads.
    pub(super) fn change_of_inputs(&self, expr: ExprId, steps: &[ExprId]) -> Risk {
        let mut worst = Risk::None;
        self.file.walk(expr, &mut |node| {
            let Node::Expr(inner) = node else { return true };
            let is_variable = self.path(inner).is_some();
            if is_variable && self.semantics.target(inner) != Target::Type {
                worst = worst.max(self.change(inner, steps));
            }
            !is_variable
        });
        worst
    }

    /// A variable that holds a new object, which no other code gets to see before it is returned.
    pub(super) fn is_private(&self, expr: ExprId) -> bool {
        let (Some(local), Some(origin)) = (self.local_of(expr), self.origin(expr)) else {
            return false;
        };
        let is_new = matches!(self.file[origin].kind, ExprKind::New(_) | ExprKind::Array { .. });
        let stays = |it: ExprId| {
            let is_read = match self.parents.of(it) {
                Some(Node::Stmt(stmt)) => {
                    matches!(self.file[stmt].kind, StmtKind::Return(_) | StmtKind::ForEach { .. })
                }
                Some(Node::Expr(parent)) => match &self.file[parent].kind {
                    ExprKind::Member { .. } => true,
                    ExprKind::Index { object, .. } => *object == it,
                    ExprKind::Call(call) if call.receiver == Some(it) => {
                        !VIEWS.contains(&call.name.as_str())
                    }
                    _ => {
                        self.semantics.library_member(parent).is_some()
                            && self.step_effect(parent) == Risk::None
                    }
                },
                None => false,
            };
            is_read
                && (self.method_of(it) == Some(self.file[local].method)
                    || it == self.file.peel(expr))
        };
        (is_new || self.collected(origin).is_some()) && self.uses_of(local).into_iter().all(stays)
    }

    /// Whether `step` runs code of the project that names the field or captured variable `subject`.
    pub(super) fn reaches(&self, step: ExprId, subject: ExprId) -> bool {
        let name = match self.file[self.file.peel(subject)].kind {
            ExprKind::Name(name) | ExprKind::Member { name, .. } => name,
            ExprKind::Local(local) if self.is_captured(local) => self.file[local].name,
            _ => return false,
        };
        let mut seen = Vec::new();
        callees(&self.semantics, step)
            .into_iter()
            .any(|it| names(self.project, it, name, &mut seen, 0))
    }
}

struct Watch<'a> {
    spot: &'a Spot<'a>,
    subject: ExprId,
    path: Path,
    is_private: bool,
}

impl Watch<'_> {
    fn risk(&self, step: ExprId) -> Risk {
        let (spot, file) = (self.spot, self.spot.file);
        if let Some(target) = shapes::written(file, step) {
            return self.of_write(target);
        }
        let (receiver, args) = match &file[step].kind {
            ExprKind::Call(call) => (call.receiver, &*call.args),
            ExprKind::New(new) => (None, &*new.args),
            ExprKind::Invoke { args, .. } => (None, &**args),
            ExprKind::Await(_) | ExprKind::Unknown(_) => return self.of_unseen_code(),
            _ => (None, &[][..]),
        };
        let outputs = args.iter().filter(|arg| arg.mode != ArgMode::Value);
        if Risk::worst(outputs.map(|arg| self.of_write(arg.value))) == Risk::Evident {
            return Risk::Evident;
        } else if spot.step_effect(step) == Risk::None {
            return Risk::None;
        } else if spot.reaches(step, self.subject) && !self.is_constant() {
            return Risk::Evident;
        }
        let is_library = spot.semantics.library_member(step).is_some();
        let is_static = receiver.is_none_or(|it| spot.semantics.target(it) == Target::Type);
        let is_handed_over = args.iter().any(|arg| spot.same_path(arg.value, self.subject));
        let is_called = matches!(file[step].kind, ExprKind::Call(_) | ExprKind::Invoke { .. });
        if is_handed_over && is_called && (!is_library || is_static) && self.is_collection() {
            return Risk::Evident;
        }
        let direct = receiver.filter(|_| !is_static).map_or(Risk::None, |it| self.of_mutation(it));
        if is_library { direct } else { direct.max(self.of_unseen_code()) }
    }

    fn of_write(&self, target: ExprId) -> Risk {
        let spot = self.spot;
        match &spot.file[target].kind {
            ExprKind::Tuple(parts) => Risk::worst(parts.iter().map(|&part| self.of_write(part))),
            ExprKind::Index { object, .. } => self.of_mutation(*object),
            _ if spot.reaches(target, self.subject) => Risk::Evident,
            _ => match spot.path(target) {
                Some(it) if self.path.starts_with(&it) || it.starts_with(&self.path) => {
                    Risk::Evident
                }
                Some(it) => Risk::possible_if(
                    it.fields.last().is_some_and(|name| self.path.fields.contains(name)),
                ),
                None => Risk::None,
            },
        }
    }

    /// The risk that changing `object` changes the subject.
    fn of_mutation(&self, object: ExprId) -> Risk {
        let spot = self.spot;
        if spot.is_plain_value(spot.class(self.subject)) {
            return Risk::None;
        }
        let origin = spot.origin(object).filter(|_| spot.local_of(object).is_some());
        let is_alias = |mut it: ExprId| {
            while let Some(view) = shapes::named(spot.file, it, VIEWS) {
                it = view.receiver;
            }
            spot.same_path(it, self.subject)
        };
        let is_source = spot.origin(self.subject).is_some_and(|it| spot.same_path(it, object));
        if is_alias(object) || origin.is_some_and(is_alias) || is_source {
            return if self.is_collection() { Risk::Evident } else { Risk::Possible };
        }
        let (mine, theirs) = (spot.class(self.subject), spot.class(object));
        let is_related =
            spot.project.is_subclass(mine, theirs) || spot.project.is_subclass(theirs, mine);
        let are_distinct = self.is_private
            || spot.is_private(object)
            || (spot.created_as(object).is_some() && spot.created_as(self.subject).is_some());
        Risk::possible_if(is_related && !are_distinct)
    }

    fn of_unseen_code(&self) -> Risk {
        Risk::possible_if(!self.is_private && !self.is_constant())
    }

    fn is_collection(&self) -> bool {
        let class = self.spot.class(self.subject);
        self.spot.project.has_trait(class, Trait::Container)
            || self.spot.has_type(self.subject, &["StringBuilder"])
            || class == self.spot.semantics.basics().array
    }

    /// A value that only an assignment in this very method could change.
    fn is_constant(&self) -> bool {
        let (spot, class) = (self.spot, self.spot.class(self.subject));
        let is_fixed = match (spot.local_of(self.subject), spot.semantics.target(self.subject)) {
            (Some(local), _) => !spot.is_captured(local) || spot.writes_of(local).is_empty(),
            (_, Target::Field(field)) => spot.project[field].modifiers.has(Modifiers::FINAL),
            _ => false,
        };
        is_fixed && (spot.is_plain_value(class) || matches!(class, Class::Variable(_)))
    }
}

fn callees(semantics: &Semantics, expr: ExprId) -> Vec<MethodId> {
    let project = semantics.project;
    match semantics.target(expr) {
        Target::Method(it) | Target::Extension(it) => [&[it], project.overriders(it)].concat(),
        Target::Field(field) => {
            let accessors = [project[field].getter, project[field].setter].into_iter().flatten();
            accessors.map(|index| MethodId { file: field.file, index }).collect()
        }
        _ => Vec::new(),
    }
}

fn names(
    project: &Project,
    method: MethodId,
    name: Name,
    seen: &mut Vec<MethodId>,
    depth: u8,
) -> bool {
    let Some(body) = project[method].body.filter(|_| !seen.contains(&method)) else { return false };
    seen.push(method);
    let semantics = Semantics::of(project, method);
    let file = semantics.file;
    file.exprs_in(body).into_iter().any(|expr| match file[expr].kind {
        ExprKind::Name(it) | ExprKind::Member { name: it, .. } if it == name => true,
        ExprKind::Local(it) => {
            file[it].name == name && !project[method].range.contains(file[it].name_range)
        }
        _ => {
            depth < MAX_DEPTH
                && callees(&semantics, expr)
                    .into_iter()
                    .any(|it| names(project, it, name, seen, depth + 1))
        }
    })
}
