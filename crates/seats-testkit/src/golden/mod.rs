//! Golden-file tests for a [`Codec`]: record a real CLI once, and replay it
//! in every test run.
//!
//! 1. A [`Recorder`] runs the CLI, and keeps what it printed as a [`Transcript`].
//! 2. A [`Replay`] feeds that through the codec and the real supervisor. The clock is simulated, so
//!    a hang of twenty minutes takes milliseconds at the default windows.
//! 3. [`assert_matches`] compares the replay's timeline with a file.
//!
//! ```
//! use seats_adapters::Codex;
//! use seats_core::FailureKind;
//! use seats_testkit::golden::{Replay, Transcript};
//!
//! let hang: Transcript = r#"
//!     {"ms":1000,"stderr":"warming up"}
//!     {"ms":2000,"stdout":{"type":"turn.started"}}
//! "#
//! .parse()?;
//!
//! let replayed = Replay::new(Codex::exec(), Codex::codec).run(&hang);
//!
//! assert_eq!(replayed.record.failure_kind(), Some(FailureKind::Stuck));
//! assert!(replayed.timeline.contains("15:02  stopping"), "{}", replayed.timeline);
//! # std::io::Result::Ok(())
//! ```

mod compare;
mod record;
mod replay;
mod scrub;
#[cfg(test)]
mod tests;
mod timeline;
mod transcript;

use std::sync::{Mutex, MutexGuard, PoisonError};

use seats_adapters::{Codec, Output};
use seats_core::Attempt;

pub use compare::assert_matches;
pub use record::Recorder;
pub use replay::{Replay, Replayed};
pub use transcript::Transcript;

/// A function that makes an adapter's codec, such as `Codex::codec`.
pub type MakeCodec<A> = fn(&A, &Attempt) -> Box<dyn Codec>;

/// Takes what a codec has queued for stdin, and tells whether it has closed stdin.
fn take_input(out: &mut Output) -> (Vec<u8>, bool) {
    (out.take_input(), out.is_input_closed())
}

/// The supervisor catches a codec's panic, and what came before it is still worth having.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
