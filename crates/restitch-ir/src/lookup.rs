//! Finds nodes by their ranges. The indexes are built at the first question, so a file must be
//! complete by then.

use std::any::Any;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use restitch_core::TextRange;

use crate::{Arena, Derived, ExprId, File, Idx, MethodDecl, MethodIdx, Parents, TypeDecl, TypeIdx};

#[derive(Debug, Default)]
pub(crate) struct Indexes {
    /// Sorted by range, and then by id.
    exprs: OnceLock<Vec<ExprId>>,
    methods: OnceLock<Nesting<MethodDecl>>,
    types: OnceLock<Nesting<TypeDecl>>,
    pub(crate) parents: OnceLock<Parents>,
    derived: Derived,
}

/// A copy of a file is made to be changed, so it starts without.
impl Clone for Indexes {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl File {
    /// The file's one `T`, which `derive` makes at the first question. Each of many patches to a
    /// file can so ask about all of it.
    pub fn derived<T: Any + Send + Sync>(&self, derive: impl FnOnce(&Self) -> T) -> Arc<T> {
        self.indexes.derived.get_or(|| derive(self))
    }

    /// The expression with exactly this range.
    pub fn expr_at(&self, range: TextRange) -> Option<ExprId> {
        self.exprs_at(range).next()
    }

    /// All with exactly this range. The front end adds some that have no text of their own.
    pub fn exprs_at(&self, range: TextRange) -> impl Iterator<Item = ExprId> {
        let sorted = self.exprs_by_range();
        let later = &sorted[sorted.partition_point(|&id| self[id].range < range)..];
        later.iter().copied().take_while(move |&id| self[id].range == range)
    }

    /// The innermost method, lambda or local function around `range`.
    pub fn method_at(&self, range: TextRange) -> Option<MethodIdx> {
        self.indexes.methods.get_or_init(|| Nesting::of(&self.methods, |it| it.range)).around(range)
    }

    pub fn type_at(&self, range: TextRange) -> Option<TypeIdx> {
        self.indexes.types.get_or_init(|| Nesting::of(&self.types, |it| it.range)).around(range)
    }

    fn exprs_by_range(&self) -> &[ExprId] {
        self.indexes.exprs.get_or_init(|| {
            let mut ids: Vec<_> = self.exprs.iter().map(|(id, _)| id).collect();
            ids.sort_by_key(|&id| self[id].range);
            ids
        })
    }
}

/// Declarations by where they start, outer ones first.
#[derive(Debug, Clone)]
struct Nesting<T>(Vec<Nested<T>>);

#[derive(Debug, Clone)]
struct Nested<T> {
    id: Idx<T>,
    range: TextRange,
    /// The position of the nearest one that encloses it.
    outer: Option<usize>,
}

impl<T> Nesting<T> {
    fn of(items: &Arena<T>, range_of: fn(&T) -> TextRange) -> Self {
        let mut ranges: Vec<_> = items.iter().map(|(id, item)| (id, range_of(item))).collect();
        ranges.sort_by_key(|&(id, range)| (range.start, Reverse((range.end, id.index()))));
        let mut nesting = Self(Vec::with_capacity(ranges.len()));
        for (id, range) in ranges {
            let outer = nesting.last_reaching(nesting.0.len(), range.end);
            nesting.0.push(Nested { id, range, outer });
        }
        nesting
    }

    fn around(&self, range: TextRange) -> Option<Idx<T>> {
        let started = self.0.partition_point(|item| item.range.start <= range.start);
        Some(self.0[self.last_reaching(started, range.end)?].id)
    }

    /// Of the first `count`, the last that does not end before `end`.
    fn last_reaching(&self, count: usize, end: u32) -> Option<usize> {
        let mut outwards = std::iter::successors(count.checked_sub(1), |&at| self.0[at].outer);
        outwards.find(|&at| self.0[at].range.end >= end)
    }
}
