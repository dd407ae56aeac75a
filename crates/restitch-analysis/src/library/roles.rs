//! The `[threads]` table: names that tell when code runs, and on how many threads.

use restitch_core::Language;
use restitch_ir::{Annotation, Name};
use rustc_hash::FxHashMap;
use serde::Deserialize;

/// Endings that do not change what a method is for, as in `startInternal` and `DisposeAsync`.
const NEUTRAL_ENDINGS: [&str; 4] = ["", "internal", "async", "core"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A class whose one instance serves many threads.
    Shared,
    /// One that takes that claim back, or leaves locking to its container.
    Unshared,
    /// A base class or interface of a library that makes its class a shared one.
    SharedBase,
    /// A base or an annotation of a class that many threads run, each on an instance of its own.
    PerRequest,
    /// A method by which a framework knows a shared class, as in `Invoke(HttpContext)`.
    Handles,
    /// A method that has many threads run the function which it is given.
    Serves,
    /// One that waits for several tasks, which so run at once.
    JoinsAll,
    /// One that keeps a function, to run it later without the caller's locks.
    Listens,
    /// One that has the thread of the user interface run it.
    PostsToUi,
    /// A base of a class that this thread runs.
    Ui,
    /// A base of a class whose `runs` method has a thread of its own.
    Worker,
    /// A base of a class that sets the program up, or the type of the first parameter of such a method.
    StartUp,
    /// An annotation of a method that one background thread runs.
    Scheduled,
    Main,
    /// A method that makes the class which it is given, or which it returns, a shared one.
    RegistersSingleton,
    /// A method that runs while no other thread uses the object.
    Setup,
    /// A method that ends the life of the object.
    Teardown,
    /// A method of a collection that runs no code of its contents, but to hash or order a key.
    Shallow,
    /// A member of a collection whose result goes on reading it.
    LiveView,
    /// A member of a plain collection that its concurrent counterpart has too.
    ConcurrentToo,
    /// A class that takes the monitor of the object which its constructor is given.
    LocksArgument,
    /// A collection whose iterator fails once an element has been added.
    FailsFast,
    /// An annotation or interface that brings no code, state or serial form.
    Transparent,
    /// An interface without code, which lets the platform copy or store an object.
    Marker,
    /// A method that reads or copies fields which it does not name in code.
    Reflects,
    /// A method that collections call, also while they hold a lock.
    CalledBack,
    /// Methods of an atomic that only read it, that overwrite it, and that change it only if it is as
    /// expected. The last also stands for `putIfAbsent`.
    Reads,
    Stores,
    Exchanges,
    /// Methods of a collection that overwrite an entry, and that add an element.
    Puts,
    Adds,
    /// A member whose value does not depend on a collection's contents.
    Constant,
    /// One that tells its size.
    Size,
    /// The method that a thread runs of the task which it is given.
    Runs,
    /// A stage of a parallel stream whose functions, and those after it, need no lock.
    Ordered,
    /// A factory of executors with one thread.
    Serial,
    /// A factory that wraps a collection in a lock.
    Synchronizes,
    /// One that makes a collection without a lock.
    MakesPlain,
    /// A field of which each thread has its own.
    PerThread,
    /// A store that is chosen where one thread does all the writing.
    SingleWriter,
    /// A base class, or a class or method so annotated, that one thread at a time uses.
    Confined,
    /// The rest are hints, which are matched against the project's own names.
    InheritsMonitor,
    Inspects,
    Instance,
    Statistic,
    Stops,
    Extensions,
    ThreadKey,
    Descriptive,
    Preparation,
    Getter,
    Setter,
    Starts,
    ExpectsLock,
    LockComment,
    LockRemark,
    LockWord,
    TakesLock,
    ReleasesLock,
    ChecksThread,
    ThreadId,
    Logger,
    Cache,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Roles {
    annotations: FxHashMap<(Language, Role), Vec<Name>>,
    methods: FxHashMap<(Language, Role), Vec<Name>>,
}

impl Roles {
    pub(super) fn add(
        &mut self,
        language: Language,
        role: Role,
        entry: &str,
    ) -> Result<(), String> {
        let (names, name) = match (entry.strip_prefix('@'), role) {
            (None, Role::Shared | Role::Unshared) => {
                return Err(format!("in [threads]: write the annotation `{entry}` as `@{entry}`"));
            }
            (Some(_), Role::Serves | Role::Handles) => {
                return Err(format!("in [threads]: `{entry}` must be the name of a method"));
            }
            (Some(name), _) => (&mut self.annotations, name),
            (None, _) => (&mut self.methods, entry),
        };
        let simple = name.rsplit('.').next().unwrap_or(name);
        names.entry((language, role)).or_default().push(simple.into());
        Ok(())
    }

    pub(crate) fn annotation<'a>(
        &self,
        language: Language,
        role: Role,
        annotations: &'a [Annotation],
    ) -> Option<&'a Annotation> {
        let names = self.annotations.get(&(language, role))?;
        annotations.iter().find(|annotation| names.contains(&annotation.name))
    }

    pub(crate) fn methods(&self, language: Language, role: Role) -> &[Name] {
        self.methods.get(&(language, role)).map_or(&[], |names| names)
    }

    pub(crate) fn has_method(&self, language: Language, role: Role, method: &str) -> bool {
        self.methods(language, role).iter().any(|entry| matches(entry, method))
    }
}

/// `*` stands for whole words, or none: `init*` is `init` and `initAll`, but not `initial`.
fn matches(entry: &str, name: &str) -> bool {
    let (stem, pattern) =
        entry.split_once('*').map_or((entry, None), |(stem, rest)| (stem, Some(rest)));
    let Some((start, rest)) = name.split_at_checked(stem.len()) else { return false };
    start.eq_ignore_ascii_case(stem)
        && match pattern {
            None => NEUTRAL_ENDINGS.iter().any(|ending| rest.eq_ignore_ascii_case(ending)),
            Some(_) if !stem.is_empty() && rest.starts_with(char::is_lowercase) => false,
            Some("") => true,
            Some(pattern) => word_starts(rest).any(|at| matches(pattern, &rest[at..])),
        }
}

fn word_starts(name: &str) -> impl Iterator<Item = usize> {
    let before = std::iter::once(' ').chain(name.chars());
    let starts = |before: char, letter: char| {
        !before.is_alphabetic() || before.is_lowercase() && letter.is_uppercase()
    };
    name.char_indices()
        .zip(before)
        .filter(move |&((_, letter), before)| starts(before, letter))
        .map(|((at, _), _)| at)
}

#[test]
fn a_star_stands_for_whole_words() {
    let rows = [
        ("init*", "initAll", true),
        ("init*", "initial", false),
        ("*Locked", "removeLocked", true),
        ("*Locked", "blocked", false),
        ("*lock*", "_readLock.Enter()", true),
        ("*lock*", "clockTick", false),
        ("check*Thread", "CheckOwnerThread", true),
        ("check*Thread", "checkThreadCount", false),
    ];
    for (entry, name, expected) in rows {
        assert_eq!(matches(entry, name), expected, "{entry} {name}");
    }
}
