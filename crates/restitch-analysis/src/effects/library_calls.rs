//! Calls that library facts describe. The facts hold for the library's own code, so each operand
//! has to be shown to bring no other.

use restitch_ir::{Arg, ArgMode, CONSTRUCTOR, ExprId, ExprKind, FieldKind, Name};

use super::{Location, Reader, Unknown};
use crate::{Class, Fact, FieldId, LibraryMember, Operand, Target, Trait, Type};

impl Reader<'_> {
    pub(super) fn library_call(&mut self, expr: ExprId, member: &LibraryMember) {
        let owner = Class::Library(member.owner);
        let receiver = self.code.receiver(expr);
        if member.facts.iter().any(|&fact| is_about_threads(fact)) {
            self.unknown(Unknown::Interleaving);
        } else if member.has(Fact::CallsBack) || self.code.may_be_extension(expr) {
            self.unknown(Unknown::Dispatch);
        }
        match receiver {
            Some(receiver) if owner == self.code.basics().object => {
                return self.object_method(expr, receiver, member);
            }
            Some(receiver) if self.is_operator(member) => self.draw(receiver),
            Some(receiver) => self.call_on(receiver, member),
            // It is inherited, and `this` is of a subclass.
            None if self.code.project.is_subclass(Class::Project(self.code.owner), owner)
                || owner == self.code.basics().object && !self.has_qualifier(expr) =>
            {
                self.unknown(Unknown::Dispatch);
            }
            None => self.static_call(member),
        }
        self.apply(expr, member);
    }

    /// What `member` does to its arguments and to the receiver's elements, and whether it throws.
    fn apply(&mut self, expr: ExprId, member: &LibraryMember) {
        let (owner, receiver) = (Class::Library(member.owner), self.code.receiver(expr));
        let is_collection = self.project.has_trait(owner, Trait::Container)
            || self.project.is_subclass(owner, self.code.basics().iterable)
                && owner != self.code.basics().string
            || self.is_operator(member);
        if !member.has(Fact::Total) {
            self.may_throw();
            if self.project.may_set_culture() {
                self.read(Location::Outside);
            }
            if is_collection {
                self.compare_elements(receiver.unwrap_or(expr));
            }
        }
        for (position, arg) in self.arguments(expr).iter().enumerate() {
            let (value, operand) = (self.file.peel(arg.value), Operand::Arg(position as u8));
            if member.has(Fact::Dereferences(operand)) {
                self.dereference(value);
            }
            let is_sequence = !self
                .project
                .element_type(self.code.type_of(value), self.file.language())
                .is_unknown();
            match &self.file[value].kind {
                _ if arg.mode != ArgMode::Value || self.code.is_plain(value) => {}
                ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => {
                    self.pass_function(value, member)
                }
                ExprKind::Name(_) if self.code.target(value) == Target::Unknown => {
                    self.pass_function(value, member)
                }
                _ if is_collection && is_sequence => {
                    self.draw(value);
                    self.compare_elements(value);
                }
                // An operator takes functions and comparers, and a collection's method elements.
                _ if self.is_operator(member)
                    || member.has(Fact::Each)
                    || !self.is_element(receiver, value) && is_collection =>
                {
                    self.unknown(Unknown::Dispatch);
                }
                _ if is_collection => self.compare(self.code.type_of(value)),
                _ => self.hand_over(value),
            }
            let is_output = self.is_array(value) || receiver.is_none() && is_sequence;
            if is_output
                && !member.has(Fact::Pure)
                && !member.has(Fact::Fresh)
                && !self.code.is_plain(value)
            {
                self.write(Location::Contents(self.code.object(value)));
            }
        }
    }

    /// Whether `value` has the type of the keys, values or elements of `collection`.
    fn is_element(&self, collection: Option<ExprId>, value: ExprId) -> bool {
        let class = self.code.class_of(value);
        let kinds = collection.map_or(&[][..], |it| self.code.type_of(it).args());
        class != Class::Unknown
            && kinds.iter().any(|kind| self.project.is_subclass(class, kind.class))
    }

    fn call_on(&mut self, receiver: ExprId, member: &LibraryMember) {
        let is_pure = member.has(Fact::Pure);
        // Such as `System.out`.
        let is_the_runtimes = self.code.library_member(receiver).is_some()
            && matches!(self.file[receiver].kind, ExprKind::Member { .. })
            && self.code.receiver(receiver).is_none();
        if self.code.is_plain(receiver) {
            if !is_pure {
                self.unknown(Unknown::Unresolved);
            }
            return;
        } else if is_the_runtimes && !is_pure && member.returns.is_unknown() {
            return self.write_outside();
        }
        let (contents, is_stock) =
            (Location::Contents(self.code.object(receiver)), self.code.is_stock(receiver));
        self.read(contents);
        let is_view = member.has(Fact::View(Operand::This))
            || member.returns.class == self.code.basics().array;
        if !is_pure && !is_view {
            match is_stock || self.project.has_trait(self.code.class_of(receiver), Trait::Container)
            {
                true => self.write(contents),
                false => self.suspect(member.name.as_str(), Some(receiver)),
            }
        }
        if !is_stock {
            self.unknown(Unknown::Dispatch);
        }
    }

    fn write_outside(&mut self) {
        self.write(Location::Outside);
        if self.project.redirects_output() {
            self.unknown(Unknown::Dispatch);
        }
    }

    fn static_call(&mut self, member: &LibraryMember) {
        if member.has(Fact::Pure) {
            if !self.project.is_plain(&Class::Library(member.owner).into()) {
                self.read(Location::Outside);
            }
        } else if member.has(Fact::Fresh) {
        } else if member.returns.is_unknown() && !member.has(Fact::Fallible) {
            self.write_outside();
        } else {
            self.unknown(Unknown::Unresolved);
        }
    }

    /// `equals`, `hashCode`, `toString` and their like, which the receiver's class may override.
    fn object_method(&mut self, expr: ExprId, receiver: ExprId, member: &LibraryMember) {
        if member.returns.class == self.code.basics().string {
            self.print(receiver);
        } else if self.project.is_plain(&member.returns) && !self.code.is_plain(receiver) {
            self.compare(self.code.type_of(receiver));
        }
        // C# may choose an overload for the argument's own type.
        self.arguments(expr).iter().for_each(|arg| self.convert(self.code.type_of(arg.value)));
    }

    /// Draws the elements of `sequence`, and so runs every stage that it has put off. A null one
    /// has failed before that.
    pub(super) fn draw(&mut self, sequence: ExprId) {
        let sequence = self.file.peel(sequence);
        let stage = self.code.library_member(sequence).zip(self.code.receiver(sequence));
        if self.code.is_stock(sequence) {
            if !self.code.is_plain(sequence) {
                self.read(Location::Contents(self.code.object(sequence)));
            }
        } else if let Some((member, source)) = stage
            && (self.is_operator(member) || member.has(Fact::Pure))
            && matches!(member.returns.class, Class::Library(_))
        {
            if member.facts.iter().any(|&fact| is_about_threads(fact)) {
                self.unknown(Unknown::Interleaving);
            }
            // A stage that is not `total` may draw from sequences that its function returns.
            if member.has(Fact::Each)
                && member.returns.args().is_empty()
                && !member.has(Fact::Total)
            {
                self.unknown(Unknown::Dispatch);
            }
            self.draw(source);
            self.apply(sequence, member);
        } else if let Some(value) = self.code.earlier_value(sequence) {
            self.draw(value);
        } else {
            self.read(Location::Contents(self.code.object(sequence)));
            let at = std::mem::replace(&mut self.at, self.file.range(sequence));
            self.unknown(Unknown::Dispatch);
            self.at = at;
        }
    }

    /// Gives `member` a function to call. A key that it returns gets compared, a number unboxed.
    fn pass_function(&mut self, function: ExprId, member: &LibraryMember) {
        self.call_function(function);
        if !member.has(Fact::Total) {
            let result = match self.file[function].kind {
                ExprKind::Lambda(lambda) => self.code.lambda_result(lambda),
                _ => Type::UNKNOWN,
            };
            self.compare(&result);
        }
    }

    pub(super) fn call_function(&mut self, function: ExprId) {
        let (class, name, object) = match self.file[function].kind {
            ExprKind::Lambda(lambda) => {
                let Some(body) = self.file[lambda].body else { return };
                let effects = self.read_body(self.code, body.into(), self.file[lambda].range);
                return self.found = std::mem::take(&mut self.found).and(effects);
            }
            ExprKind::MethodRef { object, name } => {
                (self.code.class_of(object), name, Some(object))
            }
            ExprKind::Name(name) if self.code.target(function) == Target::Unknown => {
                (Class::Project(self.code.owner), name, None)
            }
            _ => return self.unknown(Unknown::Dispatch),
        };
        // An element may be null, and become the receiver or be unboxed.
        self.may_throw();
        match class {
            Class::Project(_) if !self.has_local_function(name) => self.call_namesakes(class, name),
            Class::Library(_) if self.project.is_plain(&class.into()) => {
                let library = self.project.library();
                let is_pure =
                    |member: &LibraryMember| member.has(Fact::Total) && member.has(Fact::Pure);
                let owners =
                    self.project.lineage(class).iter().filter_map(|it| {
                        if let Class::Library(id) = it { Some(*id) } else { None }
                    });
                let mut all = owners
                    .flat_map(|id| library.overloads(id, name))
                    .map(|&it| library.member(it))
                    .peekable();
                if all.peek().is_none() || !all.all(is_pure) {
                    self.unknown(Unknown::Unresolved);
                }
            }
            _ => {
                self.unknown(Unknown::Unresolved);
                self.suspect(
                    name.as_str(),
                    object.filter(|&it| self.code.target(it) != Target::Type),
                );
            }
        }
    }

    fn has_local_function(&self, name: Name) -> bool {
        let member = self.file[self.code.member.index].range;
        self.file
            .methods
            .iter()
            .any(|(_, it)| it.parent.is_some() && it.name == name && member.contains(it.range))
    }

    /// Every method of this name that an object of `class` has, as overloads are not told apart.
    fn call_namesakes(&mut self, class: Class, name: Name) {
        let project = self.project;
        let (mut is_found, owners) = (false, project.lineage(class).iter());
        for id in owners.filter_map(|it| if let Class::Project(id) = it { Some(*id) } else { None })
        {
            let is_component = |it: FieldId| project[it].kind == FieldKind::Component;
            is_found |= project.field_named(id, name).is_some_and(is_component);
            for &method in project.methods_named(id, name) {
                is_found = true;
                self.dispatch(class, method, &[]);
            }
        }
        if !is_found || name == CONSTRUCTOR || !project.is_fully_known(class) {
            self.unknown(Unknown::Unresolved);
        }
    }

    /// Whether `member` is a stage or the end of a LINQ query or a Java stream.
    fn is_operator(&self, member: &LibraryMember) -> bool {
        let owner = Class::Library(member.owner);
        owner == self.code.basics().iterable || self.project.has_trait(owner, Trait::Lazy)
    }

    fn has_qualifier(&self, expr: ExprId) -> bool {
        matches!(&self.file[expr].kind, ExprKind::Call(call) if call.receiver.is_some())
    }
}

impl<'a> Reader<'a> {
    fn arguments(&self, expr: ExprId) -> &'a [Arg] {
        match &self.file[expr].kind {
            ExprKind::Call(call) => &call.args,
            ExprKind::New(new) => &new.args,
            ExprKind::Index { args, .. } | ExprKind::ConstructorCall { args, .. } => args,
            _ => &[],
        }
    }
}

fn is_about_threads(fact: Fact) -> bool {
    use Fact::{Atomic, Blocks, Holds, Locks, Parallel, ReadLocks, Spawns, Unlocks};
    matches!(
        fact,
        Blocks | Spawns | Parallel | Locks(_) | ReadLocks(_) | Unlocks(_) | Holds(_) | Atomic(_)
    )
}
