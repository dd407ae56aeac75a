//! Java Flight Recorder files. Only samples are decoded: other events may hold secrets.

mod chunk;
mod types;

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use chunk::Chunk;
use types::Types;

use super::bytes::{Bytes, read_array, read_record};
use super::{Profile, ProfileError, Result, malformed};

const HEADER_BYTES: u64 = 68;

pub(super) fn read(mut input: BufReader<impl Read + Seek>) -> Result<Profile> {
    let mut profile = Profile::default();
    while !input.fill_buf()?.is_empty() {
        read_chunk(&mut input, &mut profile)?;
    }
    profile.with_samples("record it with settings=profile, and for longer")
}

fn read_chunk(input: &mut BufReader<impl Read + Seek>, profile: &mut Profile) -> Result<()> {
    let start = input.stream_position()?;
    let header: [u8; HEADER_BYTES as usize] = read_array(input)?;
    let mut fields = Bytes(&header);
    match fields.array()? {
        [b'F', b'L', b'R', 0, 0, 1 | 2, _, _] if header[67] & 1 == 1 => {}
        [b'F', b'L', b'R', 0, ..] => {
            return Err(ProfileError::Unsupported(
                "a kind of JFR file that is not read; record it with OpenJDK 8u262, 11 or later",
            ));
        }
        _ => return Err(malformed("a chunk does not start where the last one ends")),
    }
    let mut number = || fields.array().map(u64::from_be_bytes);
    let (size, _pools, metadata) = (number()?, number()?, number()?);
    // The recorder fills these in as it finishes a chunk.
    if metadata < HEADER_BYTES || size <= metadata || size > input.seek(SeekFrom::End(0))? - start {
        return Err(ProfileError::CutOff);
    }

    let mut event = Vec::new();
    input.seek(SeekFrom::Start(start + metadata))?;
    read_event(input, &mut event)?;
    let types = Types::read(Bytes(&event))?;

    input.seek(SeekFrom::Start(start + HEADER_BYTES))?;
    let (mut chunk, mut left) = (Chunk::new(&types), size - HEADER_BYTES);
    while left > 0 {
        let size = read_event(input, &mut event)?;
        left = left.checked_sub(size).ok_or_else(|| malformed("an event runs past its chunk"))?;
        chunk.read_event(Bytes(&event))?;
    }
    chunk.add_to(profile)
}

/// Reads what follows an event's size, and returns that size.
fn read_event(input: &mut impl Read, event: &mut Vec<u8>) -> Result<u64> {
    let mut size_bytes = 0;
    let size = varint_from(|| {
        size_bytes += 1;
        read_array(input).map(u8::from_le_bytes)
    })?;
    let rest = size.checked_sub(size_bytes).ok_or_else(|| malformed("an event has no size"))?;
    read_record(input, rest, event)?;
    Ok(size)
}

fn varint(bytes: &mut Bytes) -> Result<u64> {
    varint_from(|| bytes.u8())
}

/// Seven bits a byte, except that a ninth byte gives all its eight.
fn varint_from(mut next: impl FnMut() -> Result<u8>) -> Result<u64> {
    let mut value = 0;
    for shift in (0..56).step_by(7) {
        let byte = next()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Ok(value | u64::from(next()?) << 56)
}
