use restitch_ir::{Catch, Declarator, Disposal, StmtKind, Switch};

use crate::grammar::{Kind, Role};
use crate::lower::switch::Cases;
use crate::lower::types::declared_type;
use crate::lower::{Lowerer, name};
use crate::tree::{Node, children};

impl Lowerer {
    pub(in crate::lower) fn csharp_stmt(&mut self, node: Node<'_>) -> Option<StmtKind> {
        let disposal = || if node.has_token("await") { Disposal::Async } else { Disposal::Sync };
        Some(match node.kind() {
            Kind::LocalDeclarationStatement => {
                let using = node.has_token("using").then(disposal);
                let is_const = node.children_of(Kind::Modifier).any(|word| word.text() == "const");
                let declaration = node.child(Kind::VariableDeclaration)?;
                StmtKind::Declare { variables: self.csharp_variables(declaration, is_const), using }
            }
            Kind::VariableDeclaration => {
                StmtKind::Declare { variables: self.csharp_variables(node, false), using: None }
            }
            Kind::LocalFunctionStatement => StmtKind::LocalFunction(self.local_function(node)),
            Kind::ForeachStatement => self.scoped(|this| this.foreach(node))?,
            Kind::SwitchStatement => StmtKind::Switch(Box::new(self.switch_statement(node))),
            Kind::UsingStatement => self.scoped(|this| {
                let resource = this.header_stmt(node.first().filter(|n| n.role() != Role::Body)?);
                Some(StmtKind::Using { resource, body: this.body_of(node), disposal: disposal() })
            })?,
            Kind::CheckedStatement => {
                StmtKind::Scoped { header: None, body: self.stmt(node.first()?) }
            }
            Kind::FixedStatement => self.scoped(|this| {
                let header = node.first().map(|declaration| this.header_stmt(declaration));
                StmtKind::Scoped { header, body: this.embedded(node, node.children().nth(1)) }
            }),
            Kind::GotoStatement => {
                StmtKind::Goto(node.first().filter(|_| !node.has_token("case")).map(name))
            }
            Kind::YieldStatement => {
                self.current_method().is_iterator = true;
                let value = node.first().map(|value| self.expr(value));
                value.map_or(StmtKind::Return(None), StmtKind::YieldReturn)
            }
            _ => return None,
        })
    }

    fn csharp_variables(&mut self, declaration: Node<'_>, is_final: bool) -> Box<[Declarator]> {
        let declarator = |node: Node<'_>| {
            let local = self.declare(node.field(Role::Name)?, declared_type(declaration), is_final);
            Some(Declarator {
                local,
                value: node.after("=").map(|it| self.initial_value(local, it)),
            })
        };
        declaration.children_of(Kind::VariableDeclarator).filter_map(declarator).collect()
    }

    fn foreach(&mut self, node: Node<'_>) -> Option<StmtKind> {
        let left = node.field(Role::Left)?;
        let iterable = self.expr_field(node, Role::Right);
        let target = match node.field(Role::Type) {
            Some(ty) => {
                let kind = self.designated(left, Some(node));
                self.push_expr(kind, ty.range().cover(left.range()))
            }
            None => self.target(left),
        };
        let (body, is_await) = (self.body_of(node), node.has_token("await"));
        Some(StmtKind::ForEach { target, iterable, body, is_await })
    }

    fn switch_statement(&mut self, node: Node<'_>) -> Switch {
        let value = self.expr_field(node, Role::Value);
        let mut cases = Cases::default();
        self.scoped(|this| {
            for section in children(node.field(Role::Body)) {
                let body = section.children().skip(usize::from(section.has_token("case")));
                let body = body.filter(|part| part.kind() != Kind::WhenClause);
                this.add_case(
                    &mut cases,
                    (section.range(), true),
                    |this| this.csharp_label(section),
                    |this| body.map(|stmt| this.stmt(stmt)).collect(),
                );
            }
        });
        Switch { value, cases: cases.finish() }
    }

    pub(in crate::lower) fn csharp_catch(&mut self, node: Node<'_>) -> Catch {
        let declaration = node.child(Kind::CatchDeclaration);
        let ty = declaration.and_then(declared_type);
        let variable = declaration.and_then(|declaration| declaration.field(Role::Name));
        let variable = variable.map(|variable| self.declare(variable, ty.clone(), false));
        let filter =
            node.child(Kind::CatchFilterClause).map(|when| self.expr_in(when, when.first()));
        let types = ty.into_iter().collect();
        Catch { types, variable, filter, body: self.body_of(node), range: node.range() }
    }
}
