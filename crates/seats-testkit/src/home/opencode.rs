//! `opencode`'s configuration and environment.

use std::ffi::OsString;
use std::{fs, io};

use serde_json::{Value, json};

use super::config::{merge, write_or_remove};
use super::{AgentHome, Credential, Setup};
use crate::provider::RETRY_AT_ONCE;

const KEY_VARIABLE: &str = "OPENAI_API_KEY";

/// In every home, since these would reach for other hosts.
const NO_DOWNLOADS: [&str; 3] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
];
const NO_EXTRAS: [&str; 4] = [
    "OPENCODE_PURE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
];

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    let mut env = vec![
        // It installs a package for plugins when it starts, and can do without.
        ("npm_config_offline", "true".into()),
        ("SHELL", "/bin/bash".into()),
    ];
    env.extend(NO_DOWNLOADS.map(|name| (name, "1".into())));
    if !setup.has_defaults {
        env.extend(NO_EXTRAS.map(|name| (name, "1".into())));
    }
    if setup.credential() == Credential::KeyVariable {
        env.push((KEY_VARIABLE, AgentHome::API_KEY.into()));
    }
    env
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let [config_dir, data_dir] =
        [".config/opencode", ".local/share/opencode"].map(|dir| setup.home_dir.join(dir));
    fs::create_dir_all(&config_dir)?;
    fs::create_dir_all(&data_dir)?;
    let is_stored = setup.credential() == Credential::StoredKey;
    let stored_key = is_stored.then(|| json!({"fake": {"type": "api", "key": AgentHome::API_KEY}}));
    write_or_remove(&data_dir.join("auth.json"), stored_key)?;
    fs::write(config_dir.join("opencode.json"), format!("{:#}\n", config(setup)))
}

fn config(setup: &Setup) -> Value {
    let mut config = json!({
        "provider": {"fake": provider(setup)},
        "enabled_providers": ["fake"],
        "model": "fake/large",
        "small_model": "fake/small",
        "share": "disabled",
        // Only what it asks about by default. A rule for every tool would let `plan` edit files.
        "permission": {"external_directory": "allow", "doom_loop": "allow"},
    });
    if setup.asks_for_approval {
        merge(&mut config, &json!({"permission": {"bash": "ask", "edit": "ask"}}));
    }
    for (name, server) in &setup.mcp_servers {
        let command = Vec::from_iter([&server.command].into_iter().chain(&server.args));
        config["mcp"][name] = json!({"type": "local", "command": command});
    }
    for patch in &setup.config_patches {
        merge(&mut config, patch);
    }
    config
}

fn provider(setup: &Setup) -> Value {
    let limit = json!({"context": 200_000, "output": 32_000});
    let mut provider = json!({
        // Built in, so nothing is installed.
        "npm": "@ai-sdk/openai-compatible",
        "env": [KEY_VARIABLE],
        "options": {"baseURL": format!("{}/v1", setup.provider_url)},
        "models": {
            "large": {
                "limit": limit,
                "cost": {"input": 3, "output": 15, "cache_read": 0.3},
                "attachment": true,
                "modalities": {"input": ["text", "image"], "output": ["text"]},
                "variants": {
                    "low": {"reasoningEffort": "low"},
                    "high": {"reasoningEffort": "high"},
                },
            },
            "small": {"limit": limit, "cost": {"input": 1, "output": 5, "cache_read": 0.1}},
        },
    });
    if setup.no_retries {
        provider["options"]["headers"][RETRY_AT_ONCE] = json!("1");
    }
    provider
}
