//! `claude`'s configuration and environment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Value, json};

use super::config::merge;
use super::{AgentHome, Setup};

/// `claude` remembers an approved key by this many of its last characters.
const KEY_SUFFIX_LENGTH: usize = 20;

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    let mut env = vec![
        ("CLAUDE_CONFIG_DIR", config_dir(setup).into()),
        ("CLAUDE_CODE_TMPDIR", setup.temp_dir.clone().into()),
        ("ANTHROPIC_BASE_URL", setup.provider_url.clone().into()),
        ("ANTHROPIC_API_KEY", AgentHome::API_KEY.into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ("DISABLE_AUTOUPDATER", "1".into()),
    ];
    if setup.no_retries {
        env.push(("CLAUDE_CODE_MAX_RETRIES", "0".into()));
    }
    env
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let dir = config_dir(setup);
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("settings.json"), format!("{:#}\n", settings(setup)))?;
    fs::write(dir.join(".claude.json"), format!("{:#}\n", state(setup)))
}

fn settings(setup: &Setup) -> Value {
    // Rules, because root may not use the mode that bypasses permissions.
    let mut allow = vec!["Bash".to_owned(), "Read".to_owned()];
    allow.extend(setup.mcp_servers.keys().map(|name| format!("mcp__{name}")));
    let mut ask = Vec::new();
    if setup.asks_for_approval {
        ask.push("Bash(dangerouslyDisableSandbox:true)");
    } else {
        allow.extend(["Edit", "Write"].map(String::from));
    }
    let mut settings = json!({
        "permissions": {"defaultMode": "acceptEdits", "allow": allow, "ask": ask},
        // Suggestions are requests that look like the conversation's own.
        "promptSuggestionEnabled": false,
    });
    if setup.sandboxed {
        settings["sandbox"] = json!({"enabled": true, "failIfUnavailable": true});
    }
    for patch in &setup.config_patches {
        merge(&mut settings, patch);
    }
    settings
}

/// What `claude` would remember had someone been through its first-run dialogs.
fn state(setup: &Setup) -> Value {
    let key_suffix = &AgentHome::API_KEY[AgentHome::API_KEY.len() - KEY_SUFFIX_LENGTH..];
    let mut state = json!({
        "hasCompletedOnboarding": true,
        "hasSeenAutoDefaultNotice": true,
        "hasSeenAutoDefaultNudge": true,
        "customApiKeyResponses": {"approved": [key_suffix], "rejected": []},
        "projects": {setup.work_dir.to_string_lossy(): {"hasTrustDialogAccepted": true}},
    });
    for (name, server) in &setup.mcp_servers {
        state["mcpServers"][name] =
            json!({"type": "stdio", "command": server.command, "args": server.args});
    }
    state
}

fn config_dir(setup: &Setup) -> PathBuf {
    setup.home_dir.join(".claude")
}
