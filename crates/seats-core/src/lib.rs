//! Supervise a coding agent's turn so that it always ends: a hang is told from quiet work, and
//! every failure gets a name.
//!
//! This crate holds the decisions. It spawns no process and knows no CLI; `seats-adapters` brings
//! codex, claude and plain commands.
//!
//! | To | Use |
//! |---|---|
//! | Run one turn | [`supervise_run`] |
//! | Watch, steer or cancel it, answer its approvals, or give it a fallback | [`Run`] and [`Handle`] |
//! | Learn why a run is quiet, or stop only its tool | [`Diagnosis`], [`StallPolicy::stop_tools`] |
//! | Hold a chat on one warm process | [`Conversation`] |
//! | Share a provider's outages and limits between runs | [`account`] |
//! | Show, store or replay what the agent did | [`transcript`] |
//! | See the runs of every process, as `seats ps` does | [`live_runs`] |
//! | Guard a stream that you already own | [`StallGuard`] |
//! | Log, record and announce the turns of your own run loop | `turns`, a feature |
//! | Run phases that survive a crash | `pipeline`, a feature |
//! | Let an observer watch and steer a worker | `pairing`, a feature |
//! | Apply what a supervising agent decides, within caps | `executor` and `session`, features |
//! | Read a run's windows and caps from a file | [`RunSettings`] |
//! | Supervise a new kind of worker | [`Adapter`] |
//!
//! ```
//! use futures::{StreamExt, stream};
//! use seats_core::{Adapter, Attempt, Event, Failure, FailureKind, StallPolicy, Task, Worker};
//! use seats_core::{async_trait, stream_worker, supervise_run};
//!
//! /// Starts its turn, and then says nothing.
//! struct Mute;
//!
//! #[async_trait]
//! impl Adapter for Mute {
//!     fn name(&self) -> &str {
//!         "mute"
//!     }
//!
//!     async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
//!         Ok(stream_worker(stream::iter([Event::TurnStarted]).chain(stream::pending())))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! let record = supervise_run(&Mute, Task::new("fix the test"), &StallPolicy::default()).await;
//! assert_eq!(record.failure_kind(), Some(FailureKind::Stuck));
//! # }
//! ```

// The layers, from the bottom up. Each imports only from those before it.
mod support;

pub mod account;

mod contract;

mod decide;

mod supervise;

pub mod live_runs;
pub mod transcript;

#[cfg(feature = "executor")]
pub mod executor;
#[cfg(feature = "pairing")]
pub mod pairing;
#[cfg(feature = "pipeline")]
pub mod pipeline;
#[cfg(feature = "session")]
pub mod session;
#[cfg(feature = "turns")]
pub mod turns;

pub use async_trait::async_trait;

pub use account::Account;
pub use contract::adapter::{
    Adapter, Attempt, Capability, Control, OnAccount, RunningCall, Stop, Visibility, Worker,
    stream_worker,
};
pub use contract::approval::{Answer, Approval, Decision, Request};
pub use contract::diagnosis::{Cause, Diagnosis, WaitingProcess};
pub use contract::ending::{Containment, Ending, Exit};
pub use contract::event::{DeltaKind, Event, RetryCause, ToolCall, ToolKind};
pub use contract::evidence::{Activity, Inspection, QuietCommand, Traffic};
pub use contract::failure::{Failure, FailureKind};
pub use contract::grant::{Grant, ProtectedPaths, RuleError};
pub use contract::host_tool::HostTool;
pub use contract::image::{Image, ImageError};
pub use contract::inquiry::{Choice, Form, Inquiry, Question};
pub use contract::observation::{Observation, Wait};
pub use contract::options::{Access, Effort, McpServerSpec, ParseOptionError};
pub use contract::record::{Outcome, QuietGaps, Record};
pub use contract::secrets::Secrets;
pub use contract::state::State;
pub use contract::task::Task;
pub use contract::task_check::check_fallback;
pub use contract::usage::Usage;
pub use contract::warning::Warning;
pub use decide::classifier::{Classifier, Precedence};
pub use decide::policy::StallPolicy;
pub use decide::recovery;
pub use decide::settings::{RunSettings, SettingError};
pub use supervise::{
    Approvals, Conversation, Handle, PendingApproval, Run, RunEvent, RunPhase, RunStatus,
    StallGuard, Status, SteerError, supervise_run,
};
pub use support::blocking::{unblock, unblock_or_inline};
pub use support::feed::Events;
#[cfg(feature = "_journal")]
pub use support::journal::{Journal, JournalError};
pub use support::state_folder::state_folder;
pub use support::text::{TextError, abridged, decode_text};
pub use support::window::{ParseWindowError, Window};
