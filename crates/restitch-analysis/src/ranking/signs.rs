//! The evidence that the null and resource analyses give a candidate. Each sign is a fact about the
//! code; what it is worth stands in the table of weights.

use enumset::{EnumSet, EnumSetType, enum_set};
use serde::Deserialize;

#[derive(Debug, Hash, Deserialize, EnumSetType)]
#[serde(rename_all = "kebab-case")]
pub enum NullSign {
    /// The value is null on every path to the site.
    Certain,
    /// The callers of a method that is not private choose the key, collection or object.
    OpenInput,
    /// And the method is public.
    PublicInput,
    /// The collection is new, or is the object's own and is asked with nothing before.
    Unprepared,
    /// The callee or field is declared nullable.
    Declared,
    /// The value that the method tests also has a source of null.
    AlsoTested,
    /// The callee's `return null` is in plain view.
    SameFile,
    /// The test and the use are in one statement.
    SameStatement,
    /// The use stands under a condition on the arguments alone.
    InputGuard,
    /// It stands under a condition on state or on other code.
    OpaqueGuard,
    /// The null arises in one case of a value, which often tells what else holds.
    InCase,
    /// The callee dereferences its argument only on some paths.
    GuardInCallee,
    /// The dereference is in a callee.
    PassedOn,
    /// Earlier code asked about the collection or key, or changed it.
    Inspected,
    /// The same call has given a value that was not null.
    AskedBefore,
    /// The key is a named constant, a class, or an object that the program gave out.
    OwnKey,
    /// The path needs an assertion or a check to fail.
    Asserted,
    /// C#'s `!`, or a declaration that the parameter is never null.
    Vouched,
    /// A `!` on a result that is null in normal use, which only silences the compiler.
    Silenced,
    GivenToUnknown,
    /// A branch was taken on what unknown code said of the value.
    TestedByUnknown,
    /// It was compared with a value that has no sign of being null.
    EqualsOther,
    /// Code that was given the object may have set the field since.
    PerhapsSet,
    /// Unknown code that was not given the object has run since.
    UnknownCodeBetween,
    /// The path needs an exception of waiting from a call that is not known to wait.
    GuessedException,
    /// The use is in a `catch` whose `try` never assigns the variable, and may fail only if it is set.
    SetBeforeTry,
    /// A handler for the null's exception, or an empty one for all, stands round the use.
    Caught,
    /// The budget ran out, so that the path may not exist.
    PathsMerged,
    /// The null stands in a `catch` block.
    AfterFailure,
    /// The variable stays null only if a loop over the program's own data does not run.
    NeedsEmptyLoop,
    /// Or if none of several cases applies.
    NeedsNoCase,
    /// The variable is null in the first round of a loop that sets it.
    CarriedByLoop,
    /// The callee returns null only for a null argument, which this call is not known to pass.
    NeedsNullArgument,
    /// Or only while one of its fields is null.
    NeedsUnsetField,
    /// Or only for some other value of an argument.
    NeedsArgument,
    /// Or only in some other state.
    NeedsState,
    /// One of several overrides returns the null.
    SomeOverride,
    /// The callee only passes on a null that it got elsewhere.
    Relayed,
    /// The callee stands in for a class of the platform, and is never run.
    StandIn,
    /// The test is of a call's result or another object's field, as habit often has it.
    TestOfOtherValue,
    /// The test only skips a use, and has no branch for null.
    PresenceTest,
    /// The test is a call such as `isEmpty`, which has another purpose too.
    TolerantTest,
    /// The test is in a loop, and so may be about another value.
    TestInLoop,
    /// A field is read in a lambda, which the code around it may have guarded.
    InLambda,
    OwnField,
    PublicMethod,
    PrivateMethod,
    /// A branch before the use has tested a flag, a null or a constant.
    AfterStateTest,
    /// The method tests the same value, but not on this path.
    TestedOnOtherPath,
    /// A handler for all exceptions, which goes on, stands round the use.
    Survived,
    /// A method of the class that is named like `error`, and may throw, has run since.
    PerhapsThrown,
    /// A literal or a constant names what is asked for.
    ConstantKey,
    /// It is an element of some other collection.
    KeyFromLoop,
    /// The use is the `Value` of a `Nullable<T>`, or the `get` of an `Optional`.
    Unwrapped,
    /// It is passed to a library that is likely to refuse null, by its signature.
    PerhapsRefused,
    InTest,
}

impl NullSign {
    /// What holds against a null wherever it goes on to.
    pub(crate) const AGAINST: EnumSet<Self> = enum_set!(
        Self::Asserted
            | Self::Vouched
            | Self::Inspected
            | Self::PerhapsSet
            | Self::PathsMerged
            | Self::TestedByUnknown
            | Self::NeedsNullArgument
            | Self::NeedsUnsetField
    );
}

