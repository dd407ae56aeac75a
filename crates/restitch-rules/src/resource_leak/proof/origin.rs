//! What a value is made of at run time. Each layer that closing it reaches must be new, held by
//! nobody else, and known to do no more on closing than free itself or write its buffer.

use std::cell::RefCell;

use restitch_analysis::body::{Body, CallForm};
use restitch_analysis::{
    Class, Fact, FieldId, LibraryMember, MethodId, Operand, Target, TypeId, argument_for,
};
use restitch_ir::{
    Arg, BinaryOp, ExprId, ExprKind, LocalId, MethodKind, Modifiers, StmtKind, TypeKind,
};

use super::{Objection, doubt, not_ours, still_needed};
use crate::fault_text::quote;
use crate::resource_leak::closer::Closer;
use crate::resource_leak::leave_open;
use crate::resource_leak::reach::{
    Callees, Reach, Watch, follow, is_data, known_bodies, overrider,
};
use crate::resource_leak::resource::Resource;
use crate::resource_leak::values::{
    alternatives, assignments_to, is_null, map_of, may_give_null, operand_of, values_of,
};
use crate::site::Site;

/// How many factories and constructors deep a value is traced.
const MAX_DEPTH: usize = 6;

#[derive(Default)]
pub(in crate::resource_leak) struct Origin {
    /// The expressions of the resource's own method that make its layers.
    pub(super) layers: Vec<ExprId>,
    /// Closing it writes what is left in a buffer.
    pub(super) is_buffered: bool,
    /// The code that makes it may leave something in that buffer.
    pub(super) is_written: bool,
    /// Opening it has left the file's old contents in place.
    pub(super) keeps_contents: bool,
    /// Closing it ends a session or an exclusive hold, which others can tell.
    pub(super) is_held: bool,
    /// Where the project's objects among its layers keep the next layer, and what depends on that.
    pub(super) fields: Vec<FieldId>,
    /// The wrapper that the patch tells to leave its stream open.
    pub(super) left_open: Option<ExprId>,
}

/// A method on the way from the resource to where it is made.
#[derive(Clone, Copy)]
struct Frame<'f> {
    site: &'f Site<'f>,
    /// The call whose arguments the parameters stand for.
    caller: Option<(&'f Frame<'f>, ExprId)>,
    depth: usize,
    layers: &'f RefCell<Vec<ExprId>>,
}

type Traced = Result<(), Objection>;

impl Origin {
    /// What depends on `value` in its method, and whether closing it is known to go unnoticed.
    pub(in crate::resource_leak) fn survey(
        site: &Site,
        body: &Body,
        value: ExprId,
    ) -> (Reach, bool) {
        let mut origin = Self::default();
        let is_quiet = origin.add(site, value).is_ok() && !origin.is_held;
        (origin.follow(site, body, alternatives(site, value)), is_quiet)
    }

    pub(super) fn follow(&self, site: &Site, body: &Body, layers: Vec<ExprId>) -> Reach {
        follow(site, body, &Watch { layers, fields: self.fields.clone(), ..Watch::default() })
    }

    pub(super) fn add_values(&mut self, resource: &Resource, values: &[ExprId]) -> Traced {
        let site = resource.site;
        let traced = values.iter().try_for_each(|&value| self.add(site, value));
        // Where the code closes it already, a patch only adds paths on which that happens.
        let commits =
            site.semantics.library_member(site.expr).is_some_and(|it| it.has(Fact::CommitsOnClose));
        let is_new = commits || resource.lifetime.closes.is_empty();
        traced.map_err(|it| Objection { is_certain: it.is_certain && is_new, ..it })
    }

    pub(super) fn add(&mut self, site: &Site, value: ExprId) -> Traced {
        let layers = Default::default();
        let traced = self.trace(&Frame { site, caller: None, depth: 0, layers: &layers }, value);
        self.layers.extend(layers.into_inner());
        traced
    }

