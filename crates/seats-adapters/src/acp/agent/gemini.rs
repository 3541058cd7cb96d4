//! How gemini is started.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use seats_core::{Access, Failure, FailureKind, Task, unblock};
use tempfile::TempPath;

use crate::program::Program;
use crate::provider::unsupported;

pub(super) const KEY_VARIABLE: &str = "GEMINI_API_KEY";

/// Why gemini may refuse a mode.
pub(super) const TRUST_ADVICE: &str =
    "gemini allows that only in a trusted folder: trust it, or set GEMINI_CLI_TRUST_WORKSPACE=true";

pub(super) fn arguments(model: Option<&str>, policy_file: Option<&Path>) -> Vec<OsString> {
    let model = model.map(|model| format!("--model={model}").into());
    let policy = policy_file.map(|file| ["--admin-policy=".as_ref(), file.as_os_str()]);
    let policy = policy.map(OsString::from_iter);
    ["--acp".into()].into_iter().chain(model).chain(policy).collect()
}

pub(super) fn mode(access: &Access) -> &'static str {
    match access {
        Access::Full => "yolo",
        Access::Workspace => "autoEdit",
        _ => "default",
    }
}

/// A mode is not enough, since the user's own rules outrank it.
fn tools_that_must_ask(task: &Task) -> Option<&'static str> {
    match task.access()? {
        Access::Full => None,
        Access::Workspace => Some(r#"["run_shell_command"]"#),
        _ => Some(r#"["run_shell_command", "write_file", "replace"]"#),
    }
}

pub(super) fn check(program: &Program, task: &Task) -> Result<(), Failure> {
    if program.is_remote && tools_that_must_ask(task).is_some() {
        return Err(unsupported("a remote gemini cannot read the policy for that access level"));
    }
    Ok(())
}

/// A policy of the highest rank, if the task's access level needs one.
pub(super) async fn policy_file(task: &Task) -> Result<Option<TempPath>, Failure> {
    let Some(tools) = tools_that_must_ask(task) else { return Ok(None) };
    let write = move || {
        let mut file = tempfile::Builder::new().prefix("seats-").suffix(".toml").tempfile()?;
        writeln!(file, "[[rule]]\ntoolName = {tools}\ndecision = \"ask_user\"\npriority = 0")?;
        Ok(Some(file.into_temp_path()))
    };
    unblock(write).await.flatten().map_err(|error| {
        let detail = format!("cannot write gemini's policy to a temporary file: {error}");
        Failure::new(FailureKind::Setup, detail).with_source(error)
    })
}
