//! The user's own MCP servers, which codex runs outside its sandbox and has no one flag to leave out.

use std::ffi::OsString;

use seats_core::{Failure, FailureKind, Task};
use serde::Deserialize;
use serde_json::json;

use crate::installation::probe;
use crate::program::Program;

#[derive(Deserialize)]
struct Listed {
    name: String,
    transport: Transport,
}

#[derive(Deserialize)]
struct Transport {
    url: Option<String>,
}

/// The argument that turns off each server that codex would use for `task`, but for those that the
/// program's own arguments set up. It must come before those.
pub(super) async fn turned_off(program: &Program, task: &Task) -> Result<OsString, Failure> {
    let mut place = Task::default();
    if let Some(folder) = task.folder() {
        place = place.in_folder(folder);
    }
    for (name, value) in task.env() {
        place = place.with_env(name, value);
    }
    let answer = probe::ask_in(place, program, &["mcp", "list", "--json"], &[0]).await?;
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
    let is_wanted = |server: &Listed| {
        let setting = format!("mcp_servers.{}.", server.name);
        program.args.iter().any(|arg| arg.to_string_lossy().contains(&setting))
    };
    let entries: Vec<_> = servers.iter().filter(|server| !is_wanted(server)).map(entry).collect();
    Ok(format!("--config=mcp_servers={{{}}}", entries.join(",")).into())
}
