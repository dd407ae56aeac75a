//! The effects of one statement or expression, without those of its parts.

use restitch_core::Language;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, FieldKind, Literal, LocalId, MethodIdx, Modifiers, Name, Node,
    Pattern, StmtId, StmtKind, Switch, TypeKind, UnaryOp,
};

use super::variables::targets;
use super::{Location, Reader, Unknown};
use crate::{Class, Convention, FieldId, MethodId, Target, Trait};

impl Reader<'_> {
    pub(super) fn operation(&mut self, node: Node) {
        self.at = self.file.range(node);
        match node {
            Node::Stmt(stmt) => self.statement(stmt),
            Node::Expr(expr) if self.is_qualifier(expr) => {}
            Node::Expr(expr) => {
                self.expression(expr);
                targets(self.file, expr).into_iter().for_each(|target| self.store(target));
                self.use_value(expr);
            }
        }
    }

    fn statement(&mut self, stmt: StmtId) {
        match &self.file[stmt].kind {
            StmtKind::Unknown(_) => self.unknown(Unknown::Unresolved),
            StmtKind::Lock { .. }
            | StmtKind::YieldReturn(_)
            | StmtKind::ForEach { is_await: true, .. } => {
                self.unknown(Unknown::Interleaving);
            }
            StmtKind::Using { .. } | StmtKind::Declare { using: Some(_), .. } => {
                self.unknown(Unknown::Dispatch)
            }
            StmtKind::Try(parts) if !parts.resources.is_empty() => self.unknown(Unknown::Dispatch),
            StmtKind::Declare { variables, .. } => {
                for variable in variables {
                    self.convert(&self.code.local_type(variable.local));
                    self.write(self.code.variable(variable.local));
                }
            }
            StmtKind::ForEach { target, iterable, .. } => {
                self.at = self.file.range(*iterable);
                self.draw(*iterable);
                self.dereference(*iterable);
                let element =
                    self.project.element_type(self.code.type_of(*iterable), self.file.language());
                match self.file[*target].kind {
                    ExprKind::Declare(_) if *self.code.type_of(*target) == element => {}
                    ExprKind::Declare(_) => self.may_throw(),
                    _ => self.unknown(Unknown::Implicit),
                }
            }
            StmtKind::Switch(switch) => self.switch(switch),
            StmtKind::Throw(_) | StmtKind::Assert { .. } => self.may_throw(),
            StmtKind::Empty
            | StmtKind::Block(_)
            | StmtKind::Scoped { .. }
            | StmtKind::Expr(_)
            | StmtKind::If { .. }
            | StmtKind::While { .. }
            | StmtKind::DoWhile { .. }
            | StmtKind::For(_)
            | StmtKind::Try(_)
            | StmtKind::Return(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Goto(_)
            | StmtKind::Labeled { .. }
            | StmtKind::Yield(_)
            | StmtKind::LocalFunction(_)
            | StmtKind::LocalType(_) => {}
        }
    }

    fn expression(&mut self, expr: ExprId) {
        match &self.file[expr].kind {
            ExprKind::Local(local) => self.read_variable(*local),
            ExprKind::Declare(local) => self.write(self.code.variable(*local)),
            ExprKind::Name(_) | ExprKind::Member { .. } | ExprKind::Index { .. } => self.load(expr),
            ExprKind::Call(_) | ExprKind::New(_) | ExprKind::ConstructorCall { .. } => {
                self.call(expr)
            }
            ExprKind::Unary { op: UnaryOp::AssertNotNull, .. } => {}
            ExprKind::Unary { op: UnaryOp::Not, operand } => self.operands(&[*operand]),
            ExprKind::Unary { op: UnaryOp::Other, .. }
                if !self.file.text(expr).starts_with(['+', '~']) =>
            {
                self.unknown(Unknown::Unresolved);
            }
            ExprKind::Unary { operand, .. } => self.arithmetic(&[*operand]),
            ExprKind::Binary { op, left, right }
            | ExprKind::Assign { op: Some(op), target: left, value: right } => {
                self.binary(*op, [*left, *right]);
            }
            ExprKind::Assign { target, value, .. } => {
                let is_tuple =
                    |it: ExprId| matches!(self.file[self.file.peel(it)].kind, ExprKind::Tuple(_));
                if is_tuple(*target) && !is_tuple(*value) {
                    self.unknown(Unknown::Implicit);
                }
            }
            ExprKind::Cast { value, .. } => {
                let is_numeric = |it| self.project.has_trait(self.code.class_of(it), Trait::Value);
                if !self.code.has_builtin_operators(*value)
                    || self.has_casts(expr)
                    || self.has_casts(*value)
                {
                    self.unknown(Unknown::Implicit);
                } else if !is_numeric(expr) || !is_numeric(*value) || self.may_overflow() {
                    self.may_throw();
                }
            }
            ExprKind::Is { pattern, .. } => self.pattern(pattern),
            ExprKind::Switch(switch) => self.switch(switch),
            ExprKind::Interpolated(holes) => {
                holes.iter().for_each(|&hole| self.print(hole));
                // A format may be wrong for its value.
                if self.file.text(expr).contains(':') {
                    self.may_throw();
                }
            }
            ExprKind::MethodRef { object, .. } => self.dereference(*object),
            ExprKind::Array { items_are_sizes: true, .. } | ExprKind::Throw(_) => self.may_throw(),
            ExprKind::Array { .. }
                if self.file.text(expr).starts_with('[') && !self.code.object(expr).is_fresh =>
            {
                self.unknown(Unknown::Implicit);
            }
            ExprKind::Await(_) => self.unknown(Unknown::Interleaving),
            ExprKind::Invoke { .. } => self.unknown(Unknown::Dispatch),
            ExprKind::Unknown(_) | ExprKind::Query { .. } => self.unknown(Unknown::Unresolved),
            ExprKind::Literal(_)
            | ExprKind::This(_)
            | ExprKind::Super
            | ExprKind::Type(_)
            | ExprKind::Array { .. }
            | ExprKind::Conditional { .. }
            | ExprKind::As { .. }
            | ExprKind::Paren(_)
            | ExprKind::Lambda(_)
            | ExprKind::Tuple(_)
            | ExprKind::Discard
            | ExprKind::TypeOf(_) => {}
        }
    }

    /// Whether `expr` names a type, or a namespace on the way to one.
    fn is_qualifier(&self, expr: ExprId) -> bool {
        match (self.code.target(expr), self.code.variables().parents.get(&expr)) {
            (Target::Type, _) => true,
            (Target::Unknown, Some(&Node::Expr(parent))) => {
                matches!(self.file[parent].kind, ExprKind::Member { .. })
                    && self.is_qualifier(parent)
            }
            _ => false,
        }
    }

    /// The conversions that the code around a value may apply to it.
    fn use_value(&mut self, expr: ExprId) {
        let ty = self.code.type_of(expr);
        self.convert(ty);
        let may_be_box = match self.file.language() {
            Language::Java => {
                self.project.has_trait(ty.class, Trait::Boxed)
                    || matches!(ty.class, Class::Variable(_))
            }
            Language::CSharp => false,
        };
        if may_be_box && !self.is_printed(expr) {
            self.dereference(expr);
        }
    }

    fn is_printed(&self, expr: ExprId) -> bool {
        matches!(self.code.variables().parents.get(&expr), Some(&Node::Expr(parent))
            if matches!(self.file[parent].kind, ExprKind::Binary { .. })
                && self.code.class_of(parent) == self.code.basics().string)
    }

    fn read_variable(&mut self, local: LocalId) {
        if self.code.variables().references.contains(&local) {
            self.unknown(Unknown::Unresolved);
        }
        self.read(self.code.variable(local));
    }

    pub(super) fn dereference(&mut self, object: ExprId) {
        if !self.code.is_never_null(object) {
            self.may_throw();
        }
    }

    /// Dereferences the receiver of `expr`, unless `?.` tests it first.
    pub(super) fn dereference_receiver(&mut self, expr: ExprId) {
        let Some(receiver) = self.code.receiver(expr) else { return };
        if !self.code.is_conditional(expr) || self.code.is_conditional(receiver) {
            self.dereference(receiver);
        }
    }

    fn load(&mut self, expr: ExprId) {
        self.dereference_receiver(expr);
        match (&self.file[expr].kind, self.code.target(expr)) {
            (ExprKind::Index { object, .. }, _) if self.is_array(*object) => {
                self.read(Location::Contents(self.code.object(*object)));
                self.may_throw();
            }
            (_, Target::Field(field)) => self.access(field, self.project[field].getter, false),
            (_, Target::Library(id)) => self.library_call(expr, self.project.library().member(id)),
            (ExprKind::Name(name), _) if self.is_method_group(*name) => {}
            _ => self.unknown(Unknown::Unresolved),
        }
    }

    fn is_method_group(&self, name: Name) -> bool {
        match self.file.language() {
            Language::Java => false,
            Language::CSharp => !self.project.methods_named(self.code.owner, name).is_empty(),
        }
    }

    fn store(&mut self, target: ExprId) {
        // Assigning a part of a struct changes the variable that holds it.
        let whole = self.code.receiver(target).filter(|&it| self.is_struct(it));
        whole.into_iter().for_each(|whole| self.store(self.file.peel(whole)));
        match (&self.file[target].kind, self.code.target(target)) {
            (ExprKind::Local(local) | ExprKind::Declare(local), _) => {
                self.write(self.code.variable(*local))
            }
            (ExprKind::Discard | ExprKind::This(_), _) => {}
            (ExprKind::Name(name), Target::Unknown) if *name == "_" => {}
            (_, Target::Field(field)) => self.access(field, self.project[field].setter, true),
            _ => match self.code.receiver(target) {
                Some(object) => {
                    self.write(Location::Contents(self.code.object(object)));
                    self.may_throw();
                }
                None => self.write(Location::Outside),
            },
        }
    }

    pub(super) fn access(&mut self, field: FieldId, accessor: Option<MethodIdx>, is_write: bool) {
        let decl = &self.project[field];
        if self.project.is_constant(field) {
            return;
        } else if decl.modifiers.has(Modifiers::STATIC) {
            self.initialize(self.project.owner_of_field(field));
        }
        if decl.modifiers.has(Modifiers::VOLATILE) {
            self.unknown(Unknown::Interleaving);
        } else if decl.modifiers.has(Modifiers::VIRTUAL | Modifiers::OVERRIDE | Modifiers::ABSTRACT)
            || (decl.kind == FieldKind::Property && accessor.is_none())
        {
            self.unknown(Unknown::Dispatch);
        }
        if let Some(index) = accessor {
            self.run(MethodId { file: field.file, index }, &[]);
        }
        if is_write {
            self.write(Location::Field(field));
        } else if accessor.is_none() && !decl.modifiers.has(Modifiers::FINAL) {
            self.read(Location::Field(field));
        }
    }

    fn call(&mut self, expr: ExprId) {
        self.dereference_receiver(expr);
        match (&self.file[expr].kind, self.code.target(expr)) {
            (ExprKind::New(new), _) if new.body.is_some() => self.unknown(Unknown::Unresolved),
            (ExprKind::New(new), _) => self.creation(expr, new),
            (_, Target::Method(method) | Target::Extension(method)) => {
                self.project_call(expr, method)
            }
            (_, Target::Library(id)) => self.library_call(expr, self.project.library().member(id)),
            (_, Target::Field(_)) => match self.file.language() {
                // The accessor of a record.
                Language::Java => {}
                Language::CSharp => self.unknown(Unknown::Dispatch),
            },
            (ExprKind::Call(call), _) => {
                self.unknown(Unknown::Unresolved);
                self.suspect(call.name.as_str(), self.code.receiver(expr));
            }
            _ => self.unknown(Unknown::Unresolved),
        }
    }

    /// Unknown code may write anything. Its name can say what it most likely does write.
    pub(super) fn suspect(&mut self, name: &str, receiver: Option<ExprId>) {
        let name = name.strip_prefix("getAnd").or_else(|| name.strip_prefix("Try")).unwrap_or(name);
        if self.project.library().follows(Convention::Acts, name) {
            self.write(
                receiver.map_or(Location::Outside, |it| Location::Contents(self.code.object(it))),
            );
        }
    }

    fn binary(&mut self, op: BinaryOp, sides: [ExprId; 2]) {
        let is_text = |&it: &ExprId| self.code.class_of(it) == self.code.basics().string;
        let is_null = |&it: &ExprId| matches!(self.file[it].kind, ExprKind::Literal(Literal::Null));
        match op {
            _ if op != BinaryOp::Coalesce
                && !sides.iter().all(|&it| self.code.has_builtin_operators(it)) =>
            {
                self.unknown(Unknown::Implicit);
            }
            BinaryOp::Coalesce => {}
            BinaryOp::Add if sides.iter().any(is_text) => {
                sides.into_iter().for_each(|it| self.print(it))
            }
            BinaryOp::Eq | BinaryOp::Ne if sides.iter().any(is_null) => {}
            BinaryOp::Eq | BinaryOp::Ne => {
                for side in sides.into_iter().filter(|&it| !self.code.is_plain(it)) {
                    match self.file.language() {
                        Language::Java if self.code.class_of(side) == Class::Unknown => {
                            self.may_throw()
                        }
                        Language::Java => {}
                        // A record or a tuple compares its parts.
                        Language::CSharp => self.compare(self.code.type_of(side)),
                    }
                }
            }
            BinaryOp::Div | BinaryOp::Rem => {
                self.operands(&sides);
                if !matches!(self.file[sides[1]].kind, ExprKind::Literal(Literal::Int(1..))) {
                    self.may_throw();
                }
            }
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => self.arithmetic(&sides),
            _ => self.operands(&sides),
        }
    }

    fn arithmetic(&mut self, operands: &[ExprId]) {
        self.operands(operands);
        let is_literal = |&it: &ExprId| matches!(self.file[it].kind, ExprKind::Literal(_));
        if self.may_overflow() && !operands.iter().all(is_literal) {
            self.may_throw();
        }
    }

    /// A project file can make all of C#'s arithmetic `checked`.
    fn may_overflow(&self) -> bool {
        match self.file.language() {
            Language::Java => false,
            Language::CSharp => true,
        }
    }

    /// An operand of unknown type may be a null box, a text, or have operators of its own.
    fn operands(&mut self, operands: &[ExprId]) {
        if !operands.iter().all(|&it| self.code.is_plain(it)) {
            self.unknown(Unknown::Implicit);
        }
    }

    fn switch(&mut self, switch: &Switch) {
        self.may_throw();
        switch.cases.iter().flat_map(|case| &case.patterns).for_each(|it| self.pattern(it));
    }

    fn pattern(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Object { parts, .. } if !parts.is_empty() => self.unknown(Unknown::Implicit),
            Pattern::Object { binding, .. } | Pattern::Any(binding) => {
                binding.iter().for_each(|&local| self.write(self.code.variable(local)));
            }
            Pattern::Not(inner) => self.pattern(inner),
            Pattern::And(pair) | Pattern::Or(pair) => pair.iter().for_each(|it| self.pattern(it)),
            Pattern::Constant(_) | Pattern::Relational(..) => {}
        }
    }

    pub(super) fn is_array(&self, expr: ExprId) -> bool {
        self.code.class_of(expr) == self.code.basics().array
    }

    fn is_struct(&self, expr: ExprId) -> bool {
        match self.code.class_of(expr) {
            Class::Project(id) => self.project.type_decl(id).kind == TypeKind::Struct,
            class => self.project.has_trait(class, Trait::Value),
        }
    }
}
