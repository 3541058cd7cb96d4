//! An action that runs a program.

use std::path::PathBuf;

use seats_adapters::Command;
use seats_core::executor::{Action, ActionError, ActionRequest, CutShort};
use seats_core::{Run, StallPolicy, Task, Window, async_trait};

pub(super) struct CommandAction {
    pub(super) command: Command,
    pub(super) folder: PathBuf,
    pub(super) description: String,
}

#[async_trait]
impl Action for CommandAction {
    fn describe(&self) -> String {
        self.description.clone()
    }

    /// The agent's text goes to stdin alone: never into an argument, a variable or a shell.
    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let task = Task::new(format!("{}\n", request.json()))
            .in_folder(&self.folder)
            .with_env("SEATS_BATCH", request.batch_id())
            .with_env("SEATS_REQUEST", request.number().to_string());
        // The executor's time limit is the only one, since it alone reports the result as unknown.
        let policy = StallPolicy::default().timeout(Window::OFF);
        let record = request.supervise(Run::new(self.command.clone(), task).policy(policy)).await;
        // Only a command that never began, or that chose its own status, has said that it failed.
        let has_failed =
            record.attempts == 0 || record.exit.is_some_and(|exit| exit.code.is_some());
        match record.failure {
            None => Ok(()),
            Some(failure) if has_failed => Err(failure.detail().into()),
            Some(failure) => Err(CutShort::new(failure.detail()).into()),
        }
    }
}