    fn trace(&mut self, frame: &Frame, expr: ExprId) -> Traced {
        alternatives(frame.site, expr).into_iter().try_for_each(|value| {
            match frame.site.file[value].kind {
                _ if frame.layers.borrow().contains(&value) => Ok(()),
                ExprKind::Local(local) => self.trace_variable(frame, value, local),
                _ => self.trace_layer(frame, value),
            }
        })
    }

    fn trace_variable(&mut self, frame: &Frame, mention: ExprId, local: LocalId) -> Traced {
        let (site, file) = (frame.site, frame.site.file);
        let decl = &file[site.method.index];
        let position = decl.params.iter().position(|param| param.local == local);
        if let (Some(position), Some((caller, call))) = (position, frame.caller)
            && site.writes_of(local).is_empty()
        {
            let extends = matches!(caller.site.semantics.target(call), Target::Extension(_));
            let args = arguments(caller.site, call);
            let given = match argument_for(file, decl, args, usize::from(extends), position) {
                Some(at) => Some(args[at].value),
                None if extends && position == 0 => operand_of(caller.site, call, Operand::This),
                None => None,
            };
            return self.trace(caller, given.ok_or_else(|| not_ours(file.text(mention)))?);
        }
        let values = values_of(site, local).filter(|_| file[local].method == site.method.index);
        let values = values.ok_or_else(|| not_ours(file.text(mention)))?;
        frame.layers.borrow_mut().push(mention);
        values.into_iter().try_for_each(|value| self.trace(frame, value))
    }

    fn trace_layer(&mut self, frame: &Frame, expr: ExprId) -> Traced {
        let (site, code) = (frame.site, quote(frame.site.file.text(expr)));
        frame.layers.borrow_mut().push(expr);
        let unknown =
            || doubt(format!("nothing says that {code} is new, nor what closing it does"));
        match (&site.file[expr].kind, site.semantics.target(expr), site.semantics.class_of(expr)) {
            (ExprKind::New(new), ..) if new.body.is_some() => Err(unknown()),
            (_, Target::Library(id), _) => {
                self.trace_described(frame, expr, site.project.library().member(id))
            }
            _ if frame.depth >= MAX_DEPTH => {
                Err(doubt(format!("{code} leads to more code than was followed")))
            }
            (ExprKind::New(_), _, Class::Project(class)) => self.trace_object(frame, expr, class),
            (ExprKind::Call(_), Target::Method(method) | Target::Extension(method), _) => {
                let bodies =
                    known_bodies(site.project, method, CallForm::Virtual).ok_or_else(unknown)?;
                bodies.into_iter().try_for_each(|body| self.trace_factory(frame, expr, body))
            }
            (ExprKind::Call(_) | ExprKind::New(_), ..) => Err(unknown()),
            _ => Err(not_ours(site.file.text(expr))),
        }
    }

