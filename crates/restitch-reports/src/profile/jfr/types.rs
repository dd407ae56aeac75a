//! A chunk describes its own types, and every value is decoded by that description.

use rustc_hash::FxHashMap;

use super::varint;
use crate::profile::bytes::Bytes;
use crate::profile::{Result, malformed};

/// Real types and real metadata nest four deep.
const MAX_DEPTH: u32 = 16;

pub(super) struct Types(FxHashMap<u64, Type>);

struct Type {
    name: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    ty: u64,
    is_pooled: bool,
    is_array: bool,
}

pub(super) enum Value<'t> {
    /// Also the key of a pooled value. Floating-point numbers, which no sample needs, read as 0.
    Number(u64),
    Text(String),
    List(Vec<Value<'t>>),
    Object(Vec<(&'t str, Value<'t>)>),
}

impl Types {
    pub(super) fn read(mut event: Bytes) -> Result<Self> {
        if varint(&mut event)? != 0 {
            return Err(malformed("a chunk's types are not where its header says"));
        }
        let _times_and_id = (varint(&mut event)?, varint(&mut event)?, varint(&mut event)?);
        let mut strings = Vec::new();
        for _ in 0..varint(&mut event)? {
            strings.push(string(&mut event)?.text().to_owned());
        }
        let root = Element::read(&mut event, &strings, 0)?;
        let classes = root.named("metadata").flat_map(|metadata| metadata.named("class"));
        let types = classes.filter_map(|class| {
            let fields = class.named("field").filter_map(Field::of).collect();
            Some((class.get("id")?.parse().ok()?, Type { name: class.name()?, fields }))
        });
        Ok(Self(types.collect()))
    }

    pub(super) fn name(&self, id: u64) -> &str {
        self.0.get(&id).map_or("", |ty| &ty.name)
    }

    pub(super) fn decode(&self, id: u64, bytes: &mut Bytes) -> Result<Value<'_>> {
        self.decode_nested(id, bytes, 0)
    }

    fn decode_nested(&self, id: u64, bytes: &mut Bytes, depth: u32) -> Result<Value<'_>> {
        let ty = self.0.get(&id).filter(|_| depth < MAX_DEPTH);
        let ty = ty.ok_or_else(|| malformed("a value has an unknown or circular type"))?;
        Ok(match &*ty.name {
            "boolean" | "byte" => Value::Number(bytes.u8()?.into()),
            "char" | "short" | "int" | "long" => Value::Number(varint(bytes)?),
            "float" => bytes.take(4).map(|_| Value::Number(0))?,
            "double" => bytes.take(8).map(|_| Value::Number(0))?,
            "java.lang.String" => string(bytes)?,
            // Every value thus takes a byte, which bounds the work by the size of the event.
            _ if ty.fields.is_empty() => return Err(malformed("a value has an empty type")),
            _ => {
                let fields = ty.fields.iter();
                let values = fields.map(|it| Ok((&*it.name, self.decode_field(it, bytes, depth)?)));
                Value::Object(values.collect::<Result<_>>()?)
            }
        })
    }

    fn decode_field(&self, field: &Field, bytes: &mut Bytes, depth: u32) -> Result<Value<'_>> {
        let count = field.is_array.then(|| varint(bytes)).transpose()?;
        let mut one = || {
            if field.is_pooled {
                varint(bytes).map(Value::Number)
            } else {
                self.decode_nested(field.ty, bytes, depth + 1)
            }
        };
        match count {
            Some(count) => (0..count).map(|_| one()).collect::<Result<_>>().map(Value::List),
            None => one(),
        }
    }
}

impl Field {
    fn of(element: &Element) -> Option<Self> {
        Some(Self {
            name: element.name()?,
            ty: element.get("class")?.parse().ok()?,
            is_pooled: element.get("constantPool") == Some("true"),
            is_array: element.get("dimension") == Some("1"),
        })
    }
}

impl<'t> Value<'t> {
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// 0 where there is none, as the format writes a missing reference.
    pub(super) fn number(&self, field: &str) -> u64 {
        if let Some(&Self::Number(number)) = self.field(field) { number } else { 0 }
    }

    pub(super) fn items(&self, field: &str) -> &[Self] {
        if let Some(Self::List(items)) = self.field(field) { items } else { &[] }
    }

    pub(super) fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

fn string(bytes: &mut Bytes) -> Result<Value<'static>> {
    let encoding = bytes.u8()?;
    let number = if encoding < 2 { 0 } else { varint(bytes)? };
    Ok(Value::Text(match encoding {
        0 | 1 => String::new(),
        2 => return Ok(Value::Number(number)),
        3 => String::from_utf8_lossy(bytes.take(number as usize)?).into_owned(),
        4 => {
            let units = (0..number).map(|_| varint(bytes).map(|unit| unit as u16));
            String::from_utf16_lossy(&units.collect::<Result<Vec<_>>>()?)
        }
        5 => bytes.take(number as usize)?.iter().map(|&byte| char::from(byte)).collect(),
        _ => return Err(malformed("a string has an unknown encoding")),
    }))
}

struct Element<'s> {
    tag: &'s str,
    attributes: Vec<(&'s str, &'s str)>,
    children: Vec<Element<'s>>,
}

impl<'s> Element<'s> {
    fn read(bytes: &mut Bytes, strings: &'s [String], depth: u32) -> Result<Self> {
        let text = |bytes: &mut Bytes| {
            let text = strings.get(varint(bytes)? as usize).filter(|_| depth < MAX_DEPTH);
            text.map(String::as_str).ok_or_else(|| malformed("a chunk's types are unreadable"))
        };
        let tag = text(bytes)?;
        let attributes = (0..varint(bytes)?).map(|_| Ok((text(bytes)?, text(bytes)?)));
        let attributes = attributes.collect::<Result<_>>()?;
        let children = (0..varint(bytes)?).map(|_| Self::read(bytes, strings, depth + 1));
        Ok(Self { tag, attributes, children: children.collect::<Result<_>>()? })
    }

    fn get(&self, key: &str) -> Option<&'s str> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }

    /// Cut short, as many elements may share one huge string.
    fn name(&self) -> Option<String> {
        Some(self.get("name")?.chars().take(128).collect())
    }

    fn named(&self, tag: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.tag == tag)
    }
}
