//! A list that is only ever searched and added to can be a set itself.

use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprKind, ImportKind, TypeRef};

use super::{Plan, SEARCHES};
use crate::edit::Patch;
use crate::perf::proof::finish;

impl Plan<'_> {
    /// The types written in its declaration, if that makes an empty list with no other use.
    pub(super) fn types_of_mere_set(&self) -> Option<[Option<&TypeRef>; 2]> {
        let (spot, file) = (self.spot, self.spot.file);
        let (local, origin) = (spot.local_of(self.list)?, spot.origin(self.list)?);
        let ExprKind::New(new) = &file[origin].kind else { return None };
        let is_set_use = |mention| {
            spot.link_on(mention).filter(|link| link.args.len() == 1).is_some_and(|link| {
                SEARCHES.contains(&link.name)
                    || matches!(link.name, "add" | "Add") && spot.as_statement(link.expr).is_some()
            })
        };
        let types = [file[local].ty.as_ref(), new.ty.as_ref()];
        let is_simple = |ty: &&TypeRef| file.source.slice(ty.range).starts_with(ty.name.as_str());
        (self.is_empty_at_start()
            && spot.declared_by(origin).is_some()
            && types.iter().flatten().all(is_simple)
            && spot.uses_of(local).into_iter().all(is_set_use))
        .then_some(types)
    }

    pub(super) fn replace(
        &self,
        [declared, created]: [Option<&TypeRef>; 2],
    ) -> Result<Fix, Declined> {
        let spot = self.spot;
        let mut patch = Patch::new(spot);
        let class = spot.pick("java.util.HashSet", "System.Collections.Generic.HashSet");
        let renamed = [(declared, spot.pick("java.util.Set", class)), (created, class)];
        for (ty, class) in renamed.into_iter().filter_map(|(ty, class)| Some((ty?, class))) {
            let name = TextRange::new(ty.range.start, ty.range.start + ty.name.len() as u32);
            let class = patch.spell_named(class);
            patch.replace_range(name, &class);
        }
        let dropped: Vec<_> = [declared, created].into_iter().flatten().map(|ty| ty.name).collect();
        for import in spot.file.imports.iter().filter(|_| spot.pick(spot.is_for_fix(), false)) {
            let ImportKind::Type(name) = import.kind else { continue };
            let words = spot.file.source.text().split(|it: char| !it.is_alphanumeric());
            let gone = dropped.iter().filter(|&&it| it == name).count();
            if gone > 0 && words.filter(|word| name == *word).count() == gone + 1 {
                patch.drop_import(import);
            }
        }

        finish(patch, format!("Make {} a set", spot.quote(self.list)), self.proof.clone())
    }
}