    fn trace_described(&mut self, frame: &Frame, expr: ExprId, member: &LibraryMember) -> Traced {
        let (site, text) = (frame.site, frame.site.file.text(expr));
        let receiver = operand_of(site, expr, Operand::This);
        let is_static = receiver.is_some_and(|it| site.semantics.target(it) == Target::Type);
        if is_static && matches!(site.file[expr].kind, ExprKind::Member { .. }) {
            let reason = format!("closing it may close {}, which is shared", quote(text));
            return Err(Objection { reason, is_certain: true });
        }
        if member.has(Fact::CommitsOnClose) {
            let reason =
                format!("closing {} after a failure would commit what is unfinished", quote(text));
            return Err(Objection { reason, is_certain: true });
        }
        let is_buffered = member.has(Fact::FlushesOnClose);
        let is_held = member.has(Fact::ReleasesOnClose);
        if !is_buffered && !is_held && !member.has(Fact::FreesOnClose) {
            return Err(doubt(format!("closing {} may do more than free it", quote(text))));
        }
        self.is_buffered |= is_buffered;
        self.is_held |= is_held;
        self.keeps_contents |= member.has(Fact::Opens) && !member.has(Fact::Truncates);
        self.is_written |= member.has(Fact::Buffers);
        let class = receiver.map_or(Class::Unknown, |it| site.semantics.class_of(it));
        let is_traced = member.has(Fact::Wraps(Operand::This));
        let args = arguments(site, expr);
        if let Some(name) = overrider(site.project, class, member).filter(|_| !is_traced) {
            return Err(doubt(format!("{} may run the code of `{name}` instead", quote(text))));
        }
        let is_left_open = frame.depth == 0 && self.left_open == Some(expr)
            || leave_open::is_asked(site, member, args);
        for &fact in &member.facts {
            match fact {
                Fact::Wraps(_) if is_left_open && is_buffered => {
                    let reason =
                        format!("closing {} flushes a stream that it borrows", quote(text));
                    return Err(doubt(reason));
                }
                Fact::Wraps(_) if is_left_open => {}
                Fact::Wraps(operand) | Fact::Shares(operand) | Fact::Returns(operand) => {
                    let inner = operand_of(site, expr, operand);
                    self.trace(frame, inner.ok_or_else(|| not_ours(text))?)?;
                }
                Fact::Options(Operand::Arg(first)) => {
                    // Facts select an overload by position, which a named constant may not have.
                    let is_harmless = |arg: &&Arg| match arg.label {
                        Some(_) => is_data(site.project, site.semantics.type_of(arg.value)),
                        None => is_harmless_option(site, arg.value),
                    };
                    if let Some(option) = args.iter().skip(first.into()).find(|it| !is_harmless(it))
                    {
                        let option = quote(site.file.text(option.value));
                        return Err(doubt(format!("{option} may change what closing it does")));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Each result of `method` is new, and it keeps no hold on any.
    fn trace_factory(&mut self, frame: &Frame, call: ExprId, method: MethodId) -> Traced {
        let site = site_in(frame.site, method)?;
        let results = site.statements_in(site.body()).into_iter();
        let results = results.filter_map(|stmt| match site.file[stmt].kind {
            StmtKind::Return(value) => value,
            _ => None,
        });
        if site.project[method].is_iterator {
            return Err(not_ours(frame.site.file.text(call)));
        }
        self.trace_inside(frame, Some(call), &site, &results.collect::<Vec<_>>())
    }

    /// The object keeps to itself, and closing it only closes fields that hold what is ours.
    fn trace_object(&mut self, frame: &Frame, new: ExprId, class: TypeId) -> Traced {
        let (site, project) = (frame.site, frame.site.project);
        let label = quote(site.file.text(new));
        let fields = Closer::of(project, class);
        self.fields.extend(fields.iter().flat_map(Closer::touched));
        let mut callees = Callees::new(project, &self.fields);
        let escape = callees.escape_from_object(class, false);
        self.fields = callees.fields;
        if let Some((why, is_sure)) = escape {
            return Err(still_needed(&label, &why, is_sure));
        }
        if project.type_decl(class).kind != TypeKind::Class {
            return Err(doubt(format!("{label} is a struct, which `using` may copy")));
        }
        for closed in fields?.closed {
            let is_always_set = self.trace_field(frame, new, closed.field)?;
            if !is_always_set && !closed.tolerates_null {
                let name = project[closed.field].name;
                return Err(doubt(format!("closing {label} throws while `{name}` is null")));
            }
        }
        Ok(())
    }

    /// Traces all that `field` is given in the object that `new` makes. Says if it is never null.
    fn trace_field(
        &mut self,
        frame: &Frame,
        new: ExprId,
        field: FieldId,
    ) -> Result<bool, Objection> {
        let project = frame.site.project;
        let chosen = frame.site.semantics.target(new);
        let delegates = |method: MethodId| {
            let file = project.file(method.file);
            let mut exprs = project[method].body.into_iter().flat_map(|body| file.exprs_in(body));
            exprs.any(|it| matches!(file[it].kind, ExprKind::ConstructorCall { base: false, .. }))
        };
        let is_direct = matches!(chosen, Target::Method(method)
            if !delegates(method) && project.owner_of(method) == project.owner_of_field(field));
        let (mut is_set, mut is_reset) = (false, false);
        let assignments = assignments_to(project, field);
        for (method, value) in assignments.ok_or_else(|| not_ours(&project[field].name))? {
            let (kind, is_chosen) = (project[method].kind, chosen == Target::Method(method));
            if kind == MethodKind::Constructor && is_direct && !is_chosen {
                continue;
            }
            let site = Site::at(frame.site.analysis, method.file, value, frame.site.level)?;
            if !matches!(kind, MethodKind::Constructor | MethodKind::Initializer) {
                // The check of the class has followed the field, so only the value is left.
                is_reset |= is_null(&site, value);
                let inner =
                    Frame { site: &site, caller: None, layers: &Default::default(), ..*frame };
                self.trace(&Frame { depth: frame.depth + 1, ..inner }, value)?;
                check_is_inline(&site, value, &inner.layers.borrow())?;
                continue;
            }
            self.trace_inside(frame, is_chosen.then_some(new), &site, &[value])?;
            is_set |= site.enclosing(value).len() == 2
                && !may_give_null(&site, value)
                && (is_chosen || kind == MethodKind::Initializer);
        }
        Ok(is_set && !is_reset)
    }

    /// Traces `values` in the method of `site`, which must give them to its caller alone.
    fn trace_inside(
        &mut self,
        frame: &Frame,
        call: Option<ExprId>,
        site: &Site,
        values: &[ExprId],
    ) -> Traced {
        let (caller, layers) = (call.map(|call| (frame, call)), Default::default());
        let inner = Frame { site, caller, depth: frame.depth + 1, layers: &layers };
        let traced = values.iter().try_for_each(|&value| self.trace(&inner, value));
        let reach = self.follow(site, &map_of(site)?.body, layers.into_inner());
        self.is_written |= reach.write.is_some();
        let escapes = reach.losses();
        let Some(escape) = escapes.min_by_key(|escape| !escape.is_sure) else { return traced };
        if traced.is_err() && !escape.is_sure {
            return traced;
        }
        let label = format!("what `{}` opens", site.project[site.method].name);
        Err(still_needed(&label, &escape.why, escape.is_sure))
    }
}

/// Outside a constructor, a value that passes through a variable on its way to a field may have
/// gone elsewhere too.
pub(super) fn check_is_inline(site: &Site, value: ExprId, layers: &[ExprId]) -> Traced {
    match layers.iter().find(|&&layer| !site.contains(value, layer)) {
        Some(&layer) => {
            let code = quote(site.file.text(layer));
            Err(doubt(format!("{code} may have other holders besides its field")))
        }
        None => Ok(()),
    }
}

/// Plain data, or constants that the library facts list.
fn is_harmless_option(site: &Site, option: ExprId) -> bool {
    let is_described = site.semantics.library_member(option).is_some();
    match site.file[site.file.peel(option)].kind {
        ExprKind::Binary { op: BinaryOp::BitOr, left, right } => {
            is_harmless_option(site, left) && is_harmless_option(site, right)
        }
        ExprKind::Name(_) if is_described => true,
        ExprKind::Member { object, .. }
            if is_described && site.semantics.target(object) == Target::Type =>
        {
            true
        }
        _ => is_data(site.project, site.semantics.type_of(option)),
    }
}

fn arguments<'a>(site: &Site<'a>, call: ExprId) -> &'a [Arg] {
    match &site.file[call].kind {
        ExprKind::Call(call) => &call.args,
        ExprKind::New(new) => &new.args,
        _ => &[],
    }
}

/// A site in the body of `method` itself.
fn site_in<'a>(from: &Site<'a>, method: MethodId) -> Result<Site<'a>, Objection> {
    let (file, decl) = (from.project.file(method.file), &from.project[method]);
    let exprs = decl.body.map(|body| file.exprs_in(body)).unwrap_or_default();
    let is_own = |&expr: &ExprId| file.method_at(file.range(expr)) == Some(method.index);
    match exprs.into_iter().find(is_own).filter(|_| !decl.modifiers.has(Modifiers::NATIVE)) {
        Some(expr) => Ok(Site::at(from.analysis, method.file, expr, from.level)?),
        None => Err(doubt(format!("`{}` has no code to read", decl.name))),
    }
}
