//! A task's options, as the flags and files of an interactive claude.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use seats_core::{Access, Failure, Task};
use serde_json::{Value, json};

use crate::claude::options::{self, UserArguments};
use crate::claude::{Claude, arguments};
use crate::installation::{Version, version_for};
use crate::program::Program;
use crate::provider::unsupported;

/// The oldest version that is known to keep a conversation's first system prompt, unless told not to.
const FIRST_WITH_SNAPSHOT: Version = Version::new(2, 1, 258);

#[derive(Default)]
pub(super) struct PaneOptions {
    flags: Vec<String>,
    users: UserArguments,
    /// The flags that name a file, and what goes in it.
    files: Vec<(&'static str, String)>,
    pub(super) settings: Option<Value>,
    plans_first: bool,
    /// The mode to work in once a plan is accepted.
    pub(super) mode_after_plan: Option<&'static str>,
}

impl PaneOptions {
    pub(super) fn new(claude: &Claude, task: &Task) -> Self {
        let (mut flags, mode) = (options::flags(claude, task), options::permission_mode(task));
        let plans_first = task.plans_first();
        let first_mode = if plans_first { Some("plan") } else { mode };
        flags.extend(first_mode.map(|mode| format!("--permission-mode={mode}")));
        let servers = options::mcp_servers(task).map(|servers| json!({"mcpServers": servers}));
        let files = [
            options::instructions(claude, task).map(|text| ("append-system-prompt-file", text)),
            servers.map(|servers| ("mcp-config", servers.to_string())),
        ];
        Self {
            flags,
            users: UserArguments::of(task),
            files: files.into_iter().flatten().collect(),
            settings: options::settings(task),
            plans_first,
            mode_after_plan: mode,
        }
    }

    /// Writes the files into a private folder, and gives the program's arguments.
    pub(super) fn arguments(
        &self,
        users: &[OsString],
        settings: &Path,
        folder: &Path,
    ) -> io::Result<Vec<OsString>> {
        let mut args: Vec<_> = self.flags.iter().map(OsString::from).collect();
        for (flag, contents) in &self.files {
            let file = folder.join(flag);
            fs::write(&file, contents)?;
            args.extend([format!("--{flag}").into(), file.into()]);
        }
        // Last of these, since `--mcp-config` takes every word up to the next flag.
        args.extend(["--settings".into(), settings.into()]);
        let mut users = self.users.keep(users);
        if self.plans_first {
            users = arguments::without(&users, "--permission-mode");
        }
        args.extend(users);
        Ok(args)
    }
}

pub(super) fn check(claude: &Claude, task: &Task) -> Result<(), Failure> {
    let may_bypass = task.access().map_or_else(
        || claude.program.args.iter().any(|arg| arg == arguments::SKIP_PERMISSIONS),
        |access| *access == Access::Full,
    );
    if task.plans_first() && may_bypass {
        let detail = "claude cannot plan first in a pane with full access; choose `workspace`";
        return Err(unsupported(detail));
    }
    Ok(())
}

/// Sees to it that a resumed conversation gets this task's instructions.
pub(super) async fn with_fresh_system_prompt(mut program: Program, task: &Task) -> Program {
    let has_flag = |version| version >= FIRST_WITH_SNAPSHOT;
    if task.instructions().is_some() && version_for(&program, task).await.is_none_or(has_flag) {
        program.args.insert(0, "--system-prompt-snapshot=off".into());
    }
    program
}
