//! From a code address to its method and, with the module's PDB, to its line.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::pdb::Pdb;
use super::text;
use crate::profile::bytes::Bytes;
use crate::profile::{Frame, Result};

/// Offsets from here on mark a prologue, an epilogue, or code that no IL gave.
const SPECIAL_IL_OFFSETS: u32 = 0xFFFF_FFFD;

/// Pairs of a native offset and the IL offset that it was compiled from.
type OffsetMap = Vec<(u32, u32)>;

/// One compilation of a method. The JIT makes several, each with its own map.
struct Code {
    size: u32,
    module: u64,
    token: u32,
    frame: Frame,
    map: OffsetMap,
}

struct Module {
    path: String,
    pdb_id: Option<[u8; 16]>,
}

#[derive(Default)]
pub(super) struct Symbols {
    by_start: BTreeMap<u64, Code>,
    last_start: FxHashMap<u64, u64>,
    next_map: FxHashMap<u64, OffsetMap>,
    modules: FxHashMap<u64, Module>,
}

impl Symbols {
    pub(super) fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }

    pub(super) fn read_method(&mut self, mut event: Bytes) -> Result<()> {
        let (method, module, start) = (event.u64()?, event.u64()?, event.u64()?);
        let (size, token, _flags) = (event.u32()?, event.u32()?, event.u32()?);
        let frame = Frame::dotnet(&text(&mut event)?, &text(&mut event)?);
        // The rundown repeats methods whose map came when they were compiled.
        let earlier = self.by_start.remove(&start).filter(|code| code.token == token);
        let announced = self.next_map.remove(&method);
        let map = earlier.map(|code| code.map).filter(|map| !map.is_empty()).or(announced);
        let map = map.unwrap_or_default();
        self.by_start.insert(start, Code { size, module, token, frame, map });
        self.last_start.insert(method, start);
        Ok(())
    }

    pub(super) fn read_map_of_last(&mut self, event: Bytes) -> Result<()> {
        let (method, map) = offset_map(event)?;
        if let Some(code) = self.last_start.get(&method).and_then(|it| self.by_start.get_mut(it)) {
            code.map.extend(map);
        }
        Ok(())
    }

    pub(super) fn read_map_of_next(&mut self, event: Bytes) -> Result<()> {
        let (method, map) = offset_map(event)?;
        self.next_map.entry(method).or_default().extend(map);
        Ok(())
    }

    pub(super) fn read_module(&mut self, mut event: Bytes) -> Result<()> {
        let id = event.u64()?;
        event.take(16)?;
        let (path, _native_path) = (text(&mut event)?, text(&mut event)?);
        let pdb_id = event.u16().and_then(|_runtime| event.array()).ok();
        self.modules.insert(id, Module { path, pdb_id });
        Ok(())
    }

    pub(super) fn resolver<'a>(&'a self, pdbs: &'a dyn Fn(&str) -> Vec<Vec<u8>>) -> Resolver<'a> {
        Resolver { symbols: self, pdbs, loaded: FxHashMap::default() }
    }
}

fn offset_map(mut event: Bytes) -> Result<(u64, OffsetMap)> {
    let (method, _version, _extent) = (event.u64()?, event.u64()?, event.u8()?);
    let count = usize::from(event.u16()?);
    let (mut il, mut native) = (Bytes(event.take(4 * count)?), Bytes(event.take(4 * count)?));
    let pairs = (0..count).map(|_| Ok((native.u32()?, il.u32()?)));
    Ok((method, pairs.collect::<Result<_>>()?))
}

pub(super) struct Resolver<'a> {
    symbols: &'a Symbols,
    pdbs: &'a dyn Fn(&str) -> Vec<Vec<u8>>,
    loaded: FxHashMap<u64, Option<Pdb>>,
}

impl Resolver<'_> {
    pub(super) fn frame(&mut self, address: u64) -> Frame {
        // A return address lies just after its call, which may end a line or the method. Only a
        // leaf can stand at a method's first instruction.
        let is_entry = self.symbols.by_start.contains_key(&address);
        let address = if is_entry { address } else { address.saturating_sub(1) };
        let before = self.symbols.by_start.range(..=address).next_back();
        let Some((start, code)) =
            before.filter(|(start, code)| address - **start < code.size.into())
        else {
            return Frame::parse("?");
        };
        let (file, line) = self.position(code, (address - start) as u32).unzip();
        Frame { file, line, ..code.frame.clone() }
    }

    fn position(&mut self, code: &Code, offset: u32) -> Option<(String, u32)> {
        let before =
            code.map.iter().filter(|(native, il)| *native <= offset && *il < SPECIAL_IL_OFFSETS);
        let &(_, il) = before.max_by_key(|(native, _)| native)?;
        let pdb = self.loaded.entry(code.module).or_insert_with(|| {
            let module = self.symbols.modules.get(&code.module)?;
            let mut candidates =
                (self.pdbs)(&module.path).into_iter().filter_map(|it| Pdb::parse(it).ok());
            // The PDB of another build would give wrong lines.
            candidates.find(|pdb| Some(pdb.id()) == module.pdb_id)
        });
        pdb.as_ref()?.position(code.token, il).ok()?
    }
}
