//! Processes that a scenario needs beside the run, and outside it.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const SERVERS: &str =
    include_str!("../../../crates/seats-adapters/tests/agents/evidence/servers.js");

/// It ends when it is dropped.
pub(super) struct Neighbour(Child);

impl Neighbour {
    /// An MCP server at `/mcp` whose event stream never rests, and its port.
    pub(super) fn chatty_server(folder: &Path) -> io::Result<(Self, u16)> {
        std::fs::write(folder.join("servers.js"), SERVERS)?;
        let mut node = Command::new("node");
        node.args(["servers.js", "chatter"]).current_dir(folder);
        let mut server = Self(node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let line = server.0.stdout.take().and_then(|it| BufReader::new(it).lines().next());
        let port = line.transpose()?.unwrap_or_default().parse().map_err(io::Error::other)?;
        Ok((server, port))
    }

    /// A busy loop on the first core.
    pub(super) fn hog() -> io::Result<Self> {
        let spin = ["taskset", "-c", "0", "perl", "-e", "1 while time < $^T + 120"];
        Command::new("setsid").args(spin).spawn().map(Self)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
