//! How a type is closed, and the code that does it.

use restitch_analysis::{Class, Fact, LibraryMember, Lifetime, Operand, Project, Target, Trait};
use restitch_core::{Declined, Language, Unproven};
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Name, StmtId, StmtKind};

use super::closer::{only_closes, standard_closer};
use super::values::{alternatives, operand_of};
use crate::edit::Patch;
use crate::site::{Proof, Site};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// Closing it changes nothing that the program can see.
    Reads,
    /// Closing it may write what is still buffered.
    Writes,
    Other,
}

pub(super) struct Release {
    pub(super) method: Name,
    /// The pool whose `method` takes it back, if it is not closed by a method of its own.
    pub(super) pool: Option<String>,
    /// It can stand in try-with-resources or `using`.
    pub(super) is_scoped: bool,
    pub(super) is_async: bool,
    /// A second call does no harm.
    pub(super) is_idempotent: bool,
    pub(super) access: Access,
    /// The simple names of the checked exceptions that the call may throw.
    thrown: Vec<Name>,
    /// The one that a `catch` can name without being refused as unreachable.
    catchable: &'static str,
}

impl Release {
    pub(super) fn of(
        site: &Site,
        class: Class,
        acquisition: ExprId,
        lifetime: &Lifetime,
    ) -> Result<Self, Declined> {
        let project = site.project;
        let standard = standard_closer(site.file.language());
        let lender = lender(site, acquisition)?;
        // Executors became closeable in Java 19, with a `close` that waits for their tasks.
        let is_closeable = project.has_trait(class, Trait::Closeable)
            && lender.is_none()
            && !(project.has_trait(class, Trait::Releasable)
                && other_closer(project, class).is_some_and(|it| it != standard));
        let is_guess = matches!(class, Class::Unknown | Class::Compiled(_) | Class::Foreign(_))
            && !project.has_trait(class, Trait::Releasable);
        let method = match is_closeable || is_guess {
            _ if lender.is_some() => lender.map(|(_, method)| method),
            true => Some(standard),
            false => other_closer(project, class),
        };
        let Some(mut method) = method else {
            let name = project.class_name(class).unwrap_or_default();
            return Err(Declined::because(format!(
                "it is held as `{name}`, which cannot be closed"
            )));
        };
        let is_async = closes_asynchronously(site, class, lifetime)?;
        if is_async {
            method = "DisposeAsync".into();
        }
        let (thrown, catchable) = match site.file.language() {
            Language::Java => thrown_by(project, class, method),
            Language::CSharp => (Vec::new(), ""),
        };
        Ok(Self {
            method,
            pool: lender.map(|(pool, _)| site.file.text(pool).to_owned()),
            is_scoped: match site.file.language() {
                _ if lender.is_some() => false,
                Language::Java => is_closeable && site.version() >= 7,
                Language::CSharp => is_closeable || is_guess,
            },
            is_async,
            is_idempotent: matches!(class, Class::Library(_)) && is_closeable,
            access: access(site, class, acquisition),
            thrown,
            catchable,
        })
    }

    pub(super) fn throws_checked(&self) -> bool {
        !self.thrown.is_empty()
    }

    /// Whether a plain call compiles in the place of `stmt`.
    pub(super) fn compiles_at(&self, site: &Site, stmt: StmtId) -> bool {
        let file = site.file;
        let method = site.method_of(stmt).map(|method| &file[method]);
        let mut annotations = method.iter().flat_map(|method| &method.annotations);
        // Lombok lets any exception out of such a method.
        if annotations.any(|it| it.name == "SneakyThrows" && it.arguments.is_empty()) {
            return true;
        }
        let mut handled: Vec<_> = method.iter().flat_map(|method| &method.throws).collect();
        for outer in site.enclosing(stmt) {
            if let StmtKind::Try(parts) = &file[outer].kind
                && file.range(stmt).end <= file.range(parts.body).end
            {
                handled.extend(parts.catches.iter().flat_map(|catch| &catch.types));
            }
        }
        self.thrown.iter().all(|thrown| {
            let mut names = handled.iter().filter_map(|ty| ty.name.rsplit('.').next());
            names.any(|name| [thrown.as_str(), "Exception", "Throwable"].contains(&name))
        })
    }

