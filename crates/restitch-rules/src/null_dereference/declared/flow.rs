//! Where the compiler will see a null go, once a declaration allows one.

use std::cell::RefCell;
use std::collections::BTreeSet;

use restitch_analysis::body::{Mark, Visit};
use restitch_analysis::{Analysis, FileId, MethodId, Target, argument_for};
use restitch_core::{Declined, Finding, LanguageLevel};
use restitch_ir::{
    Arg, BinaryOp, ExprId, ExprKind, Literal, LocalId, MethodKind, Node, ParamMode, StmtKind,
};

use super::declaration::{Declaration, project_types};
use crate::fault_text::quote;
use crate::null_dereference::nullable::Value;
use crate::null_dereference::usage::{is_null, last_name, link, tolerant_call, usage};
use crate::null_dereference::words::WORDS;
use crate::site::{Site, has_nullable_context, mentions_of};

#[derive(Clone)]
pub(super) struct Flow {
    /// It carries a null only if one of these does, since the variable was given their value.
    pub(super) from: Option<Vec<Declaration>>,
    pub(super) into: Sink,
}

#[derive(Clone)]
pub(super) enum Sink {
    /// The code takes the null as it is.
    Nothing,
    Declarations(Vec<Declaration>),
    /// The compiler would warn there instead.
    Warning(String),
    /// Why the declaration cannot take a `?`.
    Obstacle(String),
}

impl Flow {
    pub(super) fn carries_null(&self, nullable: &BTreeSet<Declaration>) -> bool {
        self.from.as_ref().is_none_or(|from| from.iter().any(|it| nullable.contains(it)))
    }
}

pub(super) struct Reader<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) level_of: &'a dyn Fn(&str) -> LanguageLevel,
}

impl<'a> Reader<'a> {
    /// The declaration that a warning is about.
    pub(super) fn sink_of(&self, finding: &Finding) -> Result<Sink, Declined> {
        let (project, range) = (self.analysis.project(), finding.location.range);
        let id = project.file_id(&finding.location.file).filter(|_| finding.rule.starts_with("CS"));
        let id = id.ok_or_else(|| {
            Declined(format!(
                "{} reports no dereference; mark the type as nullable if null is meant",
                finding.rule
            ))
        })?;
        let (file, name) =
            (project.file(id), finding.message.split('\'').nth(1).unwrap_or_default());
        let declared = match finding.rule.as_str() {
            "CS8618" => {
                let owner = file.type_at(range).map(|it| project.type_id(id, it));
                owner.and_then(|it| project.field_named(it, name.into())).map(Declaration::Field)
            }
            "CS8765" | "CS8767" => {
                let params = file.method_at(range).map_or(&[][..], |it| &file[it].params);
                params
                    .iter()
                    .find(|it| file[it.local].name == name)
                    .map(|it| Declaration::Local(id, it.local))
            }
            _ => {
                let mut params = file.methods.iter().flat_map(|it| &it.1.params);
                let param = params.find(|it| it.default.is_some_and(|it| file.range(it) == range));
                if param.is_none() {
                    let site =
                        Site::of(self.analysis, &finding.location, (self.level_of)(file.path()))?;
                    let cast = if let ExprKind::Cast { value, .. } = file[site.expr].kind {
                        value
                    } else {
                        site.expr
                    };
                    return Ok(sink(&site, cast));
                }
                param.map(|it| Declaration::Local(id, it.local))
            }
        };
        Ok(Sink::Declarations(declared.into_iter().collect()))
    }

    /// Where its `?` goes, unless it needs none.
    pub(super) fn mark_of(&self, declaration: Declaration) -> Option<super::Mark> {
        let ty = declaration.written_type(self.analysis.project())?;
        (!ty.nullable && self.is_checked(declaration)).then_some((declaration.file(), ty.range.end))
    }

    /// Whether the compiler follows nulls where it stands.
    fn is_checked(&self, declaration: Declaration) -> bool {
        let project = self.analysis.project();
        let (file, ty) = (project.file(declaration.file()), declaration.written_type(project));
        ty.is_none_or(|ty| has_nullable_context(file, ty.range.start, (self.level_of)(file.path())))
    }

