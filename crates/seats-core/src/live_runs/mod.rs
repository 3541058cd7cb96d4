//! A list of this user's live runs that any process can read, as `seats ps` does.
//!
//! A run is on the list only if its host gives it a [`Listing`]. There is no daemon: the host keeps
//! a small private file for the run, which holds no prompt or reply, and removes it at the end. If
//! the host dies first, the run is [lost](LiveRun::is_lost), and the file says how to resume it.
//!
//! ```
//! use seats_core::live_runs::{Listing, RunList};
//! use seats_core::{Run, Task};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> std::io::Result<()> {
//! # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
//! # let folder = tempfile::tempdir()?;
//! let list = RunList::new(folder.path()); // left out, it is the one that `seats ps` shows
//! let listing = Listing::new("fixer").on_list(list.clone());
//! let record = Run::new(agent, Task::new("fix the test")).listed(listing).supervise().await;
//!
//! // Meanwhile, in any process:
//! for run in list.read().await?.runs {
//!     println!("{} is {}, and has been quiet for {:?}", run.seat, run.state, run.quiet_for);
//! }
//! # Ok(())
//! # }
//! ```

mod entry;
mod facts;
mod files;
mod follow;
#[cfg(test)]
mod fuzz;
mod host;
mod list;
mod listed;
mod listing;
mod live_run;
mod sweep;
mod writer;

pub use self::list::{RunList, Snapshot};
pub use self::listing::{Listing, Resume};
pub use self::live_run::LiveRun;
