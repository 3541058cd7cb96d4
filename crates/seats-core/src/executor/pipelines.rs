//! The built-in actions on pipelines.

use async_trait::async_trait;
use serde::Deserialize;

use super::{Action, ActionError, ActionRequest, Executor, Names};
use crate::pipeline::Pipeline;

impl Executor {
    /// Lets `nudge_pipeline`, `interrupt_pipeline` and `resume_pipeline` reach a pipeline by this
    /// name. Whichever process ticks the pipeline next sees what the action did.
    pub fn register_pipeline(&self, name: impl Into<String>, pipeline: Pipeline) {
        self.pipelines.insert(name.into(), pipeline);
    }

    /// Unregisters the pipeline of this name, so that actions can no longer reach it.
    pub fn forget_pipeline(&self, name: &str) {
        self.pipelines.remove(name);
    }

    pub(super) fn with_pipeline_actions(self) -> Self {
        let pipelines = self.pipelines.clone();
        let order = |verb| Order { pipelines: pipelines.clone(), verb };
        self.action("nudge_pipeline", order(Verb::Nudge))
            .action("interrupt_pipeline", order(Verb::Interrupt))
            .action("resume_pipeline", order(Verb::Resume))
    }
}

enum Verb {
    Nudge,
    Interrupt,
    Resume,
}

struct Order {
    pipelines: Names<Pipeline>,
    verb: Verb,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    pipeline: String,
    /// Only for the journal.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl Order {
    fn target(&self, request: &ActionRequest) -> Result<Pipeline, ActionError> {
        self.pipelines.get(&request.fields::<Fields>()?.pipeline)
    }
}

#[async_trait]
impl Action for Order {
    fn describe(&self) -> String {
        let effect = match self.verb {
            Verb::Nudge => "Sends a pipeline's worker the standard nudge, once an attempt",
            Verb::Interrupt => "Stops a pipeline's worker, so that its phase starts again",
            Verb::Resume => "Lets a pipeline that has stopped short go on from its phase",
        };
        let choices = self.pipelines.choices();
        format!("{effect}. Fields: `pipeline` ({choices}) and an optional `reason`.")
    }

    fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
        self.target(request).map(drop)
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let pipeline = self.target(request)?;
        Ok(match self.verb {
            Verb::Nudge => pipeline.nudge().await,
            Verb::Interrupt => pipeline.halt().await,
            Verb::Resume => pipeline.resume_as_planned().await,
        }?)
    }
}
