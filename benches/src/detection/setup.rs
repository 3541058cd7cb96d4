//! A CLI in a throwaway home, with a provider that plays one scenario.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;
use std::{fs, io};

use seats_adapters::{Claude, Codec, Codex, Program};
use seats_core::{Adapter, Attempt, Task};
use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::json;

use super::neighbours::Neighbour;
use super::scenarios::{Cli, Cue, Prop, Scenario, job_command};

pub(super) struct Setup {
    cli: Cli,
    home: AgentHome,
    bin: PathBuf,
    /// When the hang began.
    pub(super) onset: Arc<OnceLock<Instant>>,
    _provider: FakeProvider,
    _neighbours: Vec<Neighbour>,
}

impl Setup {
    pub(super) async fn set(scenario: &Scenario, cli: Cli) -> io::Result<Self> {
        let &Scenario { script, window, prop, .. } = scenario;
        let onset = Arc::new(OnceLock::new());
        let provider = FakeProvider::start({
            let onset = Arc::clone(&onset);
            // codex leaves a long command running, and a model would wait for it.
            move |request| match request.running_session() {
                Some(session) => Response::new().poll(session),
                None => script(&Cue { request, window, onset: &onset }),
            }
        })
        .await?;
        let url = match prop {
            Some(Prop::NoProvider) => FakeProvider::unreachable_url()?,
            _ => provider.url().to_owned(),
        };
        if prop == Some(Prop::NoWebSockets) {
            provider.refuse_websockets(403);
        }
        let mut home = home(cli, &url, scenario)?;
        let mut neighbours = Vec::new();
        if let Some(Prop::ChattyServer | Prop::Download) = prop {
            let (server, port) = Neighbour::chatty_server(home.home_dir())?;
            neighbours.push(server);
            fs::write(home.work_dir().join("port"), port.to_string())?;
            if prop == Some(Prop::ChattyServer) {
                home = with_http_server(cli, home, &format!("http://127.0.0.1:{port}/mcp"))?;
            }
        } else if prop == Some(Prop::Hogs) {
            neighbours.extend([Neighbour::hog()?, Neighbour::hog()?]);
        }
        let bin = if prop == Some(Prop::Setsid) { behind_setsid(&home)? } else { home.bin() };
        Ok(Self { cli, home, bin, onset, _provider: provider, _neighbours: neighbours })
    }

    pub(super) fn task(&self) -> Task {
        Task::new("Do the work.").in_folder(self.home.work_dir())
    }

    pub(super) fn adapter(&self) -> Box<dyn Adapter> {
        let (bin, env) = (&self.bin, self.home.env());
        match self.cli {
            Cli::Codex => Box::new(Codex::new().bin(bin).env_clear().envs(env)),
            Cli::Claude => Box::new(Claude::new().bin(bin).env_clear().envs(env)),
        }
    }

    /// The [adapter](Self::adapter) in two parts, so that its codec can be wrapped.
    pub(super) fn parts(&self, attempt: &Attempt) -> (Program, Box<dyn Codec>) {
        let codec = match self.cli {
            Cli::Codex => Codex::new().codec(attempt),
            Cli::Claude => Claude::new().codec(attempt),
        };
        (Program::new(&self.bin).env_clear().envs(self.home.env()), codec)
    }
}

fn behind_setsid(home: &AgentHome) -> io::Result<PathBuf> {
    let path = home.home_dir().join("launcher");
    fs::write(&path, format!("#!/bin/sh\nexec setsid --wait '{}' \"$@\"\n", home.bin().display()))?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

fn with_http_server(cli: Cli, home: AgentHome, url: &str) -> io::Result<AgentHome> {
    if cli == Cli::Codex {
        return home
            .with_config(json!({"mcp_servers": {"chatty": {"url": url, "required": true}}}));
    }
    let servers = json!({"mcpServers": {"chatty": {"type": "http", "url": url}}});
    fs::write(home.work_dir().join(".mcp.json"), servers.to_string())?;
    home.with_config(json!({"enableAllProjectMcpServers": true}))
}

fn home(cli: Cli, url: &str, scenario: &Scenario) -> io::Result<AgentHome> {
    let home = match cli {
        Cli::Codex => AgentHome::codex(url)?,
        Cli::Claude => AgentHome::claude(url)?,
    };
    let tool = home.work_dir().join("tool.js");
    fs::write(&tool, include_str!("tool.js"))?;
    match scenario.prop {
        Some(Prop::Defaults | Prop::NoWebSockets) => home.with_defaults(),
        Some(Prop::StopHook(job, windows)) => {
            // codex fails a Stop hook that prints anything but JSON.
            home.with_hook("Stop", job_command(job, scenario.window.mul_f64(windows)) + " >&2")
        }
        Some(Prop::Workflows) => {
            home.with_config(json!({"permissions": {"allow": ["Workflow", "Read"]}}))
        }
        Some(Prop::Approvals) => home.asking_for_approval(),
        Some(Prop::McpServer) => {
            let home = home.with_mcp_server("bench", "node", [&*tool.to_string_lossy(), "mcp"])?;
            match cli {
                // Otherwise codex starts its turn without a server that is slow to come up.
                Cli::Codex => {
                    home.with_config(json!({"mcp_servers": {"bench": {"required": true}}}))
                }
                Cli::Claude => Ok(home),
            }
        }
        Some(
            Prop::NoProvider | Prop::Setsid | Prop::ChattyServer | Prop::Download | Prop::Hogs,
        )
        | None => Ok(home),
    }
}
