//! The user's hooks, which three CLIs configure alike, and `codex`'s record of trust in them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{AgentHome, codex};
use crate::FakeProvider;

#[derive(Debug, Default)]
pub(super) struct Hooks {
    by_event: BTreeMap<String, Vec<Value>>,
    /// `codex`'s hash of each hook, by its key for that hook.
    trusted: BTreeMap<String, String>,
}

impl Hooks {
    pub(super) fn add(&mut self, event: &str, handler: Value) {
        self.by_event.entry(event.to_owned()).or_default().push(json!({"hooks": [handler]}));
    }

    /// A patch for the CLI's configuration.
    pub(super) fn config(&self) -> Value {
        let mut config = json!({});
        for (event, groups) in &self.by_event {
            config["hooks"][event] = json!(groups);
        }
        for (key, hash) in &self.trusted {
            config["hooks"]["state"][key] = json!({"trusted_hash": hash});
        }
        config
    }

    /// Trusts every hook, for a `codex` whose configuration is in `config_dir`.
    ///
    /// Only codex knows how it hashes a hook. It is asked in another home, because the provider
    /// of this one may run on the thread that is blocked here.
    pub(super) fn trust_in(&mut self, config_dir: &Path) -> io::Result<()> {
        let scratch = AgentHome::codex(FakeProvider::unreachable_url()?)?
            .with_config(json!({"hooks": self.by_event}))?;
        let scratch_dir = codex::config_dir(&scratch.setup);
        self.trusted.clear();
        for hook in list_hooks(&scratch)? {
            if let (Some(key), Some(hash)) = (hook["key"].as_str(), hook["currentHash"].as_str()) {
                let key =
                    key.replace(&*scratch_dir.to_string_lossy(), &config_dir.to_string_lossy());
                self.trusted.insert(key, hash.to_owned());
            }
        }
        if self.trusted.len() < self.by_event.values().map(Vec::len).sum() {
            return Err(io::Error::other(format!("codex ignores one of {:?}", self.by_event)));
        }
        Ok(())
    }
}

fn list_hooks(home: &AgentHome) -> io::Result<Vec<Value>> {
    let mut server = Command::new(home.bin())
        .arg("app-server")
        .env_clear()
        .envs(home.env())
        .current_dir(home.work_dir())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let answer = ask_for_hooks(&mut server, home.work_dir());
    // It leaves when its input is closed.
    server.wait()?;
    let answer = answer?;
    let hooks = answer["result"]["data"][0]["hooks"].as_array();
    hooks.cloned().ok_or_else(|| io::Error::other(format!("codex listed no hooks: {answer}")))
}

fn ask_for_hooks(server: &mut Child, folder: &Path) -> io::Result<Value> {
    let (Some(mut input), Some(output)) = (server.stdin.take(), server.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let mut lines = BufReader::new(output).lines();
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"id": method, "method": method, "params": params}))?;
        for line in &mut lines {
            let message: Value = serde_json::from_str(&line?)?;
            if message["id"] == method {
                return Ok(message);
            }
        }
        Err(io::Error::other(format!("codex exited before it answered {method}")))
    };
    ask("initialize", json!({"clientInfo": {"name": "seats-testkit", "version": "0"}}))?;
    ask("hooks/list", json!({"cwds": [folder.to_string_lossy()]}))
}