    /// `name.close();`, guarded if it may be null.
    pub(super) fn call(&self, patch: &Patch, site: &Site, name: &str, may_be_null: bool) -> String {
        if let Some(pool) = &self.pool {
            let call = format!("{pool}.{};", patch.layout.call(&self.method, name));
            return guarded(patch, name, may_be_null, call);
        }
        let method = patch.layout.call(&self.method, "");
        if may_be_null && !self.is_async && has_null_conditional(site) {
            return format!("{name}?.{method};");
        }
        let call = format!("{}{name}.{method};", if self.is_async { "await " } else { "" });
        guarded(patch, name, may_be_null, call)
    }

    /// The same for a place where `stmt` stands, with a handler for the checked exception if
    /// nothing there has one. `in_passing` says that a failure to close is of no interest.
    pub(super) fn statement(
        &self,
        patch: &mut Patch,
        site: &Site,
        at: StmtId,
        (name, may_be_null): (&str, bool),
        in_passing: bool,
    ) -> (String, Proof) {
        if self.compiles_at(site, at) {
            return (self.call(patch, site, name, may_be_null), Ok(()));
        }
        let (variable, handler, caveat) = if self.access == Access::Reads {
            let note = "// It was only read from, so nothing is lost.";
            (patch.fresh_name(&["ignored"]), note.to_owned(), Ok(()))
        } else if in_passing {
            let note = "// Only reached after another failure, which must not be hidden.";
            (patch.fresh_name(&["ignored"]), note.to_owned(), Ok(()))
        } else {
            let variable = patch.fresh_name(&["e", "ex", "failure"]);
            let handler = self.rethrow(patch, site, &variable);
            (
                variable,
                handler,
                Err(Unproven::because(
                    "a failure to close it is now thrown as an unchecked exception",
                )),
            )
        };
        let attempt = self.attempt(patch, site, name, &variable, &handler);
        (guarded(patch, name, may_be_null, attempt), caveat)
    }

    /// Throws the caught `variable` as an unchecked exception.
    pub(super) fn rethrow(&self, patch: &mut Patch, site: &Site, variable: &str) -> String {
        let unchecked = match self.catchable == "java.io.IOException" && site.version() >= 8 {
            true => patch.spell_named("java.io.UncheckedIOException"),
            false => "IllegalStateException".to_owned(),
        };
        format!("throw new {unchecked}({variable});")
    }

    /// `try { name.close(); } catch (IOException variable) { handler }`
    pub(super) fn attempt(
        &self,
        patch: &mut Patch,
        site: &Site,
        name: &str,
        variable: &str,
        handler: &str,
    ) -> String {
        let caught = patch.spell_named(self.catchable);
        let header = patch.layout.header("catch", &format!("{caught} {variable}"));
        let call = self.call(patch, site, name, false);
        patch.layout.block("try", &call) + &patch.layout.clause(&header, handler)
    }

    /// `try`, `using` or `await using`.
    pub(super) fn keyword(&self, site: &Site) -> &'static str {
        match (site.file.language(), self.is_async) {
            (Language::Java, _) => "try",
            (Language::CSharp, false) => "using",
            (Language::CSharp, true) => "await using",
        }
    }
}

/// Whether the file may use `?.`.
pub(super) fn has_null_conditional(site: &Site) -> bool {
    match site.file.language() {
        Language::Java => false,
        Language::CSharp => site.version() >= 6,
    }
}

pub(super) fn guarded(patch: &Patch, name: &str, may_be_null: bool, code: String) -> String {
    match may_be_null {
        true => patch.layout.branch(&patch.layout.header("if", &format!("{name} != null")), &code),
        false => code,
    }
}

/// The pool that `acquisition` borrows from, and its method that takes the object back.
fn lender(site: &Site, acquisition: ExprId) -> Result<Option<(ExprId, Name)>, Declined> {
    let acquisition = site.file.peel(acquisition);
    let member = site.semantics.library_member(acquisition).filter(|it| it.has(Fact::Opens));
    let Some((member, pool)) = member.zip(operand_of(site, acquisition, Operand::This)) else {
        return Ok(None);
    };
    let takes_back =
        |it: &&LibraryMember| it.has(Fact::Closes(Operand::Arg(0))) && !it.has(Fact::Consumes);
    let method = site.project.library().members_of(member.owner).find(takes_back);
    let is_lent = !site.project.has_trait(member.result_class(), Trait::Closeable)
        && site.semantics.target(pool) != Target::Type;
    match method.filter(|_| is_lent) {
        Some(_) if !site.is_effect_free(pool) => {
            Err(Declined::because("the pool that it comes from has no name to give it back to"))
        }
        method => Ok(method.map(|it| (pool, it.name))),
    }
}

