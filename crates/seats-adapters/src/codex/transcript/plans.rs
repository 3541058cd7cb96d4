//! The model's checklist.

use seats_core::transcript::{Item, Plan, Step, StepStatus};
use serde::Deserialize;

#[derive(Deserialize)]
struct Checklist {
    explanation: Option<String>,
    #[serde(alias = "items")]
    plan: Vec<Entry>,
}

/// `exec` says only whether a step is completed.
#[derive(Deserialize)]
struct Entry {
    #[serde(alias = "text")]
    step: String,
    status: Option<String>,
    #[serde(default)]
    completed: bool,
}

/// Reads app-server's notification, `exec`'s item, or the arguments of the model's own call.
pub(in crate::codex) fn checklist(json: &str) -> Option<Item> {
    let Checklist { explanation, plan } = serde_json::from_str(json).ok()?;
    let step = |entry: Entry| {
        let status = match (entry.status.as_deref(), entry.completed) {
            (Some("completed"), _) | (_, true) => StepStatus::Completed,
            (Some("inProgress" | "in_progress"), _) => StepStatus::InProgress,
            _ => StepStatus::Pending,
        };
        Step::new(entry.step, status)
    };
    Some(Item::Plan(Plan::new(plan.into_iter().map(step).collect(), explanation)))
}
