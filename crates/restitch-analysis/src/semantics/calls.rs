//! Reads a call: its arguments, what it selects, and the type that it returns.

use restitch_ir::{Arg, Call, ExprId, ExprKind, File, MethodDecl, New};

use super::exprs::Meaning;
use super::inference::{Context, agreed};
use super::lookup::Found;
use super::{Semantics, Target};
use crate::dialect::Dialect;
use crate::{Class, Passing, Signature, Type};

/// An argument gets no expected type from more overloads than this.
const MAX_HINTING_OVERLOADS: usize = 16;

/// The argument for the parameter at `position` of `method`, declared in `file`. `skipped` counts
/// leading parameters that take no argument: one for an extension method.
pub fn argument_for(
    file: &File,
    method: &MethodDecl,
    args: &[Arg],
    skipped: usize,
    position: usize,
) -> Option<usize> {
    let param = method.params.get(position)?;
    let by_label = args.iter().position(|arg| arg.label == Some(file[param.local].name));
    let by_position =
        position.checked_sub(skipped).filter(|&at| args.get(at).is_some_and(|a| a.label.is_none()));
    by_label.or(by_position)
}

impl<'a> Semantics<'a> {
    pub(super) fn read_call(&mut self, expr: ExprId, call: &Call, expected: &Type) -> Meaning {
        let receiver = call.receiver.map(|it| (it, self.read_receiver(it, call.conditional)));
        for (position, arg) in call.args.iter().enumerate() {
            if !self.depends_on_callee(arg) {
                let hint = self.hint(receiver.as_ref().map(|it| &it.1), call, position);
                self.read_expr(arg.value, &hint);
            }
        }
        let (holder, found) = match receiver {
            Some((object, ty)) => {
                let found = self.find_on_receiver(&ty, object, call);
                (ty, found)
            }
            None => self.find_unqualified(call),
        };
        let context = Context { holder: &holder, type_args: &call.type_args, expected };
        let found = self.read_dependent_args(found, &call.args, context);
        let ty = match found.target {
            Target::Field(field) => {
                let owner = Class::Project(self.project.owner_of_field(field));
                let held =
                    self.seen_through(&holder, owner, self.project.field_type(field), &|_| None);
                if Dialect::of(self.file.language()).has_delegates {
                    self.result_of_invoking(&held)
                } else {
                    held
                }
            }
            _ => self.result_of(&found, &call.args, context),
        };
        (ty, self.record(expr, found))
    }

    pub(super) fn read_new(&mut self, expr: ExprId, new: &New, expected: &Type) -> Meaning {
        let ty = match &new.ty {
            Some(written) => self.resolve(written),
            None if new.anonymous => Type::UNKNOWN,
            None => expected.clone(),
        };
        let target = self.read_construction(expr, &ty, &new.args);
        for entry in &new.initializers {
            let member = entry.member.and_then(|name| self.find_field(&ty, name));
            self.read_expr(entry.value, &member.map(|(ty, _)| ty).unwrap_or_default());
        }
        (ty, target)
    }

    pub(super) fn read_construction(&mut self, expr: ExprId, ty: &Type, args: &[Arg]) -> Target {
        self.read_plain_args(args);
        let context = Context { holder: ty, type_args: &[], expected: &Type::UNKNOWN };
        let found = self.read_dependent_args(self.find_constructor(ty, args), args, context);
        self.record(expr, found)
    }

    pub(super) fn read_index(&mut self, expr: ExprId, object: ExprId, args: &[Arg]) -> Meaning {
        let holder = self.read_receiver(object, false);
        args.iter().for_each(|arg| drop(self.read_expr(arg.value, &Type::UNKNOWN)));
        // A range selects a slice, not an element.
        if args.iter().any(|arg| matches!(self.file[arg.value].kind, ExprKind::Unknown(_))) {
            return Meaning::default();
        }
        if holder.class == self.basics.array {
            return (holder.arg(0), Target::Unknown);
        }
        let (ty, found) = self.find_value(&holder, "this[]".into(), args).unwrap_or_default();
        (ty, self.record(expr, found))
    }

    pub(super) fn result_of_invoking(&self, delegate: &Type) -> Type {
        self.function(delegate).and_then(|it| it.returns).unwrap_or_default()
    }

