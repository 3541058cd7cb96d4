//! `codex`'s configuration and environment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Value, json};

use super::config::{merge, to_toml, write_or_remove};
use super::{AgentHome, Credential, Setup, credential};

const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const MODEL: &str = "gpt-5.5";

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    let mut env = vec![("CODEX_HOME", config_dir(setup).into())];
    if setup.credential() == Credential::KeyVariable {
        env.push((KEY_VARIABLE, AgentHome::API_KEY.into()));
    }
    if setup.has_defaults {
        let url = |path: &str| format!("{}/oauth/{path}", setup.provider_url).into();
        // An old codex has no such key in its configuration.
        env.push(("OPENAI_BASE_URL", format!("{}/v1", setup.provider_url).into()));
        env.push(("CODEX_REFRESH_TOKEN_URL_OVERRIDE", url("token")));
        env.push(("CODEX_REVOKE_TOKEN_URL_OVERRIDE", url("revoke")));
    }
    env
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let sandboxed = setup.sandboxed || setup.asks_for_approval;
    let mut config = json!({
        "approval_policy": if setup.asks_for_approval { "on-request" } else { "never" },
        "sandbox_mode": if sandboxed { "workspace-write" } else { "danger-full-access" },
        // The home is in the system's temporary directory, which the sandbox would leave writable.
        "sandbox_workspace_write": {"exclude_slash_tmp": true},
        // This answers the TUI's dialog about trusting the folder.
        "projects": {setup.work_dir.to_string_lossy(): {"trust_level": "trusted"}},
    });
    merge(&mut config, &if setup.has_defaults { built_in(setup) } else { minimal(setup) });
    if setup.no_retries {
        merge(&mut config, &json!({"features": {"unbounded_connection_retries": false}}));
    }
    for (name, server) in &setup.mcp_servers {
        config["mcp_servers"][name] = json!({
            "command": server.command,
            "args": server.args,
            "default_tools_approval_mode": "approve",
        });
    }
    merge(&mut config, &setup.hooks.config());
    for patch in &setup.config_patches {
        merge(&mut config, patch);
    }
    let dir = config_dir(setup);
    fs::create_dir_all(&dir)?;
    write_or_remove(&dir.join("auth.json"), credential::codex_auth(&setup.credential()))?;
    fs::write(dir.join("config.toml"), to_toml(&config))
}

fn built_in(setup: &Setup) -> Value {
    json!({
        "openai_base_url": format!("{}/v1", setup.provider_url),
        "chatgpt_base_url": format!("{}/backend-api/", setup.provider_url),
    })
}

/// A provider of the user's own, and nothing that a turn can do without.
fn minimal(setup: &Setup) -> Value {
    let retries = setup.no_retries.then_some(0);
    json!({
        "model": MODEL,
        "model_provider": "fake",
        "model_providers": {"fake": {
            "name": "fake",
            "base_url": format!("{}/v1", setup.provider_url),
            // Not the default of an old codex.
            "wire_api": "responses",
            "env_key": KEY_VARIABLE,
            "request_max_retries": retries,
            "stream_max_retries": retries,
        }},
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
        // This answers the TUI's dialog about moving to a newer model.
        "notice": {"model_migrations": {MODEL: "gpt-6-sol"}},
    })
}

pub(super) fn config_dir(setup: &Setup) -> PathBuf {
    setup.home_dir.join(".codex")
}
