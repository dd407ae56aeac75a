//! Faults that show only when the methods of a class are compared.

use restitch_ir::{ExprId, ExprKind, FieldKind, Literal, MethodKind, Modifiers};

use crate::flow::{FieldUsage, is_ending};
use crate::schedule::Bodies;
use crate::{
    Class, Event, Fault, FaultKind, FieldId, MethodId, NullCause, NullUse, Project, Step, Trait,
    TypeId,
};

struct Members<'a> {
    project: &'a Project,
    owner: TypeId,
    /// Every body in the type's text, those of lambdas and nested types too.
    bodies: Vec<(MethodId, &'a FieldUsage)>,
}

pub(crate) fn of_type(project: &Project, bodies: &Bodies, owner: TypeId) -> Vec<Fault> {
    if project.fields_of(owner).next().is_none() {
        return Vec::new();
    }
    let mut members = Members { project, owner, bodies: Vec::new() };
    for &(file, part) in &project[owner].parts {
        let (tree, range) = (project.file(file), project.file(file)[part].range);
        if tree.methods.iter().any(|(_, decl)| decl.has_errors)
            || tree.inactive.iter().any(|&text| range.contains(text))
        {
            return Vec::new();
        }
        for (method, result) in
            bodies.results_in(file).filter(|&(method, _)| range.contains(project[method].range))
        {
            members.bodies.push((method, &result.fields));
        }
    }
    let mut faults = members.forgotten_fields();
    faults.extend(project.fields_of(owner).flat_map(|field| members.optional_field(field)));
    faults
}

impl Members<'_> {
    fn forgotten_fields(&self) -> Vec<Fault> {
        let project = self.project;
        let closes = |&method: &MethodId| {
            let decl = &project[method];
            decl.body.is_some()
                && ["close", "Dispose", "DisposeAsync"].contains(&decl.name.as_str())
        };
        let is_closeable = project.has_trait(Class::Project(self.owner), Trait::Closeable);
        let Some(closer) =
            project.methods_of(self.owner).filter(closes).last().filter(|_| is_closeable)
        else {
            return Vec::new();
        };
        let mut faults = Vec::new();
        for (method, &(field, site)) in self.all(|usage| &usage.owning) {
            let decl = &project[field];
            let is_released =
                self.bodies.iter().any(|(_, usage)| usage.released.contains(&decl.name));
            let is_reported = faults
                .iter()
                .any(|fault: &Fault| fault.kind == FaultKind::ForgottenField { field: decl.name });
            if decl.modifiers.has(Modifiers::PRIVATE)
                && project.owner_of_field(field) == self.owner
                && !is_released
                && !is_reported
            {
                let closing = Step {
                    file: closer.file,
                    range: project[closer].name_range,
                    event: Event::OwnerCloses,
                };
                let trace = vec![self.step(method, site, Event::Acquired), closing];
                faults.push(Fault {
                    kind: FaultKind::ForgottenField { field: decl.name },
                    method,
                    site,
                    trace,
                });
            }
        }
        faults
    }

    /// Most methods that use the field test it first, nothing guarantees it, and one does not test.
    fn optional_field(&self, field: FieldId) -> Vec<Fault> {
        let project = self.project;
        let uses = |list: fn(&FieldUsage) -> &Vec<(FieldId, ExprId)>| {
            let mut found: Vec<_> = self
                .all(list)
                .filter(|(_, used)| used.0 == field)
                .map(|(method, used)| (method, used.1))
                .collect();
            found.dedup_by_key(|&mut (method, _)| method);
            found
        };
        let mut unguarded = uses(|usage| &usage.unguarded);
        if unguarded.is_empty() {
            return Vec::new();
        }
        // Clean-up and logging test for null out of habit.
        let mut guarded = uses(|usage| &usage.guarded);
        guarded.retain(|&(method, test)| {
            let decl = &project[method];
            decl.kind != MethodKind::Finalizer
                && decl.returns.is_none()
                && !project.file(method.file).text(test).contains("==")
                && !is_ending(&decl.name, true)
                && !["toString", "ToString", "hashCode", "equals"].contains(&decl.name.as_str())
        });
        if guarded.len() < unguarded.len() || !self.is_optional(field) {
            return Vec::new();
        }
        unguarded.retain(|&(method, _)| {
            project[method].modifiers.has(Modifiers::PUBLIC)
                && project[method].kind == MethodKind::Method
        });
        let fault = |(method, site)| {
            let expected = self.step(guarded[0].0, guarded[0].1, Event::ExpectedNull);
            let kind = FaultKind::Null {
                cause: NullCause::OptionalField,
                origin: site,
                usage: NullUse::Dereference,
            };
            Fault {
                kind,
                method,
                site,
                trace: vec![expected, self.step(method, site, Event::Dereferenced)],
            }
        };
        unguarded.into_iter().map(fault).collect()
    }

    /// No constructor sets it, and it gets nothing but null and what callers hand in. A field that
    /// the class fills itself, or whose class has a base, follows a life cycle, which tests in some methods do not contradict.
    fn is_optional(&self, field: FieldId) -> bool {
        let (project, decl) = (self.project, &self.project[field]);
        let mut is_set_by_callers =
            decl.kind == FieldKind::AutoProperty && !decl.modifiers.has(Modifiers::FINAL);
        for &(file, part) in &project[self.owner].parts {
            let tree = project.file(file);
            for (_, expr) in
                tree.exprs.iter().filter(|(_, expr)| tree[part].range.contains(expr.range))
            {
                let ExprKind::Assign { target, value, .. } = expr.kind else { continue };
                let (ExprKind::Name(name) | ExprKind::Member { name, .. }) = tree[target].kind
                else {
                    continue;
                };
                if name != decl.name {
                    continue;
                }
                let setter = tree
                    .method_at(expr.range)
                    .map(|method| &tree[method])
                    .filter(|m| m.kind != MethodKind::Constructor);
                match tree[tree.peel(value)].kind {
                    ExprKind::Literal(Literal::Null) => {}
                    ExprKind::Local(local)
                        if setter.is_some_and(|m| m.params.iter().any(|p| p.local == local)) =>
                    {
                        is_set_by_callers = true
                    }
                    _ => return false,
                }
            }
        }
        let is_class = |above: &Class| match *above {
            Class::Project(id) => project.type_decl(id).kind == restitch_ir::TypeKind::Class,
            _ => false,
        };
        let has_base_class = project.lineage(Class::Project(self.owner))[1..].iter().any(is_class);
        is_set_by_callers
            && !has_base_class
            && decl.annotations.iter().all(|annotation| annotation.name.contains("Null"))
    }

    fn all<T: 'static>(
        &self,
        list: fn(&FieldUsage) -> &Vec<T>,
    ) -> impl Iterator<Item = (MethodId, &T)> {
        self.bodies
            .iter()
            .flat_map(move |&(method, usage)| list(usage).iter().map(move |item| (method, item)))
    }

    fn step(&self, method: MethodId, expr: ExprId, event: Event) -> Step {
        Step { file: method.file, range: self.project.file(method.file)[expr].range, event }
    }
}
