//! What an agent needs in order to reach the two tools, for one run.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::time::Duration;

use seats_core::Adapter;

use super::server::McpServer;
use crate::program::Program;

/// Longer than the longest watch, which is ten minutes.
pub(crate) const CALL_LIMIT: Duration = Duration::from_secs(11 * 60);

pub(crate) const SECRET_VARIABLE: &str = "SEATS_MCP_SECRET";

/// An agent that can be given an MCP server.
///
/// The bounds give the public `AgentObserver`, which holds one, its `Debug` and its auto traits.
pub(crate) trait McpClient: Debug + Send + Sync + RefUnwindSafe {
    /// A copy of this agent, with the flags and variables that give it the server's tools.
    fn connected_to(&self, server: &McpServer) -> Box<dyn Adapter>;
}

/// The secret, and an exception that keeps it from a proxy that the agent may have been given.
pub(crate) fn variables(program: &Program, server: &McpServer) -> [(&'static str, String); 3] {
    let given = |name: &str| program.env.get(std::ffi::OsStr::new(name))?.as_ref()?.to_str();
    let direct = match given("no_proxy").or(given("NO_PROXY")) {
        Some("*") => "*".to_owned(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".to_owned(),
    };
    let secret = server.secret().to_owned();
    [(SECRET_VARIABLE, secret), ("no_proxy", direct.clone()), ("NO_PROXY", direct)]
}
