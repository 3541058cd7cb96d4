//! The servers of `servers.js`, and homes that use them.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{fs, path};

use seats_testkit::AgentHome;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{Cli, Rig};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/evidence/servers.js");

/// A throwaway authority, and its certificate for loopback.
const CERTIFICATES: &str = "
    new='openssl req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    $new -subj /CN=authority -keyout ca.key -out ca.pem &&
    $new -subj /CN=loopback -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

pub(super) struct Server {
    node: Child,
    port: u16,
    folder: TempDir,
}

impl Server {
    pub(super) fn start(kind: &str, rig: &Rig) -> Self {
        let folder = TempDir::new().unwrap();
        let made = Command::new("sh").args(["-c", CERTIFICATES]).current_dir(&folder).output();
        assert!(made.as_ref().unwrap().status.success(), "{made:?}");
        let provider_port = rig.provider.url().rsplit(':').next().unwrap();
        let mut node = Command::new("node");
        node.args([SCRIPT, kind, provider_port]).current_dir(&folder);
        let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(node.stdout.take().unwrap()).lines().next();
        Self { node, port: line.unwrap().unwrap().parse().unwrap(), folder }
    }

    /// Has the CLI reach its provider through this front.
    pub(super) fn put_in_front(&self, cli: Cli, home: AgentHome) -> io::Result<AgentHome> {
        let (url, authority) = (format!("https://127.0.0.1:{}", self.port), self.path("ca.pem"));
        if cli == Cli::Claude {
            let home = home.with_env("ANTHROPIC_BASE_URL", url);
            return Ok(home.with_env("NODE_EXTRA_CA_CERTS", authority));
        }
        let url = format!("{url}/v1");
        let home = home.with_env("CODEX_CA_CERTIFICATE", authority);
        home.with_env("OPENAI_BASE_URL", &url).with_config(json!({"openai_base_url": url}))
    }

    /// Makes this the CLI's MCP server, and has it report here twice a second.
    pub(super) fn put_beside(&self, cli: Cli, home: AgentHome) -> io::Result<AgentHome> {
        let url = format!("http://127.0.0.1:{}", self.port);
        let home = home.with_env("OTEL_METRIC_EXPORT_INTERVAL", "500");
        if cli != Cli::Claude {
            let exporter = json!({"endpoint": format!("{url}/v1/metrics"), "protocol": "json"});
            return home.with_config(json!({
                "mcp_servers": {"chatty": {"url": format!("{url}/mcp"), "required": true}},
                "analytics": {"enabled": true},
                "otel": {"metrics_exporter": {"otlp-http": exporter}},
            }));
        }
        let file = home.home_dir().join(".claude/.claude.json");
        let mut state: Value = serde_json::from_slice(&fs::read(&file)?)?;
        state["mcpServers"]["chatty"] = json!({"type": "http", "url": format!("{url}/mcp")});
        fs::write(file, state.to_string())?;
        Ok(home
            .with_env("CLAUDE_CODE_ENABLE_TELEMETRY", "1")
            .with_env("OTEL_METRICS_EXPORTER", "otlp")
            .with_env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "cumulative")
            .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
            .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", url))
    }

    #[track_caller]
    pub(super) fn assert_served(&self, what: &str) {
        let log = fs::read_to_string(self.path("served.log")).unwrap_or_default();
        assert!(log.contains(what), "no `{what}` in {log:?}");
    }

    fn path(&self, name: &str) -> path::PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.node.kill().and_then(|()| self.node.wait()).ok();
    }
}
