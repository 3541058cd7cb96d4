//! A task's options, as claude's flags, settings and first requests.

use std::ffi::OsString;

use seats_core::{Access, Effort, Failure, Task};
use serde_json::{Map, Value, json};

use super::arguments::{self, Start};
use super::{Claude, READ_ONLY_TOOLS, host_tools, output_schema};
use crate::program::Program;
use crate::provider::unsupported;

/// The most that the provider takes in one request. claude scales down one that is too large.
const MOST_IMAGES: usize = 100;

const APPEND: &str = "--append-system-prompt";

/// Refuses what neither interface can honour.
pub(super) fn check(claude: &Claude, task: &Task) -> Result<(), Failure> {
    let has_flag = |flag| !arguments::values(&claude.program.args, flag).is_empty();
    let is_read_only = claude.program.args.iter().any(|arg| arg == READ_ONLY_TOOLS);
    let is_wider = task.access().is_some_and(|access| *access != Access::ReadOnly);
    let has_other_type = |schema: &Value| schema["type"] != "object";
    let problem = if task.effort() == Some(&Effort::Minimal) {
        "has no `minimal` effort; choose `low`"
    } else if is_read_only && is_wider {
        "was made read-only, so a task cannot give it more access"
    } else if is_read_only && task.plans_first() {
        "was made read-only, so it has no tool with which to propose a plan"
    } else if task.access() == Some(&Access::ReadOnly) && has_flag("--settings") {
        "needs `--settings` for read-only access; move your own settings to one of its files"
    } else if task.instructions().is_some() && has_flag("--append-system-prompt-file") {
        "cannot take both instructions and `--append-system-prompt-file`; join the two"
    } else if task.schema().is_some_and(has_other_type) {
        "answers only with an object; give the schema `\"type\": \"object\"`"
    } else if task.images().len() > MOST_IMAGES {
        "takes at most 100 images"
    } else if !task.tools().is_empty() && task.mcp_servers().contains_key(host_tools::SERVER) {
        "knows the host's tools as the MCP server `host`; give the other server another name"
    } else {
        return Ok(());
    };
    Err(unsupported(format!("claude {problem}")))
}

/// The flags that both interfaces have, but for the permission mode.
pub(super) fn flags(claude: &Claude, task: &Task) -> Vec<String> {
    let flags = [
        claude.model.as_ref().map(|model| format!("--model={model}")),
        task.conversation_id().map(|id| format!("--resume={id}")),
        task.forks().then(|| "--fork-session".to_owned()),
        task.effort().map(|effort| format!("--effort={effort}")),
        // claude searches with its shell unless these are named, and the shell has to ask.
        (task.access() == Some(&Access::ReadOnly)).then(|| "--allowedTools=Glob,Grep".to_owned()),
    ];
    flags.into_iter().flatten().collect()
}

/// The program, without a variable that would outrank the task's effort.
pub(super) fn program(claude: &Claude, task: &Task) -> Program {
    let program = claude.program.clone();
    if task.effort().is_some() { program.env_remove("CLAUDE_CODE_EFFORT_LEVEL") } else { program }
}

pub(super) fn headless_flags(task: &Task) -> impl Iterator<Item = String> {
    let tools: Vec<_> = task.tools().iter().map(host_tools::full_name).collect();
    let flags = [
        permission_mode(task).map(|mode| format!("--permission-mode={mode}")),
        settings(task).map(|settings| format!("--settings={settings}")),
        // Some modes refuse a call without asking, unless a rule allows it.
        (!tools.is_empty()).then(|| format!("--allowedTools={}", tools.join(","))),
    ];
    flags.into_iter().flatten()
}

/// The user's arguments that still apply, and that no option of the task replaces.
#[derive(Default)]
pub(super) struct UserArguments {
    start: Start,
    replaced: Vec<&'static str>,
}

