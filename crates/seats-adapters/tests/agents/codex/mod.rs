//! What only codex does.

mod answers;
mod commands;
mod goals;
mod hooks;
mod host_tools;
mod items;
mod keys;
mod lines;
mod options;
mod plans;
mod provider;
mod questions;
mod requests;
mod review;
#[cfg(target_os = "linux")]
mod sandbox;
mod schema;
mod skills;
mod transcript;
mod warm;

use std::time::Duration;

use seats_core::{FailureKind, Warning};

use crate::rig::Ran;

/// Shorter than the silences that these tests script, and long enough for codex to answer in.
const SHORT_WINDOW: Duration = Duration::from_secs(4);
const SILENCE: Duration = Duration::from_secs(7);

#[track_caller]
fn assert_failure(ran: &Ran, kind: FailureKind, words: &str) {
    ran.assert_failure(kind);
    assert!(ran.record.failure.as_ref().unwrap().detail().contains(words), "{ran:#?}");
}

#[track_caller]
fn assert_warnings(ran: &Ran, warnings: &[Warning]) {
    assert_eq!(ran.record.warnings, warnings, "{ran:#?}");
}
