//! The .NET runtime's EventPipe format, versions 4 and 5.
//!
//! Precompiled methods are named only at the file's end, so stacks are gathered by address first.

mod events;
mod pdb;
mod symbols;

use std::io::{BufReader, Read, Seek};

use events::Recording;

use super::bytes::{Bytes, read_array, read_record};
use super::{Profile, ProfileError, Result, malformed};

const END_OF_STREAM: u8 = 1;
const BEGIN_OBJECT: u8 = 5;
const END_OBJECT: u8 = 6;
const TRACE_BYTES: u64 = 48;

pub(super) fn read(
    mut input: BufReader<impl Read + Seek>,
    pdbs: &dyn Fn(&str) -> Vec<Vec<u8>>,
) -> Result<Profile> {
    let start: [u8; 12] = read_array(&mut input)?;
    if start[8..] == [0; 4] {
        return Err(ProfileError::Unsupported(
            "nettrace 6, which is not read; convert it with `dotnet-trace convert --format Speedscope`",
        ));
    }
    if &read_array(&mut input)? != b"!FastSerialization.1" {
        return Err(malformed("its header is not that of nettrace 4 or 5"));
    }
    let (mut recording, mut body) = (Recording::default(), Vec::new());
    while let Some(name) = begin_object(&mut input)? {
        let size = if name == b"Trace" { TRACE_BYTES } else { block_size(&mut input)? };
        read_record(&mut input, size, &mut body)?;
        match &name[..] {
            b"Trace" => recording.read_trace(Bytes(&body))?,
            b"MetadataBlock" => recording.read_metadata(Bytes(&body))?,
            b"StackBlock" => recording.read_stacks(Bytes(&body))?,
            b"EventBlock" => recording.read_events(Bytes(&body))?,
            b"SPBlock" => recording.forget_stacks(),
            _ => {}
        }
        end_object(&mut input)?;
    }
    recording.into_profile(pdbs)
}

/// The name of the next object's type, or `None` at the end of the stream.
fn begin_object(input: &mut impl Read) -> Result<Option<Vec<u8>>> {
    match read_array(input)? {
        [END_OF_STREAM] => return Ok(None),
        [BEGIN_OBJECT] => {}
        _ => return Err(malformed("an object does not start where the last one ends")),
    }
    // Two tags and two versions come before the name's length.
    let [.., a, b, c, d] = read_array::<14>(input)?;
    let mut name = Vec::new();
    read_record(input, u32::from_le_bytes([a, b, c, d]).into(), &mut name)?;
    end_object(input)?;
    Ok(Some(name))
}

fn end_object(input: &mut impl Read) -> Result<()> {
    match read_array(input)? {
        [END_OBJECT] => Ok(()),
        _ => Err(malformed("an object does not end where its size says")),
    }
}

/// Reads a block's size, and the padding that aligns its data.
fn block_size(input: &mut BufReader<impl Read + Seek>) -> Result<u64> {
    let size = u32::from_le_bytes(read_array(input)?);
    let padding = input.stream_position()?.wrapping_neg() % 4;
    input.read_exact(&mut [0; 3][..padding as usize])?;
    Ok(size.into())
}

/// UTF-16 up to a NUL.
fn text(bytes: &mut Bytes) -> Result<String> {
    let mut units = Vec::new();
    while let unit @ 1.. = bytes.u16()? {
        units.push(unit);
    }
    Ok(String::from_utf16_lossy(&units))
}
