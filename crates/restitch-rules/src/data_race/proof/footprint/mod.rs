//! All that a piece of code may run, with its callees, and the first step that cannot be seen into.

mod members;

use restitch_analysis::{
    Class, FieldId, Held, Lock, MethodId, Project, Semantics, Target, Trait, Type, TypeId,
};
use restitch_core::{Language, Unproven};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, For, MethodKind, Node, Pattern, StmtId, StmtKind, UnaryOp,
};

use super::declarations;
use super::values::{is_plain, is_plain_value};
use crate::fault_text::quote;
use crate::site::Proof;

/// Code that reaches more methods counts as unknown.
const MAX_METHODS: usize = 64;

pub(super) struct Footprint<'a> {
    project: &'a Project,
    /// The class of the code where the walk began.
    home: TypeId,
    /// Calls that the caller answers for.
    excepted: &'a [ExprId],
    stack: Vec<MethodId>,
    /// Completes "it ...": what may wait, or run anything.
    obstacle: Option<String>,
    /// A step that changes more than a callee's own variables.
    pub change: Option<String>,
    /// The locks that it takes; those of another object than `this` are foreign.
    pub takings: Vec<Lock>,
    /// The methods that it calls, each with whether that is on `this`.
    pub reached: Vec<(MethodId, bool)>,
    pub fields: Vec<FieldId>,
}

/// The member being read, and whether its `this` is that of the code where the walk began.
#[derive(Clone, Copy)]
struct Frame<'a> {
    semantics: &'a Semantics<'a>,
    is_own: bool,
}

impl<'a> Footprint<'a> {
    pub(super) fn of(
        semantics: &Semantics<'a>,
        code: impl IntoIterator<Item = impl Into<Node>>,
    ) -> Self {
        Self::except(semantics, code, &[])
    }

    pub(super) fn except(
        semantics: &Semantics<'a>,
        code: impl IntoIterator<Item = impl Into<Node>>,
        excepted: &'a [ExprId],
    ) -> Self {
        let mut footprint = Self {
            project: semantics.project,
            home: semantics.owner,
            excepted,
            stack: Vec::new(),
            obstacle: None,
            change: None,
            takings: Vec::new(),
            reached: Vec::new(),
            fields: Vec::new(),
        };
        code.into_iter()
            .for_each(|node| footprint.read(Frame { semantics, is_own: true }, node.into()));
        footprint
    }

    /// It ends by itself, and all of it is known. `who` starts the reason.
    pub(super) fn is_known(&self, who: &str) -> Proof {
        self.obstacle
            .as_ref()
            .map_or(Ok(()), |obstacle| Err(Unproven::because(format!("{who} {obstacle}"))))
    }

    /// It also takes no lock.
    pub(super) fn is_closed(&self, who: &str) -> Proof {
        self.is_known(who)?;
        let taken = self.takings.first().map(|lock| lock.label(self.project));
        taken.map_or(Ok(()), |lock| Err(Unproven::because(format!("{who} locks {lock}"))))
    }

    /// It also changes nothing.
    pub(super) fn is_inert(&self, who: &str) -> Proof {
        self.is_closed(who)?;
        self.change
            .as_ref()
            .map_or(Ok(()), |code| Err(Unproven::because(format!("{who} has an effect in {code}"))))
    }

    fn read(&mut self, frame: Frame, root: Node) {
        let file = frame.semantics.file;
        if file.inactive.iter().any(|&it| file.range(root).overlaps(it)) {
            self.block("holds an `#if` branch that was not read".to_owned());
        }
        file.walk(root, &mut |node| match node {
            Node::Stmt(stmt) => self.stmt(frame, stmt),
            Node::Expr(expr) => self.expr(frame, expr),
        });
    }

