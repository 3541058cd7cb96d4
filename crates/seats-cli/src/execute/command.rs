//! An action that runs a program.

use std::path::PathBuf;

use seats_adapters::Command;
use seats_core::executor::{Action, ActionError, ActionRequest};
use seats_core::{StallPolicy, Task, Window, async_trait, supervise_run};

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
        let record = supervise_run(&self.command, task, &policy).await;
        record.into_result().map(drop).map_err(|failure| failure.detail().into())
    }
}
