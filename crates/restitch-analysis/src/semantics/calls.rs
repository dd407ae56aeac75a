//! Which method a call selects, and the type that it returns.

use restitch_ir::{
    Arg, ArgMode, CONSTRUCTOR, Call, ExprId, ExprKind, FieldKind, File, Literal, MethodDecl, Name,
    New, ParamMode, TypeRef,
};
use smallvec::SmallVec;

use super::exprs::Meaning;
use super::{Semantics, Target};
use crate::dialect::Dialect;
use crate::{Class, Fact, LibraryMemberId, LibraryTypeId, MethodId, Operand, Trait, Type};

/// How well an argument suits a parameter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    Maybe,
    Subtype,
    Exact,
}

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

impl Semantics<'_> {
    pub(super) fn read_call(&mut self, call: &Call) -> Meaning {
        let mut receiver = call.receiver.map(|object| self.read_receiver(object));
        if let (true, Some(ty)) = (call.conditional, &mut receiver)
            && ty.class == self.basics.nullable
        {
            *ty = ty.arg(0);
        }
        self.read_plain_args(&call.args);
        let (holder, target) = match receiver {
            Some(ty) => {
                let target = match self.find_method(&ty, call.name, &call.args) {
                    // Facts seldom list a member's overloads, so the arguments may fit none of them.
                    Some(Target::Library(_)) if self.has_rival_extension(ty.class, call) => {
                        Some(Target::Unknown)
                    }
                    found => found,
                };
                let target = target.or_else(|| self.find_extension(&ty, call));
                let of_object =
                    || self.find_method(&self.basics.object.into(), call.name, &call.args);
                (ty, target.or_else(of_object).unwrap_or_default())
            }
            None => self.find_unqualified(call),
        };
        self.read_dependent_args(&holder, target, &call.args);
        match target {
            Target::Library(member) => {
                self.library_meaning(&holder, member, &call.args, &call.type_args)
            }
            Target::Method(method) | Target::Extension(method) => {
                (self.result_of(&holder, method, call), target)
            }
            Target::Field(field) if !Dialect::of(self.file.language()).has_delegates => {
                (self.project.field_type(field), target)
            }
            _ => (Type::UNKNOWN, target),
        }
    }

    pub(super) fn read_new(&mut self, new: &New, expected: &Type) -> Meaning {
        let ty = match &new.ty {
            Some(written) => self.resolve(written),
            None if new.anonymous => Type::UNKNOWN,
            None => expected.clone(),
        };
        let target = self.read_construction(&ty, &new.args);
        for entry in &new.initializers {
            let member = entry.member.and_then(|name| self.find_field(&ty, name));
            self.read_expr(entry.value, &member.map(|(ty, _)| ty).unwrap_or_default());
        }
        (ty, target)
    }

    pub(super) fn read_construction(&mut self, ty: &Type, args: &[Arg]) -> Target {
        self.read_plain_args(args);
        let name = Name::from(CONSTRUCTOR);
        let target = match ty.class {
            Class::Project(owner) => {
                let described = self.described_member(owner, name, args);
                described.or_else(|| {
                    self.select(self.project.methods_named(owner, name), args, 0)
                        .map(Target::Method)
                })
            }
            Class::Library(owner) => self.select_library(owner, name, args).map(Target::Library),
            _ => None,
        };
        self.read_dependent_args(ty, target.unwrap_or_default(), args);
        target.unwrap_or_default()
    }

    pub(super) fn read_index(&mut self, object: ExprId, args: &[Arg]) -> Meaning {
        let holder = self.read_receiver(object);
        self.read_plain_args(args);
        self.read_dependent_args(&holder, Target::Unknown, args);
        // A range selects a slice, not an element.
        if args.iter().any(|arg| matches!(self.file[arg.value].kind, ExprKind::Unknown(_))) {
            return Meaning::default();
        }
        if holder.class == self.basics.array {
            return (holder.arg(0), Target::Unknown);
        }
        self.find_field(&holder, "this[]".into()).unwrap_or_default()
    }

    /// Lambdas and `out var` get their types from the method, so they wait until it is chosen.
    fn depends_on_callee(&self, arg: &Arg) -> bool {
        matches!(self.file[arg.value].kind, ExprKind::Lambda(_) | ExprKind::Declare(_))
    }

    fn read_plain_args(&mut self, args: &[Arg]) {
        for arg in args {
            if !self.depends_on_callee(arg) {
                self.read_expr(arg.value, &Type::UNKNOWN);
            }
        }
    }

    fn read_dependent_args(&mut self, holder: &Type, target: Target, args: &[Arg]) {
        for (position, arg) in args.iter().enumerate() {
            if !self.depends_on_callee(arg) {
                continue;
            }
            let mut expected = Type::UNKNOWN;
            match (target, &self.file[arg.value].kind) {
                (Target::Library(id), ExprKind::Lambda(lambda)) => {
                    let member = self.project.library().member(id);
                    if let (true, [param]) = (member.has(Fact::Each), &*self.file[*lambda].params) {
                        let element = self.project.element_type(holder, self.file.language());
                        self.declare(param.local, &element.or_else(|| holder.arg(0)));
                    }
                }
                (Target::Library(id), _) => {
                    let member = self.project.library().member(id);
                    if member.has(Fact::TryGet(Operand::Arg(position as u8))) {
                        let owner = self.project.upcast(holder, Class::Library(member.owner));
                        expected = owner
                            .and_then(|owner| owner.args().last().cloned())
                            .unwrap_or_default();
                    }
                }
                (Target::Method(method), ExprKind::Declare(_)) => {
                    let owner = Class::Project(self.project.owner_of(method));
                    expected = self.seen_through(
                        holder,
                        owner,
                        self.project.param_type(method, position),
                        &|_| None,
                    );
                }
                _ => {}
            }
            self.read_expr(arg.value, &expected);
        }
    }

    fn find_unqualified(&self, call: &Call) -> (Type, Target) {
        let local =
            self.local_functions.iter().rfind(|&&method| self.file[method].name == call.name);
        if let Some(&index) = local {
            return (Type::UNKNOWN, Target::Method(MethodId { index, ..self.member }));
        }
        let owners = self.enclosing_types().map(Class::Project);
        let holders = owners.chain(self.project.static_imports(self.member.file, call.name));
        let found = holders.chain([self.basics.object]).map(Type::from).find_map(|holder| {
            self.find_method(&holder, call.name, &call.args).map(|target| (holder, target))
        });
        found.unwrap_or_default()
    }

    /// `Some(Target::Unknown)` where the name is there but the overload cannot be told.
    fn find_method(&self, holder: &Type, name: Name, args: &[Arg]) -> Option<Target> {
        let project = self.project;
        let mut candidates = SmallVec::<[MethodId; 4]>::new();
        let mut described = None;
        for &class in project.lineage(holder.class) {
            match class {
                Class::Project(owner) => {
                    let declared = project.methods_named(owner, name);
                    if !declared.is_empty()
                        && candidates.is_empty()
                        && let Some(target) = self.described_member(owner, name, args)
                    {
                        return Some(target);
                    }
                    let is_plain = |arg: &Arg| {
                        arg.label.is_none()
                            && arg.mode == ArgMode::Value
                            && self.class_of(arg.value) != Class::Unknown
                    };
                    let classes = args.iter().map(|arg| self.class_of(arg.value));
                    if let Some(method) = project.exact_overload(owner, name, classes)
                        && candidates.is_empty()
                        && args.iter().all(is_plain)
                    {
                        return Some(Target::Method(method));
                    }
                    let nearer = candidates.len();
                    for &method in declared {
                        if !candidates[..nearer]
                            .iter()
                            .any(|&other| self.same_parameters(method, other))
                        {
                            candidates.push(method);
                        }
                    }
                }
                Class::Library(owner) if described.is_none() => {
                    described = self.select_library(owner, name, args)
                }
                _ => {}
            }
        }
        if let Some(method) = self.select(&candidates, args, 0) {
            return Some(Target::Method(method));
        }
        if candidates.iter().any(|&method| self.fit(method, args, 0).is_some()) {
            return Some(Target::Unknown);
        }
        described.map(Target::Library).or_else(|| self.find_callable_field(holder, name, args))
    }

    /// A C# delegate or event, or the accessor of a Java record's component.
    fn find_callable_field(&self, holder: &Type, name: Name, args: &[Arg]) -> Option<Target> {
        let (_, target @ Target::Field(field)) = self.find_field(holder, name)? else {
            return None;
        };
        let is_accessor = self.project[field].kind == FieldKind::Component && args.is_empty();
        let class = self.project.field_type(field).class;
        let is_delegate = self.project[field].kind == FieldKind::Event
            || self.project.has_trait(class, Trait::Delegate);
        (if Dialect::of(self.file.language()).has_delegates { is_delegate } else { is_accessor })
            .then_some(target)
    }

    /// Library facts about one of the project's own types stand in for its code.
    fn described_member(&self, owner: crate::TypeId, name: Name, args: &[Arg]) -> Option<Target> {
        let twin =
            self.project.library().find(self.file.language(), self.project[owner].qualified)?;
        self.select_library(twin, name, args).map(Target::Library)
    }

    fn has_rival_extension(&self, receiver: Class, call: &Call) -> bool {
        let is_static = call.receiver.is_some_and(|it| self.target(it) == Target::Type);
        let mut rivals = self.project.extensions_of(receiver, call.name);
        !is_static && rivals.any(|method| self.fit(method, &call.args, 1).is_some())
    }

    fn find_extension(&self, receiver: &Type, call: &Call) -> Option<Target> {
        let fit = |method| self.fit_type(receiver.class, self.project.param_type(method, 0).class);
        let all = self.project.extensions(call.name).iter().copied();
        let best = all.clone().map(fit).max().filter(|&best| best > Fit::No)?;
        let candidates: SmallVec<[MethodId; 4]> =
            all.filter(|&method| fit(method) == best).collect();
        let method = self.select(&candidates, &call.args, 1)?;
        // An unknown receiver may have an instance method of this name, which would win.
        let is_certain = best > Fit::Maybe
            || self.project.is_fully_known(receiver.class)
            || matches!(self.project.param_type(method, 0).class, Class::Variable(_));
        Some(if is_certain { Target::Extension(method) } else { Target::Unknown })
    }

    fn same_parameters(&self, a: MethodId, b: MethodId) -> bool {
        let names = |method: MethodId| {
            let file = self.project.file(method.file);
            let written =
                file[method.index].params.iter().map(|param| file[param.local].ty.as_ref());
            written.map(|ty| ty.map(|ty| (ty.name, ty.array_depth)))
        };
        names(a).eq(names(b)) || self.project.overriders(a) == [b]
    }

    /// The one candidate that fits at least as well as every other, argument by argument.
    fn select(&self, candidates: &[MethodId], args: &[Arg], skipped: usize) -> Option<MethodId> {
        let fitting: SmallVec<[_; 4]> =
            candidates.iter().filter_map(|&m| Some((m, self.fit(m, args, skipped)?))).collect();
        let beats = |a: &[Fit], b: &[Fit]| a != b && a.iter().zip(b).all(|(a, b)| a >= b);
        let best = fitting.iter().find(|(method, fits)| {
            fitting.iter().all(|(other, other_fits)| {
                other == method
                    || beats(fits, other_fits)
                        && !self.differ_where_unknown([*method, *other], fits, skipped)
            })
        });
        best.map(|&(method, _)| method)
    }

    /// Whether an argument of unknown type may decide between the two.
    fn differ_where_unknown(&self, pair: [MethodId; 2], fits: &[Fit], skipped: usize) -> bool {
        let is_variadic = |method: MethodId| {
            self.project[method].params.iter().any(|p| p.mode == ParamMode::Variadic)
        };
        let differs = |at| {
            let [a, b] = pair.map(|method| self.project.param_type(method, at + skipped).class);
            a != b
        };
        let of_arguments = &fits[..fits.len() - 1];
        !pair.into_iter().any(is_variadic)
            && of_arguments.iter().enumerate().any(|(at, &fit)| fit == Fit::Maybe && differs(at))
    }

    /// The fit of each argument, and last whether the counts agree.
    fn fit(&self, method: MethodId, args: &[Arg], skipped: usize) -> Option<SmallVec<[Fit; 8]>> {
        let (file, decl) = (self.project.file(method.file), &self.project[method]);
        let mut fits = SmallVec::from_elem(Fit::No, args.len());
        let mut counts_agree = Fit::Exact;
        for (position, param) in decl.params.iter().enumerate().skip(skipped) {
            let given = argument_for(file, decl, args, skipped, position);
            if param.mode == ParamMode::Variadic {
                fits[given.unwrap_or(args.len())..].fill(Fit::Maybe);
                counts_agree = Fit::Maybe;
            } else if let Some(at) = given {
                let by_reference = matches!(param.mode, ParamMode::Out | ParamMode::Ref);
                if by_reference != (args[at].mode != ArgMode::Value) {
                    return None;
                }
                fits[at] = self
                    .fit_argument(args[at].value, self.project.param_type(method, position).class);
            } else if param.default.is_some() {
                counts_agree = Fit::Subtype;
            } else {
                return None;
            }
        }
        fits.push(counts_agree);
        (!fits.contains(&Fit::No)).then_some(fits)
    }

    fn fit_argument(&self, arg: ExprId, param: Class) -> Fit {
        let takes_no_reference = self.project.has_trait(param, Trait::Value);
        match self.file[arg].kind {
            ExprKind::Literal(Literal::Null) if takes_no_reference => Fit::No,
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. }
                if takes_no_reference || param == self.basics.string =>
            {
                Fit::No
            }
            _ => self.fit_type(self.class_of(arg), param),
        }
    }

    fn fit_type(&self, arg: Class, param: Class) -> Fit {
        let project = self.project;
        let is_open = |class| matches!(class, Class::Unknown | Class::Variable(_));
        let is_number = |class| {
            project.has_trait(class, Trait::Value) || project.has_trait(class, Trait::Boxed)
        };
        let is_leaf =
            |class| is_number(class) || class == self.basics.string || class == self.basics.array;
        let may_convert = |class| {
            matches!(class, Class::Project(_)) && Dialect::of(self.file.language()).has_conversions
        };
        match (arg, param) {
            _ if is_open(arg) || is_open(param) => Fit::Maybe,
            _ if arg == param => Fit::Exact,
            _ if project.is_subclass(arg, param) => Fit::Subtype,
            _ if param == self.basics.object || (is_number(arg) && is_number(param)) => Fit::Maybe,
            _ if project.is_fully_known(arg) && !is_leaf(param) => Fit::No,
            _ if may_convert(arg) || may_convert(param) => Fit::Maybe,
            (Class::Library(_), Class::Project(_)) => Fit::No,
            _ if is_leaf(param) => Fit::No,
            (_, Class::Library(_) | Class::Foreign(_))
                if arg == self.basics.string
                    && project
                        .class_name(param)
                        .is_some_and(|name| name.ends_with("Exception") || name == "Throwable") =>
            {
                Fit::No
            }
            _ => Fit::Maybe,
        }
    }

    pub(super) fn select_library(
        &self,
        owner: LibraryTypeId,
        name: Name,
        args: &[Arg],
    ) -> Option<LibraryMemberId> {
        let library = self.project.library();
        library.overloads(owner, name).iter().copied().find(|&id| {
            let selector = &library.member(id).selector;
            let accepts = |(&wanted, arg): (&Class, &Arg)| {
                wanted == Class::Unknown
                    || self.project.is_subclass(self.class_of(arg.value), wanted)
            };
            // `text.IsNullOrEmpty()` is someone's extension, and not `string.IsNullOrEmpty(text)`.
            let lacks_operand =
                args.is_empty() && library.member(id).has(Fact::TrueIfNull(Operand::Arg(0)));
            !lacks_operand
                && selector.arity.is_none_or(|arity| arity == args.len())
                && selector.leading.len() <= args.len()
                && selector.leading.iter().zip(args).all(accepts)
                && selector.constant.is_none_or(|(at, wanted)| {
                    matches!(self.file[args[at].value].kind,
                        ExprKind::Member { name, .. } | ExprKind::Name(name) if name == wanted)
                })
                && selector.prefix.is_none_or(|prefix| {
                    let literal = self.file.text(args[0].value).strip_prefix('"');
                    literal.is_some_and(|text| text.starts_with(prefix.as_str()))
                })
        })
    }

    pub(super) fn library_meaning(
        &self,
        holder: &Type,
        id: LibraryMemberId,
        args: &[Arg],
        type_args: &[TypeRef],
    ) -> Meaning {
        let member = self.project.library().member(id);
        let first = || args.first().map(|arg| self.type_of(arg.value).clone()).unwrap_or_default();
        let of_call = |name: Name| match name.as_str() {
            "Self" => Some(holder.clone()),
            "A0" => Some(first()),
            "E0" => Some(self.project.element_type(&first(), self.file.language())),
            "R" => type_args.last().map(|written| self.resolve(written)).or_else(|| {
                args.iter().rev().find_map(|arg| match &self.file[arg.value].kind {
                    ExprKind::Lambda(lambda) => self.results.get(lambda).cloned(),
                    ExprKind::TypeOf(written) => Some(self.resolve(written)),
                    _ => None,
                })
            }),
            _ => None,
        };
        let ty = self.seen_through(
            holder,
            Class::Library(member.owner),
            member.returns.clone(),
            &of_call,
        );
        (ty, Target::Library(id))
    }

    fn result_of(&self, holder: &Type, method: MethodId, call: &Call) -> Type {
        let decl = &self.project[method];
        let of_call = |name: Name| {
            let position = decl.type_params.iter().position(|&param| param == name)?;
            let written = call.type_args.get(position).map(|written| self.resolve(written));
            let inferred = || {
                let is_variable = |&at: &usize| {
                    self.project.param_type(method, at).class == Class::Variable(name)
                };
                let at = (0..decl.params.len()).find(is_variable)?;
                let skipped = usize::from(
                    decl.params.len() > call.args.len()
                        && decl.params[0].mode == ParamMode::Extension,
                );
                let given = at
                    .checked_sub(skipped)
                    .map_or(call.receiver, |at| call.args.get(at).map(|arg| arg.value))?;
                Some(self.type_of(given).clone())
            };
            Some(written.or_else(inferred).unwrap_or_default())
        };
        let owner = Class::Project(self.project.owner_of(method));
        self.seen_through(holder, owner, self.project.return_type(method), &of_call)
    }

    /// The type `declared` of a member of `owner`, with the type arguments of `holder` filled in.
    pub(super) fn seen_through(
        &self,
        holder: &Type,
        owner: Class,
        declared: Type,
        of_call: &dyn Fn(Name) -> Option<Type>,
    ) -> Type {
        if !declared.has_variables() {
            return declared;
        }
        let owner = self.project.upcast(holder, owner).unwrap_or_default();
        declared.substitute(&|name| {
            of_call(name).or_else(|| self.project.argument(&owner, name)).unwrap_or_default()
        })
    }
}
