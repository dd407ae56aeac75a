//! The places from which the project may call into a site.

use restitch_analysis::{Class, FileId, MethodId, Project};
use restitch_core::Unproven;
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Name, StmtId, StmtKind};

use super::{Proof, Site};

/// Each costs a search of the project.
const MAX_METHODS: usize = 32;
/// Each costs a reading of its method.
const MAX_MENTIONS: usize = 256;

impl<'a> Site<'a> {
    /// Every place in the project that spells `name`. `None` if they are too many to read.
    pub(crate) fn mentions(&self, name: Name) -> Option<Vec<Site<'a>>> {
        let found: Vec<_> = mentions_of(self.project, name).take(MAX_MENTIONS + 1).collect();
        let site =
            |&(file, expr): &(FileId, ExprId)| Site::at(self.analysis, file, expr, self.level).ok();
        (found.len() <= MAX_MENTIONS).then(|| found.iter().filter_map(site).collect())
    }

    /// Those that may run this site's method.
    pub(crate) fn callers(&self) -> Option<Vec<Site<'a>>> {
        let decl = &self.project[self.method];
        let mut found = self.mentions(decl.name)?;
        found.retain(|site| site.semantics.may_run(site.expr, self.method));
        Some(found)
    }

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
            for (file, mention) in mentions_of(self.project, name) {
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

/// The expressions of the project that spell a name.
pub(crate) fn mentions_of(
    project: &Project,
    wanted: Name,
) -> impl Iterator<Item = (FileId, ExprId)> {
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
