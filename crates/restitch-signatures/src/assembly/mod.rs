//! The declarations in one .NET assembly. Sections are those of ECMA-335, partition II.

mod members;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;

use clrmeta::reader::Reader;
use clrmeta::{CodedIndex, Metadata, MetadataRoot, StreamHeader, TableId, TablesHeader};
use object::read::pe::{ImageNtHeaders, PeFile, PeFile32, PeFile64};
use object::{LittleEndian, pe};
use rustc_hash::FxHashMap;

use crate::model::{MAX_DEPTH, encode};
use crate::{ReadError, TypeDef, TypeDefKind, TypeName};

// 23.1.15
const VISIBILITY: u32 = 0x7;
const INTERFACE: u32 = 0x20;
const ABSTRACT: u32 = 0x80;
const SEALED: u32 = 0x100;

/// A table, and a row counted from 1.
type Row = (TableId, u32);

struct Assembly<'a> {
    metadata: &'a Metadata,
    /// The simple name and the encoded arguments of each attribute.
    attributes: FxHashMap<Row, Vec<(&'a str, &'a [u8])>>,
    enclosing: FxHashMap<u32, u32>,
    interfaces: FxHashMap<u32, Vec<CodedIndex>>,
    /// The first constraint of each type parameter.
    bounds: FxHashMap<Row, Vec<Option<CodedIndex>>>,
    /// The methods of each property and event.
    accessors: FxHashMap<Row, Vec<u32>>,
    /// The rows that each type has in the table of properties, and of events.
    lists: FxHashMap<Row, Range<u32>>,
}

/// The public types, by namespace.
pub(crate) fn read(bytes: &[u8]) -> Result<BTreeMap<String, Vec<TypeDef>>, ReadError> {
    let wide = || metadata_of(&PeFile64::parse(bytes).ok()?);
    let narrow = PeFile32::parse(bytes).ok().and_then(|file| metadata_of(&file));
    let metadata = parse(narrow.or_else(wide).ok_or(ReadError::Malformed)?)?;
    let assembly = Assembly::new(&metadata);
    let mut namespaces = BTreeMap::<_, Vec<_>>::new();
    for (namespace, ty) in (1..=metadata.type_defs.len() as u32).filter_map(|it| assembly.ty(it)) {
        namespaces.entry(namespace.to_owned()).or_default().push(ty);
    }
    Ok(namespaces)
}

fn metadata_of<'a, Pe: ImageNtHeaders>(file: &PeFile<'a, Pe>) -> Option<&'a [u8]> {
    let (data, sections) = (file.data(), file.section_table());
    let header = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR)?;
    let (header, _) =
        object::from_bytes::<pe::ImageCor20Header>(header.data(data, &sections).ok()?).ok()?;
    sections.pe_data_at(data, header.meta_data.virtual_address.get(LittleEndian))
}

/// `clrmeta` reserves what the header claims, and a failed allocation cannot be caught.
fn parse(bytes: &[u8]) -> Result<Metadata, ReadError> {
    let root = MetadataRoot::parse(bytes)?;
    let fits = |it: &StreamHeader| u64::from(it.offset) + u64::from(it.size) <= bytes.len() as u64;
    let tables = root.tables_stream().and_then(|it| bytes.get(it.offset as usize..));
    let tables = tables.filter(|_| root.streams.iter().all(fits)).ok_or(ReadError::Malformed)?;
    let header = TablesHeader::parse(&mut Reader::new(tables), false)?;
    if header.row_counts.iter().any(|&count| count as usize > tables.len()) {
        return Err(ReadError::Malformed);
    }
    Ok(Metadata::parse(bytes)?)
}

impl<'a> Assembly<'a> {
    fn new(metadata: &'a Metadata) -> Self {
        let nested = metadata.nested_classes.iter();
        let mut this = Self {
            metadata,
            attributes: FxHashMap::default(),
            enclosing: nested.map(|it| (it.nested_class, it.enclosing_class)).collect(),
            interfaces: grouped(metadata.interface_impls.iter().map(|it| (it.class, it.interface))),
            bounds: FxHashMap::default(),
            accessors: grouped(
                (metadata.method_semantics.iter())
                    .filter_map(|it| Some((row_of(it.association)?, it.method))),
            ),
            lists: FxHashMap::default(),
        };
        this.attributes = grouped(metadata.custom_attributes.iter().filter_map(|it| {
            let value = metadata.blobs.get(it.value).ok()?;
            Some((row_of(it.parent)?, (this.attribute_name(it.attr_type)?, value)))
        }));
        let constraints = metadata.generic_param_constraints.iter().rev();
        let first: FxHashMap<_, _> = constraints.map(|it| (it.owner, it.constraint)).collect();
        let params = (1..).zip(&metadata.generic_params);
        this.bounds = grouped(
            params.filter_map(|(at, it)| Some((row_of(it.owner)?, first.get(&at).copied()))),
        );
        for (at, map) in (1..).zip(&metadata.property_maps) {
            let rows =
                run(&metadata.property_maps, at, |it| it.property_list, &metadata.properties);
            this.lists.insert((TableId::Property, map.parent), rows);
        }
        for (at, map) in (1..).zip(&metadata.event_maps) {
            let rows = run(&metadata.event_maps, at, |it| it.event_list, &metadata.events);
            this.lists.insert((TableId::Event, map.parent), rows);
        }
        this
    }

