//! `claude`'s configuration and environment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Value, json};

use super::config::{merge, write_or_remove};
use super::{AgentHome, Credential, Setup, credential};

/// `claude` remembers an approved key by this many of its last characters.
const KEY_SUFFIX_LENGTH: usize = 20;

pub(super) fn env(setup: &Setup) -> Vec<(&'static str, OsString)> {
    let mut env = vec![
        ("CLAUDE_CONFIG_DIR", config_dir(setup).into()),
        ("CLAUDE_CODE_TMPDIR", setup.temp_dir.clone().into()),
        ("ANTHROPIC_BASE_URL", setup.provider_url.clone().into()),
        // Left to choose, claude takes zsh on a machine that has it.
        ("SHELL", "/bin/bash".into()),
        // In every home, since an update would replace the CLI under other tests.
        ("DISABLE_AUTOUPDATER", "1".into()),
    ];
    if setup.credential() == Credential::KeyVariable {
        env.push(("ANTHROPIC_API_KEY", AgentHome::API_KEY.into()));
    }
    if !setup.has_defaults {
        env.push(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()));
    }
    if setup.no_retries {
        env.push(("CLAUDE_CODE_MAX_RETRIES", "0".into()));
    }
    env
}

pub(super) fn write_config(setup: &Setup) -> io::Result<()> {
    let dir = config_dir(setup);
    fs::create_dir_all(&dir)?;
    let is_subscribed = setup.credential() == Credential::Subscription;
    write_or_remove(&dir.join(".credentials.json"), is_subscribed.then(credential::claude_tokens))?;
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
    });
    if !setup.has_defaults {
        settings["promptSuggestionEnabled"] = json!(false);
    }
    if setup.sandboxed {
        settings["sandbox"] = json!({"enabled": true, "failIfUnavailable": true});
    }
    merge(&mut settings, &setup.hooks.config());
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
        "projects": {setup.work_dir.to_string_lossy(): {"hasTrustDialogAccepted": true, "allowedTools": []}},
    });
    match setup.credential() {
        Credential::Subscription => state["oauthAccount"] = credential::claude_account(),
        Credential::StoredKey => state["primaryApiKey"] = json!(AgentHome::API_KEY),
        Credential::KeyVariable | Credential::SignedOut => {}
    }
    for (name, server) in &setup.mcp_servers {
        state["mcpServers"][name] =
            json!({"type": "stdio", "command": server.command, "args": server.args});
    }
    state
}

fn config_dir(setup: &Setup) -> PathBuf {
    setup.home_dir.join(".claude")
}
