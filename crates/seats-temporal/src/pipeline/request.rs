//! The input of `seats_pipeline`: the pipeline file's tables, as JSON.

use seats_adapters::AgentKind;
use seats_core::pipeline::{GrantSpec, PacketSpec, PhaseSpec, Plan};
use seats_core::{Failure, SettingError, Window};
use serde::{Deserialize, Serialize};

use crate::refusal::{bad_setting, check_size, setup};
use crate::request::RunRequest;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PipelineRequest {
    pub(super) host: Option<String>,
    pub(super) heartbeat: Option<Window>,
    /// Lets a pipeline that stopped short, or was edited, go on.
    #[serde(default)]
    pub(super) resume: bool,
    pub(super) packet: PacketSpec,
    #[serde(default)]
    grant: GrantSpec,
    pub(super) worker: RunRequest,
    phase: Vec<PhaseSpec>,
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
        ];
        SettingError::refuse_any(&of_a_single_turn, "has no effect in a pipeline's `worker`")
            // Which agent it is makes no difference to this.
            .and_then(|()| worker.worker_spec(AgentKind::COMMAND).check_for_pipeline())
            .map_err(bad_setting)?;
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
        Plan::from_specs(&self.packet, &self.grant, &self.phase)
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = &str> {
        self.phase.iter().flat_map(|phase| &phase.gates).map(String::as_str)
    }
}
