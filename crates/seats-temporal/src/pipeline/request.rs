//! The input of `seats_pipeline`: the pipeline file's tables, as JSON.

use std::path::PathBuf;

use seats_core::pipeline::{Phase, Plan};
use seats_core::{Failure, Window};
use serde::{Deserialize, Serialize};

use crate::refusal::{check_size, refuse_any, setup};
use crate::request::RunRequest;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PipelineRequest {
    pub(super) host: Option<String>,
    pub(super) heartbeat: Option<Window>,
    /// Lets a pipeline that stopped short, or was edited, go on.
    #[serde(default)]
    pub(super) resume: bool,
    pub(super) packet: Packet,
    #[serde(default)]
    grant: GrantTable,
    pub(super) worker: RunRequest,
    phase: Vec<PhaseTable>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Packet {
    pub(super) id: String,
    pub(super) repository: PathBuf,
    task: String,
    branch: Option<String>,
    base: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GrantTable {
    allow: Vec<String>,
    write: Option<Vec<String>>,
    prohibited: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PhaseTable {
    id: String,
    prompt: String,
    #[serde(default)]
    gates: Vec<String>,
}

impl PipelineRequest {
    /// Finds what is wrong on any host.
    pub(super) fn check(&self) -> Result<(), Failure> {
        let worker = &self.worker;
        let of_a_single_turn = [
            ("prompt", !worker.prompt.is_empty()),
            ("cwd", worker.cwd.is_some()),
            ("resume", worker.resume.is_some()),
            ("allow", !worker.allow.is_empty()),
            ("heartbeat", worker.heartbeat.is_some()),
            ("nudge", worker.nudge),
            ("retries", worker.retries > 0),
        ];
        refuse_any(&of_a_single_turn, "has no effect in a pipeline's `worker`")?;
        check_size(self)?;
        if self.host.as_deref() == Some("") {
            return Err(setup("`host` is empty; name one, or leave it out"));
        }
        if !self.packet.repository.is_absolute() {
            return Err(setup("`repository` must be an absolute path"));
        }
        self.plan().check().map_err(|error| setup(error.to_string()))
    }

    pub(super) fn plan(&self) -> Plan {
        let Self { packet, grant, .. } = self;
        let plan = Plan::new(&packet.id, &packet.task);
        let mut plan = plan.allow(&grant.allow).prohibited(&grant.prohibited);
        plan = grant.write.iter().fold(plan, Plan::write);
        plan = packet.branch.iter().fold(plan, Plan::branch);
        plan = packet.base.iter().fold(plan, Plan::base);
        self.phase.iter().fold(plan, |plan, PhaseTable { id, prompt, gates }| {
            plan.phase(gates.iter().fold(Phase::new(id, prompt), Phase::gate))
        })
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = &str> {
        self.phase.iter().flat_map(|phase| &phase.gates).map(String::as_str)
    }
}