    /// Says whether the children run too.
    fn stmt(&mut self, frame: Frame, stmt: StmtId) -> bool {
        let (semantics, file) = (frame.semantics, frame.semantics.file);
        let is_known = match &file[stmt].kind {
            StmtKind::Empty
            | StmtKind::Block(_)
            | StmtKind::Expr(_)
            | StmtKind::If { .. }
            | StmtKind::Return(_)
            | StmtKind::Throw(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Labeled { .. }
            | StmtKind::Yield(_)
            | StmtKind::Scoped { header: None, .. } => true,
            StmtKind::Assert { message, .. } => {
                message.is_none_or(|it| is_plain_value(semantics, it))
            }
            StmtKind::Declare { variables, using } => {
                variables.iter().for_each(|it| self.convert(&semantics.local_type(it.local)));
                using.is_none()
            }
            StmtKind::Switch(switch) => {
                switch.cases.iter().flat_map(|it| &it.patterns).all(is_flat)
            }
            StmtKind::Try(parts) => parts.resources.is_empty(),
            StmtKind::Lock { monitor, .. } => {
                self.take(frame, Held::of_monitor(semantics, *monitor).lock);
                true
            }
            StmtKind::ForEach { target, iterable, is_await, .. } => {
                let is_array = semantics.class_of(*iterable) == semantics.basics().array;
                let is_split = matches!(file[*target].kind, ExprKind::Tuple(_));
                let element =
                    self.project.element_type(semantics.type_of(*iterable), file.language());
                if is_await | (is_split && !is_plain(semantics, &element))
                    || !is_array && !self.is_lock_free(frame, *iterable)
                {
                    self.block(format!(
                        "iterates over {}, which may run any code",
                        quote(file.text(*iterable))
                    ));
                }
                true
            }
            StmtKind::For(parts) if is_counted(semantics, parts) => true,
            StmtKind::For(_)
            | StmtKind::While { .. }
            | StmtKind::DoWhile { .. }
            | StmtKind::Goto(_) => {
                self.block(format!(
                    "loops in {}, perhaps until another thread acts",
                    quote(file.text(stmt))
                ));
                true
            }
            StmtKind::Unknown(_)
            | StmtKind::Scoped { .. }
            | StmtKind::Using { .. }
            | StmtKind::YieldReturn(_)
            | StmtKind::LocalFunction(_)
            | StmtKind::LocalType(_) => false,
        };
        if !is_known {
            self.unknown(frame, stmt.into());
        }
        !matches!(file[stmt].kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_))
    }

    fn expr(&mut self, frame: Frame, expr: ExprId) -> bool {
        let (semantics, file) = (frame.semantics, frame.semantics.file);
        if semantics.target(expr) == Target::Type {
            return false;
        }
        self.convert(semantics.type_of(expr));
        let plain = |part| is_plain_value(semantics, part);
        let is_known = match &file[expr].kind {
            _ if self.stack.is_empty() && self.excepted.contains(&expr) => true,
            ExprKind::Lambda(_) => return false,
            ExprKind::Literal(_)
            | ExprKind::Local(_)
            | ExprKind::This(_)
            | ExprKind::Super
            | ExprKind::Type(_)
            | ExprKind::TypeOf(_)
            | ExprKind::Paren(_)
            | ExprKind::Conditional { .. }
            | ExprKind::As { .. }
            | ExprKind::Throw(_)
            | ExprKind::Tuple(_)
            | ExprKind::Declare(_)
            | ExprKind::Discard
            | ExprKind::MethodRef { .. } => true,
            // Creating an object reads every constructor of its lineage.
            ExprKind::ConstructorCall { .. } => !self.stack.is_empty(),
            ExprKind::Array { items, .. } => {
                items.is_empty() || semantics.class_of(expr) == semantics.basics().array
            }
            ExprKind::Interpolated(parts) => parts.iter().copied().all(plain),
            ExprKind::Is { pattern, .. } => is_flat(pattern),
            ExprKind::Switch(switch) => {
                switch.cases.iter().flat_map(|it| &it.patterns).all(is_flat)
            }
            ExprKind::Cast { value, .. } => self.has_known_operators(frame, *value),
            ExprKind::Unary { op, operand } => {
                if !matches!(op, UnaryOp::Not | UnaryOp::Negate | UnaryOp::AssertNotNull) {
                    self.store(frame, expr, *operand);
                }
                self.has_known_operators(frame, *operand)
            }
            &ExprKind::Binary { op, left, right } => self.operates(frame, op, [left, right]),
            &ExprKind::Assign { op, target, value } => {
                self.store(frame, expr, target);
                !matches!(file[target].kind, ExprKind::Tuple(_))
                    && op.is_none_or(|op| self.operates(frame, op, [target, value]))
            }
            &ExprKind::Name(name) => self.member(frame, expr, None, name, &[]),
            &ExprKind::Member { object, name, .. } => {
                self.member(frame, expr, Some(object), name, &[])
            }
            ExprKind::Index { object, args, .. } => {
                self.member(frame, expr, Some(*object), "this[]".into(), args)
            }
            ExprKind::Call(call) => self.member(frame, expr, call.receiver, call.name, &call.args),
            ExprKind::New(new) => self.create(frame, expr, new),
            ExprKind::Unknown(_)
            | ExprKind::Invoke { .. }
            | ExprKind::Await(_)
            | ExprKind::Query { .. } => false,
        };
        if !is_known {
            self.unknown(frame, expr.into());
        }
        true
    }

