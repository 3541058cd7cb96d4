//! Against a real Temporal server, which `scripts/test` starts.

mod diagnoses;
mod fleet;
mod histories;
mod limits;
mod options;
mod pipelines;
mod recovery;
mod rig;
