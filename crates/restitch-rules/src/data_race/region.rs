//! The statements that a lock must cover, and putting them under it.

use restitch_analysis::{
    Body, Fact, Lock, Locking, MethodId, Mode, Role, Semantics, StallKind, State, Style, Trait,
};
use restitch_core::{Declined, TextRange};
use restitch_ir::{ExprId, ExprKind, LocalId, MethodKind, Node, StmtId, StmtKind};

use super::Scene;
use super::proof::locks::Entry;
use super::spelling::Spelling;
use crate::edit::Patch;
use crate::fault_text::quote;

/// Neighbouring statements of one body.
pub(super) struct Region {
    pub method: MethodId,
    pub statements: Vec<StmtId>,
    pub mode: Mode,
    /// Variables that are declared inside and used after it, with their declarations.
    hoisted: Vec<(LocalId, StmtId)>,
}

impl Region {
    /// The least that covers what `body` does with `states` outside `lock`, and what it does
    /// inside if the two make one compound action. `None` if nothing is outside.
    pub(super) fn around(
        scene: &Scene,
        body: &Body,
        states: &[State],
        lock: Option<Lock>,
    ) -> Option<Result<Self, Declined>> {
        let file = scene.site.file;
        let (inside, outside): (Vec<_>, Vec<_>) = scene
            .unit
            .touches(body, states)
            .into_iter()
            .partition(|(_, _, held)| held.iter().any(|held| Some(held.lock) == lock));
        let start = outside.iter().map(|(expr, ..)| file.range(*expr).start).min()?;
        let writes_outside = outside.iter().any(|&(_, is_write, _)| is_write);
        let joined = inside.into_iter().filter(|&(expr, is_write, _)| {
            writes_outside || is_write && file.range(expr).start > start
        });
        let touches: Vec<_> =
            outside.into_iter().chain(joined).map(|(expr, is_write, _)| (expr, is_write)).collect();
        Some(Self::covering(scene, body, &touches, lock))
    }

    fn covering(
        scene: &Scene,
        body: &Body,
        touches: &[(ExprId, bool)],
        lock: Option<Lock>,
    ) -> Result<Self, Declined> {
        let (site, file) = (&scene.site, scene.site.file);
        let semantics = Semantics::of(site.project, body.method);
        let ranges = touches.iter().map(|&(expr, _)| file.range(expr));
        let span = ranges.reduce(TextRange::cover).unwrap_or_default();
        let (list, mut chosen) = enclosing_list(scene, body, touches[0].0, span)
            .ok_or_else(|| Declined::because("no statement there can be put under a lock"))?;
        let stalls = Locking::new(site.project).stalls(body);
        let mut hoisted = Vec::new();
        while let Some((local, last)) = outliving(scene, &list, &chosen, &hoisted) {
            let tail = file.range(list[chosen.end]).cover(file.range(list[last]));
            let is_free = !stalls.iter().any(|(expr, ..)| tail.overlaps(file.range(*expr)));
            let declared = site.declaration_of(local).filter(|(stmt, value)| {
                can_hoist(scene, *stmt) && !value.is_some_and(|it| is_view(&semantics, it))
            });
            match declared.filter(|_| !is_free || last > chosen.end + 1) {
                Some((stmt, _)) => hoisted.push((local, stmt)),
                None => chosen.end = last + 1,
            }
        }
        let is_write = touches.iter().any(|&(_, is_write)| is_write);
        let region = Self {
            method: body.method,
            statements: list[chosen].to_vec(),
            mode: if is_write { Mode::Write } else { Mode::Read },
            hoisted,
        };
        region.check_shape(scene, &semantics, touches)?;
        region.check_stalls(scene, &stalls, lock)?;
        region.check_scopes(scene)?;
        Ok(region)
    }

    pub(super) fn range(&self, scene: &Scene) -> TextRange {
        let ranges = self.statements.iter().map(|&stmt| scene.site.file.range(stmt));
        ranges.reduce(TextRange::cover).unwrap_or_default()
    }