    fn operates(&self, frame: Frame, op: BinaryOp, operands: [ExprId; 2]) -> bool {
        operands.iter().all(|&it| match op {
            BinaryOp::Coalesce => true,
            // It may call `toString`.
            BinaryOp::Add => is_plain_value(frame.semantics, it),
            _ => self.has_known_operators(frame, it),
        })
    }

    /// Those of the project's own types are read by [`Self::convert`].
    fn has_known_operators(&self, frame: Frame, operand: ExprId) -> bool {
        let semantics = frame.semantics;
        match semantics.file.language() {
            Language::Java => true,
            Language::CSharp => {
                is_plain_value(semantics, operand)
                    || match semantics.class_of(operand) {
                        // A record or tuple compares its parts.
                        Class::Project(id) => {
                            !self.project.has_generated_members(id)
                                && self.project.is_fully_known(Class::Project(id))
                        }
                        class @ Class::Library(_) => !self.project.has_trait(class, Trait::Value),
                        Class::Variable(_) => true,
                        Class::Unknown | Class::Compiled(_) | Class::Foreign(_) => false,
                    }
            }
        }
    }

    /// Wherever a value of a C# type occurs, its operators and conversions may run.
    fn convert(&mut self, ty: &Type) {
        let project = self.project;
        for above in project_types(project, ty.class) {
            for method in
                project.methods_of(above).filter(|&it| project[it].kind == MethodKind::Operator)
            {
                self.enter_once(method);
            }
        }
        ty.args().iter().for_each(|arg| self.convert(arg));
    }

    fn store(&mut self, frame: Frame, action: ExprId, target: ExprId) {
        let (semantics, file) = (frame.semantics, frame.semantics.file);
        let target = file.peel(target);
        if self.stack.is_empty()
            || !matches!(file[target].kind, ExprKind::Local(_) | ExprKind::Declare(_))
        {
            self.change.get_or_insert_with(|| quote(file.text(action)));
        }
        if let Target::Field(field) = semantics.target(target)
            && let Some(index) = self.project[field].setter
        {
            let is_own = frame.is_own && is_on_this(semantics, target);
            self.enter(MethodId { file: field.file, index }, is_own);
        }
    }

    fn enter_once(&mut self, method: MethodId) {
        if !self.stack.contains(&method) {
            self.enter(method, false);
        }
    }

