//! The requests that come before the first turn.
//!
//! `codex exec` takes a key from `CODEX_API_KEY`, and app-server does not. So seats signs
//! app-server in with that key, once it is sure that codex will keep the key only in memory.

use seats_core::{FailureKind, Warning};
use serde_json::{Value, json};

use super::{AppServer, RequestPurpose};
use crate::codec::Output;
use crate::codex::RELEASES;
use crate::codex::requests::METHOD_NOT_FOUND;
use crate::codex::wire::{Error, Opened};
use crate::installation::Version;
use crate::json;

pub(super) const CLIENT: &str = "seats";

/// Keeps a sign-in off the disk, and leaves the stored one alone.
pub(super) const IN_MEMORY: &str = r#"--config=cli_auth_credentials_store="ephemeral""#;

const KEY_UNUSED: &str =
    "CODEX_API_KEY is not used, since this codex might store it; run `codex login`, or use exec";

/// The oldest version that is known to keep instructions whole.
const KEEPS_INSTRUCTIONS: Version = Version::new(0, 177, 3);
const INSTRUCTIONS_AT_RISK: &str =
    "this codex may cut long instructions short, and lose them when it compacts; upgrade it";

#[derive(Clone, Copy)]
pub(super) enum Step {
    Initialize,
    ReadConfig,
    /// An administrator's requirements override any setting.
    ReadRequirements,
    SignIn,
    Thread,
}

#[derive(Default)]
pub(super) struct Handshake {
    /// The method that opens the thread, and its parameters.
    pub(super) thread: (&'static str, Value),
    pub(super) key: Option<String>,
}

pub(in crate::codex) fn introduction() -> Value {
    json!({
        "clientInfo": {"name": CLIENT, "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {"experimentalApi": true},
    })
}

impl AppServer {
    pub(super) fn take_step(&mut self, step: Step, out: &mut Output) {
        let Handshake { thread, key } = &mut self.handshake;
        let (method, params) = match step {
            Step::Initialize => ("initialize", introduction()),
            Step::ReadConfig => ("config/read", json!({})),
            Step::ReadRequirements => ("configRequirements/read", Value::Null),
            Step::SignIn => ("account/login/start", json!({"type": "apiKey", "apiKey": key})),
            Step::Thread => std::mem::take(thread),
        };
        self.request(method, params, RequestPurpose::Handshake(step), out);
    }

    pub(super) fn step_answered(
        &mut self,
        step: Step,
        answer: Result<&str, Error>,
        out: &mut Output,
    ) -> Option<()> {
        let setting = |answer: &str, pointer: &str| {
            serde_json::from_str::<Value>(answer).ok()?.pointer(pointer)?.as_str().map(String::from)
        };
        let next = match (step, answer) {
            (Step::Initialize, Ok(answer)) => {
                out.send_line(json!({"method": "initialized"}));
                self.check_version(answer, out);
                if self.handshake.key.is_some() { Step::ReadConfig } else { Step::Thread }
            }
            (Step::ReadConfig, Ok(answer))
                if setting(answer, "/config/cli_auth_credentials_store")
                    .is_some_and(|store| store == "ephemeral") =>
            {
                Step::ReadRequirements
            }
            (Step::ReadRequirements, Ok(answer))
                if setting(answer, "/requirements/cliAuthCredentialsStore")
                    .is_none_or(|store| store == "ephemeral") =>
            {
                Step::SignIn
            }
            // The turn may need no key, and says so itself if it does.
            (Step::ReadConfig | Step::ReadRequirements, _) => {
                out.notice(KEY_UNUSED);
                Step::Thread
            }
            (Step::SignIn, Ok(_)) => Step::Thread,
            (Step::SignIn, Err(error)) => {
                let detail = format!("codex refuses CODEX_API_KEY: {}", error.message);
                out.fail(FailureKind::NotAuthenticated, detail);
                return None;
            }
            (Step::Thread, Ok(answer)) => {
                let opened: Opened = json::require("thread", answer, out)?;
                self.options.thread_opened(&opened);
                self.planning.thread_opened(&opened, self.is_retry);
                self.thread_id = Some(opened.thread.id);
                self.last_attempt_ended_at = opened.thread.updated_at.filter(|_| self.is_retry);
                self.name_conversation(out);
                self.carry_on(out);
                return None;
            }
            (Step::Initialize | Step::Thread, Err(error)) => {
                cannot_begin(&error, out);
                return None;
            }
        };
        self.take_step(next, out);
        None
    }

    /// The user agent is `NAME/VERSION (SYSTEM VERSION; ...)`.
    fn check_version(&self, answer: &str, out: &mut Output) -> Option<()> {
        let user_agent = json::find_string(answer, "userAgent")?;
        let version = user_agent.split_once('/')?.1.split(' ').next()?;
        RELEASES.warning(version).into_iter().for_each(|warning| out.emit(warning));
        if self.options.instructions.is_some() && Version::named_in(version)? < KEEPS_INSTRUCTIONS {
            out.warn(Warning::UntestedVersion, INSTRUCTIONS_AT_RISK);
        }
        Some(())
    }
}

pub(super) fn cannot_begin(error: &Error, out: &mut Output) {
    let is_unknown = error.code == Some(METHOD_NOT_FOUND);
    let kind = if is_unknown { FailureKind::Unsupported } else { FailureKind::Setup };
    out.fail(kind, &error.message);
}
