//! From a hot statement to instructions.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::Language;
use rustc_hash::FxHashMap;

use super::aroma::Features;
use super::{Instruction, Lesson, Method, Pattern};
use crate::Entry;

/// A pattern that fewer projects have is one project's habit.
pub(super) const LEAST_PROJECTS: usize = 2;
/// An instruction with more names describes a rewrite of the whole method.
pub(super) const LARGEST_INSTRUCTION: usize = 4;
/// How many projects' votes the next broader key counts for.
const BACK_OFF: f32 = 8.0;

pub struct Advisor {
    lessons: Vec<Lesson>,
    by_key: FxHashMap<(Language, Key), Vec<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Key {
    Pattern(String),
    Sequence(Vec<String>),
    Name(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Advice<'a> {
    pub instruction: Instruction,
    /// The nearest fix that followed it, if its code is known.
    pub example: Option<&'a Entry>,
}

type Shares = BTreeMap<Instruction, f32>;

impl Advisor {
    pub fn new(lessons: impl IntoIterator<Item = Lesson>) -> Self {
        let lessons: Vec<Lesson> = lessons.into_iter().collect();
        let mut by_key: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, lesson) in lessons.iter().enumerate() {
            for Pattern { text, names } in
                lesson.patterns.iter().filter(|pattern| !pattern.names.is_empty())
            {
                let keys = [Key::Pattern(text.clone()), Key::Sequence(names.clone())];
                for key in keys.into_iter().chain(names.iter().cloned().map(Key::Name)) {
                    let holders = by_key.entry((lesson.language, key)).or_default();
                    holders.extend((holders.last() != Some(&index)).then_some(index));
                }
            }
        }
        Self { lessons, by_key }
    }

    /// The paper's look-up: the fixes of exactly this pattern, the most similar method first.
    pub fn exact(&self, method: &Method, hot: &Pattern) -> Vec<Advice<'_>> {
        let lessons = self.lessons(method, Key::Pattern(hot.text.clone()));
        let projects: BTreeSet<&String> = lessons.iter().map(|lesson| &lesson.project).collect();
        if projects.len() < LEAST_PROJECTS { Vec::new() } else { by_similarity(method, lessons) }
    }

