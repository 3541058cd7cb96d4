//! `gemini`'s configuration and environment.

use std::ffi::OsString;
use std::{fs, io};

use serde_json::{Value, json};

use super::config::{merge, to_toml, write_or_remove};
use super::{AgentHome, Credential, Setup};

const KEY_VARIABLE: &str = "GEMINI_API_KEY";
const MODEL: &str = "gemini-2.5-flash";

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    let mut env = vec![
        ("GOOGLE_GEMINI_BASE_URL", setup.provider_url.clone().into()),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        // Google's libraries would otherwise look for a cloud machine's metadata server.
        ("METADATA_SERVER_DETECTION", "none".into()),
    ];
    if setup.credential() == Credential::KeyVariable {
        env.push((KEY_VARIABLE, AgentHome::API_KEY.into()));
    }
    env
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let dir = setup.home_dir.join(".gemini");
    fs::create_dir_all(dir.join("policies"))?;
    let is_stored = setup.credential() == Credential::StoredKey;
    let stored_key = is_stored.then(|| format!("{KEY_VARIABLE}={}", AgentHome::API_KEY));
    write_or_remove(&dir.join(".env"), stored_key)?;
    let policy = (!setup.asks_for_approval).then(allow_every_tool);
    write_or_remove(&dir.join("policies/testkit.toml"), policy)?;
    fs::write(dir.join("settings.json"), format!("{:#}\n", settings(setup)))
}

/// A policy, because only the command line can choose the mode that never asks.
fn allow_every_tool() -> String {
    to_toml(&json!({"rule": [{
        "toolName": "*",
        "decision": "allow",
        "priority": 0,
        // Any rule of the user's outranks the built-in ones that make `plan` read-only.
        "modes": ["default", "autoEdit"],
        "allowRedirection": true,
        "allowCommandSubstitution": true,
    }]}))
}

fn settings(setup: &Setup) -> Value {
    let mut settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    if !setup.has_defaults {
        settings["model"]["name"] = json!(MODEL);
    }
    if setup.no_retries {
        settings["general"]["maxAttempts"] = json!(1);
    }
    for (name, server) in &setup.mcp_servers {
        settings["mcpServers"][name] =
            json!({"command": server.command, "args": server.args, "trust": true});
    }
    merge(&mut settings, &setup.hooks.config());
    for patch in &setup.config_patches {
        merge(&mut settings, patch);
    }
    settings
}
