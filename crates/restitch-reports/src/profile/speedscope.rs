//! speedscope's JSON. Its keys come in any order, so stacks are gathered by frame number first.

use std::fmt;
use std::io::Read;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::tree::{CallTree, NodeId, ROOT};
use super::{Frame, Measure, Profile, ProfileError, Result, malformed};

#[derive(Deserialize)]
struct Document {
    shared: Option<Shared>,
    profiles: Option<Vec<Thread>>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<NamedFrame>,
}

#[derive(Deserialize)]
struct NamedFrame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Thread {
    unit: String,
    events: Streamed<Events>,
    samples: Streamed<Samples>,
    weights: Streamed<Runs<f64>>,
}

pub(super) fn read(input: impl Read) -> Result<Profile> {
    let document: Document = serde_json::from_reader(input).map_err(|error| {
        if error.is_eof() {
            ProfileError::CutOff
        } else {
            ProfileError::Malformed(error.to_string())
        }
    })?;
    let Some((shared, threads)) = document.shared.zip(document.profiles) else {
        return Err(ProfileError::UnknownFormat);
    };
    let mut profile = Profile::default();
    let frames = shared.frames.into_iter().map(|named| profile.frames.intern(named.frame()?));
    let frames: Vec<_> = frames.collect();
    for thread in threads {
        let (measure, scale) = match &*thread.unit {
            "bytes" => (Measure::AllocatedBytes, 1.0),
            "nanoseconds" => (Measure::Milliseconds, 1e-6),
            "microseconds" => (Measure::Milliseconds, 1e-3),
            "milliseconds" => (Measure::Milliseconds, 1.0),
            "seconds" => (Measure::Milliseconds, 1e3),
            _ => (Measure::Samples, 1.0),
        };
        let sampled = thread.samples.0.weighted(&thread.weights.0)?;
        for tree in [thread.events.0.tree, sampled] {
            tree.copy_into(profile.trees.entry(measure).or_default(), scale, |index| {
                frames.get(index).copied().ok_or_else(|| malformed("a stack has an unknown frame"))
            })?;
        }
    }
    profile.with_samples("check that the program ran for long enough")
}

impl NamedFrame {
    /// `None` for the frames that dotnet-trace adds around each stack.
    fn frame(self) -> Option<Frame> {
        let thread = self.name.strip_prefix("Thread (").and_then(|rest| rest.split(')').next());
        if let Some(id) = thread.and_then(|id| id.parse().ok()) {
            return Some(Frame::thread(id));
        }
        let is_process = ["Process64 ", "Process32 "].iter().any(|it| self.name.starts_with(it));
        let added =
            ["(Non-Activities)", "(Activities)", "Threads", "CPU_TIME", "UNMANAGED_CODE_TIME"];
        if is_process || added.contains(&&*self.name) {
            return None;
        }
        let frame = Frame::parse(&self.name);
        let line = self.line.and_then(|line| u32::try_from(line).ok()).filter(|&line| line > 0);
        Some(Frame { file: self.file, line: line.or(frame.line), ..frame })
    }
}

/// Takes the items of an array one at a time, so that the array is never held.
trait Sink: Default {
    type Item: for<'de> Deserialize<'de>;

    fn push(&mut self, item: Self::Item) -> Result<()>;
}

#[derive(Default)]
struct Streamed<S>(S);

impl<'de, S: Sink> Deserialize<'de> for Streamed<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Filler(PhantomData))
    }
}

struct Filler<S>(PhantomData<S>);

impl<'de, S: Sink> Visitor<'de> for Filler<S> {
    type Value = Streamed<S>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut sink = S::default();
        while let Some(item) = items.next_element()? {
            sink.push(item).map_err(|error| match error {
                ProfileError::Malformed(cause) => A::Error::custom(cause),
                other => A::Error::custom(other),
            })?;
        }
        Ok(Streamed(sink))
    }
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    edge: Edge,
    frame: usize,
    at: f64,
}

#[derive(Deserialize)]
enum Edge {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

#[derive(Default)]
struct Events {
    tree: CallTree<usize>,
    top: NodeId,
    time: f64,
}

impl Sink for Events {
    type Item = Event;

    fn push(&mut self, event: Event) -> Result<()> {
        if self.top != ROOT {
            // Exporters round their times, which may step back by a hair.
            self.tree.add(self.top, (event.at - self.time).max(0.0));
        }
        self.time = event.at;
        self.top = match event.edge {
            Edge::Open => self.tree.child(self.top, event.frame)?,
            Edge::Close if self.top != ROOT && self.tree.node(self.top).key == event.frame => {
                self.tree.node(self.top).parent
            }
            Edge::Close => return Err(malformed("an event closes a frame that is not on top")),
        };
        Ok(())
    }
}

#[derive(Default)]
struct Samples {
    tree: CallTree<usize>,
    leaves: Runs<NodeId>,
}

impl Sink for Samples {
    type Item = Vec<usize>;

    fn push(&mut self, stack: Vec<usize>) -> Result<()> {
        self.leaves.push(self.tree.path(stack)?)
    }
}

impl Samples {
    fn weighted(mut self, weights: &Runs<f64>) -> Result<CallTree<usize>> {
        if self.leaves.items().count() != weights.items().count() {
            return Err(malformed("its samples and weights differ in number"));
        }
        for (leaf, weight) in self.leaves.items().zip(weights.items()) {
            self.tree.add(leaf, weight.max(0.0));
        }
        Ok(self.tree)
    }
}

/// A list that stores repeats once. Samples must be kept until their weights arrive.
#[derive(Default)]
struct Runs<T>(Vec<(T, usize)>);

impl<T: Copy> Runs<T> {
    fn items(&self) -> impl Iterator<Item = T> {
        self.0.iter().flat_map(|&(item, count)| std::iter::repeat_n(item, count))
    }
}

impl<T: Default + PartialEq + for<'de> Deserialize<'de>> Sink for Runs<T> {
    type Item = T;

    fn push(&mut self, item: T) -> Result<()> {
        match self.0.last_mut() {
            Some((last, count)) if *last == item => *count += 1,
            _ => self.0.push((item, 1)),
        }
        Ok(())
    }
}
