use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::types::{Types, Value};
use super::varint;
use crate::profile::bytes::Bytes;
use crate::profile::{Frame, Measure, Profile, Result};

const CONSTANT_POOLS: u64 = 1;

struct Method {
    class: u64,
    name: u64,
    is_hidden: bool,
}

/// The samples of one chunk. They refer to pools, which may come before or after them.
pub(super) struct Chunk<'t> {
    types: &'t Types,
    /// By measure, stack and allocated class.
    weights: BTreeMap<(Measure, u64, Option<u64>), f64>,
    /// Each a list of methods and lines, leaf first.
    stacks: FxHashMap<u64, Vec<(u64, i32)>>,
    methods: FxHashMap<u64, Method>,
    class_names: FxHashMap<u64, u64>,
    symbols: FxHashMap<u64, String>,
}

impl<'t> Chunk<'t> {
    pub(super) fn new(types: &'t Types) -> Self {
        Self {
            types,
            weights: BTreeMap::new(),
            stacks: FxHashMap::default(),
            methods: FxHashMap::default(),
            class_names: FxHashMap::default(),
            symbols: FxHashMap::default(),
        }
    }

    pub(super) fn read_event(&mut self, mut event: Bytes) -> Result<()> {
        let ty = varint(&mut event)?;
        let size_field = match self.types.name(ty) {
            _ if ty == CONSTANT_POOLS => return self.read_pools(event),
            "jdk.ExecutionSample" | "jdk.CPUTimeSample" => None,
            "jdk.ObjectAllocationSample" => Some("weight"),
            "jdk.ObjectAllocationInNewTLAB" => Some("tlabSize"),
            "jdk.ObjectAllocationOutsideTLAB" => Some("allocationSize"),
            _ => return Ok(()),
        };
        let sample = self.types.decode(ty, &mut event)?;
        let (measure, class, weight) = match size_field {
            Some(size) => {
                (Measure::AllocatedBytes, Some(sample.number("objectClass")), sample.number(size))
            }
            None => (Measure::Samples, None, 1),
        };
        let total = self.weights.entry((measure, sample.number("stackTrace"), class)).or_default();
        *total += (weight as i64).max(0) as f64;
        Ok(())
    }

    fn read_pools(&mut self, mut event: Bytes) -> Result<()> {
        let _times_and_link = (varint(&mut event)?, varint(&mut event)?, varint(&mut event)?);
        let _purpose = event.u8()?;
        for _ in 0..varint(&mut event)? {
            let ty = varint(&mut event)?;
            for _ in 0..varint(&mut event)? {
                let key = varint(&mut event)?;
                let value = self.types.decode(ty, &mut event)?;
                self.remember(self.types.name(ty), key, &value);
            }
        }
        Ok(())
    }

    fn remember(&mut self, ty: &str, key: u64, value: &Value) {
        match ty {
            "jdk.types.StackTrace" => {
                let frames = value.items("frames").iter();
                let frames = frames.map(|it| (it.number("method"), it.number("lineNumber") as i32));
                self.stacks.insert(key, frames.collect());
            }
            "jdk.types.Method" => {
                let (class, name) = (value.number("type"), value.number("name"));
                self.methods
                    .insert(key, Method { class, name, is_hidden: value.number("hidden") != 0 });
            }
            "java.lang.Class" => {
                self.class_names.insert(key, value.number("name"));
            }
            "jdk.types.Symbol" => {
                self.symbols.insert(key, value.field("string").map_or("", Value::text).to_owned());
            }
            _ => {}
        }
    }

    pub(super) fn add_to(self, profile: &mut Profile) -> Result<()> {
        let mut known = FxHashMap::default();
        for (&(measure, stack, class), &weight) in &self.weights {
            let allocated = class.map(|class| Frame::allocation(self.class_name(class)));
            let allocated = allocated.and_then(|frame| profile.frames.intern(frame));
            let frames = self.stacks.get(&stack).into_iter().flatten().rev().filter_map(|&site| {
                *known.entry(site).or_insert_with(|| profile.frames.intern(self.frame(site)?))
            });
            let tree = profile.trees.entry(measure).or_default();
            let leaf = tree.path(frames.chain(allocated))?;
            tree.add(leaf, weight);
        }
        Ok(())
    }

    fn frame(&self, (method, line): (u64, i32)) -> Option<Frame> {
        let method = self.methods.get(&method).filter(|method| !method.is_hidden)?;
        let frame = Frame::java(self.class_name(method.class), self.symbols.get(&method.name)?);
        Some(Frame { line: u32::try_from(line).ok().filter(|&line| line > 0), ..frame })
    }

    fn class_name(&self, class: u64) -> &str {
        self.class_names.get(&class).and_then(|name| self.symbols.get(name)).map_or("", |name| name)
    }
}