    /// The type whose members `object` offers.
    pub(super) fn receiver_type(&self, object: ExprId) -> Type {
        let ty = self.type_of(object);
        match ty.class {
            Class::Variable(name) => {
                self.project.bound_of(self.scope(), name).unwrap_or_else(|| ty.clone())
            }
            _ if self.unwrapped.contains(&object) => ty.arg(0),
            _ => ty.clone(),
        }
    }

    pub(super) fn record(&mut self, expr: ExprId, found: Found<'a>) -> Target {
        if !found.matches.is_empty() {
            let start = self.signatures.len();
            self.signatures.extend(found.matches.iter().map(|it| it.signature));
            self.selected.insert(expr, start..self.signatures.len());
        }
        found.target
    }

    /// Lambdas, `new()` and `out var` get their types from the method, so they wait for it.
    fn depends_on_callee(&self, arg: &Arg) -> bool {
        match &self.file[arg.value].kind {
            ExprKind::Lambda(_) | ExprKind::Declare(_) => true,
            ExprKind::New(new) => new.ty.is_none() && !new.anonymous,
            _ => false,
        }
    }

    fn read_plain_args(&mut self, args: &[Arg]) {
        for arg in args {
            if !self.depends_on_callee(arg) {
                self.read_expr(arg.value, &Type::UNKNOWN);
            }
        }
    }

    /// What all overloads want of an argument that is itself a call. Java infers from it.
    fn hint(&self, holder: Option<&Type>, call: &Call, position: usize) -> Type {
        let is_call = matches!(self.file[call.args[position].value].kind, ExprKind::Call(_));
        let infers = is_call && Dialect::of(self.file.language()).infers_from_targets;
        let Some(holder) = holder.filter(|it| infers && !it.args().is_empty()) else {
            return Type::UNKNOWN;
        };
        let wanted = |it: &Signature| {
            let is_own = |name| it.bound_of(name).map(|_| Type::UNKNOWN);
            self.seen_through(holder, it.owner, it.params[position].ty.clone(), &is_own)
        };
        let takes_count = |it: &&Signature| {
            it.params.len() == call.args.len() && it.params[position].passing == Passing::Value
        };
        agreed(
            self.methods_of(holder, call.name)
                .take(MAX_HINTING_OVERLOADS)
                .filter(takes_count)
                .map(wanted),
        )
    }

    fn read_dependent_args(
        &mut self,
        mut found: Found<'a>,
        args: &[Arg],
        context: Context,
    ) -> Found<'a> {
        let mut has_lambda = false;
        for (position, arg) in args.iter().enumerate() {
            if !self.depends_on_callee(arg) {
                continue;
            }
            let wanted = found.matches.iter().filter_map(|callee| {
                let slot = callee.slots.iter().find(|slot| slot.value == arg.value)?;
                Some(self.instantiate(slot.param, callee, context))
            });
            let described = |is_lambda| match found.target {
                Target::Library(id) => {
                    self.described_input(context.holder, id, position, is_lambda)
                }
                _ => Type::UNKNOWN,
            };
            if let ExprKind::Lambda(lambda) = self.file[arg.value].kind {
                let functions: Vec<_> = wanted.filter_map(|it| self.function(&it)).collect();
                let param = |at: usize| {
                    let ty = agreed(
                        functions.iter().map(|it| it.params.get(at).cloned().unwrap_or_default()),
                    );
                    if self.file[lambda].params.len() == 1 {
                        ty.or_else(|| described(true))
                    } else {
                        ty
                    }
                };
                let params: Vec<_> = (0..self.file[lambda].params.len()).map(param).collect();
                self.read_lambda(lambda, &params);
                has_lambda = true;
            } else {
                self.read_expr(arg.value, &agreed(wanted).or_else(|| described(false)));
            }
        }
        if has_lambda && found.matches.len() > 1 {
            let narrowed = Found::among(self.select_by_results(found.matches));
            let is_described = matches!(found.target, Target::Library(_));
            found = Found {
                target: if is_described { found.target } else { narrowed.target },
                ..narrowed
            };
        }
        found
    }
}
