//! What a patch does to the declarations of fields.

use restitch_analysis::{FieldId, Trait};
use restitch_core::{Finding, Kind};
use restitch_ir::{FieldDecl, File, Modifiers, Name};
use rustc_hash::FxHashMap;

use crate::Change;
use crate::wording::one_line;

#[derive(Default)]
pub(crate) struct Redeclarations {
    pub(crate) added: Vec<Name>,
    /// New, or with another type or first value, unless it only became atomic.
    pub(crate) restructured: Vec<Name>,
    pub(crate) made_volatile: Vec<Name>,
    /// The field of a race is gone, as when it becomes a variable.
    pub(crate) drops_shared: bool,
    /// Some field is shared or synchronised in another way.
    pub(crate) changes_sharing: bool,
}

impl Redeclarations {
    pub(crate) fn of(change: &Change) -> Self {
        let (mut all, project) = (Self::default(), change.after.analysis().project());
        for path in change.patch.fix.files() {
            let sides = change.before.file(path).zip(change.after.file(path));
            let Some(((before, after), file)) = sides.zip(project.file_id(path)) else { continue };
            let key = |file: &File, field: &FieldDecl| (file[field.owner].name, field.name);
            let known: FxHashMap<_, _> =
                before.fields.iter().map(|it| (key(before, it.1), it.1)).collect();
            let declares = |file: &File, name: &str| file.fields.iter().any(|it| it.1.name == name);
            let is_gone =
                |it: &Finding| declares(before, &it.subject) && !declares(after, &it.subject);
            all.drops_shared |= after.fields.len() < before.fields.len()
                && change.targets_of(Kind::Race).any(is_gone);
            for (index, new) in after.fields.iter() {
                let Some(old) = known.get(&key(after, new)) else {
                    all.added.push(new.name);
                    all.restructured.push(new.name);
                    continue;
                };
                let shape = |file: &File, field: &FieldDecl| {
                    (field.ty.name, field.initializer.map(|it| one_line(file.text(it))))
                };
                let gains = |modifier| new.modifiers.has(modifier) && !old.modifiers.has(modifier);
                let is_reshaped = shape(before, old) != shape(after, new);
                if gains(Modifiers::STATIC)
                    || is_reshaped
                        && !project.has_trait(
                            project.field_type(FieldId { file, index }).class,
                            Trait::Atomic,
                        )
                {
                    all.restructured.push(new.name);
                }
                all.made_volatile.extend(gains(Modifiers::VOLATILE).then_some(new.name));
                all.changes_sharing |= is_reshaped
                    || gains(Modifiers::VOLATILE)
                    || gains(Modifiers::STATIC)
                    || gains(Modifiers::FINAL) && old.modifiers.has(Modifiers::STATIC)
                    || new.annotations.iter().any(|it| it.name == "ThreadStatic");
            }
        }
        all
    }
}
