//! Puts a fault of the flow analysis into words.

use restitch_analysis::{Event, Fault, NullCause, Project, Step};
pub(crate) use restitch_core::quote;
use restitch_core::{Finding, Location, Origin, TraceStep};
use restitch_ir::{ExprId, File};

use crate::Rule;

pub(crate) fn finding(project: &Project, rule: &Rule, fault: &Fault, message: String) -> Finding {
    let file = project.file(fault.method.file);
    let trace = fault.trace.iter().map(|step| trace_step(project, step)).collect();
    let (confidence, signs) = (fault.confidence, fault.signs());
    Finding { trace, confidence, signs, ..finding_at(file, rule, fault.site, message) }
}

/// One with no trace, whose subject is all of `site`.
pub(crate) fn finding_at(file: &File, rule: &Rule, site: ExprId, message: String) -> Finding {
    let range = file.range(site);
    Finding {
        kind: rule.kind,
        rule: rule.id.to_owned(),
        location: Location::new(&file.source, range),
        scope: file.scope_name(range),
        subject: file.text(site).split_whitespace().collect(),
        message,
        trace: Vec::new(),
        fingerprint: String::new(),
        origin: Origin::Builtin,
        hotspot: None,
        confidence: Finding::DEFAULT_MIN_CONFIDENCE,
        signs: Vec::new(),
    }
}

pub(crate) fn null_reason(cause: NullCause, code: &str) -> String {
    let code = quote(code);
    match cause {
        NullCause::Literal => "null is assigned".to_owned(),
        NullCause::Unset => format!("{code} leaves the field unset"),
        NullCause::Reset => format!("{code} sets the field to null"),
        NullCause::EmptyOptional => format!("{code} may be empty"),
        NullCause::Callee
        | NullCause::Library
        | NullCause::Seldom
        | NullCause::LibraryAnnotation => {
            format!("{code} can return null")
        }
        NullCause::Lookup => format!("{code} is null for a missing key"),
        NullCause::Empty => format!("{code} is null when there is no such element"),
        NullCause::TryGet => format!("{code} leaves it null when it fails"),
        NullCause::Cast => format!("{code} is null for any other type"),
        NullCause::Conditional => format!("{code} is null when its receiver is"),
        NullCause::Tested => format!("{code} finds it null"),
        NullCause::TestedLater => format!("{code} expects null, but comes too late"),
        NullCause::OptionalField => format!("{code} is not always set"),
        NullCause::OptionalResult | NullCause::OptionalParameter => {
            format!("{code} is not always there")
        }
        NullCause::Event => format!("{code} is null while nobody subscribes"),
        NullCause::EqualsArgument => format!("{code} is null in a comparison with null"),
        NullCause::Annotated => format!("{code} is declared nullable"),
    }
}

fn trace_step(project: &Project, step: &Step) -> TraceStep {
    let source = &project.file(step.file).source;
    let code = source.slice(step.range);
    let message = match step.event {
        Event::Null(NullCause::Literal) => "the null comes from here".to_owned(),
        Event::Null(cause) => null_reason(cause, code),
        Event::ExpectedNull => "other code expects null here".to_owned(),
        Event::Returned => format!("{} returns it", quote(code)),
        Event::Passed => format!("{} is passed on", quote(code)),
        Event::Stored => format!("{} stores it", quote(code)),
        Event::Dereferenced => format!("{} is dereferenced", quote(code)),
        Event::Acquired => format!("{} acquires a resource", quote(code)),
        Event::Wrapped => format!("{} takes it over", quote(code)),
        Event::Throws => "this throws while it is open".to_owned(),
        Event::MayThrow => format!("{} can throw while it is open", quote(code)),
        Event::Overwritten => "the last reference to it is overwritten".to_owned(),
        Event::LeavesOpen => "the method ends with it open".to_owned(),
        Event::OwnerCloses => "its owner is closed here, and leaves it open".to_owned(),
    };
    TraceStep { location: Location::new(source, step.range), message }
}
