//! Whether codex has a credential.
//!
//! `CODEX_API_KEY` outranks a stored sign-in. codex reads `OPENAI_API_KEY` only for a provider of
//! the user's own that names it.

use std::ffi::OsString;
use std::time::Duration;

use seats_core::{
    Adapter, Attempt, Event, Failure, FailureKind, StallPolicy, Task, Window, Worker, async_trait,
    supervise_run,
};
use serde_json::{Value, json};

use super::app_server::introduction;
use crate::codec::{Codec, Output};
use crate::installation::{SignIn, probe};
use crate::program::Program;

const KEY: &str = "CODEX_API_KEY";
const OTHER_KEY: &str = "OPENAI_API_KEY";
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// With one of these, only the run itself can tell which provider it has.
const PROVIDER_FLAGS: [&str; 4] = ["-p", "--profile", "--oss", "--ignore-user-config"];

/// The key that `codex exec` would use.
pub(super) fn key(program: &Program, task: &Task) -> Option<String> {
    variable(program, task, KEY)
}

pub(super) async fn ask(program: &Program) -> SignIn {
    // This looks only at what is stored.
    let otherwise = match probe::ask(program, &["login", "status"], &[0, 1]).await {
        Ok(answer) if answer.is_success => return SignIn::SignedIn,
        Ok(answer) if answer.stderr.contains("Not logged in") => SignIn::SignedOut,
        _ => SignIn::Unknown,
    };
    let is_set = |name: &&str| variable(program, &Task::default(), name).is_some();
    match [KEY, OTHER_KEY].into_iter().find(is_set) {
        Some(OTHER_KEY) if lacks_an_account(program).await => SignIn::SignedOut,
        name => name.map_or(otherwise, SignIn::Variable),
    }
}

/// Fails if the only credential is in a variable that codex will not read.
pub(super) async fn check(program: &Program) -> Result<(), Failure> {
    let is_set = |name| variable(program, &Task::default(), name).is_some();
    if is_set(OTHER_KEY) && !is_set(KEY) && lacks_an_account(program).await {
        let detail =
            format!("codex does not read {OTHER_KEY}; set {KEY} instead, or run `codex login`");
        return Err(Failure::new(FailureKind::NotAuthenticated, detail));
    }
    Ok(())
}

fn variable(program: &Program, task: &Task, wanted: &str) -> Option<String> {
    let value = program.variable(task, wanted)?;
    Some(value.to_str()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether codex says that its provider needs an account, and that it has none.
async fn lacks_an_account(program: &Program) -> bool {
    let Some(args) = settings(&program.args) else { return false };
    let question = AccountQuestion(Program { args, ..program.clone() }.keep_daemons(false));
    let policy = StallPolicy::default().timeout(TIME_LIMIT).grace(Window::OFF);
    let record = supervise_run(&question, Task::default(), &policy).await;
    record.reply.as_deref() == Some("true")
}

/// The `-c` arguments, which every subcommand takes.
fn settings(args: &[OsString]) -> Option<Vec<OsString>> {
    let (mut settings, mut is_value) = (Vec::new(), false);
    for arg in args {
        let text = arg.to_string_lossy();
        if is_value || text.starts_with("-c") || text.starts_with("--config") {
            settings.push(arg.clone());
        } else if PROVIDER_FLAGS.iter().any(|flag| text.starts_with(flag)) {
            return None;
        }
        is_value = text == "-c" || text == "--config";
    }
    Some(settings)
}

/// Asks app-server about the account, and starts no thread.
#[derive(Clone)]
struct AccountQuestion(Program);

#[async_trait]
impl Adapter for AccountQuestion {
    fn name(&self) -> &str {
        "probe"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.0.start(attempt, Box::new(self.clone())).await
    }
}

impl Codec for AccountQuestion {
    fn arguments(&self, settings: &[OsString]) -> Vec<OsString> {
        ["app-server".into()].into_iter().chain(settings.iter().cloned()).collect()
    }

    fn open(&mut self, out: &mut Output) {
        out.send_line(json!({"id": 1, "method": "initialize", "params": introduction()}));
        out.emit(Event::TurnStarted);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let Ok(message) = serde_json::from_str::<Value>(line) else { return };
        let result = &message["result"];
        if message["id"] == 1 {
            out.send_line(json!({"method": "initialized"}));
            out.send_line(json!({"id": 2, "method": "account/read", "params": {}}));
        } else if message["id"] == 2 {
            let is_lacking = result["requiresOpenaiAuth"] == true && result["account"].is_null();
            out.emit(Event::Finished { reply: is_lacking.to_string() });
            out.close_input();
        }
    }
}