    fn check_shape(
        &self,
        scene: &Scene,
        semantics: &Semantics,
        touches: &[(ExprId, bool)],
    ) -> Result<(), Declined> {
        let (site, file) = (&scene.site, scene.site.file);
        let touched_in =
            |node: Node| touches.iter().filter(move |(it, _)| site.contains(node, *it));
        for stmt in self.statements.iter().flat_map(|&stmt| site.statements_in(stmt)) {
            let reason = match &file[stmt].kind {
                StmtKind::YieldReturn(_) => "the lock would be held across `yield return`",
                StmtKind::Labeled { .. } | StmtKind::Goto(_) => {
                    "a jump may cross the lock's bounds"
                }
                StmtKind::Return(Some(value))
                    if touched_in((*value).into()).next().is_some()
                        && is_view(semantics, *value) =>
                {
                    "it returns a view that goes on reading after any lock is released"
                }
                StmtKind::While { condition, .. } | StmtKind::DoWhile { condition, .. }
                    if touched_in((*condition).into()).next().is_some()
                        && !touched_in(stmt.into()).any(|&(_, is_write)| is_write)
                        && is_waiting(scene, *condition) =>
                {
                    "its loop waits for another thread, which the lock would keep out"
                }
                StmtKind::While { condition, .. } if file.text(*condition) == "true" => {
                    "the lock would be held for the whole of an endless loop"
                }
                _ => continue,
            };
            return Err(Declined::because(reason));
        }
        Ok(())
    }

    fn check_stalls(
        &self,
        scene: &Scene,
        stalls: &[(ExprId, StallKind, bool)],
        lock: Option<Lock>,
    ) -> Result<(), Declined> {
        let (file, range) = (scene.site.file, self.range(scene));
        for &(expr, kind, is_part) in stalls.iter().filter(|it| range.contains(file.range(it.0))) {
            let code = quote(file.text(expr));
            let reason = match kind {
                StallKind::Await if lock.is_some_and(|it| it.style == Style::Semaphore) => None,
                StallKind::Await => Some(format!("the lock would be held across {code}")),
                _ if is_part => None,
                StallKind::Blocking => Some(format!("{code} would block under the lock")),
                StallKind::Unknown => Some(format!("{code} would run unknown code under the lock")),
            };
            reason.map_or(Ok(()), |reason| Err(Declined::because(reason)))?;
        }
        Ok(())
    }

    /// A variable of one `case` may be used in the next, where a new block would hide it.
    fn check_scopes(&self, scene: &Scene) -> Result<(), Declined> {
        let (site, range) = (&scene.site, self.range(scene));
        let declared = self.statements.iter().flat_map(|&stmt| site.declared_in(stmt));
        let mut uses = declared
            .filter(|local| !self.hoisted.iter().any(|it| it.0 == *local))
            .flat_map(|it| site.uses_of(it));
        match uses.all(|it| range.contains(site.file.range(it))) {
            true => Ok(()),
            false => Err(Declined::because(
                "later code needs a variable that the lock's block would hide",
            )),
        }
    }

    pub(super) fn entry(&self, scene: &Scene) -> Entry {
        let code = self.statements.iter().map(|&stmt| stmt.into()).collect();
        Entry {
            method: self.method,
            code,
            mode: self.mode,
            hoisted: self.hoisted.iter().map(|it| it.0).collect(),
            at: self.range(scene),
        }
    }

