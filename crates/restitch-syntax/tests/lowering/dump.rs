//! A lowered file as compact text. A local is `name#id`, so that scoping shows.

use std::fmt::Write;

use restitch_ir::*;

const MODIFIERS: [(Modifiers, &str); 14] = [
    (Modifiers::PUBLIC, "public"),
    (Modifiers::PROTECTED, "protected"),
    (Modifiers::PRIVATE, "private"),
    (Modifiers::STATIC, "static"),
    (Modifiers::FINAL, "final"),
    (Modifiers::ABSTRACT, "abstract"),
    (Modifiers::VIRTUAL, "virtual"),
    (Modifiers::OVERRIDE, "override"),
    (Modifiers::VOLATILE, "volatile"),
    (Modifiers::SYNCHRONIZED, "synchronized"),
    (Modifiers::ASYNC, "async"),
    (Modifiers::PARTIAL, "partial"),
    (Modifiers::NATIVE, "native"),
    (Modifiers::CONST, "const"),
];

pub(crate) fn dump(file: &File) -> String {
    let mut out = String::new();
    for Import { kind, path, global, .. } in &file.imports {
        writeln!(out, "import {path} {kind:?}{}", flag(*global, " global")).unwrap();
    }
    for (_, ty) in file.types.iter() {
        out += &Dump(file).type_decl(ty);
    }
    for &error in &file.syntax_errors {
        writeln!(out, "error at line {}", file.source.line_of(error.start)).unwrap();
    }
    out
}

struct Dump<'f>(&'f File);