    /// For a catalogue, where one lesson is enough: those of `rule`, or else those that account
    /// for the most of the statement's names.
    pub fn matching(&self, method: &Method, hot: &Pattern, rule: &str) -> Vec<Advice<'_>> {
        let fit = |lesson: &Lesson| {
            let is_of_rule = lesson.example.as_ref().is_some_and(|example| example.rule == rule);
            let Instruction { removed, .. } = &lesson.instruction;
            // An example has names that are beside its point, so only those that it removes must be there.
            let fitting = lesson.patterns.iter().map(|pattern| &pattern.names).filter(|&names| {
                let mut taken_out = names.iter().filter(|name| removed.contains(*name)).peekable();
                match taken_out.peek() {
                    Some(_) => taken_out.all(|name| hot.names.contains(name)),
                    None => removed.is_empty() && *names == hot.names,
                }
            });
            let shared =
                fitting.map(|names| names.iter().filter(|name| hot.names.contains(name)).count());
            let shared = shared.max().filter(|_| applies(&lesson.instruction, method, hot));
            (is_of_rule && removed.iter().all(|name| method.uses(name)), shared.unwrap_or(0))
        };
        let lessons = self.lessons.iter().filter(|lesson| lesson.language == method.language);
        let best = lessons.clone().map(fit).max().filter(|&best| best > (false, 0));
        by_similarity(method, lessons.filter(|lesson| Some(fit(lesson)) == best).collect())
    }

    /// Instructions that can apply, likeliest first. What projects did to this very pattern is
    /// weighed with what they did to its sequence of names, and that with what they did to each name.
    pub fn advise(&self, method: &Method, hot: &Pattern) -> Vec<Advice<'_>> {
        let names: BTreeSet<&String> = hot.names.iter().collect();
        let mut shares = Shares::new();
        for name in &names {
            let place = if hot.names.last() == Some(name) { 2.0 } else { 1.0 };
            let guess = Shares::from([(Instruction::without(name), 0.1)]);
            for (instruction, share) in self.refine(guess, method, hot, Key::Name((*name).clone()))
            {
                *shares.entry(instruction).or_default() += share * place / (names.len() + 1) as f32;
            }
        }
        shares = self.refine(shares, method, hot, Key::Sequence(hot.names.clone()));
        shares = self.refine(shares, method, hot, Key::Pattern(hot.text.clone()));
        let mut ranked: Vec<_> = shares.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let related =
            names.iter().flat_map(|name| self.lessons(method, Key::Name((*name).clone())));
        let examples =
            by_similarity(method, related.filter(|lesson| lesson.example.is_some()).collect());
        let advice = |(instruction, _)| {
            let example = examples
                .iter()
                .find(|known| known.instruction == instruction)
                .and_then(|known| known.example);
            Advice { instruction, example }
        };
        ranked.into_iter().map(advice).collect()
    }

    /// Mixes the votes at `key` into `broader`. Each project has one vote, which its lessons share
    /// by how similar their methods are.
    fn refine(&self, broader: Shares, method: &Method, hot: &Pattern, key: Key) -> Shares {
        let mut by_project: BTreeMap<&str, Vec<(&Instruction, f32)>> = BTreeMap::new();
        let names = Features::of_names(method.names());
        for lesson in self.lessons(method, key) {
            if applies(&lesson.instruction, method, hot) {
                let weight = 0.1 + similarity(method, &names, lesson);
                by_project.entry(&lesson.project).or_default().push((&lesson.instruction, weight));
            }
        }
        if by_project.len() < LEAST_PROJECTS {
            return broader;
        }
        let all = by_project.len() as f32 + BACK_OFF;
        let mut shares: Shares =
            broader.into_iter().map(|(advice, share)| (advice, share * BACK_OFF / all)).collect();
        for votes in by_project.values() {
            let total: f32 = votes.iter().map(|vote| vote.1).sum();
            for &(instruction, weight) in votes {
                *shares.entry(instruction.clone()).or_default() += weight / total / all;
            }
        }
        shares
    }

    fn lessons(&self, method: &Method, key: Key) -> Vec<&Lesson> {
        let holders = self.by_key.get(&(method.language, key)).into_iter().flatten();
        holders.map(|&index| &self.lessons[index]).collect()
    }
}

/// It takes out only names that the method has, one of them from the hot statement; and it brings
/// in none that the statement has already.
fn applies(instruction: &Instruction, method: &Method, hot: &Pattern) -> bool {
    let Instruction { removed, added } = instruction;
    instruction.size() <= LARGEST_INSTRUCTION
        && removed.iter().all(|name| method.uses(name))
        && (removed.is_empty() || hot.names.iter().any(|name| removed.contains(name)))
        && !hot.names.iter().any(|name| added.contains(name))
}

fn similarity(method: &Method, its_names: &Features, lesson: &Lesson) -> f32 {
    lesson.features.similarity(if lesson.example.is_some() { &method.features } else { its_names })
}

/// One for each instruction, from its most similar lesson.
fn by_similarity<'a>(method: &Method, lessons: Vec<&'a Lesson>) -> Vec<Advice<'a>> {
    let names = Features::of_names(method.names());
    let mut scored: Vec<_> =
        lessons.into_iter().map(|lesson| (similarity(method, &names, lesson), lesson)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = BTreeSet::new();
    let first = scored
        .into_iter()
        .map(|(_, lesson)| lesson)
        .filter(|lesson| seen.insert(&lesson.instruction));
    first
        .map(|lesson| Advice {
            instruction: lesson.instruction.clone(),
            example: lesson.example.as_ref(),
        })
        .collect()
}
