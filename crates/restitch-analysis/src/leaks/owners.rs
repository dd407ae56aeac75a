//! Resources that an object keeps in a field, and leaves open when its life ends.

use enumset::EnumSet;
use restitch_ir::{MethodKind, Modifiers, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::signs;
use crate::flow::ResourceUses;
use crate::schedule::Bodies;
use crate::{
    Class, Convention, Event, Fault, FaultKind, FileId, LeakSign, MethodId, Project, Role, Step,
    Trait, TypeId,
};

pub(super) fn forgotten_fields(project: &Project, bodies: &Bodies, file: FileId) -> Vec<Fault> {
    let owning = bodies.results_in(file).flat_map(|(_, result)| &result.resources.owning);
    let mut owners: Vec<_> = owning.map(|&(field, ..)| project.owner_of_field(field)).collect();
    owners.sort_unstable();
    owners.dedup();
    let owners = owners.into_iter().filter_map(|class| Owner::read(project, bodies, class));
    owners.flat_map(|owner| owner.faults()).filter(|fault| fault.method.file == file).collect()
}

struct Owner<'a> {
    project: &'a Project,
    class: TypeId,
    /// Every body in the type's text, those of lambdas and nested types too.
    members: Vec<(MethodId, &'a ResourceUses)>,
    /// The methods that end the object's life, each with the fields that it closes.
    closers: Vec<(MethodId, FxHashSet<Name>)>,
}

impl<'a> Owner<'a> {
    /// `None` for a class of which some text was not read.
    fn read(project: &'a Project, bodies: &'a Bodies, class: TypeId) -> Option<Self> {
        let (mut members, mut callees) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for &(file, part) in &project[class].parts {
            let (tree, range) = (project.file(file), project.file(file)[part].range);
            if tree.methods.iter().any(|(_, decl)| decl.has_errors)
                || tree.inactive.iter().any(|&text| range.contains(text))
            {
                return None;
            }
            let is_inside =
                |method: MethodId| method.file == file && range.contains(project[method].range);
            let results = bodies.results_in(file).filter(|it| is_inside(it.0));
            members.extend(results.map(|(method, result)| (method, &result.resources)));
            for (caller, callee) in bodies.calls_in(file).filter(|it| is_inside(it.0)) {
                callees.entry(caller).or_default().push(callee);
            }
        }
        let closed_by = |closer: MethodId| {
            let (mut pending, mut reached) = (vec![closer], FxHashSet::from_iter([closer]));
            while let Some(method) = pending.pop() {
                pending.extend(
                    callees.get(&method).into_iter().flatten().filter(|&&it| reached.insert(it)),
                );
            }
            let own = members.iter().filter(|(method, _)| reached.contains(method));
            own.flat_map(|(_, uses)| uses.closed_fields.iter().copied()).collect()
        };
        let closers = project.methods_of(class).filter(|&it| ends_life(project, it));
        let closers = closers.map(|it| (it, closed_by(it))).collect();
        Some(Self { project, class, members, closers })
    }

    fn faults(&self) -> Vec<Fault> {
        let (project, mut faults) = (self.project, Vec::new());
        let all = |list: fn(&ResourceUses) -> &Vec<Name>| -> FxHashSet<Name> {
            self.members.iter().flat_map(|(_, uses)| list(uses)).copied().collect()
        };
        let (closed, shared) = (all(|it| &it.closed_fields), all(|it| &it.shared_fields));
        let mut seen = FxHashSet::default();
        for &(method, uses) in &self.members {
            for &(field, site, origin) in &uses.owning {
                let decl = &project[field];
                if project.owner_of_field(field) != self.class
                    || origin.contains(LeakSign::SeemsShared)
                    || !seen.insert(decl.name)
                {
                    continue;
                }
                let (closer, evidence) = match closed.contains(&decl.name) {
                    true => match self.lesser_closer(decl.name) {
                        Some(closer) => (Some(closer), LeakSign::OtherCloserCloses.into()),
                        None => continue,
                    },
                    false => {
                        let is_shared =
                            shared.contains(&decl.name) || !decl.modifiers.has(Modifiers::PRIVATE);
                        let (closer, evidence) = self.main_closer();
                        (closer, evidence | signs([(is_shared, LeakSign::SharedField)]))
                    }
                };
                // A timer that outlives its owner is not meant to.
                let evidence = evidence | LeakSign::InField | (origin - LeakSign::RunsOn);
                let range = project.file(method.file)[site].range;
                let closing = closer.map(|it| Step {
                    file: it.file,
                    range: project[it].name_range,
                    event: Event::OwnerCloses,
                });
                let acquired = Step { file: method.file, range, event: Event::Acquired };
                let trace = std::iter::once(acquired).chain(closing).collect();
                let kind = FaultKind::ForgottenField { field: decl.name, evidence };
                faults.push(Fault::new(kind, method, site, trace));
            }
        }
        faults
    }

    /// The method that should close the fields, and the evidence that it should.
    fn main_closer(&self) -> (Option<MethodId>, EnumSet<LeakSign>) {
        let best =
            self.closers.iter().max_by_key(|(it, closed)| (self.is_standard(*it), closed.len()));
        let Some((closer, closed)) = best else { return (None, LeakSign::NoCloser.into()) };
        let evidence = signs([
            (!self.is_standard(*closer), LeakSign::NamedCloser),
            (!closed.is_empty(), LeakSign::SiblingsClosed),
        ]);
        (Some(*closer), evidence)
    }

    /// Of `Dispose` and `DisposeAsync`, the one that closes other fields but not `field`, which the
    /// other closes.
    fn lesser_closer(&self, field: Name) -> Option<MethodId> {
        let is_async = |method: MethodId| self.project[method].name.contains("Async");
        let side = |wanted: bool| {
            self.closers.iter().filter(move |it| self.is_standard(it.0) && is_async(it.0) == wanted)
        };
        let closes = |wanted: bool| side(wanted).any(|(_, closed)| closed.contains(&field));
        let lacking = [true, false].into_iter().find(|&it| !closes(it) && closes(!it))?;
        side(lacking).find(|(_, closed)| !closed.is_empty()).map(|it| it.0)
    }

    /// Whether it is what try-with-resources or `using` runs, or a part of that such as `Dispose(bool)`.
    fn is_standard(&self, method: MethodId) -> bool {
        let name = self.project[method].name;
        self.project.has_trait(Class::Project(self.class), Trait::Closeable)
            && (name == "close" || name.starts_with("Dispose"))
    }
}

/// Whether the name or an annotation of `method` says that it ends the life of its object.
fn ends_life(project: &Project, method: MethodId) -> bool {
    let (decl, library) = (&project[method], project.library());
    let language = project.file(method.file).language();
    let is_named = library
        .names(Convention::Ends, decl.name.trim_end_matches("Core").trim_end_matches("Async"));
    decl.body.is_some()
        && decl.kind == MethodKind::Method
        && !decl.modifiers.has(Modifiers::STATIC)
        && (is_named
            || decl
                .annotations
                .iter()
                .any(|it| library.lists_annotation(language, Role::Teardown, it)))
}
