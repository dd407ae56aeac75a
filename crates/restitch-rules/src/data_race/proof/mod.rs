//! The preconditions of race patches. A patch is safe only if each is established: whatever is not
//! recognised here sends it to review, with the reason.

pub(super) mod declarations;
pub(super) mod entries;
mod footprint;
mod holders;
pub(super) mod locks;
pub(super) mod steps;
mod values;

use restitch_core::{Declined, Fix, Safety, Unproven};

use crate::edit::Patch;

pub(super) type Proof = Result<(), Doubt>;

#[derive(Debug, Clone)]
pub(super) enum Doubt {
    Unproven(Unproven),
    /// The patch is known to break the code, and is not offered.
    Breaks(Declined),
}

/// The one way from a race rewrite to a `Fix`.
pub(super) fn finish(patch: Patch, title: String, proof: Proof) -> Result<Fix, Declined> {
    let precondition = match proof {
        Ok(()) => Ok(()),
        Err(Doubt::Unproven(unproven)) => Err(unproven),
        Err(Doubt::Breaks(declined)) => return Err(declined),
    };
    Ok(patch.finish(title, Safety::Safe)?.requiring(precondition))
}

pub(super) fn unproven(reason: impl Into<String>) -> Doubt {
    Doubt::Unproven(Unproven::because(reason))
}

pub(super) fn require(holds: bool, reason: impl Into<String>) -> Proof {
    if holds { Ok(()) } else { Err(unproven(reason)) }
}