    fn ty(&self, index: u32) -> Option<(&'a str, TypeDef)> {
        let row = get(&self.metadata.type_defs, index)?;
        let (namespace, name) = self.name_of((TableId::TypeDef, index), 0)?;
        // The compiler's own types have names such as `<G>$1F`.
        if !self.is_visible(index) || name.contains('<') {
            return None;
        }
        let base = self.named_type(row.extends, 0);
        let kind = match base.as_ref().and_then(TypeName::qualified) {
            _ if row.flags & INTERFACE != 0 => TypeDefKind::Interface,
            Some("System.Enum") => TypeDefKind::Enum,
            Some("System.ValueType") if row.flags & SEALED != 0 => TypeDefKind::Struct,
            Some("System.MulticastDelegate") => TypeDefKind::Delegate,
            _ if row.flags & (ABSTRACT | SEALED) == ABSTRACT | SEALED => TypeDefKind::Static,
            _ => TypeDefKind::Class,
        };
        let interfaces = self.interfaces.get(&index).into_iter().flatten();
        let interfaces = interfaces
            .filter(|it| it.table != Some(TableId::TypeDef) || self.is_visible(it.row))
            .filter_map(|&it| self.named_type(it, 0));
        let base = base.filter(|it| it.qualified() != Some("System.Object"));
        let ty = TypeDef {
            name,
            kind,
            is_public: true,
            is_final: row.flags & SEALED != 0,
            bounds: self.bounds_of((TableId::TypeDef, index)),
            supertypes: base.into_iter().chain(interfaces).collect(),
            members: encode(&self.members(index)),
        };
        Some((namespace, ty))
    }

    /// It and the types around it are public or protected.
    fn is_visible(&self, index: u32) -> bool {
        self.outwards(index).all(|it| {
            get(&self.metadata.type_defs, it)
                .is_some_and(|row| matches!(row.flags & VISIBILITY, 1 | 2 | 4 | 7))
        })
    }

    fn outwards(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |it| self.enclosing.get(it).copied()).take(MAX_DEPTH)
    }

    fn bounds_of(&self, owner: Row) -> Vec<TypeName> {
        let bounds = self.bounds.get(&owner).into_iter().flatten();
        bounds.map(|it| it.and_then(|it| self.named_type(it, 0)).unwrap_or_default()).collect()
    }

    fn attribute(&self, owner: Row, name: &str) -> Option<&'a [u8]> {
        let all = self.attributes.get(&owner)?;
        all.iter().find(|(own, _)| *own == name).map(|&(_, value)| value)
    }

    fn attribute_name(&self, constructor: CodedIndex) -> Option<&'a str> {
        let Metadata { type_defs, type_refs, member_refs, .. } = self.metadata;
        let owner = match row_of(constructor)? {
            (TableId::MemberRef, at) => row_of(get(member_refs, at)?.class)?,
            (_, at) => {
                (TableId::TypeDef, type_defs.partition_point(|it| it.method_list <= at) as u32)
            }
        };
        let name = match owner {
            (TableId::TypeDef, at) => get(type_defs, at)?.type_name,
            (TableId::TypeRef, at) => get(type_refs, at)?.type_name,
            _ => return None,
        };
        self.string(name)?.strip_suffix("Attribute")
    }

    fn string(&self, offset: u32) -> Option<&'a str> {
        self.metadata.strings.get(offset).ok()
    }

    fn blob(&self, offset: u32) -> Option<Reader<'a>> {
        self.metadata.blobs.get(offset).ok().map(Reader::new)
    }
}

fn row_of(index: CodedIndex) -> Option<Row> {
    Some((index.table?, index.row))
}

fn get<T>(table: &[T], row: u32) -> Option<&T> {
    table.get(row.checked_sub(1)? as usize)
}

/// The rows of `listed` that belong to an owner: from its `first` to that of the next (22).
fn run<T, L>(owners: &[T], at: u32, first: fn(&T) -> u32, listed: &[L]) -> Range<u32> {
    let end = listed.len() as u32 + 1;
    let start_of = |at| get(owners, at).map_or(end, first).min(end);
    start_of(at)..start_of(at + 1)
}

fn grouped<K: Eq + std::hash::Hash, V>(
    pairs: impl Iterator<Item = (K, V)>,
) -> FxHashMap<K, Vec<V>> {
    let mut groups = FxHashMap::<K, Vec<V>>::default();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}