impl Dump<'_> {
    fn type_decl(&self, decl: &TypeDecl) -> String {
        let file = self.0;
        let place = decl.outer.map_or(decl.namespace, |outer| file[outer].name);
        let mut out = format!(
            "{}{}{:?} {place}/{}{}{}\n",
            self.header(&decl.annotations, decl.modifiers),
            flag(decl.is_record, "record "),
            decl.kind,
            decl.name,
            wrap("<", join(&decl.type_params, Name::to_string), ">"),
            wrap(" : ", join(&decl.supertypes, ty), ""),
        );
        for field in decl.fields.iter().map(|&field| &file[field]) {
            let header = self.header(&field.annotations, field.modifiers);
            let links = [(field.getter.is_some(), " get"), (field.setter.is_some(), " set")];
            let links = links.map(|(on, word)| flag(on, word)).concat();
            writeln!(out, "  {header}{:?} {} {}{links}", field.kind, ty(&field.ty), field.name)
                .unwrap();
        }
        for &method in &decl.methods {
            writeln!(out, "  {}", self.signature(method)).unwrap();
            if let Some(StmtKind::Block(stmts)) = file[method].body.map(|body| &file[body].kind) {
                stmts.iter().for_each(|&stmt| writeln!(out, "    {}", self.node(stmt)).unwrap());
            }
        }
        out
    }

    fn header(&self, annotations: &[Annotation], modifiers: Modifiers) -> String {
        let annotations = annotations.iter().map(|annotation| {
            let arguments = self.0.source.slice(annotation.arguments).to_owned();
            format!("@{}{} ", annotation.name, wrap("(", arguments, ")"))
        });
        let modifiers = MODIFIERS.iter().filter(|(one, _)| modifiers.has(*one));
        annotations.chain(modifiers.map(|(_, word)| format!("{word} "))).collect()
    }

    fn signature(&self, method: MethodIdx) -> String {
        let method = &self.0[method];
        let param = |param: &Param| {
            let mode = format!("{:?} ", param.mode).replace("Value ", "");
            let default = wrap(" = ", join(&param.default, |&value| self.node(value)), "");
            let annotations = self.header(&param.annotations, Modifiers::NONE);
            format!("{annotations}{mode}{}{default}", self.variable(param.local))
        };
        format!(
            "{}{:?} {}{}({}){}{}{}{}{}",
            self.header(&method.annotations, method.modifiers),
            method.kind,
            method.name,
            wrap("<", join(&method.type_params, Name::to_string), ">"),
            join(&method.params, param),
            wrap(": ", join(&method.returns, ty), ""),
            wrap(" throws ", join(&method.throws, ty), ""),
            flag(method.expression_bodied, " =>"),
            flag(method.is_iterator, " iterator"),
            flag(method.has_errors, " BROKEN"),
        )
    }

    fn variable(&self, id: LocalId) -> String {
        let local = &self.0[id];
        let written = wrap("", join(&local.ty, ty), " ");
        format!("{}{written}{}{id:?}", flag(local.is_final, "final "), local.name)
    }

    /// `(label children...)`, or the bare label for a leaf.
    fn node(&self, node: impl Into<Node>) -> String {
        let node = node.into();
        let (label, children) = match node {
            Node::Expr(expr) => self.expr(expr),
            Node::Stmt(stmt) => self.stmt(stmt),
        };
        let children = children.unwrap_or_else(|| {
            let mut all = Vec::new();
            self.0.for_each_child(node, &mut |child| all.push(self.node(child)));
            all.join(" ")
        });
        if children.is_empty() { label } else { format!("({label} {children})") }
    }

    /// The label, and the children where they need more than a plain list.
    fn expr(&self, expr: ExprId) -> (String, Option<String>) {
        let kind = &self.0[expr].kind;
        let label = match kind {
            ExprKind::Literal(Literal::Int(value)) => value.to_string(),
            ExprKind::Literal(literal) => format!("{literal:?}"),
            ExprKind::Local(local) => format!("{}{local:?}", self.0[*local].name),
            ExprKind::Name(name) => name.to_string(),
            ExprKind::This(Some(outer)) => format!("{outer}.This"),
            ExprKind::Member { name, conditional, .. } => {
                format!("{}.{name}", flag(*conditional, "?"))
            }
            ExprKind::MethodRef { name, .. } => format!("::{name}"),
            ExprKind::Unary { op, .. } => format!("{op:?}"),
            ExprKind::Binary { op, .. } => format!("{op:?}"),
            ExprKind::Assign { op, .. } => format!("{}=", join(op, |op| format!("{op:?}"))),
            ExprKind::Declare(local) => format!("[{}]", self.variable(*local)),
            ExprKind::Type(written)
            | ExprKind::TypeOf(written)
            | ExprKind::Cast { ty: written, .. }
            | ExprKind::As { ty: written, .. } => format!("{}:{}", variant(kind), ty(written)),
            ExprKind::Array { ty: written, items_are_sizes, .. } => {
                let written = wrap(":", join(written, |written| ty(written)), "");
                format!("Array{written}{}", flag(*items_are_sizes, " sized"))
            }
            _ => return self.compound_expr(kind),
        };
        (label, None)
    }

    fn compound_expr(&self, kind: &ExprKind) -> (String, Option<String>) {
        let (label, children) = match kind {
            ExprKind::Call(call) => {
                let dot = if call.conditional { "?." } else { flag(call.receiver.is_some(), ".") };
                let type_args = wrap("<", join(&call.type_args, ty), ">");
                (format!("{dot}{}{type_args}()", call.name), self.args(call.receiver, &call.args))
            }
            ExprKind::Invoke { callee, args } => ("Invoke".into(), self.args(Some(*callee), args)),
            ExprKind::Index { object, args, conditional } => {
                (format!("{}[]", flag(*conditional, "?")), self.args(Some(*object), args))
            }
            ExprKind::ConstructorCall { base, args } => {
                (if *base { "base()" } else { "this()" }.into(), self.args(None, args))
            }
            ExprKind::New(new) => {
                let entries = join(&new.initializers, |entry| {
                    wrap("", join(&entry.member, Name::to_string), ": ") + &self.node(entry.value)
                });
                let marks = [flag(new.anonymous, "anonymous"), flag(new.body.is_some(), "{..}")];
                let label = format!("New:{}{}", join(&new.ty, ty), marks.concat());
                (label, (self.args(None, &new.args) + &wrap(" {", entries, "}")).trim().into())
            }
            ExprKind::Is { value, pattern } => {
                ("Is".into(), format!("{} {}", self.node(*value), self.pattern(pattern)))
            }
            ExprKind::Lambda(method) => return (self.signature(*method), None),
            ExprKind::Switch(switch) => ("SwitchValue".into(), self.switch(switch)),
            _ => return (variant(kind), None),
        };
        (label, Some(children))
    }

    fn stmt(&self, stmt: StmtId) -> (String, Option<String>) {
        let kind = &self.0[stmt].kind;
        match kind {
            StmtKind::Expr(expr) => (self.node(*expr), Some(String::new())),
            StmtKind::Declare { variables, using } => {
                let variables = join(variables, |Declarator { local, value }| {
                    self.variable(*local) + &wrap(" = ", join(value, |&v| self.node(v)), "")
                });
                (using.map_or("Declare".into(), |how| format!("Using{how:?}")), Some(variables))
            }
            StmtKind::Switch(switch) => ("Switch".into(), Some(self.switch(switch))),
            StmtKind::Try(parts) => ("Try".into(), Some(self.try_parts(parts))),
            StmtKind::Using { disposal, .. } => (format!("Using{disposal:?}"), None),
            StmtKind::ForEach { is_await: true, .. } => ("AwaitForEach".into(), None),
            StmtKind::LocalFunction(method) => (self.signature(*method), None),
            StmtKind::LocalType(local) => {
                (format!("class {}", self.0[*local].name), Some(String::new()))
            }
            StmtKind::Break(Some(label))
            | StmtKind::Continue(Some(label))
            | StmtKind::Goto(Some(label))
            | StmtKind::Labeled { label, .. } => (format!("{}:{label}", variant(kind)), None),
            _ => (variant(kind), None),
        }
    }

    fn try_parts(&self, parts: &Try) -> String {
        let mut out = wrap("[", join(&parts.resources, |&one| self.node(one)), "] ");
        out += &self.node(parts.body);
        for catch in &parts.catches {
            out += &format!(" catch[{}]", join(&catch.types, ty));
            out += &wrap(" ", join(&catch.variable, |&local| self.variable(local)), "");
            out += &wrap(" when ", join(&catch.filter, |&filter| self.node(filter)), "");
            out += &format!(" {}", self.node(catch.body));
        }
        out + &wrap(" finally ", join(&parts.finally, |&block| self.node(block)), "")
    }

    fn args(&self, first: Option<ExprId>, args: &[Arg]) -> String {
        let args = args.iter().map(|arg| {
            let label = wrap("", join(&arg.label, Name::to_string), ":");
            label + &format!("{:?}:", arg.mode).replace("Value:", "") + &self.node(arg.value)
        });
        first.map(|first| self.node(first)).into_iter().chain(args).collect::<Vec<_>>().join(" ")
    }

    fn switch(&self, switch: &Switch) -> String {
        let cases = switch.cases.iter().map(|case| {
            format!(
                " [{}{}{}{} {}]",
                join(&case.patterns, |pattern| self.pattern(pattern)),
                flag(case.is_default, " default"),
                wrap(" when ", join(&case.guard, |&guard| self.node(guard)), ""),
                if case.falls_through { ":" } else { " ->" },
                join(&case.body, |&stmt| self.node(stmt)),
            )
        });
        self.node(switch.value) + &cases.collect::<String>()
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        let bound = |local| wrap(" as ", join(local, |&local| self.variable(local)), "");
        match pattern {
            Pattern::Any(local) => format!("_{}", bound(local)),
            Pattern::Constant(value) => self.node(*value),
            Pattern::Relational(op, value) => format!("{op:?} {}", self.node(*value)),
            Pattern::Object { ty: written, binding, parts } => {
                let parts = join(parts, |(member, part)| {
                    wrap("", join(member, Name::to_string), ": ") + &self.pattern(part)
                });
                format!("{}{{{parts}}}{}", join(written, ty), bound(binding))
            }
            Pattern::Not(inner) => format!("not({})", self.pattern(inner)),
            Pattern::And(pair) => format!("and({})", join(&**pair, |side| self.pattern(side))),
            Pattern::Or(pair) => format!("or({})", join(&**pair, |side| self.pattern(side))),
        }
    }
}

fn ty(written: &TypeRef) -> String {
    let (args, brackets) = (join(&written.args, ty), "[]".repeat(written.array_depth.into()));
    format!("{}{}{brackets}{}", written.name, wrap("<", args, ">"), flag(written.nullable, "?"))
}

fn variant(kind: &impl std::fmt::Debug) -> String {
    format!("{kind:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn join<I: IntoIterator>(items: I, show: impl FnMut(I::Item) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn wrap(before: &str, text: String, after: &str) -> String {
    if text.is_empty() { text } else { format!("{before}{text}{after}") }
}

fn flag(on: bool, word: &str) -> &str {
    if on { word } else { "" }
}
