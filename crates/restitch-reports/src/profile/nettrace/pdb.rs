//! The sequence points of a portable PDB: ECMA-335 metadata with two tables of its own in front.

use std::ops::Range;

use crate::profile::bytes::Bytes;
use crate::profile::{Result, malformed};

const DOCUMENT_TABLE: u32 = 0x30;
const METHOD_TABLE: u32 = 0x31;
const MAX_PATH_BYTES: usize = 4096;

pub(super) struct Pdb {
    bytes: Vec<u8>,
    id: [u8; 16],
    blobs: Range<usize>,
    /// The blob of each document's name.
    documents: Vec<u32>,
    /// Each method's document, or 0 if it spans several, and the blob of its sequence points.
    methods: Vec<(u32, u32)>,
}

impl Pdb {
    pub(super) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let id = Bytes(&bytes[stream(&bytes, b"#Pdb")?]).array()?;
        let blobs = stream(&bytes, b"#Blob")?;
        let mut tables = Bytes(&bytes[stream(&bytes, b"#~")?]);
        let [.., heap_sizes, _] = tables.array::<8>()?;
        let (present, _sorted) = (tables.u64()?, tables.u64()?);
        if present.trailing_zeros() < DOCUMENT_TABLE {
            return Err(malformed("a PDB holds tables of the type system"));
        }
        let mut rows = [0; 64];
        for table in (0..64).filter(|table| present >> table & 1 == 1) {
            rows[table] = tables.u32()?;
        }
        let (document_count, method_count) =
            (rows[DOCUMENT_TABLE as usize], rows[METHOD_TABLE as usize]);
        let (wide_guids, wide_blobs) = (heap_sizes & 2 != 0, heap_sizes & 4 != 0);
        let mut index = |wide: bool| if wide { tables.u32() } else { tables.u16().map(u32::from) };

        let (mut documents, mut methods) = (Vec::new(), Vec::new());
        for _ in 0..document_count {
            documents.push(index(wide_blobs)?);
            let _hash_and_language = (index(wide_guids)?, index(wide_blobs)?, index(wide_guids)?);
        }
        for _ in 0..method_count {
            methods.push((index(document_count > 0xFFFF)?, index(wide_blobs)?));
        }
        Ok(Self { bytes, id, blobs, documents, methods })
    }

    pub(super) fn id(&self) -> [u8; 16] {
        self.id
    }

    /// The file and first line of the statement at an IL offset of the method with this token.
    pub(super) fn position(&self, token: u32, il_offset: u32) -> Result<Option<(String, u32)>> {
        let Some(&(mut document, points)) = row(&self.methods, token & 0x00FF_FFFF) else {
            return Ok(None);
        };
        let mut points = self.blob(points)?;
        let _local_signature = unsigned(&mut points)?;
        if document == 0 {
            document = unsigned(&mut points)?;
        }
        let (mut offset, mut found) = (None::<u32>, None::<(u32, u32)>);
        while !points.is_empty() {
            let step = unsigned(&mut points)?;
            if step == 0 && offset.is_some() {
                document = unsigned(&mut points)?;
                continue;
            }
            if *offset.insert(offset.unwrap_or(0).saturating_add(step)) > il_offset {
                break;
            }
            // A point of no size is hidden: it stays with the statement before it.
            if (unsigned(&mut points)?, unsigned(&mut points)?) != (0, 0) {
                let line = match found {
                    Some((_, previous)) => previous.wrapping_add_signed(signed(&mut points)?),
                    None => unsigned(&mut points)?,
                };
                let _column = unsigned(&mut points)?;
                found = Some((document, line));
            }
        }
        found.map(|(document, line)| Ok((self.document_name(document)?, line))).transpose()
    }

    fn document_name(&self, document: u32) -> Result<String> {
        let name = row(&self.documents, document).ok_or_else(|| malformed("unknown document"))?;
        let mut parts = self.blob(*name)?;
        let separator = parts.take(1)?;
        let mut path = self.blob(unsigned(&mut parts)?)?.0.to_vec();
        while !parts.is_empty() && path.len() < MAX_PATH_BYTES {
            path.extend(separator.iter().filter(|&&byte| byte != 0));
            path.extend(self.blob(unsigned(&mut parts)?)?.0);
        }
        Ok(String::from_utf8_lossy(&path).into_owned())
    }

    fn blob(&self, offset: u32) -> Result<Bytes<'_>> {
        let mut heap = Bytes(&self.bytes[self.blobs.clone()]);
        heap.take(offset as usize)?;
        let size = unsigned(&mut heap)?;
        heap.take(size as usize).map(Bytes)
    }
}

/// Rows count from 1.
fn row<T>(table: &[T], number: u32) -> Option<&T> {
    table.get(number.checked_sub(1)? as usize)
}

fn stream(file: &[u8], wanted: &[u8]) -> Result<Range<usize>> {
    let mut root = Bytes(file);
    if root.take(12)?[..4] != *b"BSJB" {
        return Err(malformed("a PDB is not portable"));
    }
    let version_size = root.u32()?;
    let _version_and_flags = (root.take(version_size as usize)?, root.u16()?);
    for _ in 0..root.u16()? {
        let (start, size) = (root.u32()? as usize, root.u32()? as usize);
        let length = root.0.iter().take_while(|&&byte| byte != 0).count();
        let name = &root.take((length + 1).next_multiple_of(4))?[..length];
        if name == wanted && start.saturating_add(size) <= file.len() {
            return Ok(start..start + size);
        }
    }
    Err(malformed("a PDB lacks a stream"))
}

/// A compressed integer, and how many bits its encoding has room for.
fn compressed(bytes: &mut Bytes) -> Result<(u32, u32)> {
    let first = bytes.u8()?;
    let (more, mask, bits) = match first.leading_ones() {
        0 => (0, 0x7F, 7),
        1 => (1, 0x3F, 14),
        _ => (3, 0x1F, 29),
    };
    let rest = bytes.take(more)?.iter();
    Ok((rest.fold(u32::from(first & mask), |value, &byte| value << 8 | u32::from(byte)), bits))
}

fn unsigned(bytes: &mut Bytes) -> Result<u32> {
    Ok(compressed(bytes)?.0)
}

/// The sign is rotated into the lowest bit.
fn signed(bytes: &mut Bytes) -> Result<i32> {
    let (value, bits) = compressed(bytes)?;
    Ok((value >> 1) as i32 - (((value & 1) as i32) << (bits - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signed_integers_of_each_width() {
        let encodings: [(&[u8], i32); 5] = [
            (&[0x06], 3),
            (&[0x7B], -3),
            (&[0x80, 0x80], 64),
            (&[0x80, 0x01], -8192),
            (&[0xC0, 0x00, 0x00, 0x01], -268_435_456),
        ];
        for (bytes, value) in encodings {
            assert_eq!(signed(&mut Bytes(bytes)).unwrap(), value);
        }
    }
}
