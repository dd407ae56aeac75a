use restitch_core::TextRange;
use restitch_ir::{
    Catch, Declarator, Disposal, ExprId, ExprKind, Import, LocalId, Pattern, StmtId, StmtKind,
    Switch,
};

use crate::grammar::{Kind, Role};
use crate::lower::Lowerer;
use crate::lower::switch::{Cases, Label};
use crate::lower::types::{declared_type, type_ref, with_dimensions};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn java_stmt(&mut self, node: Node<'_>) -> Option<StmtKind> {
        Some(match node.kind() {
            Kind::LocalVariableDeclaration => {
                let declarators = node.fields(Role::Declarator);
                let variables = declarators.filter_map(|one| self.java_declarator(node, one));
                let variables = variables.collect();
                StmtKind::Declare { variables, using: self.lombok_cleanup(node) }
            }
            Kind::EnhancedForStatement => {
                let iterable = self.expr_field(node, Role::Value);
                self.scoped(|this| {
                    let local = this.java_variable(node, node)?;
                    let range = node.first()?.range().cover(this.file[local].name_range);
                    let target = this.push_expr(ExprKind::Declare(local), range);
                    let body = this.body_of(node);
                    Some(StmtKind::ForEach { target, iterable, body, is_await: false })
                })?
            }
            Kind::SwitchExpression => StmtKind::Switch(Box::new(self.java_switch(node, false))),
            Kind::YieldStatement => StmtKind::Yield(self.expr(node.first()?)),
            Kind::AssertStatement => {
                let condition = self.expr(node.first()?);
                let message = node.children().nth(1).map(|message| self.expr(message));
                StmtKind::Assert { condition, message }
            }
            Kind::ExplicitConstructorInvocation => self.java_constructor_call(node)?,
            _ => StmtKind::LocalType(self.java_type(node)?),
        })
    }

    fn java_constructor_call(&mut self, node: Node<'_>) -> Option<StmtKind> {
        let keyword = node.field(Role::Constructor)?;
        let range = keyword.range().cover(node.field(Role::Arguments)?.range());
        let outer = node.field(Role::Object).map(|outer| self.expr(outer));
        let (base, args) = (keyword.kind() == Kind::Super, self.java_args(node));
        let call = self.push_expr(ExprKind::ConstructorCall { base, args }, range);
        Some(outer.map_or(StmtKind::Expr(call), |outer| StmtKind::Unknown(Box::new([outer, call]))))
    }

    /// `declaration` has the modifiers and the type, `declarator` the name.
    pub(super) fn java_variable(
        &mut self,
        declaration: Node<'_>,
        declarator: Node<'_>,
    ) -> Option<LocalId> {
        let ty = declared_type(declaration).map(|ty| with_dimensions(ty, declarator));
        let is_val = ty.as_ref().is_some_and(|ty| self.is_lombok(&ty.name, "val"));
        let (ty, is_final) = (ty.filter(|_| !is_val), is_val || is_final(declaration));
        Some(self.declare(declarator.field(Role::Name)?, ty, is_final))
    }

    /// Lombok closes a `@Cleanup` variable at the end of its block, as C# does a `using` one.
    fn lombok_cleanup(&self, declaration: Node<'_>) -> Option<Disposal> {
        let annotations = children(declaration.child(Kind::Modifiers));
        let mut names = annotations.filter_map(|annotation| annotation.field(Role::Name));
        names.any(|name| self.is_lombok(name.text(), "Cleanup")).then_some(Disposal::Sync)
    }

    /// Whether the name `written` means Lombok's `wanted`.
    fn is_lombok(&self, written: &str, wanted: &str) -> bool {
        let names_it = |path: &str| path.strip_prefix("lombok.") == Some(wanted);
        let brings_it = |import: &Import| import.path == "lombok" || names_it(&import.path);
        names_it(written) || written == wanted && self.file.imports.iter().any(brings_it)
    }

    fn java_declarator(&mut self, declaration: Node<'_>, node: Node<'_>) -> Option<Declarator> {
        let local = self.java_variable(declaration, node)?;
        let value = node.field(Role::Value).map(|value| self.initial_value(local, value));
        Some(Declarator { local, value })
    }

    pub(in crate::lower) fn java_resource(&mut self, node: Node<'_>) -> StmtId {
        let kind = match self.java_declarator(node, node) {
            Some(variable) => StmtKind::Declare { variables: Box::new([variable]), using: None },
            None => StmtKind::Expr(self.expr_in(node, node.first())),
        };
        self.push_stmt(kind, node.range())
    }

    pub(in crate::lower) fn java_catch(&mut self, node: Node<'_>) -> Catch {
        let parameter = node.child(Kind::CatchFormalParameter);
        let alternatives = parameter.and_then(|parameter| parameter.child(Kind::CatchType));
        let types: Box<[_]> = children(alternatives).map(type_ref).collect();
        let variable = parameter.and_then(|parameter| {
            let ty = if let [only] = &*types { Some(only.clone()) } else { None };
            Some(self.declare(parameter.field(Role::Name)?, ty, is_final(parameter)))
        });
        Catch { types, variable, filter: None, body: self.body_of(node), range: node.range() }
    }

    pub(super) fn java_switch(&mut self, node: Node<'_>, has_value: bool) -> Switch {
        let value = self.expr_in(node, self.unparenthesized(node.field(Role::Condition)));
        let mut cases = Cases::default();
        self.scoped(|this| {
            for group in children(node.field(Role::Body)) {
                this.java_cases(group, has_value, &mut cases);
            }
        });
        Switch { value, cases: cases.finish() }
    }

    fn java_cases(&mut self, group: Node<'_>, has_value: bool, cases: &mut Cases) {
        let is_rule = group.kind() == Kind::SwitchRule;
        let mut labels = group.children_of(Kind::SwitchLabel).peekable();
        while let Some(label) = labels.next() {
            let is_last = labels.peek().is_none();
            let end = if is_last { group.range().end } else { label.range().end };
            let body = group.all_children().take_while(|_| is_last);
            let body =
                body.filter(|child| !matches!(child.kind(), Kind::SwitchLabel | Kind::Token));
            self.add_case(
                cases,
                (TextRange::new(label.range().start, end), !is_rule),
                |this| this.java_label(label),
                |this| body.map(|stmt| this.case_stmt(stmt, is_rule && has_value)).collect(),
            );
        }
    }

    fn case_stmt(&mut self, node: Node<'_>, yields: bool) -> StmtId {
        if !yields || node.kind() != Kind::ExpressionStatement {
            return self.stmt(node);
        }
        let value = self.expr_in(node, node.first());
        self.push_stmt(StmtKind::Yield(value), node.range())
    }

    fn java_label(&mut self, node: Node<'_>) -> Label {
        let mut label = Label { is_default: node.has_token("default"), ..Label::default() };
        for part in node.children() {
            match part.kind() {
                Kind::WhenClause => {
                    let guard = self.condition(part, part.first());
                    self.bind_when(guard, true);
                    label.guard = Some(guard.expr);
                }
                Kind::Pattern => label.patterns.extend(self.java_pattern(part)),
                Kind::Identifier if part.text() == "default" => label.is_default = true,
                _ => label.patterns.push(Pattern::Constant(self.case_constant(part))),
            }
        }
        label
    }

    /// A bare name is an enum's constant, even where a variable has that name, unless that is final.
    fn case_constant(&mut self, node: Node<'_>) -> ExprId {
        let constant = self.expr(node);
        if let ExprKind::Local(local) = self.file[constant].kind
            && !self.file[local].is_final
        {
            self.file.exprs[constant].kind = ExprKind::Name(self.file[local].name);
        }
        constant
    }
}

pub(super) fn is_final(declaration: Node<'_>) -> bool {
    declaration.child(Kind::Modifiers).is_some_and(|modifiers| modifiers.has_token("final"))
}
