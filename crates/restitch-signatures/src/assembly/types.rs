//! Types as signatures encode them (23.2).

use clrmeta::reader::Reader;
use clrmeta::{CodedIndex, CodedIndexKind, ElementType, TableId};

use super::{Assembly, Row, get, row_of};
use crate::TypeName;
use crate::model::MAX_DEPTH;

const GENERIC: u8 = 0x10;

/// A type where it stands in a signature.
#[derive(Default)]
pub(super) struct Slot {
    pub(super) ty: TypeName,
    pub(super) is_by_reference: bool,
    pub(super) is_value: bool,
    /// Whether its first type argument is a struct.
    pub(super) holds_value: bool,
}

impl<'a> Assembly<'a> {
    /// The result and the parameters of a method or property.
    pub(super) fn signature(&self, blob: &mut Reader, depth: usize) -> Option<(Slot, Vec<Slot>)> {
        if blob.read_u8().ok()? & GENERIC != 0 {
            number(blob)?;
        }
        let count = number(blob)?;
        let result = self.slot(blob, depth)?;
        Some((result, (0..count).map(|_| self.slot(blob, depth)).collect::<Option<_>>()?))
    }

    pub(super) fn slot(&self, blob: &mut Reader, depth: usize) -> Option<Slot> {
        use ElementType::*;
        let tag = ElementType::from_u8(blob.read_u8().ok()?).filter(|_| depth < MAX_DEPTH)?;
        let inner = |blob: &mut Reader| self.slot(blob, depth + 1);
        let token = |blob: &mut Reader| {
            let index = CodedIndex::decode(CodedIndexKind::TypeDefOrRef, number(blob)?);
            self.named_type(index, depth + 1)
        };
        let ty = match tag {
            Void => TypeName::Void,
            ByRef => return Some(Slot { is_by_reference: true, ..inner(blob)? }),
            CModReqd | CModOpt => return number(blob).and_then(|_| inner(blob)),
            Class | ValueType => token(blob)?,
            Var => TypeName::Variable(number(blob)?.try_into().ok()?),
            MVar => TypeName::MethodVariable(number(blob)?.try_into().ok()?),
            Ptr => inner(blob).map(|_| TypeName::Unknown)?,
            FnPtr => self.signature(blob, depth + 1).map(|_| TypeName::Unknown)?,
            SzArray => TypeName::Array(inner(blob)?.ty.into()),
            Array => {
                let (element, _rank) = (inner(blob)?, number(blob)?);
                // The sizes, and then the lower bounds.
                for _ in 0..2 {
                    (0..number(blob)?).try_for_each(|_| number(blob).map(drop))?;
                }
                TypeName::Array(element.ty.into())
            }
            GenericInst => {
                let generic = inner(blob)?;
                let args = (0..number(blob)?).map(|_| inner(blob)).collect::<Option<Vec<_>>>()?;
                let holds_value = args.first()?.is_value;
                let args = args.into_iter().map(|it| it.ty).collect();
                let ty = TypeName::Class(generic.ty.qualified()?.to_owned(), args);
                return Some(Slot { ty, holds_value, ..generic });
            }
            _ => TypeName::plain(format!("System.{}", primitive(tag)?)),
        };
        let is_value = !matches!(tag, Class | String | Object | SzArray | Array | Var | MVar);
        Some(Slot { ty, is_value, ..Slot::default() })
    }

    pub(super) fn named_type(&self, index: CodedIndex, depth: usize) -> Option<TypeName> {
        match row_of(index)? {
            (TableId::TypeSpec, at) => {
                let mut blob = self.blob(get(&self.metadata.type_specs, at)?.signature)?;
                self.slot(&mut blob, depth + 1).map(|it| it.ty)
            }
            row => Some(match self.name_of(row, 0)? {
                ("", name) => TypeName::plain(name),
                (namespace, name) => TypeName::plain(format!("{namespace}.{name}")),
            }),
        }
    }

    /// The namespace, and the name within it: `Dictionary.KeyCollection`.
    pub(super) fn name_of(&self, (table, at): Row, depth: usize) -> Option<(&'a str, String)> {
        let (namespace, name, outer) = match table {
            TableId::TypeDef => {
                let row = get(&self.metadata.type_defs, at)?;
                (row.type_namespace, row.type_name, self.enclosing.get(&at).copied())
            }
            _ => {
                let row = get(&self.metadata.type_refs, at)?;
                let scope = row.resolution_scope;
                let outer = (scope.table == Some(TableId::TypeRef)).then_some(scope.row);
                (row.type_namespace, row.type_name, outer)
            }
        };
        let name = self.string(name).filter(|_| depth < MAX_DEPTH)?.split('`').next()?;
        let Some(outer) = outer else { return Some((self.string(namespace)?, name.to_owned())) };
        let (namespace, outer) = self.name_of((table, outer), depth + 1)?;
        Some((namespace, format!("{outer}.{name}")))
    }
}

fn number(blob: &mut Reader) -> Option<u32> {
    blob.read_compressed_uint().ok()
}

fn primitive(tag: ElementType) -> Option<&'static str> {
    use ElementType::*;
    Some(match tag {
        Boolean => "Boolean",
        Char => "Char",
        I1 => "SByte",
        U1 => "Byte",
        I2 => "Int16",
        U2 => "UInt16",
        I4 => "Int32",
        U4 => "UInt32",
        I8 => "Int64",
        U8 => "UInt64",
        R4 => "Single",
        R8 => "Double",
        IntPtr => "IntPtr",
        UIntPtr => "UIntPtr",
        String => "String",
        Object => "Object",
        TypedByRef => "TypedReference",
        _ => return None,
    })
}
