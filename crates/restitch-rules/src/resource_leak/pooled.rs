//! Asks a factory that the class already has for what it would open anew on each call.

use restitch_analysis::{Class, Fact};
use restitch_core::{Fix, Safety, Unproven};
use restitch_ir::{ExprKind, Modifiers};

use super::resource::{Holder, Resource};
use crate::edit::Patch;

/// `new HttpClient()` becomes `clients.CreateClient()`.
pub(super) fn rewrite(resource: &Resource) -> Option<Fix> {
    let (site, project) = (resource.site, resource.site.project);
    let ExprKind::New(new) = &site.file[site.expr].kind else { return None };
    let is_plain = new.args.is_empty() && new.initializers.is_empty() && new.body.is_none();
    if !is_plain || matches!(resource.holder, Holder::Field(..)) {
        return None;
    }
    let (made, member) = (site.semantics.class_of(site.expr), &project[site.semantics.member]);
    let supplies = |class: Class| {
        let mut members = project.described_members(class);
        members.find(|it| it.has(Fact::Pooled) && it.result_class() == made).map(|it| it.name)
    };
    let params = site.file[site.method.index].params.iter();
    let params =
        params.map(|it| (site.file[it.local].name, site.semantics.local_type(it.local).class));
    let locals = site.declared_in(site.body());
    let is_visible = |&field: &_| {
        let decl: &restitch_ir::FieldDecl = &project[field];
        (decl.modifiers.has(Modifiers::STATIC)
            || !member.modifiers.has(Modifiers::STATIC)
                && member.kind == restitch_ir::MethodKind::Method)
            && locals.iter().all(|&local| site.file[local].name != decl.name)
    };
    let fields = project.fields_of(site.semantics.owner).filter(is_visible);
    let fields = fields.map(|field| (project[field].name, project.field_type(field).class));
    let (factory, method) =
        params.chain(fields).find_map(|(name, class)| Some((name, supplies(class)?)))?;
    let mut patch = Patch::new(site);
    patch.replace(site.expr, &format!("{factory}.{}", patch.layout.call(&method, "")));
    let fix =
        patch.finish(format!("Get {} from `{factory}`", resource.label()), Safety::Safe).ok()?;
    let doubt = format!("what `{factory}` gives has the settings that it was registered with");
    Some(fix.requiring(Err(Unproven(doubt))))
}
