//! What a pipeline is to do.

use serde::{Deserialize, Serialize};

use super::error::PipelineError;
use super::receipt::FOLDER;
use super::spec::{GrantSpec, PacketSpec, PhaseSpec};
use crate::contract::grant::Grant;

const LONGEST_ID: usize = 100;
const MOST_PHASES: usize = 1000;
const MOST_GATES: usize = 1000;

/// A gate is one argument of a shell, and Linux refuses one of 128 KiB.
const LONGEST_GATE: usize = 64 << 10;

/// Leaves room in a [`Grant`] for the rules that every plan has.
const MOST_RULES: usize = 4000;

/// The journal rewrites all of a plan's text at each step.
const MOST_TEXT: usize = 4 << 20;

/// A packet of work, its phases, and what the worker may do.
#[derive(Debug, Clone)]
pub struct Plan {
    pub(super) packet: String,
    pub(super) task: String,
    pub(super) phases: Vec<Phase>,
    pub(super) branch: Option<String>,
    pub(super) base: Option<String>,
    pub(super) rules: GrantSpec,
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
            rules: GrantSpec::default(),
        }
    }

    /// The plan that these tables describe. It is not checked yet.
    pub fn from_specs(packet: &PacketSpec, grant: &GrantSpec, phases: &[PhaseSpec]) -> Self {
        let PacketSpec { id, task, branch, base, repository: _ } = packet.clone();
        let phase = |PhaseSpec { id, prompt, gates }| Phase { id, prompt, gates };
        let phases = phases.iter().cloned().map(phase).collect();
        Self { packet: id, task, phases, branch, base, rules: grant.clone() }
    }

    /// Adds the next phase.
    #[must_use]
    pub fn phase(mut self, phase: Phase) -> Self {
        self.phases.push(phase);
        self
    }

    /// The branch that must be checked out whenever a worker or a gate starts. Default: whichever
    /// is at the first tick, or any if HEAD is detached then.
    #[must_use]
    pub fn branch(self, branch: impl Into<String>) -> Self {
        Self { branch: Some(branch.into()), ..self }
    }

    /// The revision that the work builds on. Default: `HEAD` at the first tick.
    #[must_use]
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Sets the [`Grant`] rules. A request that they do not allow waits for a person.
    #[must_use]
    pub fn allow(self, rules: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { rules: GrantSpec { allow: strings(rules), ..self.rules }, ..self }
    }

    /// Sets the globs that the worker may change, within the repository. Default: everything.
    /// A [protected](crate::ProtectedPaths) file needs a glob that names it.
    #[must_use]
    pub fn write(self, globs: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { rules: GrantSpec { write: Some(strings(globs)), ..self.rules }, ..self }
    }

    /// Sets what the brief forbids. Those that read as rules also override the grant.
    #[must_use]
    pub fn prohibited(self, actions: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { rules: GrantSpec { prohibited: strings(actions), ..self.rules }, ..self }
    }

    /// Finds what [`Pipeline::new`](super::Pipeline::new) would refuse, with no need of a journal.
    pub fn check(&self) -> Result<(), PipelineError> {
        self.grants().map(drop)
    }

    /// Checks the plan. Returns what may be approved, and what may be changed.
    pub(super) fn grants(&self) -> Result<(Grant, Grant), PipelineError> {
        let problem = self.excess().or_else(|| self.problem());
        problem.map_or(Ok(()), |problem| Err(PipelineError::Plan(problem)))?;
        let everything = ["**".to_owned()];
        let receipts = format!("{FOLDER}/**");
        let globs = self.rules.write.as_deref().unwrap_or(&everything).iter().chain([&receipts]);
        let writes: Vec<_> = globs.map(|glob| format!("write:{glob}")).collect();
        let is_rule = |action: &&String| {
            action.starts_with("write:")
                || action.starts_with("tool:")
                || Grant::new([action]).is_ok()
        };
        let prohibited = || self.rules.prohibited.iter().filter(is_rule);
        let approved = Grant::new(self.rules.allow.iter().chain(&writes))?.except(prohibited())?;
        let writable = match self.rules.write {
            Some(_) => Grant::new(&writes)?.except(prohibited())?,
            // A protected file that `allow` names is then within the scope too.
            None => approved.clone(),
        };
        Ok((approved, writable))
    }

    fn excess(&self) -> Option<String> {
        let gates = || self.phases.iter().flat_map(|phase| &phase.gates);
        let prompts = self.phases.iter().map(|phase| &phase.prompt);
        let text: usize = prompts.chain(gates()).chain([&self.task]).map(String::len).sum();
        let globs = self.rules.write.as_ref().map_or(0, Vec::len);
        Some(if !(1..=MOST_PHASES).contains(&self.phases.len()) {
            format!("a pipeline needs from 1 to {MOST_PHASES} phases")
        } else if self.rules.allow.len() + globs + self.rules.prohibited.len() > MOST_RULES {
            format!(
                "`allow`, `write` and `prohibited` may have at most {MOST_RULES} entries in all"
            )
        } else if self.phases.iter().any(|phase| phase.gates.len() > MOST_GATES) {
            format!("a phase may have at most {MOST_GATES} gates; put them in a script")
        } else if gates().any(|gate| gate.len() > LONGEST_GATE) {
            "a gate is longer than 64 KiB; put it in a script".to_owned()
        } else if text > MOST_TEXT {
            "the task, prompts and gates are over 4 MiB in all; put the bulk in a file".to_owned()
        } else {
            return None;
        })
    }

    fn problem(&self) -> Option<String> {
        let ids: Vec<_> = self.phases.iter().map(|phase| &phase.id).collect();
        let is_bad = |id: &&&String| {
            id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control)
        };
        if let Some(id) = [&self.packet].iter().chain(&ids).find(is_bad) {
            let id: String = id.chars().take(LONGEST_ID).collect();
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
        let absolute = self.rules.write.iter().flatten().find(|glob| glob.starts_with('/'))?;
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

#[test]
fn a_plan_is_taken_at_each_limit_and_refused_past_it() {
    fn plan(task: usize, gates: usize, gate: usize) -> Plan {
        let gates = vec!["g".repeat(gate); gates];
        Plan::new("id", "t".repeat(task)).phase(Phase { gates, ..Phase::new("id", "") })
    }

    type OfSize = fn(usize) -> Plan;
    let sized: [(OfSize, _, _); 5] = [
        (|size| plan(size - 1, 1, 1), 4 << 20, "4 MiB"),
        (|size| plan(1, size, 1), 1000, "1000 gates"),
        (|size| plan(1, 1, size), 64 << 10, "64 KiB"),
        (|size| plan(1, 1, 1).allow(vec!["make"; size - 1]).prohibited(["no!"]), 4000, "4000"),
        (|size| plan(1, 1, 1).phase(Phase::new("i".repeat(size), "")), 100, "100 bytes"),
    ];
    for (plan, limit, words) in sized {
        plan(limit).check().unwrap();
        for size in [limit + 1, limit * 10] {
            let refusal = plan(size).check().expect_err(words).to_string();
            assert!(refusal.contains(words) && refusal.len() < 200, "{refusal}");
        }
    }
}