    pub(super) fn flows_from(&self, declaration: Declaration) -> Vec<Flow> {
        let project = self.analysis.project();
        let (ty, file) = (declaration.written_type(project), declaration.file());
        let always = |into| Flow { from: None, into };
        let is_variable = matches!(declaration, Declaration::Local(..));
        if !self.is_checked(declaration) || ty.is_some_and(|it| it.nullable) && !is_variable {
            return Vec::new();
        }
        let (Some(peers), None) = (declaration.peers(project), self.obstacle(declaration)) else {
            let why = self.obstacle(declaration).unwrap_or("must agree with a library's");
            let name = ty.map_or("the type".to_owned(), |it| {
                quote(project.file(file).source.slice(it.range))
            });
            return vec![always(Sink::Obstacle(format!(
                "{name} in {} {why}",
                project.file(file).path()
            )))];
        };
        let mut flows = vec![always(Sink::Declarations(peers))];
        for site in self.mentions(declaration) {
            let is_read = !site.is_written(site.expr) && site.nullable();
            let from = is_read
                .then(|| reaching(&site))
                .filter(|it| it.as_ref().is_none_or(|it| !it.is_empty()));
            flows.extend(from.map(|from| Flow { from, into: sink(&site, site.expr) }));
        }
        flows
    }

    fn obstacle(&self, declaration: Declaration) -> Option<&'static str> {
        let project = self.analysis.project();
        let (file, ty) = (project.file(declaration.file()), declaration.written_type(project)?);
        let mut scopes = file
            .types
            .iter()
            .map(|it| &it.1.type_params)
            .chain(file.methods.iter().map(|it| &it.1.type_params));
        let is_output = |local: LocalId| {
            file[file[local].method]
                .params
                .iter()
                .any(|it| it.local == local && matches!(it.mode, ParamMode::Out | ParamMode::Ref))
        };
        match declaration {
            _ if ty.array_depth == 0 && scopes.any(|names| names.contains(&ty.name)) => {
                Some("is a type parameter, where `?` means something else")
            }
            Declaration::Local(_, local) if is_output(local) => {
                Some("is that of an `out` or `ref` parameter, which wants an attribute")
            }
            _ => None,
        }
    }

    fn mentions(&self, declaration: Declaration) -> Vec<Site<'a>> {
        let project = self.analysis.project();
        let site = |(file, expr): (FileId, ExprId)| {
            Site::at(self.analysis, file, expr, (self.level_of)(project.file(file).path())).ok()
        };
        let (name, target) = match declaration {
            Declaration::Cast(file, cast) => return site((file, cast)).into_iter().collect(),
            Declaration::Local(file, local) => {
                let uses = project
                    .file(file)
                    .exprs
                    .iter()
                    .filter(|it| matches!(it.1.kind, ExprKind::Local(it) if it == local));
                return uses.filter_map(|it| site((file, it.0))).collect();
            }
            Declaration::Field(field) => (project[field].name, Target::Field(field)),
            Declaration::Result(method) => (project[method].name, Target::Method(method)),
        };
        let is_ours = |it: &Site| match it.semantics.target(it.expr) {
            Target::Extension(method) => target == Target::Method(method),
            other => other == target,
        };
        mentions_of(project, name).filter_map(site).filter(is_ours).collect()
    }
}

/// The declarations whose null can be in the value at the site: `None` for its own, and none if
/// every way there has tested it, used it or given it a value.
fn reaching(site: &Site) -> Option<Vec<Declaration>> {
    let (file, value, given) = (site.file, Value::new(site, site.expr), RefCell::new(Vec::new()));
    let is_same = |other| {
        other != site.expr
            && site.same_value(site.expr, other)
            && !matches!(file[other].kind, ExprKind::Call(_))
    };
    let declared = site.local_of(site.expr).and_then(|it| site.declaration_of(it));
    let takes = |value: ExprId| match sources(site, value) {
        Some(more) => {
            given.borrow_mut().extend(more);
            Visit::Turn
        }
        None => Visit::Stop,
    };
    let is_known = site.is_established(site.expr, &|mark| match mark {
        Mark::Finds(test, outcome) if value.when_null(test, None) == Some(!outcome) => Visit::Turn,
        Mark::Leaves(Node::Stmt(stmt)) => match declared {
            Some((declaration, Some(first))) if declaration == stmt => takes(first),
            _ => Visit::GoOn,
        },
        Mark::Leaves(Node::Expr(expr)) => match file[expr].kind {
            ExprKind::Assign { target, value, .. } if is_same(target) => takes(value),
            _ if link(file, expr).is_some_and(|(object, skips)| !skips && is_same(object)) => {
                Visit::Turn
            }
            _ => Visit::GoOn,
        },
        _ => Visit::GoOn,
    });
    is_known.then(|| given.into_inner())
}

