//! The preconditions of race patches. A patch is safe only if each is established: whatever is not
//! recognised here sends it to review, with the reason. One that is known to break the code is
//! declined.

mod callbacks;
pub(super) mod declarations;
pub(super) mod entries;
mod footprint;
mod holders;
pub(super) mod locks;
pub(super) mod steps;
pub(super) mod values;

use restitch_core::{Declined, Fix, Safety};

use crate::edit::Patch;
use crate::site::Proof;

/// The one way from a race rewrite to a `Fix`.
pub(super) fn finish(patch: Patch, title: String, proof: Proof) -> Result<Fix, Declined> {
    Ok(patch.finish(title, Safety::Safe)?.requiring(proof))
}