    /// Takes away the blocks inside that lock the same monitor, where their variables allow it.
    pub(super) fn merge_inner(&self, scene: &Scene, patch: &mut Patch, lock: Lock) {
        let (site, file) = (&scene.site, scene.site.file);
        let takings = || scene.unit.body(self.method).into_iter().flat_map(|it| &it.takings);
        let locals = site.declared_within(file[self.method.index].range);
        let is_unique = |&local: &LocalId| {
            locals.iter().all(|&it| it == local || file[it].name != file[local].name)
        };
        for stmt in self.statements.iter().flat_map(|&stmt| site.statements_in(stmt)) {
            let StmtKind::Lock { monitor, body } = file[stmt].kind else { continue };
            let (whole, inner) = (file.range(stmt), site.statements(body));
            let ranges = inner.iter().map(|&it| file.range(it));
            let Some(kept) = ranges.reduce(TextRange::cover) else { continue };
            let lost =
                [TextRange::new(whole.start, kept.start), TextRange::new(kept.end, whole.end)];
            let is_scoped =
                |it: &StmtId| matches!(file[*it].kind, StmtKind::Declare { using: Some(_), .. });
            let is_last = site.siblings(stmt).is_some_and(|(list, at)| at + 1 == list.len());
            if takings().any(|it| it.expr == Some(monitor) && it.held.lock == lock)
                && site.siblings(stmt).is_some()
                && (is_last || site.declared_in(body).is_empty())
                && site.declared_in(body).iter().all(is_unique)
                && !inner.iter().any(is_scoped)
                && !lost.iter().any(|&it| patch.has_comment(it))
                && patch.check_directives(whole).is_ok()
                && !patch.is_edited(whole)
            {
                patch.replace(stmt, &patch.code_at(kept));
            }
        }
    }

    pub(super) fn wrap(
        &self,
        scene: &Scene,
        patch: &mut Patch,
        lock: &Spelling,
    ) -> Result<(), Declined> {
        let file = scene.site.file;
        let (first, last) = (self.statements[0], self.statements[self.statements.len() - 1]);
        let (mut header, trailer) = lock.clauses(patch);
        let decl = &file[self.method.index];
        if decl.kind == MethodKind::Getter && decl.expression_bodied {
            return wrap_getter(scene, patch, first, &header, &trailer);
        }
        for &(local, stmt) in self.hoisted.iter().rev() {
            let (whole, name) = (file.range(stmt), file[local].name_range);
            let ty = match file[local].ty {
                Some(_) => {
                    Some(patch.code_at(TextRange::new(whole.start, name.start)).trim_end().into())
                }
                None => {
                    patch.spell(&Semantics::of(scene.site.project, self.method).local_type(local))
                }
            };
            let ty =
                ty.ok_or_else(|| Declined::because("the type of a variable there is unknown"))?;
            header = format!("{ty} {};\n{header}", file.source.slice(name));
        }
        patch.wrap(first, last, &header, &trailer)?;
        for &(local, stmt) in &self.hoisted {
            patch.replace_range(
                TextRange::new(file.range(stmt).start, file[local].name_range.start),
                "",
            );
        }
        Ok(())
    }
}

/// The innermost list of statements of `body` that holds `span`, and the part of it that does.
fn enclosing_list(
    scene: &Scene,
    body: &Body,
    inside: ExprId,
    span: TextRange,
) -> Option<(Vec<StmtId>, std::ops::Range<usize>)> {
    let (site, file) = (&scene.site, scene.site.file);
    let statements = site.parents.ancestors(inside).filter_map(|node| match node {
        Node::Stmt(stmt) if site.method_of(stmt) == Some(body.method.index) => Some(stmt),
        _ => None,
    });
    statements.into_iter().find_map(|stmt| {
        let Some((list, _)) = site.siblings(stmt) else {
            let is_branch = matches!(site.parents.of(stmt), Some(Node::Stmt(parent))
                if matches!(file[parent].kind, StmtKind::If { .. } | StmtKind::Lock { .. } | StmtKind::ForEach { .. } | StmtKind::While { .. }));
            let is_alone = is_branch && !matches!(file[stmt].kind, StmtKind::Block(_) | StmtKind::If { .. });
            return (is_alone && file.range(stmt).contains(span)).then(|| (vec![stmt], 0..1));
        };
        let first = list.iter().position(|&it| file.range(it).contains_offset(span.start))?;
        let last = list.iter().position(|&it| file.range(it).contains_offset(span.end - 1))?;
        Some((list.to_vec(), first..last + 1))
    })
}

