//! What the host chose, and what the server therefore offers.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use seats_core::live_runs::Listing;
use seats_core::transcript::Sink;
use seats_core::turns::{Seat, TurnRunner};
use seats_core::{Adapter, Capability, Secrets, StallPolicy, Task};
use serde_json::json;

use crate::acp::wire::{Capabilities, Implementation, Initialized, PROTOCOL_VERSION};

type Listener = dyn Fn(&str) + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) adapter: Arc<dyn Adapter>,
    pub(super) fallback: Option<Arc<dyn Adapter>>,
    pub(super) policy: StallPolicy,
    pub(super) task: Task,
    pub(super) store: Option<PathBuf>,
    pub(super) runner: TurnRunner,
    pub(super) seat: Seat,
    pub(super) listing: Option<Listing>,
    pub(super) sinks: Vec<Arc<dyn Sink>>,
    pub(super) wants_raw_lines: bool,
    pub(super) listener: Option<Arc<Listener>>,
}

impl Settings {
    /// An option must hold through a hand-off, so the fallback needs it too.
    pub(super) fn supports(&self, capability: Capability) -> bool {
        self.agents().all(|agent| agent.supports(capability))
    }

    pub(super) fn secrets(&self, task: &Task) -> Secrets {
        let mut secrets = Secrets::default();
        self.agents().for_each(|agent| secrets.add(Secrets::of(&**agent, task)));
        secrets
    }

    /// Where conversations are kept, if they can be taken up again.
    pub(super) fn store(&self) -> Option<&Path> {
        self.store.as_deref().filter(|_| self.supports(Capability::Resume))
    }

    pub(super) fn report(&self, trouble: impl Display) {
        tracing::warn!("{trouble}");
        if let Some(listener) = &self.listener {
            listener(&trouble.to_string());
        }
    }

    pub(super) fn offer(&self) -> Initialized {
        let mut sessions = json!({"close": {}});
        if self.store().is_some() {
            sessions["resume"] = json!({});
        }
        if self.supports(Capability::Instructions) {
            sessions["systemPrompt"] = json!({});
        }
        let image = self.supports(Capability::Images);
        Initialized {
            protocol_version: PROTOCOL_VERSION,
            agent_capabilities: Capabilities(json!({
                "loadSession": self.store().is_some(),
                "promptCapabilities": {"image": image, "embeddedContext": true},
                "mcpCapabilities": {"http": self.supports(Capability::McpServers)},
                "sessionCapabilities": sessions,
            })),
            agent_info: Implementation::seats(),
        }
    }

    fn agents(&self) -> impl Iterator<Item = &Arc<dyn Adapter>> {
        [&self.adapter].into_iter().chain(&self.fallback)
    }
}
