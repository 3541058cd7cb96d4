//! For a host with its own run loop: supervision behind a switch, with a log of what became of each
//! turn.
//!
//! A turn is ok only once its reply has been delivered, so the host calls [`Turn::finish`] after
//! delivery.
//!
//! ```
//! use seats_core::Task;
//! use seats_core::turns::{TurnLog, TurnOutcome, TurnRunner};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("hello"));
//! # let folder = tempfile::tempdir()?;
//! # let post = async |_: &str| Ok::<(), ()>(());
//! let runner = TurnRunner::from_env(std::env::vars_os())?.log(TurnLog::new(folder.path()));
//!
//! let turn = runner.run("greeter", &agent, Task::new("say hello")).await?;
//! let outcome = match post(turn.reply()).await {
//!     Ok(()) => TurnOutcome::Delivered,
//!     Err(()) => TurnOutcome::ReplyLost,
//! };
//! turn.finish(outcome).await;
//! # Ok(())
//! # }
//! ```

mod bare;
mod label;
mod line;
mod log;
mod notice;
mod overrides;
mod pending;
mod preflight;
mod read;
mod runner;
mod stored;
mod summary;
mod trouble;
mod turn;

pub use self::label::Label;
pub use self::line::{Seat, TurnLine, TurnOutcome};
pub use self::log::TurnLog;
pub use self::notice::{Acknowledgement, Channel, Notice};
pub use self::overrides::VariableError;
pub use self::runner::TurnRunner;
pub use self::summary::{Durations, Summary, Tally, WindowAdvice};
pub use self::turn::Turn;