    fn enter(&mut self, method: MethodId, is_own: bool) {
        let (project, decl) = (self.project, &self.project[method]);
        let name = decl.name;
        if self.stack.contains(&method) {
            return self.block(format!("calls `{name}`, which is recursive"));
        }
        if self.reached.contains(&(method, is_own)) {
            return;
        }
        self.reached.push((method, is_own));
        if self.reached.len() > MAX_METHODS {
            return self.block(format!("calls more than {MAX_METHODS} methods"));
        }
        let Some(body) = decl.body.filter(|_| !decl.has_errors) else {
            return self.block(format!("calls `{name}`, whose code is not known"));
        };
        let semantics = Semantics::of(project, method);
        let frame = Frame { semantics: &semantics, is_own };
        if let Some(held) = Held::of_method(project, method) {
            self.take(frame, held.lock);
        } else if let Some(it) =
            declarations::foreign_annotation(project, method.file, &decl.annotations)
        {
            self.block(format!("calls `{name}`, which `@{it}` may wrap in other code"));
        }
        self.stack.push(method);
        (0..decl.params.len()).for_each(|at| self.convert(&project.param_type(method, at)));
        self.convert(&project.return_type(method));
        self.read(frame, body.into());
        self.stack.pop();
    }

    fn take(&mut self, frame: Frame, lock: Lock) {
        let foreign = lock.foreign || !frame.is_own && !lock.is_static(self.project);
        self.takings.push(Lock { foreign, ..lock });
    }

    fn unknown(&mut self, frame: Frame, node: Node) {
        let code = quote(frame.semantics.file.text(node));
        self.block(format!("runs {code}, which may wait or run unknown code"));
    }

    fn block(&mut self, obstacle: String) {
        self.obstacle.get_or_insert(obstacle);
    }
}

pub(super) fn is_on_this(semantics: &Semantics, expr: ExprId) -> bool {
    let file = semantics.file;
    let object = match &file[expr].kind {
        ExprKind::Call(call) => call.receiver,
        ExprKind::Member { object, .. } | ExprKind::Index { object, .. } => Some(*object),
        _ => None,
    };
    object.is_none_or(|it| matches!(file[file.peel(it)].kind, ExprKind::This(_) | ExprKind::Super))
}

pub(super) fn project_types(
    project: &Project,
    class: Class,
) -> impl Iterator<Item = TypeId> + Clone {
    project.lineage(class).iter().filter_map(|above| match above {
        Class::Project(id) => Some(*id),
        _ => None,
    })
}

/// A pattern with parts calls accessors.
fn is_flat(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Any(_) | Pattern::Constant(_) | Pattern::Relational(..) => true,
        Pattern::Object { parts, .. } => parts.is_empty(),
        Pattern::Not(inner) => is_flat(inner),
        Pattern::And(pair) | Pattern::Or(pair) => pair.iter().all(is_flat),
    }
}

/// `for (..; i < n; i++)`, where nothing else changes `i` or leaves the loop, so it waits for nobody.
fn is_counted(semantics: &Semantics, parts: &For) -> bool {
    let file = semantics.file;
    let (Some(condition), &[update]) = (parts.condition, &*parts.update) else { return false };
    let ExprKind::Binary { op: BinaryOp::Lt | BinaryOp::Le, left, .. } = file[condition].kind
    else {
        return false;
    };
    let ExprKind::Local(counter) = file[left].kind else { return false };
    let is_counter =
        |it: ExprId| matches!(file[it].kind, ExprKind::Local(local) if local == counter);
    let mut is_steady = matches!(file[update].kind,
        ExprKind::Unary { op: UnaryOp::PreIncrement | UnaryOp::PostIncrement, operand } if is_counter(operand));
    file.walk(parts.body, &mut |node| {
        is_steady &= match node {
            Node::Stmt(stmt) => !matches!(file[stmt].kind, StmtKind::Break(_) | StmtKind::Return(_) | StmtKind::Throw(_)),
            Node::Expr(expr) => !matches!(file[expr].kind,
                ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } if is_counter(target)),
        };
        is_steady
    });
    is_steady
}
