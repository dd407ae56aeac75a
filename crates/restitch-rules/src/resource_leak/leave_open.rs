//! Lets a .NET wrapper be disposed without the stream that it borrowed.

use restitch_analysis::{Fact, LibraryMember, Operand, Trait};
use restitch_core::{Declined, Language};
use restitch_ir::{Arg, ExprId, ExprKind, Literal};

use super::closer::only_closes;
use super::resource::Resource;
use super::values::{is_own, wrapped_argument};
use crate::edit::Patch;
use crate::site::Site;

/// The buffer that `StreamReader` and `StreamWriter` take when none is asked for.
const BUFFER_SIZE: &str = "1024";

/// The arguments to add to a constructor call.
pub(super) struct LeaveOpen {
    pub(super) at: u32,
    pub(super) arguments: String,
}

impl LeaveOpen {
    /// `None` if closing the resource closes nothing that was not closed before.
    pub(super) fn of(patch: &mut Patch, resource: &Resource) -> Result<Option<Self>, Declined> {
        if !is_lent(resource) {
            return Ok(None);
        }
        let wrapper = wrapper_to_change(resource);
        let found = wrapper.and_then(|wrapper| Self::for_wrapper(patch, resource.site, wrapper));
        let reason = "wraps something that it did not open, and would close that too";
        found.map(Some).ok_or_else(|| resource.declined(reason))
    }

    fn for_wrapper(patch: &mut Patch, site: &Site, wrapper: ExprId) -> Option<Self> {
        let ExprKind::New(new) = &site.file[wrapper].kind else { return None };
        let class = site.project.class_name(site.semantics.class_of(wrapper))?;
        let is_flag = |at: usize| {
            site.semantics.class_of(new.args[at].value) == site.semantics.basics().boolean
        };
        if new.args.iter().any(|arg| arg.label.is_some()) {
            return None;
        }
        let has_defaults = site.runtime() >= 3;
        let mut text = |name: &str| patch.spell_named(&format!("System.Text.{name}"));
        let missing = match (class.as_str(), new.args.len()) {
            ("GZipStream" | "DeflateStream" | "BrotliStream" | "ZLibStream", 2)
            | ("BinaryReader" | "BinaryWriter" | "ZipArchive", 2)
            | ("StreamWriter", 3)
            | ("StreamReader", 4) => String::new(),
            ("CryptoStream", 3) if has_defaults || site.level.runtime.is_none() => String::new(),
            ("StreamReader", 2) if is_flag(1) => return None,
            ("StreamReader" | "StreamWriter", _) if has_defaults => String::new(),
            ("StreamReader", 1) => format!("{}.UTF8, true, {BUFFER_SIZE}, ", text("Encoding")),
            ("StreamReader", 2) => format!("true, {BUFFER_SIZE}, "),
            ("StreamReader", 3) | ("StreamWriter", 2) => format!("{BUFFER_SIZE}, "),
            ("StreamWriter", 1) => {
                format!("new {}(false, true), {BUFFER_SIZE}, ", text("UTF8Encoding"))
            }
            ("BinaryWriter", 1) => format!("new {}(false, true), ", text("UTF8Encoding")),
            ("BinaryReader", 1) => format!("{}.UTF8, ", text("Encoding")),
            ("ZipArchive", 1) => {
                format!("{}.Read, ", patch.spell_named("System.IO.Compression.ZipArchiveMode"))
            }
            _ => return None,
        };
        let at = site.file.range(new.args.last()?.value).end;
        Some(Self { at, arguments: format!(", {missing}leaveOpen: true") })
    }
}

/// The wrapper that a new scope for the resource must tell to leave its stream open.
pub(super) fn wrapper_to_change(resource: &Resource) -> Option<ExprId> {
    let site = resource.site;
    match site.file.language() {
        Language::Java => None,
        Language::CSharp => innermost_wrapper(site, resource.expr).filter(|_| is_lent(resource)),
    }
}

/// Whether the code itself passes `leaveOpen: true`.
pub(super) fn is_asked(site: &Site, member: &LibraryMember, args: &[Arg]) -> bool {
    let is_flag = |at: usize, arg: &Arg| match arg.label {
        Some(label) => label == "leaveOpen",
        None => member.has(Fact::LeaveOpen(Operand::Arg(at as u8))),
    };
    args.iter().enumerate().any(|(at, arg)| {
        is_flag(at, arg)
            && matches!(site.file[arg.value].kind, ExprKind::Literal(Literal::Bool(true)))
    })
}

fn is_lent(resource: &Resource) -> bool {
    let (site, lifetime) = (resource.site, &resource.lifetime);
    let is_memory_in_use = match site.file.language() {
        Language::Java => false,
        Language::CSharp => wraps_memory_in_use(site, resource.expr),
    };
    lifetime.closes.is_empty() && (lifetime.wraps_borrowed || is_memory_in_use)
}

/// The link of a chain of wrappers that holds the borrowed stream itself.
fn innermost_wrapper(site: &Site, expr: ExprId) -> Option<ExprId> {
    let expr = site.file.peel(expr);
    let inner = wrapped_argument(site, expr)?;
    let value = match site.local_of(inner).filter(|&local| site.writes_of(local).is_empty()) {
        Some(local) => site.declaration_of(local).and_then(|(_, value)| value),
        None => Some(inner),
    };
    match value.filter(|&value| is_own(site, value) && !is_in_memory(site, inner)) {
        Some(value) => innermost_wrapper(site, value),
        None => Some(expr),
    }
}

/// A disposed `MemoryStream` still gives its bytes, and nothing else.
fn wraps_memory_in_use(site: &Site, expr: ExprId) -> bool {
    let inner = innermost_wrapper(site, expr).and_then(|wrapper| wrapped_argument(site, wrapper));
    let Some(inner) = inner.filter(|&inner| is_in_memory(site, inner)) else { return false };
    let needs_it_open = |mention: ExprId| {
        let is_snapshot = site.parent_expr(mention).is_some_and(|parent| {
            site.semantics.library_member(parent).is_some_and(|member| {
                only_closes(member) || member.has(Fact::Pure) && !member.has(Fact::Property)
            })
        });
        mention != inner && !is_snapshot
    };
    match site.local_of(inner) {
        Some(local) => site.uses_of(local).into_iter().any(needs_it_open),
        None => !is_own(site, inner),
    }
}

fn is_in_memory(site: &Site, expr: ExprId) -> bool {
    let initial = site.local_of(expr).and_then(|local| site.declaration_of(local)?.1);
    let mut classes = initial.into_iter().chain([expr]).map(|it| site.semantics.class_of(it));
    classes.any(|class| site.project.has_trait(class, Trait::HoldsNothing))
}
