//! The places from which the project may call into a site.

use restitch_analysis::{Class, FileId, MethodId};
use restitch_core::Unproven;
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, StmtId, StmtKind};

use super::{Proof, Site};

/// Each costs a search of the project.
const MAX_METHODS: usize = 32;
/// Each costs a reading of its method.
const MAX_MENTIONS: usize = 256;

impl Site<'_> {
    /// `check` holds here, at each mention of this method, at each mention of theirs, and so on.
    pub(crate) fn up_the_stack(&self, check: &dyn Fn(&Site) -> Proof) -> Proof {
        check(self)?;
        let (mut methods, mut searched, mut mentions) = (vec![named_method(self)], 0, 0);
        while let Some(&callee) = methods.get(searched) {
            searched += 1;
            let name = self.project[callee].name;
            let spellings = [format!("\"{name}\""), format!("{name})")];
            let mut texts = self.project.file_ids().map(|id| self.project.file(id).source.text());
            let is_reflected =
                |text: &str| text.contains("etMethod(") || text.contains("etDeclaredMethod(");
            if texts.any(|text| is_reflected(text) && spellings.iter().any(|it| text.contains(it)))
            {
                return Err(Unproven(format!("`{name}` may be called by reflection")));
            }
            for (file, mention) in mentions_of(self, callee) {
                mentions += 1;
                if searched > MAX_METHODS || mentions > MAX_MENTIONS {
                    return Err(Unproven::because(
                        "it has too many callers to rule out one that catches",
                    ));
                }
                let Ok(site) = Site::at(self.analysis, file, mention, self.level) else { continue };
                if site.semantics.may_run(site.expr, callee) {
                    check(&site)?;
                    let caller = named_method(&site);
                    methods.extend((!methods.contains(&caller)).then_some(caller));
                }
            }
        }
        Ok(())
    }

    /// No handler gets an exception from the site, unless a caller's does. A lambda, a task or an
    /// override ends in code that is not in sight.
    pub(crate) fn lets_exceptions_pass(&self) -> bool {
        let decl = &self.file[self.method.index];
        let catches = |stmt: &StmtId| matches!(&self.file[*stmt].kind, StmtKind::Try(it) if !it.catches.is_empty());
        matches!(self.file[self.expr].kind, ExprKind::Call(_) | ExprKind::New(_))
            && !self.enclosing(self.expr).iter().any(catches)
            && decl.kind == MethodKind::Method
            && !decl.is_iterator
            && !decl.modifiers.has(Modifiers::ASYNC | Modifiers::OVERRIDE)
            && (decl.modifiers.has(Modifiers::STATIC | Modifiers::PRIVATE)
                || self.project.is_fully_known(Class::Project(self.semantics.owner)))
    }
}

/// The method, accessor or local function around the site, past its lambdas.
fn named_method(site: &Site) -> MethodId {
    let mut around = std::iter::successors(Some(site.method.index), |&it| site.file[it].parent);
    let named = around.find(|&method| site.file[method].kind != MethodKind::Lambda);
    MethodId { index: named.unwrap_or(site.method.index), ..site.method }
}

/// The expressions of the project that spell the name of `method`.
fn mentions_of<'a>(site: &Site<'a>, method: MethodId) -> impl Iterator<Item = (FileId, ExprId)> {
    let (project, wanted) = (site.project, site.project[method].name);
    let holds_name = move |&id: &FileId| {
        !wanted.is_empty() && project.file(id).source.text().contains(wanted.as_str())
    };
    project.file_ids().filter(holds_name).flat_map(move |id| {
        let exprs = project.file(id).exprs.iter();
        exprs
            .filter(move |(_, expr)| expr.kind.spelled_name() == Some(wanted))
            .map(move |(expr, _)| (id, expr))
    })
}
