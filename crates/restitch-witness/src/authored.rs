//! Witnesses that a model writes. Its code is never compiled: it is read into a [`Script`], so
//! it can do nothing that a generated witness could not.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use restitch_core::{Encoding, Finding, Language, SourceFile};
use restitch_ir::{ExprId, ExprKind, File, Literal, LocalId, StmtKind, UnaryOp};

use crate::generate::Generator;
use crate::guide::{simple_name, string_of};
use crate::print::Printer;
use crate::protocol::{Member, Role, ShapeKind};
use crate::script::{Contents, Form, Script, Value};

const MAX_TYPES: usize = 12;
const MAX_MEMBERS: usize = 40;
/// On each side of the finding.
const CONTEXT_LINES: u32 = 120;

const RULES: &str = "\
Write a few statements that make this bug happen, in one code block. They are interpreted, and may only:
- declare a variable with its type, call the constructors and methods that are listed, and read constants;
- pass literals, null, and these: list(a, b), map(key, value, key, value), path(\"name\"), stream(\"text\"), brokenStream(), stub();
- make a file for path(\"name\") with the statement file(\"name\", \"text\"); path(\"folder\") is a folder, and may hold files.
There is no reflection, no field assignment, no lambda, no loop and no catch. A stub gives made-up answers, never null.
If no such statements exist, answer NONE.";

/// What a model is asked about `finding`, which lies in `file`.
pub(crate) fn question(generator: &mut Generator, file: &File, finding: &Finding) -> String {
    let (line, source) = (finding.location.line, &file.source);
    let lines = (line.saturating_sub(CONTEXT_LINES)..=line + CONTEXT_LINES).filter_map(|number| {
        Some(format!("{number} {}\n", source.slice(source.line_range(number)?)))
    });
    let printer =
        Printer { script: &Script::default(), language: file.language(), is_exact: false };
    let mut types: VecDeque<_> =
        generator.guide.entries.iter().map(|it| it.owner.clone()).collect();
    let (mut listed, mut members) = (Vec::new(), String::new());
    while let Some(ty) = types.pop_front().filter(|_| listed.len() < MAX_TYPES) {
        let Some(shape) = generator.harness.shape(&ty).filter(|_| !listed.contains(&ty)) else {
            continue;
        };
        types.extend(shape.items.iter().cloned());
        if !shape.is_own {
            continue;
        }
        members += &format!("{}:\n", printer.ty(&ty));
        for member in generator.visible(&shape).into_iter().take(MAX_MEMBERS) {
            let parameters =
                Vec::from_iter(member.parameters.iter().map(|it| printer.ty(it))).join(", ");
            members += &match member.role {
                Role::Constructor => format!("  new({parameters})\n"),
                Role::Constant => format!("  static {}\n", member.name),
                Role::Method if member.is_static => {
                    format!("  static {}({parameters})\n", member.name)
                }
                Role::Method => format!("  {}({parameters})\n", member.name),
            };
            types.extend(member.parameters.iter().cloned());
        }
        types.extend(generator.index.suppliers(&ty).iter().take(2).map(|it| it.owner.clone()));
        listed.push(ty);
    }
    let (path, message, lines) = (file.path(), &finding.message, String::from_iter(lines));
    format!("In {path}, line {line}: {message}\n\n{lines}\nWhat can be called:\n{members}\n{RULES}")
}

/// None if the answer has no code, or code that breaks the rules.
pub(crate) fn script(
    generator: &mut Generator,
    language: Language,
    answer: &str,
) -> Option<Script> {
    let blocks = Vec::from_iter(answer.split("```").skip(1).step_by(2));
    let (_, code) = blocks.last()?.split_once('\n')?;
    let text = format!("class W {{ void M() {{\n{code}\n}} }}");
    let source = SourceFile::new("", language, Encoding::Utf8, text);
    let file = restitch_syntax::lower(Arc::new(source)).ok()?;
    let body = file.methods.iter().find(|(_, method)| method.name == "M")?.1.body?;
    let StmtKind::Block(statements) = &file[body].kind else { return None };
    let mut reader =
        Reader { generator, file: &file, script: Script::default(), locals: HashMap::new() };
    statements.iter().try_for_each(|&stmt| reader.statement(&file[stmt].kind))?;
    file.syntax_errors.is_empty().then_some(reader.script)
}

struct Reader<'a, 'b> {
    generator: &'a mut Generator<'b>,
    file: &'a File,
    script: Script,
    /// The result of a step, or an expression that takes its type from where it is used.
    locals: HashMap<LocalId, Result<Value, ExprId>>,
}

impl Reader<'_, '_> {
    fn statement(&mut self, statement: &StmtKind) -> Option<()> {
        match statement {
            StmtKind::Declare { variables, using: None } => variables.iter().try_for_each(|it| {
                let declared =
                    self.file[it.local].ty.as_ref().and_then(|ty| self.own_type(&ty.name));
                let value = match self.call(it.value?, None) {
                    Some(call) => {
                        let ty = declared.unwrap_or_else(|| call.ty.clone());
                        Ok(self.script.push(call, &ty))
                    }
                    None => Err(it.value?),
                };
                self.locals.insert(it.local, value).is_none().then_some(())
            }),
            &StmtKind::Expr(expr) => {
                if let Some(("file", &[name, text])) =
                    self.helper(expr).as_ref().map(|it| (it.0, &it.1[..]))
                {
                    let contents = Contents::Text(string_of(self.file, text)?);
                    self.script.files.push((self.file_name(name)?, contents));
                } else {
                    let call = self.call(expr, None)?;
                    self.script.push(call, "");
                }
                Some(())
            }
            _ => None,
        }
    }

    /// A call without a receiver: its name and its arguments.
    fn helper(&self, expr: ExprId) -> Option<(&'static str, Vec<ExprId>)> {
        let ExprKind::Call(call) = &self.file[expr].kind else { return None };
        let arguments = call.args.iter().map(|argument| argument.value).collect();
        call.receiver.is_none().then_some((call.name.as_str(), arguments))
    }

    fn file_name(&self, expr: ExprId) -> Option<String> {
        string_of(self.file, expr).filter(|name| !name.starts_with('/') && !name.contains(".."))
    }

    fn own_type(&self, name: &str) -> Option<String> {
        self.generator
            .index
            .runtime_name(simple_name(name), self.generator.guide)
            .map(str::to_owned)
    }

    fn value(&mut self, expr: ExprId, ty: &str) -> Option<Value> {
        let (file, shape) = (self.file, self.generator.harness.shape(ty)?);
        let made = |form| Some(Value::new(form, &shape.ty, Vec::new()));
        let number = file.text(expr).trim_end_matches(char::is_alphabetic).replace(' ', "");
        match (&file[expr].kind, shape.kind) {
            (&ExprKind::Paren(inner) | &ExprKind::Cast { value: inner, .. }, _) => {
                self.value(inner, ty)
            }
            (ExprKind::Local(local), _) => match self.locals.get(local)?.clone() {
                Ok(variable) => Some(variable),
                // Not again while it is read, as in `int a = a;`.
                Err(inner) => (file[inner].range.end < file[expr].range.start)
                    .then(|| self.value(inner, ty))?,
            },
            (ExprKind::Literal(Literal::Null), _) => Some(Value::new(Form::Null, ty, Vec::new())),
            (ExprKind::Literal(Literal::Bool(value)), kind @ ShapeKind::Bool) => {
                made(Form::Scalar(kind, value.to_string()))
            }
            (ExprKind::Literal(Literal::String), kind @ ShapeKind::Text)
            | (ExprKind::Literal(Literal::Char), kind @ ShapeKind::Char) => {
                made(Form::Scalar(kind, string_of(file, expr)?))
            }
            (
                ExprKind::Literal(Literal::Int(_) | Literal::Number)
                | ExprKind::Unary { op: UnaryOp::Negate, .. },
                kind @ (ShapeKind::Integer | ShapeKind::Real),
            ) => made(Form::Scalar(kind, number.parse::<f64>().ok()?.to_string())),
            (ExprKind::Array { items, items_are_sizes: false, .. }, ShapeKind::List) => {
                self.container(Form::List, &shape.ty, &shape.items, items)
            }
            (_, ShapeKind::Box) => self.container(Form::Box, &shape.ty, &shape.items, &[expr]),
            _ => match self.helper(expr).as_ref().map(|it| (it.0, &it.1[..], shape.kind)) {
                None => self.call(expr, Some(ty)),
                Some(("list", items, ShapeKind::List)) => {
                    self.container(Form::List, &shape.ty, &shape.items, items)
                }
                Some(("map", items, ShapeKind::Map)) if items.len() % 2 == 0 => {
                    self.container(Form::Map, &shape.ty, &shape.items, items)
                }
                Some(("path", &[name], ShapeKind::Path | ShapeKind::Text)) => {
                    made(Form::Path(self.file_name(name)?))
                }
                Some(("stream", &[text], ShapeKind::Stream)) => {
                    made(Form::Stream(string_of(file, text)?))
                }
                Some(("brokenStream", [], ShapeKind::Stream)) => made(Form::Broken),
                Some(("stub", _, ShapeKind::Stub)) => made(Form::Stub),
                Some(_) => None,
            },
        }
    }

    fn container(
        &mut self,
        form: Form,
        ty: &str,
        types: &[String],
        items: &[ExprId],
    ) -> Option<Value> {
        let parts = items.iter().zip(types.iter().cycle()).map(|(&item, ty)| self.value(item, ty));
        Some(Value::new(form, ty, parts.collect::<Option<_>>()?))
    }

    /// A library's type is known only where it is `expected`.
    fn call(&mut self, expr: ExprId, expected: Option<&str>) -> Option<Value> {
        let file = self.file;
        let named = |name: &str| {
            let expected = expected.filter(|ty| simple_name(ty) == simple_name(name));
            expected.map(str::to_owned).or_else(|| self.own_type(name))
        };
        let values = |arguments: &[restitch_ir::Arg]| arguments.iter().map(|it| it.value).collect();
        let (target, names, arguments): (_, _, Vec<_>) = match &file[expr].kind {
            &ExprKind::Await(inner) => return self.call(inner, expected),
            ExprKind::New(new) if new.body.is_none() && new.initializers.is_empty() => {
                let (owner, arguments): (_, Vec<_>) =
                    (named(&new.ty.as_ref()?.name)?, values(&new.args));
                return self.overload(&owner, None, &|it| it.role == Role::Constructor, &arguments);
            }
            ExprKind::Call(call) => {
                (call.receiver?, vec![call.name.to_string()], values(&call.args))
            }
            ExprKind::Member { object, name, .. } => {
                (*object, vec![name.to_string(), format!("get_{name}")], Vec::new())
            }
            &ExprKind::Assign { op: None, target, value } => match file[target].kind {
                ExprKind::Member { object, name, .. } => {
                    (object, vec![format!("set_{name}")], vec![value])
                }
                _ => return None,
            },
            _ => return None,
        };
        let (owner, receiver) = match (&file[target].kind, named(file.text(target))) {
            (ExprKind::Local(local), _) => {
                let variable = self.locals.get(local)?.clone().ok()?;
                (variable.ty.clone(), Some(variable))
            }
            (ExprKind::Name(_) | ExprKind::Member { .. }, Some(ty)) => (ty, None),
            _ => {
                let made = self.call(target, None)?;
                (made.ty.clone(), Some(made))
            }
        };
        self.overload(&owner, receiver, &|it| names.contains(&it.name), &arguments)
    }

    /// A call of the first `wanted` member that takes these arguments.
    fn overload(
        &mut self,
        owner: &str,
        receiver: Option<Value>,
        wanted: &dyn Fn(&Member) -> bool,
        arguments: &[ExprId],
    ) -> Option<Value> {
        let shape = self.generator.harness.shape(owner)?;
        let mut members = self.generator.visible(&shape).into_iter().filter(|it| {
            wanted(it)
                && it.parameters.len() == arguments.len()
                && it.has_receiver() == receiver.is_some()
        });
        members.find_map(|member| {
            let values =
                arguments.iter().zip(&member.parameters).map(|(&it, ty)| self.value(it, ty));
            let parts =
                receiver.clone().map(Some).into_iter().chain(values).collect::<Option<_>>()?;
            Some(Value::new(Form::Call(member.clone()), &shape.ty, parts))
        })
    }
}