impl UserArguments {
    pub(super) fn of(task: &Task) -> Self {
        let has_access = task.access().is_some();
        let flags = [
            (task.instructions().is_some(), APPEND),
            (task.effort().is_some(), "--effort"),
            (task.schema().is_some(), "--json-schema"),
            (has_access, "--permission-mode"),
            (has_access, arguments::SKIP_PERMISSIONS),
        ];
        let replaced = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        Self { start: Start::of(task), replaced: replaced.collect() }
    }

    pub(super) fn keep(&self, users: &[OsString]) -> Vec<OsString> {
        let without = |args: Vec<_>, flag: &&str| arguments::without(&args, flag);
        self.replaced.iter().fold(self.start.keep(users), without)
    }
}

pub(super) fn permission_mode(task: &Task) -> Option<&'static str> {
    Some(match task.access()? {
        Access::Workspace => "acceptEdits",
        Access::Full => "bypassPermissions",
        _ => "default",
    })
}

/// No mode keeps a user's `allow` rule, or the sandbox, from letting a write through. These do.
pub(super) fn settings(task: &Task) -> Option<Value> {
    let writers = [
        "Bash",
        "PowerShell",
        "Monitor",
        "Write",
        "Edit",
        "NotebookEdit",
        "EnterWorktree",
        "CronCreate",
    ];
    (task.access() == Some(&Access::ReadOnly)).then(
        || json!({"permissions": {"ask": writers}, "sandbox": {"autoAllowBashIfSandboxed": false}}),
    )
}

/// The task's instructions after the user's own, which they would otherwise replace.
pub(super) fn instructions(claude: &Claude, task: &Task) -> Option<String> {
    let own = task.instructions()?;
    let users = arguments::values(&claude.program.args, APPEND).pop();
    Some(users.map_or_else(|| own.to_owned(), |users| format!("{users}\n\n{own}")))
}

pub(super) fn mcp_servers(task: &Task) -> Option<Value> {
    let entries = task.mcp_servers().iter().map(|(name, server)| {
        let mut entry = json!(server);
        if server.transport.is_none() && server.url.is_some() {
            entry["type"] = "http".into();
        }
        (name.clone(), entry)
    });
    (!task.mcp_servers().is_empty()).then(|| Value::Object(entries.collect()))
}

/// The requests that go before the first prompt, for what must stay off the command line.
pub(super) fn requests(claude: &Claude, task: &Task) -> Vec<Value> {
    let set_servers = mcp_servers(task).map(|mut servers| {
        // The request replaces this one too, unless it is named again.
        if !task.tools().is_empty() {
            servers[host_tools::SERVER] = json!({"type": "sdk", "name": host_tools::SERVER});
        }
        json!({"subtype": "mcp_set_servers", "servers": servers})
    });
    initialize(claude, task).into_iter().chain(set_servers).collect()
}

fn initialize(claude: &Claude, task: &Task) -> Option<Value> {
    let mut request = Map::new();
    let mut set = |key: &str, value| request.insert(key.to_owned(), value);
    if let Some(instructions) = instructions(claude, task) {
        set("appendSystemPrompt", instructions.into());
        // Otherwise a resumed conversation keeps the system prompt that it began with.
        set("systemPromptSnapshot", false.into());
    }
    if let Some(schema) = task.schema() {
        set("jsonSchema", output_schema::in_draft_7(schema));
    }
    if !task.tools().is_empty() {
        set("sdkMcpServers", json!([host_tools::SERVER]));
        set("sdkMcpServerConfigs", json!({host_tools::SERVER: {"disableAutoBackground": true}}));
    }
    (!request.is_empty()).then(|| {
        request.insert("subtype".to_owned(), "initialize".into());
        request.into()
    })
}

/// claude's own words for it name a flag that the user did not pass.
pub(super) fn refusal_in(output: &str) -> Option<Failure> {
    let problem =
        "claude refuses full access as root; run it as another user, or choose `workspace`";
    output.contains("cannot be used with root/sudo").then(|| unsupported(problem))
}