/// The declarations that `value` is null with. `None` if it may be null anyway.
fn sources(site: &Site, value: ExprId) -> Option<Vec<Declaration>> {
    let declaration = match (&site.file[value].kind, site.semantics.target(value)) {
        (ExprKind::As { .. } | ExprKind::Literal(Literal::Null | Literal::Default), _) => {
            return None;
        }
        _ if site.may_skip(value) => return None,
        (
            &(ExprKind::Paren(inner)
            | ExprKind::Await(inner)
            | ExprKind::Cast { value: inner, .. }),
            _,
        )
        | (&ExprKind::Binary { op: BinaryOp::Coalesce, right: inner, .. }, _) => {
            return sources(site, inner);
        }
        (&ExprKind::Conditional { then, otherwise, .. }, _) => {
            return Some([sources(site, then)?, sources(site, otherwise)?].concat());
        }
        (&ExprKind::Local(local), _) => Declaration::Local(site.method.file, local),
        (ExprKind::New(_), _) => return Some(Vec::new()),
        (_, Target::Field(field)) => Declaration::Field(field),
        (_, Target::Method(method) | Target::Extension(method)) => Declaration::Result(method),
        // A warning about this very value says that a library's result may be null.
        (ExprKind::Call(_) | ExprKind::Member { .. } | ExprKind::Index { .. }, _) => {
            let is_text = site.semantics.class_of(value) == site.semantics.basics().string;
            return (is_text && site.is_effect_free(value)).then(Vec::new);
        }
        _ => return Some(Vec::new()),
    };
    declaration.written_type(site.project).is_none_or(|ty| !ty.nullable).then(|| vec![declaration])
}

