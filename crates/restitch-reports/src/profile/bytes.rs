use std::io::Read;

use super::{ProfileError, Result, malformed};

/// No block or event of a real recording comes near this.
const MAX_RECORD_BYTES: u64 = 256 << 20;

/// Reads one record into `buffer`, which grows only as bytes arrive, whatever `size` claims.
pub(super) fn read_record(input: &mut impl Read, size: u64, buffer: &mut Vec<u8>) -> Result<()> {
    if size > MAX_RECORD_BYTES {
        return Err(malformed("a record claims to be over 256 MiB"));
    }
    buffer.clear();
    let read = input.take(size).read_to_end(buffer)?;
    if (read as u64) < size { Err(ProfileError::CutOff) } else { Ok(()) }
}

pub(super) fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// The unread rest of one record. Fixed-size numbers are little-endian.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let split = self.0.split_at_checked(count);
        let (taken, rest) = split.ok_or_else(|| malformed("a record ends too soon"))?;
        self.0 = rest;
        Ok(taken)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N)?);
        Ok(bytes)
    }

    pub(super) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(super) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