/// The method of a library type, such as `Deflater.end`, that releases it in place of `close`.
fn other_closer(project: &Project, class: Class) -> Option<Name> {
    let mut members = project.described_members(class);
    members.find(|it| only_closes(it) && it.result_class() == Class::Unknown).map(|it| it.name)
}

fn closes_asynchronously(site: &Site, class: Class, lifetime: &Lifetime) -> Result<bool, Declined> {
    let (project, file) = (site.project, site.file);
    if !project.is_a(class, "System.IAsyncDisposable") {
        return Ok(false);
    }
    let method = &file[site.method.index];
    let in_lock =
        site.enclosing(site.expr).iter().any(|&s| matches!(file[s].kind, StmtKind::Lock { .. }));
    let is_top_level = method.kind == MethodKind::Method && method.name_range.is_empty();
    let can_await = (method.modifiers.has(Modifiers::ASYNC) || is_top_level) && !in_lock;
    if !project.is_a(class, "System.IDisposable") {
        let reason = "it can only be disposed asynchronously, and this code cannot await";
        return if can_await { Ok(true) } else { Err(Declined::because(reason)) };
    }
    let is_async_close = |&close: &ExprId| matches!(&file[close].kind, ExprKind::Call(call) if call.name == "DisposeAsync");
    let is_habit = lifetime.closes.is_empty() && file.source.text().contains("await using");
    Ok(can_await && (lifetime.closes.iter().any(is_async_close) || is_habit && site.runtime() >= 3))
}

/// What `method` may throw by its nearest declaration, and the exception to catch for it.
fn thrown_by(project: &Project, class: Class, method: Name) -> (Vec<Name>, &'static str) {
    const ANY: &str = "java.lang.Exception";
    let known = |qualified: &'static str| {
        (vec![Name::from(qualified.rsplit('.').next().unwrap_or(qualified))], qualified)
    };
    for &above in project.lineage(class) {
        let Class::Project(owner) = above else { continue };
        let mut declared = project.methods_named(owner, method).iter().map(|&id| &project[id]);
        let Some(declared) = declared.find(|declared| declared.params.is_empty()) else { continue };
        let names = declared.throws.iter().filter_map(|ty| ty.name.rsplit('.').next());
        return match &names.collect::<Vec<_>>()[..] {
            ["IOException"] => known("java.io.IOException"),
            ["SQLException"] => known("java.sql.SQLException"),
            names => (names.iter().map(|&name| Name::from(name)).collect(), ANY),
        };
    }
    match project.close_throws(class).as_deref() {
        _ if method != "close" => (Vec::new(), ANY),
        Some([]) => (Vec::new(), ANY),
        Some(&[thrown]) => {
            // Outside the JDK, the project may have another version of the type than the index.
            let library = project.lineage(class).iter().find(|it| !matches!(it, Class::Project(_)));
            let name = library.and_then(|&it| project.qualified_name(it));
            let thrown = project.qualified_name(thrown).map_or(ANY, |it| it.as_str());
            (
                known(thrown).0,
                if name.is_some_and(|it| it.starts_with("java")) { thrown } else { ANY },
            )
        }
        _ => known(ANY),
    }
}

fn access(site: &Site, class: Class, acquisition: ExprId) -> Access {
    let has = |wanted| site.project.has_trait(class, wanted);
    let only_frees =
        |it| site.semantics.library_member(it).is_some_and(|it| it.has(Fact::FreesOnClose));
    // .NET has one type of stream for both ways, so it matters how it was opened.
    let is_opened_to_read = match site.file.language() {
        Language::Java => false,
        Language::CSharp => alternatives(site, acquisition).into_iter().all(only_frees),
    };
    if has(Trait::Input) || has(Trait::Output) && is_opened_to_read {
        Access::Reads
    } else if has(Trait::Output) {
        Access::Writes
    } else {
        Access::Other
    }
}