/// What the code around `expr` does with its null.
fn sink(site: &Site, expr: ExprId) -> Sink {
    let (file, id) = (site.file, site.method.file);
    let into = |declaration: Option<Declaration>| {
        declaration.map_or_else(
            || warning(site, expr, "goes where no `?` can be added"),
            |it| Sink::Declarations(vec![it]),
        )
    };
    let outer = match site.parents.of(expr) {
        Some(Node::Expr(outer)) => outer,
        Some(Node::Stmt(stmt)) => {
            return match &file[stmt].kind {
                StmtKind::Declare { variables, .. } => into(
                    variables
                        .iter()
                        .find(|it| it.value == Some(expr))
                        .map(|it| Declaration::Local(id, it.local)),
                ),
                StmtKind::Return(_) => {
                    let method = MethodId {
                        file: id,
                        index: site.method_of(stmt).unwrap_or(site.method.index),
                    };
                    into(Declaration::result_of(site.project, method))
                }
                StmtKind::Yield(_) => match site.parents.of(stmt) {
                    Some(Node::Expr(switch)) => sink(site, switch),
                    _ => into(None),
                },
                StmtKind::YieldReturn(_) => into(None),
                _ if usage(site, expr).is_some() => warning(site, expr, "is dereferenced"),
                _ => Sink::Nothing,
            };
        }
        None => return Sink::Nothing,
    };
    match &file[outer].kind {
        ExprKind::Paren(_) | ExprKind::Await(_) => sink(site, outer),
        ExprKind::Conditional { condition, .. } if *condition != expr => sink(site, outer),
        ExprKind::Binary { op: BinaryOp::Coalesce, right, .. } if *right == expr => {
            sink(site, outer)
        }
        &ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right } => {
            let operators = [left, right].into_iter().flat_map(|it| equality_operators(site, it));
            let parameters = |it: MethodId| {
                site.project[it]
                    .params
                    .iter()
                    .map(move |param| Declaration::Local(it.file, param.local))
            };
            Sink::Declarations(operators.flat_map(parameters).collect())
        }
        ExprKind::Cast { .. } => into(Some(Declaration::Cast(id, outer))),
        ExprKind::Assign { op: None | Some(BinaryOp::Coalesce), target, .. } => {
            into(match (site.local_of(*target), site.semantics.target(*target)) {
                (Some(local), _) => Some(Declaration::Local(id, local)),
                (_, Target::Field(field)) => Some(Declaration::Field(field)),
                _ => None,
            })
        }
        // `!` vouches for it.
        ExprKind::Unary { .. } => Sink::Nothing,
        _ if link(file, outer).is_some_and(|it| it.0 == expr) => match site.semantics.target(outer)
        {
            Target::Extension(method) => {
                into(Some(Declaration::Local(method.file, site.project[method].params[0].local)))
            }
            _ if usage(site, expr).is_some() => warning(site, expr, "is dereferenced"),
            _ => Sink::Nothing,
        },
        ExprKind::Call(call) => argument(site, expr, outer, &call.args),
        ExprKind::ConstructorCall { args, .. } => argument(site, expr, outer, args),
        ExprKind::New(new) => match new.initializers.iter().find(|it| it.value == expr) {
            _ if new.anonymous => Sink::Nothing,
            Some(entry) => {
                let types = project_types(site.project.lineage(site.semantics.class_of(outer)));
                let mut fields = types.filter_map(|ty| site.project.field_named(ty, entry.member?));
                into(fields.next().map(Declaration::Field))
            }
            None => argument(site, expr, outer, &new.args),
        },
        ExprKind::Array { .. }
        | ExprKind::Index { .. }
        | ExprKind::Invoke { .. }
        | ExprKind::Tuple(_) => into(None),
        _ => Sink::Nothing,
    }
}

/// The project's own `==` and `!=` for `operand`.
fn equality_operators(site: &Site, operand: ExprId) -> Vec<MethodId> {
    let types = project_types(site.project.lineage(site.semantics.class_of(operand)));
    let is_equality = |&it: &MethodId| {
        site.project[it].kind == MethodKind::Operator
            && matches!(&*site.project[it].name, "==" | "!=")
    };
    types.flat_map(|ty| site.project.methods_of(ty)).filter(is_equality).collect()
}

fn argument(site: &Site, expr: ExprId, call: ExprId, args: &[Arg]) -> Sink {
    let (callee, skipped) = match site.semantics.target(call) {
        Target::Method(callee) => (callee, 0),
        Target::Extension(callee) => (callee, 1),
        _ => {
            let is_lenient = last_name(site.file, call)
                .is_some_and(|it| WORDS.names.takes_null.contains(it.as_str()));
            let is_taken =
                tolerant_call(site, call).is_some() || is_lenient && !is_null(site.file, expr);
            return if is_taken {
                Sink::Nothing
            } else {
                warning(site, expr, "is passed to a method whose declaration was not found")
            };
        }
    };
    let (home, decl) = (site.project.file(callee.file), &site.project[callee]);
    let is_ours = |&at: &usize| {
        argument_for(home, decl, args, skipped, at).is_some_and(|it| args[it].value == expr)
    };
    let is_array =
        is_null(site.file, expr) || site.semantics.class_of(expr) == site.semantics.basics().array;
    match (0..decl.params.len())
        .find(is_ours)
        .filter(|&at| is_array || decl.params[at].mode != ParamMode::Variadic)
    {
        Some(at) => {
            Sink::Declarations(vec![Declaration::Local(callee.file, decl.params[at].local)])
        }
        None => warning(site, expr, "goes where no `?` can be added"),
    }
}

fn warning(site: &Site, expr: ExprId, what: &str) -> Sink {
    let (file, line) = (site.file, site.file.source.line_of(site.file.range(expr).start));
    Sink::Warning(format!(
        "at {}:{line}, an untested {} {what}",
        file.path(),
        quote(file.text(expr))
    ))
}
