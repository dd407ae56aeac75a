//! The methods, accessors and initialisers of a file that lie in no other.

use std::collections::HashMap;
use std::sync::Arc;

use restitch_core::TextRange;
use restitch_ir::{File, MethodIdx};

pub(crate) struct Members {
    /// By where they start.
    sorted: Vec<Member>,
    by_key: HashMap<String, MethodIdx>,
}

pub(crate) struct Member {
    /// Unique in the file, and free of positions.
    pub(crate) key: String,
    pub(crate) index: MethodIdx,
    pub(crate) range: TextRange,
    /// The furthest end of this one and those before it.
    reach: u32,
}

impl Members {
    pub(crate) fn of(file: &File) -> Arc<Self> {
        file.derived(Self::list)
    }

    fn list(file: &File) -> Self {
        let (mut sorted, mut by_key, mut namesakes) = (Vec::new(), HashMap::new(), HashMap::new());
        for (index, method) in file.methods.iter().filter(|(_, method)| method.parent.is_none()) {
            let owners =
                std::iter::successors(Some(&file[method.owner]), |ty| Some(&file[ty.outer?]));
            if owners.clone().any(|owner| owner.declared_in.is_some()) {
                continue;
            }
            let owners: Vec<_> = owners.map(|owner| owner.name.as_str()).collect();
            let types = method.params.iter().filter_map(|param| file[param.local].ty.as_ref());
            let types: Vec<_> = types.map(|ty| ty.name.as_str()).collect();
            let name = format!("{owners:?}{:?}{}{types:?}", method.kind, method.name);
            let number = namesakes.entry(name.clone()).and_modify(|it| *it += 1).or_insert(0_u32);
            let key = format!("{name}{number}");
            by_key.insert(key.clone(), index);
            sorted.push(Member { key, index, range: method.range, reach: 0 });
        }
        sorted.sort_by_key(|member| member.range);
        let mut reach = 0;
        for member in &mut sorted {
            reach = reach.max(member.range.end);
            member.reach = reach;
        }
        Self { sorted, by_key }
    }

    pub(crate) fn all(&self) -> &[Member] {
        &self.sorted
    }

    pub(crate) fn get(&self, key: &str) -> Option<MethodIdx> {
        self.by_key.get(key).copied()
    }

    /// Those that overlap `range`, or only touch it.
    pub(crate) fn at(&self, range: TextRange) -> impl Iterator<Item = &Member> + Clone {
        let started = &self.sorted[..self.sorted.partition_point(|it| it.range.start <= range.end)];
        let near = &started[started.partition_point(|it| it.reach < range.start)..];
        near.iter().filter(move |member| range.start <= member.range.end)
    }
}
