//! What a person needs to follow a run: typed, the same for every agent, and fit to store.
//!
//! | To | Use |
//! |---|---|
//! | Show it live, and skip lines if you fall behind | [`Handle::transcript`](crate::Handle::transcript) |
//! | Get every line | [`Run::sink`](crate::Run::sink), with [`JsonLines`], a channel or a [`Sink`] |
//! | Read a stored one | [`read`] |
//!
//! [`Item`] lists what a line can hold. Known [credentials](crate::Secrets) are concealed in all.
//!
//! ```
//! use seats_core::transcript::{self, Item, JsonLines};
//! # use seats_core::{Run, Task};
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("transcript.jsonl");
//!
//! let file = JsonLines::append(&path).await?;
//! Run::new(agent, Task::new("fix the test")).sink(file).supervise().await.into_result()?;
//!
//! for line in transcript::read(std::fs::File::open(&path)?) {
//!     if let Item::Message(message) = line?.item {
//!         assert_eq!(message.text, "done");
//!     }
//! }
//! # Ok(())
//! # }
//! ```

#[cfg(any(feature = "pairing", feature = "session"))]
mod calls;
mod json_lines;
mod read;

#[cfg(any(feature = "pairing", feature = "session"))]
pub use self::calls::CallSummary;
#[cfg(any(feature = "pairing", feature = "session"))]
pub(crate) use self::calls::RecentCalls;
pub use self::json_lines::JsonLines;
pub use self::read::{ReadError, read};
pub use crate::contract::change::FileChange;
pub use crate::contract::transcript::*;
pub use crate::supervise::Sink;
