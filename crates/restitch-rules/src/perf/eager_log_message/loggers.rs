//! How each kind of logger is asked whether a level is on.

use restitch_analysis::{Class, SpeedList, TypeId};
use restitch_ir::{ExprId, TypeKind};

use crate::edit::Patch;
use crate::perf::Spot;
use crate::perf::proof::{Proof, prove};
use crate::perf::shapes::{self, Link};

pub(super) const METHODS: &[&str] = &[
    "log",
    "finest",
    "finer",
    "fine",
    "config",
    "info",
    "debug",
    "trace",
    "Log",
    "LogTrace",
    "LogDebug",
    "LogInformation",
    "Trace",
    "Debug",
    "Verbose",
    "Info",
    "Information",
    "Write",
];

pub(super) struct Guard {
    pub(super) test: String,
    /// The argument that the test repeats.
    pub(super) level: Option<ExprId>,
    /// That the logger drops what this test turns down.
    pub(super) proof: Proof,
}

pub(super) fn is_level_test(code: &str) -> bool {
    let levels =
        ["isLoggable", "IsEnabled", "isEnabled", "DebugEnabled", "TraceEnabled", "InfoEnabled"];
    levels.iter().any(|name| code.contains(name))
}

pub(super) fn guard(spot: &Spot, call: &Link, patch: &mut Patch) -> Option<Guard> {
    let first = *call.args.first()?;
    let level = shapes::with_initial(call.name.strip_prefix("Log").unwrap_or(call.name), true);
    let given = match call.name {
        "log" | "Log" | "Write" => {
            Some(spot.is_path(first).then(|| spot.file.text(first).to_owned())?)
        }
        _ => None,
    };
    let repeated = given.is_some().then_some(first);
    let is_a = |qualified: &str| spot.is_a(call.receiver, qualified);
    let question = if is_a("java.util.logging.Logger") {
        let level = given.unwrap_or_else(|| {
            patch.spell_named("java.util.logging.Level") + "." + &level.to_uppercase()
        });
        format!("isLoggable({level})")
    } else if is_a("java.lang.System.Logger") {
        format!("isLoggable({})", given?)
    } else if spot.speed_list(SpeedList::LevelMethods).iter().any(|it| is_a(it)) {
        // A marker can let through what the level alone would not.
        (given.is_none() && spot.is_string(first)).then(|| format!("is{level}Enabled()"))?
    } else if is_a("Microsoft.Extensions.Logging.ILogger") {
        let level = given.unwrap_or_else(|| {
            patch.spell_named("Microsoft.Extensions.Logging.LogLevel") + "." + &level
        });
        format!("IsEnabled({level})")
    } else {
        let mut owners = spot.project.lineage(spot.class(call.receiver)).iter();
        let question = owners.find_map(|class| match class {
            Class::Project(id) => own_question(spot, *id, &level, repeated, patch),
            _ => None,
        });
        question?
    };
    let doubt = format!(
        "{} may be a logger that looks at a message whatever its level",
        spot.quote(call.receiver)
    );
    let proof = prove(is_from_library(spot, call.receiver), doubt);
    Some(Guard {
        test: format!("{}.{question}", spot.file.text(call.receiver)),
        level: repeated,
        proof,
    })
}

/// Whether `logger` is made by its library's factory, and the project has none of its own kind.
fn is_from_library(spot: &Spot, logger: ExprId) -> bool {
    let factory =
        spot.origin(logger).and_then(|it| shapes::named(spot.file, it, &["getLogger", "getLog"]));
    let class = spot.class(logger);
    matches!(class, Class::Library(_))
        && spot.project.subclasses(class).is_empty()
        && factory.is_some_and(|it| {
            spot.lists_name(SpeedList::LoggerFactories, spot.file.text(it.receiver))
        })
}

/// For a logger of the project: `isDebugEnabled()`, `IsDebugEnabled` or `IsEnabled(Level.Debug)`.
fn own_question(
    spot: &Spot,
    owner: TypeId,
    level: &str,
    given: Option<ExprId>,
    patch: &mut Patch,
) -> Option<String> {
    let project = spot.project;
    let with_arity = |name: &str, arity: usize| {
        let mut methods = project.methods_named(owner, name.into()).iter().copied();
        methods.find(|&it| project[it].params.len() == arity)
    };
    for name in
        [format!("is{level}Enabled"), format!("Is{level}Enabled"), format!("{level}Enabled")]
    {
        if with_arity(&name, 0).is_some() {
            return Some(name + "()");
        } else if spot.dialect().has_properties
            && project.field_named(owner, name.as_str().into()).is_some()
        {
            return Some(name);
        }
    }
    let method =
        ["IsEnabled", "isEnabled", "isLoggable"].iter().find_map(|name| with_arity(name, 1))?;
    let levels = project.param_type(method, 0);
    let argument = match (given, levels.class) {
        (Some(given), class) if spot.class(given) == class => spot.file.text(given).to_owned(),
        (None, Class::Project(id)) if project.type_decl(id).kind == TypeKind::Enum => {
            let mut constants = project.fields_of(id).map(|it| project[it].name);
            let constant = constants.find(|name| name.eq_ignore_ascii_case(level))?;
            format!("{}.{constant}", patch.spell(&levels)?)
        }
        _ => return None,
    };
    Some(format!("{}({argument})", project[method].name))
}
