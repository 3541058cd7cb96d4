//! claude's checklist, which one tool writes whole and others change a step at a time.

use seats_core::transcript::{Plan, Step, StepStatus, ToolStarted};
use serde::Deserialize;
use serde_json::Value;

use crate::bounded::push_bounded;

/// Past this many, the oldest step is forgotten.
const MOST_STEPS: usize = 256;

/// Each step, by the id that claude gave it.
#[derive(Default)]
pub(super) struct Checklist(Vec<(String, Step)>);

impl Checklist {
    /// Takes any call that succeeded, and gives the list if that was about it.
    pub(super) fn update(
        &mut self,
        call: &ToolStarted,
        input: &Value,
        details: &Value,
        output: &str,
    ) -> Option<Plan> {
        match call.name.as_str() {
            // A subagent has a list of its own.
            "TodoWrite" if call.parent.is_none() => self.replace(&input["todos"], "content")?,
            "TaskList" => self.replace(&details["tasks"], "subject")?,
            "TaskCreate" => {
                let stated = || Some(output.strip_prefix("Task #")?.split_once(' ')?.0);
                self.set(details["task"]["id"].as_str().or_else(stated)?, input);
            }
            "TaskUpdate" if details["success"] != false => {
                self.set(input["taskId"].as_str()?, input)
            }
            _ => return None,
        }
        Some(Plan::new(self.0.iter().map(|(_, step)| step.clone()).collect(), None))
    }

    fn replace(&mut self, steps: &Value, text_key: &str) -> Option<()> {
        let entry = |step: &Value| {
            let text = |key| step[key].as_str().unwrap_or_default().to_owned();
            (text("id"), Step::new(text(text_key), status_of(step).unwrap_or(StepStatus::Pending)))
        };
        self.0 = steps.as_array()?.iter().take(MOST_STEPS).map(entry).collect();
        Some(())
    }

    fn set(&mut self, id: &str, input: &Value) {
        if input["status"] == "deleted" {
            return self.0.retain(|(known, _)| known != id);
        }
        if self.0.iter().all(|(known, _)| known != id) {
            // Of a step that an earlier process made, only the id is known.
            push_bounded(
                &mut self.0,
                MOST_STEPS,
                (id.to_owned(), Step::new(format!("Task #{id}"), StepStatus::Pending)),
            );
        }
        for (_, step) in self.0.iter_mut().filter(|(known, _)| known == id) {
            if let Some(subject) = input["subject"].as_str() {
                subject.clone_into(&mut step.text);
            }
            if let Some(status) = status_of(input) {
                step.status = status;
            }
        }
    }
}

fn status_of(step: &Value) -> Option<StepStatus> {
    StepStatus::deserialize(&step["status"]).ok()
}
