//! Applies what a supervising agent decides, within caps.
//!
//! The agent changes nothing itself. It lists requests in one fenced block of its reply, and those
//! requests are a batch. An [`Executor`] checks the whole batch and reserves its caps in one
//! transaction, and then runs each request at most once.
//!
//! ````
//! use seats_core::Journal;
//! use seats_core::executor::{Executor, Mode, BatchOutcome};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let executor = Executor::new(Journal::in_memory()?, Mode::Apply);
//! let reply = r#"All is well.
//! ```supervisor-actions
//! {"action": "log", "message": "nothing is stuck"}
//! ```"#;
//! let outcome = executor.execute("pass-1", reply).await?;
//! assert!(matches!(outcome, BatchOutcome::Applied { repeated: false, .. }));
//! # Ok(())
//! # }
//! ````

mod action;
mod admission;
mod apply;
mod attempt;
mod block;
mod crashes;
#[cfg(test)]
mod fuzz;
mod outcome;
#[cfg(feature = "pipeline")]
mod pipelines;
mod preamble;
mod request;
mod runs;
mod store;

use std::collections::BTreeMap;
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::future::maybe_done;
use serde::{Deserialize, Serialize};

use self::action::Log;
pub use self::action::{Action, Caps};
pub use self::outcome::{BatchOutcome, Refusal, Step, StepStatus};
pub use self::request::{ActionError, ActionRequest, CutShort};
pub use self::runs::Conversation;
use crate::contract::secrets::Secrets;
use crate::support::journal::{Journal, JournalError};
use crate::support::panics::lock;

const MOST_REQUESTS: usize = 10;
const MOST_BYTES: usize = 32 << 10;
const LONGEST_ID: usize = 200;

/// Whether an [`Executor`] ignores, previews or applies requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Replies are not read.
    #[default]
    Off,
    /// Every check is made, and nothing changes.
    Preview,
    /// Requests take effect.
    Apply,
}

/// The one way in which a supervising agent's decisions take effect.
///
/// Caps are counted in the journal, so they hold across restarts and among all executors that share
/// the journal. Clones share the runs and pipelines that are registered.
#[derive(Clone)]
pub struct Executor {
    journal: Journal,
    mode: Mode,
    actions: Arc<BTreeMap<String, Arc<dyn Action>>>,
    caps: Arc<BTreeMap<String, Caps>>,
    secrets: Arc<Secrets>,
    runs: runs::Runs,
    #[cfg(feature = "pipeline")]
    pipelines: Names<crate::pipeline::Pipeline>,
}

impl Executor {
    /// An executor with the built-in actions, all of which but `log` are capped at zero.
    ///
    /// They are `log`, `nudge_run`, `interrupt_run` and `resume_run`, and with the feature
    /// `pipeline` also `nudge_pipeline`, `interrupt_pipeline` and `resume_pipeline`.
    pub fn new(journal: Journal, mode: Mode) -> Self {
        let bare = Self {
            journal,
            mode,
            actions: Arc::default(),
            caps: Arc::default(),
            secrets: Arc::new(Secrets::in_environment()),
            runs: runs::Runs::new(),
            #[cfg(feature = "pipeline")]
            pipelines: Names::new("pipeline"),
        };
        #[cfg(feature = "pipeline")]
        let bare = bare.with_pipeline_actions();
        bare.with_run_actions().action("log", Log).cap("log", Caps::UNLIMITED)
    }

    /// Registers an action, in place of any that has this name. It still needs a [cap](Self::cap).
    #[must_use]
    pub fn action(mut self, name: impl Into<String>, action: impl Action + 'static) -> Self {
        Arc::make_mut(&mut self.actions).insert(name.into(), Arc::new(action));
        self
    }

    /// Sets how often an action may be asked for.
    #[must_use]
    pub fn cap(mut self, name: impl Into<String>, caps: Caps) -> Self {
        Arc::make_mut(&mut self.caps).insert(name.into(), caps);
        self
    }

    /// Keeps these values out of the journal and of outcomes, beside the credentials in this
    /// process's [environment](Secrets::in_environment). An action gets its request as written.
    #[must_use]
    pub fn concealing(mut self, secrets: Secrets) -> Self {
        Arc::make_mut(&mut self.secrets).add(secrets);
        self
    }

    /// Whether this executor ignores, previews or applies requests.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether a reply has an actions block, even one that is empty or would be refused.
    #[cfg(feature = "session")]
    pub(crate) fn has_block(reply: &str) -> bool {
        !matches!(block::find(reply), Ok(None))
    }

    /// Checks that a batch id has 1 to 200 bytes, some text and no control character.
    pub fn check_batch_id(id: &str) -> Result<(), Refusal> {
        let is_bad = id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control);
        if is_bad { Err(Refusal::BadId) } else { Ok(()) }
    }

    /// Finds the actions block in a reply, and previews or applies it, according to the mode.
    ///
    /// Repeating a call is safe: a batch runs once, and later calls report how it went. If another
    /// executor is running it, this one waits. Dropping the future in mid-action is like a crash,
    /// and leaves that request [unknown](StepStatus::Unknown).
    pub async fn execute(&self, batch_id: &str, reply: &str) -> Result<BatchOutcome, JournalError> {
        let prepared = self.prepare(batch_id, reply).await?;
        self.carry_out(prepared, pin!(maybe_done(std::future::pending()))).await
    }

    /// Like [`execute`](Self::execute), but ends the batch when `stop` completes. The action under
    /// way is stopped as at its time limit, and later requests are skipped.
    ///
    /// It returns `None` if it was stopped before the batch began, as when another executor had it.
    pub async fn execute_until(
        &self,
        batch_id: &str,
        reply: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<BatchOutcome>, JournalError> {
        let mut stop = pin!(maybe_done(stop));
        let prepared = tokio::select! {
            biased;
            () = &mut stop => return Ok(None),
            prepared = self.prepare(batch_id, reply) => prepared?,
        };
        self.carry_out(prepared, stop).await.map(Some)
    }

    /// The latest requests in the journal, oldest first. This is where `log` writes.
    pub async fn history(&self, most: u32) -> Result<Vec<Step>, JournalError> {
        self.journal.read(move |database| store::latest(database, most)).await
    }

    fn caps_of(&self, action: &str) -> Caps {
        self.caps.get(action).copied().unwrap_or_default()
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("mode", &self.mode)
            .field("caps", &self.caps)
            .finish_non_exhaustive()
    }
}

/// Things of one kind that the host has named, so that an agent can point at them.
#[derive(Clone)]
struct Names<T> {
    kind: &'static str,
    named: Arc<Mutex<BTreeMap<String, T>>>,
}

impl<T: Clone> Names<T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, named: Arc::default() }
    }

    fn insert(&self, name: String, thing: T) {
        lock(&self.named).insert(name, thing);
    }

    fn remove(&self, name: &str) {
        lock(&self.named).remove(name);
    }

    fn get(&self, name: &str) -> Result<T, ActionError> {
        let thing = lock(&self.named).get(name).cloned();
        thing.ok_or_else(|| format!("no {} is named `{name}`", self.kind).into())
    }

    /// The names, for the preamble.
    fn choices(&self) -> String {
        let names: Vec<_> = lock(&self.named).keys().map(|name| format!("{name:?}")).collect();
        if names.is_empty() { "none at present".to_owned() } else { names.join(" or ") }
    }
}
