//! An escape analysis on the solver: which values depend on a resource, where they are used, and
//! where one of them leaves the method. Given a [`Plan`], it also plays through a patch's closes.

mod callees;
mod calls;
mod closes;
mod failures;
mod state;
mod transfer;
mod walker;

use restitch_analysis::body::{Body, Point};
use restitch_analysis::{Class, FieldId, Project, Trait, Type};
use restitch_core::TextRange;
use restitch_ir::{ExprId, LocalId, TypeKind};

pub(super) use self::callees::{Callees, known_bodies, overrider};
use self::state::State;
use self::walker::Walker;
use super::resource::Holder;
use crate::site::Site;

/// How a value depends on the resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Tie {
    #[default]
    None,
    /// A sequence that reads from it, of elements that do not.
    Feed,
    Possible,
    Sure,
}

/// What to follow.
#[derive(Default)]
pub(super) struct Watch {
    /// The calls that give the resource, and those that give what it wraps.
    pub(super) acquisitions: Vec<ExprId>,
    pub(super) layers: Vec<ExprId>,
    /// Where the project's objects among them keep it.
    pub(super) fields: Vec<FieldId>,
    pub(super) holder: Option<Holder>,
    /// The code that makes it may leave data in its buffer.
    pub(super) starts_unflushed: bool,
    /// What is written straight to the holder does not stay in its buffer.
    pub(super) flushes_itself: bool,
    pub(super) plan: Plan,
}

/// Where the code closes the resource today, and where a patch would.
#[derive(Default)]
pub(super) struct Plan {
    /// These close it, or give it another owner.
    pub(super) settled_by: Vec<ExprId>,
    /// Calls that only close, and so may come after another close.
    pub(super) closes: Vec<ExprId>,
    pub(super) on_leaving: Option<TextRange>,
    pub(super) on_failure_in: Option<TextRange>,
    pub(super) before: Vec<Point>,
}

/// What one body does with the values that depend on the resource.
#[derive(Debug, Clone, Default)]
pub(super) struct Reach {
    /// The variables that may hold one, and the expressions that read one.
    pub(super) locals: Vec<LocalId>,
    pub(super) uses: Vec<ExprId>,
    pub(super) escapes: Vec<Escape>,
    pub(super) result: Tie,
    pub(super) this: Tie,
    /// It may return a task that still uses one.
    pub(super) is_pending: bool,
    /// It calls a method that closes one.
    pub(super) closes: bool,
    /// A call that may put data into the buffer, and one whose data may be there on return.
    pub(super) write: Option<ExprId>,
    pub(super) unflushed: Option<ExprId>,
    /// The closes of the plan that find the resource open.
    pub(super) new_closes: Vec<NewClose>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Escape {
    pub(super) at: ExprId,
    pub(super) route: Route,
    /// A clause in which "it" is the resource.
    pub(super) why: String,
    pub(super) is_sure: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// To the caller, as the result or in the object that a constructor makes.
    Result,
    /// To a handler of its events.
    Events,
    /// Past a close of the plan.
    Late,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct NewClose {
    pub(super) after_failure: bool,
    pub(super) unflushed: Option<ExprId>,
    pub(super) is_idle: bool,
}

/// Follows a resource through the method of `site`.
pub(super) fn follow(site: &Site, body: &Body, watch: &Watch) -> Reach {
    let mut callees = Callees::new(site.project, &watch.fields);
    let mut reach = Walker::run(&mut callees, &site.semantics, body, watch, State::default());
    if reach.this != Tie::None
        && let Some((why, _)) = callees.escape_from_object(site.semantics.owner, false)
    {
        reach.escapes.push(Escape { at: site.expr, route: Route::Other, why, is_sure: false });
    }
    reach
}

impl Reach {
    /// The escapes that its caller cannot follow further.
    pub(super) fn losses(&self) -> impl Iterator<Item = &Escape> {
        self.escapes.iter().filter(|escape| escape.route != Route::Result)
    }

    /// Whether `call` surely gives the resource to something that outlives the call.
    pub(super) fn is_kept_by(&self, call: ExprId) -> bool {
        self.losses().any(|escape| escape.at == call && escape.is_sure)
    }
}

/// A number, a string or a list of them, which cannot reach back to where it was read from.
pub(super) fn is_data(project: &Project, ty: &Type) -> bool {
    let has = |wanted| project.has_trait(ty.class, wanted);
    match ty.class {
        Class::Library(_) => {
            let is_plain = [Trait::Plain, Trait::Value, Trait::Boxed, Trait::Immutable].map(has);
            (is_plain.contains(&true) || has(Trait::Container) && !ty.args().is_empty())
                && !has(Trait::Handle)
                && ty.args().iter().all(|arg| is_data(project, arg))
        }
        Class::Project(id) => project.type_decl(id).kind == TypeKind::Enum,
        Class::Unknown | Class::Variable(_) | Class::Compiled(_) | Class::Foreign(_) => false,
    }
}

/// Data whoever made it. A list, on the other hand, may be a view.
fn is_scalar(project: &Project, ty: &Type) -> bool {
    let is_array = project.has_trait(ty.class, Trait::Plain);
    is_data(project, ty) && (is_array || !project.has_trait(ty.class, Trait::Container))
}

impl Tie {
    /// The tie of a value of which only the type is known, got from one with this tie.
    fn by_type(self, project: &Project, ty: &Type) -> Self {
        if is_data(project, ty) { Self::None } else { self.at_most_possible() }
    }

    /// The same where the project's code may have made the value, so that a list may be lazy.
    fn of_part(self, project: &Project, ty: &Type) -> Self {
        if is_scalar(project, ty) { Self::None } else { self.at_most_possible() }
    }

    /// The tie of a wrapper or view of type `ty`.
    fn of_view(self, project: &Project, ty: &Type) -> Self {
        let is_feed = matches!((ty.class, ty.args()), (Class::Library(_), [element])
            if is_data(project, element) && !project.has_trait(ty.class, Trait::Task));
        if is_feed { self.min(Self::Feed) } else { self }
    }

    fn at_most_possible(self) -> Self {
        if self == Self::None { self } else { Self::Possible }
    }
}
