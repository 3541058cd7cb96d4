//! `codex`'s configuration and environment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use serde_json::json;

use super::config::{merge, to_toml};
use super::{AgentHome, Setup};

const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const MODEL: &str = "gpt-5.5";

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    vec![("CODEX_HOME", config_dir(setup).into()), (KEY_VARIABLE, AgentHome::API_KEY.into())]
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let sandboxed = setup.sandboxed || setup.asks_for_approval;
    let mut config = json!({
        "model": MODEL,
        "model_provider": "fake",
        "model_providers": {"fake": {
            "name": "fake",
            "base_url": format!("{}/v1", setup.provider_url),
            "env_key": KEY_VARIABLE,
        }},
        "approval_policy": if setup.asks_for_approval { "on-request" } else { "never" },
        "sandbox_mode": if sandboxed { "workspace-write" } else { "danger-full-access" },
        // The home is in the system's temporary directory, which the sandbox would leave writable.
        "sandbox_workspace_write": {"exclude_slash_tmp": true},
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
        "feedback": {"enabled": false},
        "features": {
            "plugins": false,
            "apps": false,
            "daemon_updates": false,
            // The TUI would otherwise run its turns in a daemon that outlives the test.
            "daemon_auto_start": false,
        },
        // These answer the TUI's dialogs about trusting the folder and moving to a newer model.
        "projects": {setup.work_dir.to_string_lossy(): {"trust_level": "trusted"}},
        "notice": {"model_migrations": {MODEL: "gpt-6-sol"}},
    });
    if setup.no_retries {
        let patch = json!({
            "model_providers": {"fake": {"request_max_retries": 0, "stream_max_retries": 0}},
            "features": {"unbounded_connection_retries": false},
        });
        merge(&mut config, &patch);
    }
    for (name, server) in &setup.mcp_servers {
        config["mcp_servers"][name] = json!({
            "command": server.command,
            "args": server.args,
            "default_tools_approval_mode": "approve",
        });
    }
    for patch in &setup.config_patches {
        merge(&mut config, patch);
    }
    let dir = config_dir(setup);
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("config.toml"), to_toml(&config))
}

fn config_dir(setup: &Setup) -> PathBuf {
    setup.home_dir.join(".codex")
}
