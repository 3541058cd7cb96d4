//! What a pipeline is to do.

use serde::{Deserialize, Serialize};

use super::error::PipelineError;
use super::receipt::FOLDER;
use crate::grant::Grant;

const LONGEST_ID: usize = 100;
const MOST_PHASES: usize = 1000;

/// A packet of work, its phases, and what the worker may do.
#[derive(Debug, Clone)]
pub struct Plan {
    pub(super) packet: String,
    pub(super) task: String,
    pub(super) phases: Vec<Phase>,
    pub(super) branch: Option<String>,
    pub(super) base: Option<String>,
    pub(super) allow: Vec<String>,
    pub(super) write: Option<Vec<String>>,
    pub(super) prohibited: Vec<String>,
}

impl Plan {
    /// A plan with no phases yet. The journal knows a pipeline by its packet's id.
    pub fn new(packet: impl Into<String>, task: impl Into<String>) -> Self {
        Self {
            packet: packet.into(),
            task: task.into(),
            phases: Vec::new(),
            branch: None,
            base: None,
            allow: Vec::new(),
            write: None,
            prohibited: Vec::new(),
        }
    }

    /// Adds the next phase.
    #[must_use]
    pub fn phase(mut self, phase: Phase) -> Self {
        self.phases.push(phase);
        self
    }

    /// The branch that must be checked out at the first tick. Default: whichever is.
    #[must_use]
    pub fn branch(self, branch: impl Into<String>) -> Self {
        Self { branch: Some(branch.into()), ..self }
    }

    /// The revision that the work builds on. Default: `HEAD` at the first tick.
    #[must_use]
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Sets the [`Grant`] rules. A request that they do not name waits for a person.
    #[must_use]
    pub fn allow(self, rules: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { allow: strings(rules), ..self }
    }

    /// Sets the globs that the worker may change, within the repository. Default: everything.
    #[must_use]
    pub fn write(self, globs: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { write: Some(strings(globs)), ..self }
    }

    /// Sets what the brief forbids. Those that read as rules also override the grant.
    #[must_use]
    pub fn prohibited(self, actions: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { prohibited: strings(actions), ..self }
    }

    /// Finds what [`Pipeline::new`](super::Pipeline::new) would refuse, with no need of a journal.
    pub fn check(&self) -> Result<(), PipelineError> {
        self.grants().map(drop)
    }

    /// Checks the plan. Returns what may be approved, and what may be changed.
    pub(super) fn grants(&self) -> Result<(Grant, Grant), PipelineError> {
        self.problem().map_or(Ok(()), |problem| Err(PipelineError::Plan(problem)))?;
        let everything = ["**".to_owned()];
        let receipts = format!("{FOLDER}/**");
        let globs = self.write.as_deref().unwrap_or(&everything).iter().chain([&receipts]);
        let writes: Vec<_> = globs.map(|glob| format!("write:{glob}")).collect();
        let is_rule = |action: &&String| {
            action.starts_with("write:")
                || action.starts_with("tool:")
                || Grant::new([action]).is_ok()
        };
        let prohibited = || self.prohibited.iter().filter(is_rule);
        // Git's own folder holds hooks, and the scope check cannot see into it.
        let approved = Grant::new(self.allow.iter().chain(&writes))?.except(["write:.git/**"])?;
        Ok((approved.except(prohibited())?, Grant::new(&writes)?.except(prohibited())?))
    }

    pub(super) fn limits_writes(&self) -> bool {
        self.write.is_some() || self.prohibited.iter().any(|action| action.starts_with("write:"))
    }

    fn problem(&self) -> Option<String> {
        let ids: Vec<_> = self.phases.iter().map(|phase| &phase.id).collect();
        if !(1..=MOST_PHASES).contains(&ids.len()) {
            return Some(format!("a pipeline needs from 1 to {MOST_PHASES} phases"));
        }
        let is_bad = |id: &&&String| {
            id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control)
        };
        if let Some(id) = [&self.packet].iter().chain(&ids).find(is_bad) {
            return Some(format!("the id {id:?} must be one line of 1 to {LONGEST_ID} bytes"));
        }
        if let Some((_, id)) = ids.iter().enumerate().find(|(index, id)| ids[..*index].contains(id))
        {
            return Some(format!("two phases have the id `{id}`"));
        }
        let has_blank = |phase: &&Phase| phase.gates.iter().any(|gate| gate.trim().is_empty());
        if let Some(phase) = self.phases.iter().find(has_blank) {
            return Some(format!(
                "the phase `{}` has an empty gate, which would always pass",
                phase.id
            ));
        }
        let absolute = self.write.iter().flatten().find(|glob| glob.starts_with('/'))?;
        Some(format!("the write glob `{absolute}` must be relative to the repository"))
    }
}

/// One step of a plan, done by a worker with a fresh context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phase {
    pub(super) id: String,
    pub(super) prompt: String,
    pub(super) gates: Vec<String>,
}

impl Phase {
    /// A phase with no gates. Its id must not change once the pipeline has begun.
    pub fn new(id: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { id: id.into(), prompt: prompt.into(), gates: Vec::new() }
    }

    /// Adds a shell command that must succeed, in the repository, before the phase is done.
    #[must_use]
    pub fn gate(mut self, command: impl Into<String>) -> Self {
        self.gates.push(command.into());
        self
    }
}

fn strings(items: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
