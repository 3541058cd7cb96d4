//! What a pane needs from the adapter whose program it runs.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use seats_core::{Adapter, Attempt, Capability, Failure, Task, Worker, async_trait};

use super::interface::Interface;
use crate::program::Program;

/// An adapter whose program can run in a pane.
///
/// The bounds give the public `Tmux`, which holds one, its `Debug` and its auto traits.
#[async_trait]
pub(crate) trait RunsInPane: Adapter + Debug + RefUnwindSafe {
    /// The program to launch for this task, with the user's own arguments.
    async fn program(&self, task: &Task) -> Result<Program, Failure>;

    /// Whether it has, in a pane that seats launches, a capability that depends on the agent: the
    /// transcript, full answers, or one of a task's options.
    fn supports_in_pane(&self, _capability: Capability) -> bool {
        false
    }

    /// Refuses a task that could not start in a pane.
    async fn check_in_pane(&self, task: &Task) -> Result<(), Failure> {
        self.check(task).await
    }

    /// A reader of the program's terminal interface, for one attempt.
    fn interface(&self, attempt: &Attempt) -> Box<dyn Interface>;

    /// Lets the adapter add events of its own to those of a pane that seats has launched.
    fn watch(&self, worker: Box<dyn Worker>, _task: &Task) -> Box<dyn Worker> {
        worker
    }
}
