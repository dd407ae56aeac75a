//! Learns about a patch by running it.

mod probes;

pub use probes::probe_patches;
