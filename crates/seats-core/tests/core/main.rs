//! seats-core through its public API. Unless a test says otherwise, it runs on a paused clock.

mod accounts;
mod answers;
mod approvals;
mod blocking;
mod bursts;
mod classifier;
mod conversations;
mod diagnoses;
mod endings;
#[cfg(feature = "executor")]
mod executor;
mod formats;
mod grants;
mod guard;
mod handle;
mod hooks;
#[cfg(feature = "_journal")]
mod journal;
#[cfg(unix)]
mod live_runs;
mod loops;
mod options;
#[cfg(feature = "pairing")]
mod pairing;
#[cfg(feature = "pipeline")]
mod pipeline;
mod probes;
#[cfg(unix)]
mod protected;
mod recovery;
mod recovery_steps;
mod retries;
mod seeing;
#[cfg(feature = "session")]
mod session;
mod settling;
mod sinks;
mod status;
mod stopping_tools;
mod support;
mod transcript;
#[cfg(feature = "turns")]
mod turns;
mod warnings;
mod windows;
