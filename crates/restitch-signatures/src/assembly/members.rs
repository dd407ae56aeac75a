//! Methods, fields, properties and events, with what their attributes say of null.

use clrmeta::TableId;

use super::types::Slot;
use super::{Assembly, Row, get, run};
use crate::{MemberDef, MemberKind, Nullness, ParamDef, Passing, TypeName};

// 23.1.5, 23.1.10 and 23.1.13
const ACCESS: u16 = 0x7;
const STATIC: u16 = 0x10;
const ABSTRACT: u16 = 0x400;
const SPECIAL_FIELD: u16 = 0x200;
const SPECIAL_METHOD: u16 = 0x800;
const IN: u16 = 0x1;
const OPTIONAL: u16 = 0x10;

impl Assembly<'_> {
    pub(super) fn members(&self, ty: u32) -> Vec<MemberDef> {
        let metadata = self.metadata;
        let listed = |table| self.lists.get(&(table, ty)).cloned().unwrap_or_default();
        let fields = run(&metadata.type_defs, ty, |it| it.field_list, &metadata.fields);
        let methods = run(&metadata.type_defs, ty, |it| it.method_list, &metadata.method_defs);
        let mut members: Vec<_> = fields.filter_map(|at| self.field(ty, at)).collect();
        members.extend(listed(TableId::Property).filter_map(|at| self.property(ty, at)));
        members.extend(listed(TableId::Event).filter_map(|at| self.event(at)));
        // Of accessors and operators, only a conversion bears on what a call means.
        let is_called = |&at: &u32| {
            get(&metadata.method_defs, at).is_some_and(|row| {
                row.flags & SPECIAL_METHOD == 0
                    || matches!(self.string(row.name), Some(".ctor" | "op_Implicit"))
            })
        };
        members.extend(methods.filter(is_called).filter_map(|at| self.method(ty, at)));
        members
    }

    fn field(&self, ty: u32, at: u32) -> Option<MemberDef> {
        let row = get(&self.metadata.fields, at)?;
        if !is_visible(row.flags) || row.flags & SPECIAL_FIELD != 0 {
            return None;
        }
        let mut blob = self.blob(row.signature)?;
        let slot = blob.read_u8().ok().and_then(|_| self.slot(&mut blob, 0))?;
        Some(MemberDef {
            name: self.string(row.name)?.to_owned(),
            kind: MemberKind::Field,
            is_static: row.flags & STATIC != 0,
            nullness: self.nullness(&slot, Some((TableId::Field, at)), self.context(ty, None)),
            returns: slot.ty,
            ..MemberDef::default()
        })
    }

    fn property(&self, ty: u32, at: u32) -> Option<MemberDef> {
        let (row, place) = (get(&self.metadata.properties, at)?, (TableId::Property, at));
        let (slot, keys) = self.signature(&mut self.blob(row.property_type)?, 0)?;
        let mut accessors =
            self.accessors.get(&place)?.iter().filter_map(|&it| self.method(ty, it));
        let first = accessors.next()?;
        let getter = [first.clone()].into_iter().chain(accessors).find(|it| it.returns == slot.ty);
        Some(MemberDef {
            name: if keys.is_empty() { self.string(row.name)? } else { "this[]" }.to_owned(),
            kind: MemberKind::Field,
            params: first.params.get(..keys.len())?.to_vec(),
            nullness: getter.map(|it| it.nullness).unwrap_or_default(),
            returns: slot.ty,
            ..first
        })
    }

    fn event(&self, at: u32) -> Option<MemberDef> {
        let row = get(&self.metadata.events, at)?;
        let adder = *self.accessors.get(&(TableId::Event, at))?.first()?;
        let flags =
            Some(get(&self.metadata.method_defs, adder)?.flags).filter(|&it| is_visible(it))?;
        Some(MemberDef {
            name: self.string(row.name)?.to_owned(),
            kind: MemberKind::Field,
            is_static: flags & STATIC != 0,
            returns: self.named_type(row.event_type, 0)?,
            ..MemberDef::default()
        })
    }

    fn method(&self, ty: u32, at: u32) -> Option<MemberDef> {
        let (metadata, place) = (self.metadata, (TableId::MethodDef, at));
        let row = get(&metadata.method_defs, at).filter(|it| is_visible(it.flags))?;
        let (result, slots) = self.signature(&mut self.blob(row.signature)?, 0)?;
        let rows = run(&metadata.method_defs, at, |it| it.param_list, &metadata.params);
        // The result is number 0, and has a row only if it has attributes.
        let row_for = |number: usize| {
            let mut all = rows.clone().filter_map(|at| Some((at, get(&metadata.params, at)?)));
            all.find(|(_, it)| usize::from(it.sequence) == number)
        };
        let context = self.context(ty, Some(place));
        let param = |(position, slot): (usize, Slot)| {
            let found = row_for(position + 1);
            let (place, flags) = found.map(|(at, it)| ((TableId::Param, at), it.flags)).unzip();
            let has = |name| place.is_some_and(|it| self.attribute(it, name).is_some());
            let flags = flags.unwrap_or_default();
            ParamDef {
                name: found.and_then(|(_, it)| self.string(it.name)).unwrap_or_default().to_owned(),
                passing: match () {
                    () if has("ParamArray") || has("ParamCollection") => Passing::Variadic,
                    () if flags & OPTIONAL != 0 => Passing::Optional,
                    () if slot.is_by_reference && flags & IN == 0 => Passing::Reference,
                    () => Passing::Value,
                },
                nullness: self.nullness(&slot, place, context),
                ty: slot.ty,
            }
        };
        let is_extension = self.attribute(place, "Extension").is_some() && !slots.is_empty();
        Some(MemberDef {
            name: self
                .string(row.name)
                .map(|it| if it == ".ctor" { "new" } else { it })?
                .to_owned(),
            kind: if is_extension { MemberKind::Extension } else { MemberKind::Method },
            is_static: row.flags & STATIC != 0,
            is_abstract: row.flags & ABSTRACT != 0,
            bounds: self.bounds_of(place),
            params: slots.into_iter().enumerate().map(param).collect(),
            nullness: self.nullness(&result, row_for(0).map(|it| (TableId::Param, it.0)), context),
            returns: result.ty,
            throws: Vec::new(),
        })
    }

    /// The annotation of whatever has none of its own: 0 for none, 1 for `T` and 2 for `T?`.
    fn context(&self, ty: u32, method: Option<Row>) -> u8 {
        let mut around =
            method.into_iter().chain(self.outwards(ty).map(|it| (TableId::TypeDef, it)));
        around.find_map(|it| self.attribute(it, "NullableContext")?.get(2).copied()).unwrap_or(0)
    }

    fn nullness(&self, slot: &Slot, place: Option<Row>, context: u8) -> Nullness {
        let attribute = |name| self.attribute(place?, name);
        let is_task = matches!(&slot.ty, TypeName::Class(name, args) if args.len() == 1
            && matches!(&**name, "System.Threading.Tasks.Task" | "System.Threading.Tasks.ValueTask"));
        let is_value = if is_task { slot.holds_value } else { slot.is_value };
        // After a prolog of two bytes: one annotation for all, or a count and one for each type.
        let annotation = match attribute("Nullable") {
            Some(&[_, _, all, _, _]) => all,
            Some(each) => each.get(6 + usize::from(is_task)).copied().unwrap_or(0),
            None => context,
        };
        let is_variable = matches!(slot.ty, TypeName::Variable(_) | TypeName::MethodVariable(_));
        match annotation {
            _ if is_value || attribute("NotNullIfNotNull").is_some() => Nullness::Unknown,
            _ if attribute("MaybeNull").is_some() => Nullness::Nullable,
            2 => Nullness::Nullable,
            // A plain `T` is as nullable as its argument.
            1 if !is_variable => Nullness::NonNull,
            _ => Nullness::Unknown,
        }
    }
}

/// Protected, protected internal or public.
fn is_visible(flags: u16) -> bool {
    matches!(flags & ACCESS, 4..=6)
}
