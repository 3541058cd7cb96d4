//! The user's own MCP servers, which codex runs outside its sandbox and has no one flag to leave out.

use std::path::Path;

use seats_core::{Failure, FailureKind, Task};
use serde::Deserialize;
use serde_json::json;

use super::tools::SERVER;
use crate::Codex;
use crate::installation::probe;

#[derive(Deserialize)]
struct Listed {
    name: String,
    transport: Transport,
}

#[derive(Deserialize)]
struct Transport {
    url: Option<String>,
}

/// Turns off each server that codex would use in `folder`.
pub(super) async fn turn_off(codex: Codex, folder: &Path) -> Result<Codex, Failure> {
    let place = Task::new("").in_folder(folder);
    let answer = probe::ask_in(place, &codex.program, &["mcp", "list", "--json"], &[0]).await?;
    let servers: Vec<Listed> = serde_json::from_str(&answer.stdout).map_err(|_| {
        Failure::new(FailureKind::Setup, "cannot read which MCP servers codex is set up to use")
    })?;
    let entry = |Listed { name, transport }: &Listed| {
        // An entry needs a transport, even if the server came from a plugin and has no other entry.
        let transport = match transport.url {
            Some(_) => r#"url="http://off.invalid""#,
            None => r#"command="false""#,
        };
        format!("{}={{enabled=false,{transport}}}", json!(name))
    };
    let entries: Vec<_> =
        servers.iter().filter(|server| server.name != SERVER).map(entry).collect();
    Ok(codex.arg(format!("--config=mcp_servers={{{}}}", entries.join(","))))
}
