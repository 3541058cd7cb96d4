//! Which variables a program gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use seats_core::Task;

use super::Program;

/// What codex and claude set for their tools. A worker that inherited these would take itself for
/// part of the agent that seats is running in.
const OUTER_AGENT_MARKERS: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
    "CODEX_CI",
    "CODEX_MANAGED_BY_NPM",
    "CODEX_MANAGED_PACKAGE_ROOT",
    "CODEX_PERMISSION_PROFILE",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
];

impl Program {
    /// The variables that the program would get, for `Adapter::environment`. For a remote program,
    /// those of its launcher are among them.
    pub fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        let is_stale = |name: &OsStr| {
            OUTER_AGENT_MARKERS.iter().any(|marker| name == *marker)
                || name == "PWD" && task.folder().is_some()
        };
        let inherited =
            (self.inherits_env || self.is_remote).then(std::env::vars_os).into_iter().flatten();
        let mut env: BTreeMap<_, _> = inherited.filter(|(name, _)| !is_stale(name)).collect();
        for (name, value) in self.overrides(task) {
            match value {
                Some(value) => env.insert(name.to_owned(), value.to_owned()),
                None => env.remove(name),
            };
        }
        env.into_iter().collect()
    }

    /// The value that the program would get. A remote one inherits nothing from the host.
    #[cfg(any(feature = "acp", feature = "codex"))]
    pub(crate) fn variable(&self, task: &Task, wanted: &str) -> Option<OsString> {
        let is_sent = !self.is_remote || self.overrides(task).any(|(name, _)| name == wanted);
        let mut variables = self.environment(task).into_iter();
        variables.find(|(name, _)| is_sent && name == wanted).map(|(_, value)| value)
    }

    pub(super) fn overrides<'a>(
        &'a self,
        task: &'a Task,
    ) -> impl Iterator<Item = (&'a OsStr, Option<&'a OsStr>)> {
        let own = self.env.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()));
        own.chain(task.env().map(|(name, value)| (name, Some(value))))
    }
}
