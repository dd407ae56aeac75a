use rustc_hash::FxHashMap;

use super::symbols::Symbols;
use super::text;
use crate::profile::bytes::Bytes;
use crate::profile::tree::CallTree;
use crate::profile::{Frame, Measure, Profile, ProfileError, Result, malformed};

/// The runtime's events have no names, so they are told by provider and number.
#[derive(Clone, Copy)]
enum EventType {
    Sample,
    Method,
    LineMapAfterMethod,
    LineMapBeforeMethod,
    Module,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Thread(u64),
    Address(u64),
}

impl Default for Key {
    fn default() -> Self {
        Self::Address(0)
    }
}

#[derive(Default)]
pub(super) struct Recording {
    has_short_pointers: bool,
    types: FxHashMap<u64, EventType>,
    /// Leaf first.
    stacks: FxHashMap<u64, Vec<u64>>,
    samples: CallTree<Key>,
    symbols: Symbols,
}

impl Recording {
    pub(super) fn read_trace(&mut self, mut trace: Bytes) -> Result<()> {
        trace.take(32)?;
        self.has_short_pointers = trace.u32()? == 4;
        Ok(())
    }

    pub(super) fn read_metadata(&mut self, block: Bytes) -> Result<()> {
        for_each_event(block, |_, mut payload| {
            let id = payload.u32()?;
            let ty = match (&*text(&mut payload)?, payload.u32()?) {
                ("Microsoft-DotNETCore-SampleProfiler", 0) => EventType::Sample,
                ("Microsoft-Windows-DotNETRuntime", 143) => EventType::Method,
                ("Microsoft-Windows-DotNETRuntime", 152) => EventType::Module,
                ("Microsoft-Windows-DotNETRuntime", 190) => EventType::LineMapAfterMethod,
                ("Microsoft-Windows-DotNETRuntimeRundown", 144) => EventType::Method,
                ("Microsoft-Windows-DotNETRuntimeRundown", 150) => EventType::LineMapBeforeMethod,
                ("Microsoft-Windows-DotNETRuntimeRundown", 154) => EventType::Module,
                _ => return Ok(()),
            };
            self.types.insert(id.into(), ty);
            Ok(())
        })
    }

    pub(super) fn read_stacks(&mut self, mut block: Bytes) -> Result<()> {
        let (first, count) = (u64::from(block.u32()?), u64::from(block.u32()?));
        for id in first..first + count {
            let size = block.u32()?;
            let (mut bytes, mut stack) = (Bytes(block.take(size as usize)?), Vec::new());
            while !bytes.is_empty() {
                stack.push(if self.has_short_pointers {
                    bytes.u32()?.into()
                } else {
                    bytes.u64()?
                });
            }
            self.stacks.insert(id, stack);
        }
        Ok(())
    }

    pub(super) fn forget_stacks(&mut self) {
        self.stacks.clear();
    }

    pub(super) fn read_events(&mut self, block: Bytes) -> Result<()> {
        for_each_event(block, |header, payload| match self.types.get(&header.metadata) {
            // Whether a sample is marked managed or external tells nothing: busy code gets either.
            Some(EventType::Sample) => {
                let stack = self.stacks.get(&header.stack).into_iter().flatten().rev();
                let addresses = stack.map(|&address| Key::Address(address));
                let leaf =
                    self.samples.path([Key::Thread(header.thread)].into_iter().chain(addresses))?;
                self.samples.add(leaf, 1.0);
                Ok(())
            }
            Some(EventType::Method) => self.symbols.read_method(payload),
            Some(EventType::LineMapAfterMethod) => self.symbols.read_map_of_last(payload),
            Some(EventType::LineMapBeforeMethod) => self.symbols.read_map_of_next(payload),
            Some(EventType::Module) => self.symbols.read_module(payload),
            None => Ok(()),
        })
    }

    pub(super) fn into_profile(self, pdbs: &dyn Fn(&str) -> Vec<Vec<u8>>) -> Result<Profile> {
        if self.symbols.is_empty() && self.samples.total() > 0.0 {
            return Err(ProfileError::NoNames);
        }
        let mut profile = Profile::default();
        let (mut resolver, mut known) = (self.symbols.resolver(pdbs), FxHashMap::default());
        self.samples.copy_into(profile.trees.entry(Measure::Samples).or_default(), 1.0, |key| {
            Ok(*known.entry(key).or_insert_with(|| {
                profile.frames.intern(match key {
                    Key::Thread(id) => Frame::thread(id),
                    Key::Address(address) => resolver.frame(address),
                })
            }))
        })?;
        profile.with_samples("record it with the provider Microsoft-DotNETCore-SampleProfiler")
    }
}

/// A field that an event leaves out keeps its value from the event before.
#[derive(Default)]
struct Header {
    metadata: u64,
    thread: u64,
    stack: u64,
    size: u64,
}

fn for_each_event(
    mut block: Bytes,
    mut visit: impl FnMut(&Header, Bytes) -> Result<()>,
) -> Result<()> {
    let (header_size, block_flags) = (block.u16()?, block.u16()?);
    block.take(usize::from(header_size).saturating_sub(4))?;
    if block_flags & 1 == 0 {
        return Err(ProfileError::Unsupported(
            "written with uncompressed event headers; convert it to speedscope",
        ));
    }
    let mut header = Header::default();
    while !block.is_empty() {
        let flags = block.u8()?;
        let has = |flag: u8| flags & flag != 0;
        if has(1) {
            header.metadata = varint(&mut block)?;
        }
        if has(2) {
            // The sequence number, the capturing thread and the processor.
            (0..3).try_for_each(|_| varint(&mut block).map(drop))?;
        }
        if has(4) {
            header.thread = varint(&mut block)?;
        }
        if has(8) {
            header.stack = varint(&mut block)?;
        }
        let _time = varint(&mut block)?;
        let _activities = block.take(16 * (usize::from(has(16)) + usize::from(has(32))))?;
        if has(128) {
            header.size = varint(&mut block)?;
        }
        visit(&header, Bytes(block.take(header.size as usize)?))?;
    }
    Ok(())
}

fn varint(bytes: &mut Bytes) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.u8()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(malformed("a number is too long"))
}