/// A variable of the chosen statements that a later one needs, and the last of those.
fn outliving(
    scene: &Scene,
    list: &[StmtId],
    chosen: &std::ops::Range<usize>,
    hoisted: &[(LocalId, StmtId)],
) -> Option<(LocalId, usize)> {
    let (site, file) = (&scene.site, scene.site.file);
    let declared = list[chosen.clone()].iter().flat_map(|&stmt| site.declared_in(stmt));
    declared.filter(|local| !hoisted.iter().any(|it| it.0 == *local)).find_map(|local| {
        let is_disposed = site.declaration_of(local).is_some_and(|(stmt, _)| {
            list.contains(&stmt)
                && matches!(file[stmt].kind, StmtKind::Declare { using: Some(_), .. })
        });
        let last_use = site.uses_of(local).pop();
        let last = list
            .iter()
            .rposition(|&it| is_disposed || last_use.is_some_and(|e| site.contains(it, e)))?;
        (last >= chosen.end).then_some((local, last))
    })
}

fn can_hoist(scene: &Scene, declaration: StmtId) -> bool {
    let file = scene.site.file;
    let StmtKind::Declare { variables, using: None } = &file[declaration].kind else {
        return false;
    };
    let [only] = **variables else { return false };
    let is_plain =
        |value| !file.text(value).starts_with('{') && !file.text(value).starts_with("ref ");
    only.value.is_some_and(is_plain) && !file.text(declaration).starts_with("const ")
}

fn is_view(semantics: &Semantics, value: ExprId) -> bool {
    let value = semantics.file.peel(value);
    let name = match &semantics.file[value].kind {
        ExprKind::Call(call) => call.name,
        ExprKind::Member { name, .. } => *name,
        ExprKind::Query { .. } => return true,
        // A wrapper such as `new Upper(names.iterator())`; a collection copies what it is given.
        ExprKind::New(new)
            if !semantics.project.has_trait(semantics.class_of(value), Trait::Container) =>
        {
            return new.args.iter().any(|arg| is_view(semantics, arg.value));
        }
        _ => return false,
    };
    let facts = semantics.library_member(value).map_or(&[][..], |member| &member.facts);
    semantics.project.library().lists(semantics.file.language(), Role::LiveView, &name)
        || facts.iter().any(|fact| matches!(fact, Fact::View(_)))
        || semantics.project.has_trait(semantics.class_of(value), Trait::Lazy)
}

/// A loop whose test has no variable of its own ends only when another thread acts.
fn is_waiting(scene: &Scene, condition: ExprId) -> bool {
    let site = &scene.site;
    let mut locals = site.file.exprs_in(condition).into_iter().filter_map(|it| site.local_of(it));
    !locals.any(|local| !site.writes_of(local).is_empty())
}

/// Gives a property or `get` accessor that is written `=> e` a block.
fn wrap_getter(
    scene: &Scene,
    patch: &mut Patch,
    stmt: StmtId,
    header: &str,
    trailer: &str,
) -> Result<(), Declined> {
    let (file, text) = (scene.site.file, scene.site.file.source.text());
    let value = file.range(stmt);
    let head = text[..value.start as usize].trim_end().strip_suffix("=>").map(str::trim_end);
    let head = head.filter(|head| patch.code_before(head.len() as u32) == head.len() as u32);
    let rest = text[value.end as usize..].trim_start().strip_prefix(';');
    let (Some(head), Some(rest), false) = (head, rest, patch.has_comment(value)) else {
        return Err(Declined::because("a comment stands where the accessor needs a block"));
    };
    let locked = patch.layout.block(header, &format!("return {};", patch.code(stmt))) + trailer;
    let is_accessor =
        head.strip_suffix("get").is_some_and(|it| it.ends_with([' ', '\t', '{', '\n']));
    let inner = if is_accessor { locked } else { patch.layout.block("get", &locked) };
    let range = TextRange::new(head.len() as u32, (text.len() - rest.len()) as u32);
    patch.replace_range(range, &patch.layout.block("", &inner));
    Ok(())
}