/// What the rest of the project says of a null.
#[derive(Debug, Hash, Deserialize, EnumSetType)]
#[serde(rename_all = "kebab-case")]
pub enum ProjectSign {
    /// Of the methods that use the same field, result or map, a quarter or more test it; at least
    /// two do, and half; at least three, and three in four.
    SomeSitesTest,
    MostSitesTest,
    NearlyAllSitesTest,
    /// At least three use it untested, and three in four; at least twelve, and eight in nine.
    MostSitesTrust,
    NearlyAllSitesTrust,
    /// A `null` that some method writes, or a value that is declared nullable, gets there.
    NullArrives,
    /// Or the result of a call that can be null.
    NullMayArrive,
    /// It takes more than two transfers.
    FromAfar,
    ThroughOverride,
    /// The field is always set on creation, and is given only values that are not null.
    NeverNull,
    SetOnCreation,
    /// Some constructors set it, and some do not.
    SkippedByConstructor,
    Injected,
    SetAtStartUp,
    /// A method tests the field and then sets it.
    SetLazily,
    /// It gets nothing but null and what other objects hand in, as the property of a data object.
    SetOnlyByCallers,
    /// A method sets it to null: an ordinary one; only one that ends the object's life.
    ResetInUse,
    ResetAtEnd,
    /// A branch before the use has asked about a field that is set together with this one.
    CompanionTested,
    /// Its declaration demands a value; it does not, though those of other fields beside it do.
    DeclaredPresent,
    OptionalByContrast,
    /// It belongs to an object that a request handler is given, and nothing demands a value.
    BoundFromRequest,
    /// The map is filled only on creation or at start-up; some method removes entries.
    FixedTable,
    EntriesRemoved,
    /// A lambda beside this one, or the method round it, tests the value.
    TestedInMember,
    /// Every caller tests the value, or sets or uses the field.
    CallersEstablish,
    /// The key or object comes from the callers, and a request handler is among them.
    RequestInput,
    /// The callers choose it, and they are all the project's own code.
    CallersInSight,
    /// A request handler reaches the method.
    ServesRequest,
    /// Other code of the project calls it, or a base class does, so that it has likely been run.
    InUse,
    /// Tests call it.
    UnderTest,
    /// It is in a sample or a benchmark.
    InSample,
    /// Only tests call the method; only a `main` does.
    OnlyFromTests,
    OnlyFromMain,
}

#[derive(Debug, Hash, Deserialize, EnumSetType)]
#[serde(rename_all = "kebab-case")]
pub enum LeakSign {
    /// It is lost even if nothing throws.
    NormalPath,
    /// It is lost only where an exception leaves the method, and is otherwise handed on.
    OnlyIfThrown,
    ClosedOnOtherPath,
    /// A flag such as `keepOpen` tells the method whether to close.
    CallersChoose,
    /// On the way it is passed to code that is not known to leave it alone.
    Lent,
    /// That is unknown code, which may have taken it over.
    GivenToUnknown,
    /// It is kept in an object that cannot be closed, and that is lost too.
    HeldByHelper,
    /// A lambda that does not close it uses it, and may run later.
    Captured,
    /// What such code gave back outlives the method.
    ResultEscapes,
    /// Other code closes what it has passed to the same callee.
    OthersCloseAfter,

    /// The exception comes from a `throw` in the method.
    ThrownHere,
    /// It comes from closing something else.
    CloseFails,
    /// It comes from a call that hardly can throw.
    UnlikelyFailure,
    /// It is lost only if the constructor of its wrapper throws.
    WrapperFails,

    /// Nothing says that the call gives the method a resource of its own.
    PerhapsBorrowed,
    /// The callee's code shows no resource that it opens.
    SeemsShared,
    /// The call is named like `open` or `create`.
    NamedLikeFactory,
    /// It is a new object that can be closed, and nothing says what it holds.
    HoldsUnknown,
    /// Closing an object of that class closes one of its fields.
    ClosesSomething,
    /// At least half of the other calls of the same code close the result.
    MostSitesClose,
    /// Several others drop it too, and hardly any closes it.
    MostSitesDrop,
    /// Another object hands it out, which in a test may be a mock or a fixture.
    Provided,
    /// It comes from the project's own code, or is a provider itself.
    Indirect,

    /// It holds a small native handle, as a hash does.
    Light,
    /// It holds nothing that the collector does not free.
    Collected,
    /// It is a buffer that a pool lends only to save allocations.
    Rented,
    /// It holds a connection, a place in a pool, or threads.
    Scarce,
    /// What was written to it may never leave its buffer.
    Unflushed,
    /// It works in the background, and may be meant to go on.
    RunsOn,
    /// A new connection or process that is not opened or started.
    NeverOpened,
    /// The same from a factory, which may have opened it.
    PerhapsNeverOpened,
    /// A process that is started, and never looked at.
    FireAndForget,

    /// It is a lock or a permit.
    Lock,
    /// The method releases it on no path that does not fail.
    NeverReleased,
    /// It is a semaphore too, and so may be a signal.
    Signal,
    /// The method's name or result says that it returns with the lock held.
    MeantToHold,
    /// Other code of the file releases the lock without taking it.
    ReleasedElsewhere,

    /// It is kept in a field that nothing closes.
    InField,
    /// It is in a field that its owner closes, unless an earlier close throws.
    SkippedByOwner,
    /// The owner closes other fields.
    SiblingsClosed,
    /// The owner can be closed in two ways, of which the other closes the field.
    OtherCloserCloses,
    /// The owner is not closeable, but has a method such as `stop`.
    NamedCloser,
    /// The owner has no such method.
    NoCloser,
    /// The field is not private, or its value is passed on or returned.
    SharedField,

    InLoop,
    /// One object of the class serves many requests.
    PerRequest,
    /// Only `main` or a static initialiser reaches it, and in no loop.
    RunsOnce,
    InTest,
    /// In a test, and one of the signs that the test's end or failure takes care of it.
    EndsWithTest,
}
