//! claude's interactive interface.

mod file;
#[cfg(all(test, feature = "codex"))]
mod fuzz;
mod hook_wait;
mod hooks;
mod launch;
mod notification;
mod screen;
mod session;
mod transcript;
mod turn;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io};

use seats_core::{
    Adapter, Answer, Attempt, Capability, Decision, Event, Failure, FailureKind, Task, Worker,
    async_trait,
};
use serde_json::{Value, json};

use self::hook_wait::HookWait;
use self::hooks::{Hook, Hooks};
use self::launch::PaneOptions;
use self::session::{Session, Status};
use self::turn::{Question, TurnTracker};
use super::literal::without_attachments;
use super::{Claude, RELEASES, answers};
use crate::codec::Output;
use crate::installation::Ask;
use crate::json;
use crate::program::Program;
use crate::provider::call_again_with;
use crate::tmux::Tmux;
use crate::tmux::agent::RunsInPane;
use crate::tmux::interface::{AnswerStep, Interface, Key, View};
use crate::tmux::screen::Screen;
use crate::tmux::tail::Tail;

/// claude drops a key that comes too soon after a dialog has opened.
const DIALOG_GUARD: Duration = Duration::from_millis(1500);

/// How long an abort is waited for. A background subagent keeps the status busy after one.
const LONGEST_ABORT: Duration = Duration::from_secs(5);

const AUTO_MODE_UNAVAILABLE: &str = "auto mode's safety check does not reach this provider; \
                                     choose another `--permission-mode`";

impl Tmux {
    /// claude's interactive interface.
    pub fn claude(claude: Claude) -> Self {
        Self::new(claude)
    }
}

#[async_trait]
impl RunsInPane for Claude {
    async fn program(&self, task: &Task) -> Result<Program, Failure> {
        let program =
            launch::with_fresh_system_prompt(super::options::program(self, task), task).await;
        Ok(if task.has_literal_prompt() { without_attachments(program) } else { program })
    }

    fn supports_in_pane(&self, capability: Capability) -> bool {
        use Capability::{
            Access, Answers, Effort, Fork, Instructions, McpServers, Plan, Transcript,
        };
        matches!(capability, Transcript | Answers | Instructions | Effort | McpServers)
            || matches!(capability, Access | Fork | Plan)
    }

    async fn check_in_pane(&self, task: &Task) -> Result<(), Failure> {
        launch::check(self, task)?;
        self.check(task).await
    }

    fn watch(&self, worker: Box<dyn Worker>, task: &Task) -> Box<dyn Worker> {
        super::RELEASES.watch(worker, &self.program, task, Ask::Always)
    }

    fn interface(&self, attempt: &Attempt) -> Box<dyn Interface> {
        Box::new(Tui::new(self, attempt))
    }
}

#[derive(Default)]
struct Tui {
    launch: PaneOptions,
    /// claude's configuration folder, until a hook says better.
    config: PathBuf,
    hooks: Option<Hooks>,
    /// No hook fires until the first-run dialogs have been answered.
    is_ready: bool,
    session: Option<Session>,
    status: Option<Status>,
    transcript: Option<Tail>,
    turn: TurnTracker,
    hook_wait: HookWait,
    aborting_since: Option<Instant>,
    streamed_tokens: String,
    retry_attempt: String,
}

impl Tui {
    fn new(claude: &Claude, attempt: &Attempt) -> Self {
        let variable = |name: &str| {
            let own = claude.program.env.get(&OsString::from(name)).cloned();
            own.unwrap_or_else(|| env::var_os(name)).map(PathBuf::from)
        };
        let config = variable("CLAUDE_CONFIG_DIR").or(variable("HOME").map(|h| h.join(".claude")));
        let launch = PaneOptions::new(claude, &attempt.task);
        Self { launch, config: config.unwrap_or_default(), ..Self::default() }
    }

    fn session_started(&mut self, hook: Hook, out: &mut Output) {
        self.is_ready = true;
        if let Some(id) = hook.session_id {
            self.turn.calls.items.conversation(&id, None, out);
            out.emit(Event::Conversation { id });
        }
        if let Some(transcript) = hook.transcript_path {
            // CONFIG/projects/PROJECT/ID.jsonl
            self.config = transcript.ancestors().nth(3).unwrap_or(&self.config).to_owned();
            self.transcript = Some(Tail::from_end(transcript));
        }
    }

    fn read_files(&mut self, pane: u32, out: &mut Output) {
        if self.is_ready && self.session.is_none() {
            self.session = Session::find(&self.config, pane);
        }
        // With no hook to name it, an attached pane's conversation is that of its session.
        let items = &mut self.turn.calls.items;
        if let Some(session) = self.session.as_ref().filter(|_| !items.has_conversation()) {
            items.conversation(&session.id, None, out);
        }
        if let Some(version) = self.session.as_mut().and_then(|session| session.version.take()) {
            RELEASES.warning(&version).into_iter().for_each(|warning| out.emit(warning));
        }
        // The status comes first, so that whatever led up to it is read before it is judged.
        // A file that is being rewritten says nothing new.
        self.status = self.session.as_ref().and_then(Session::status).or(self.status);
        for hook in self.hooks.as_mut().map(|hooks| hooks.take(out)).unwrap_or_default() {
            match hook.hook_event_name.as_str() {
                "SessionStart" => self.session_started(hook, out),
                _ => self.turn.hook(hook, out),
            }
        }
        if self.transcript.is_none() {
            let path = self.session.as_ref().and_then(Session::transcript);
            self.transcript = path.map(Tail::from_start);
        }
        for line in self.transcript.as_mut().map(Tail::lines).unwrap_or_default() {
            self.turn.entry(&json::replace_lone_surrogates(&line), out);
        }
        self.turn.status(self.status, out);
        for id in self.turn.withdrawn.drain(..) {
            self.hooks.as_ref().and_then(|hooks| hooks.answer(&id, None).ok());
        }
    }

    fn read_screen(&mut self, screen: &Screen, out: &mut Output) {
        if let Some(count) = screen::streamed_tokens(screen).filter(|n| *n != self.streamed_tokens)
        {
            count.clone_into(&mut self.streamed_tokens);
            out.emit(Event::Progress);
        }
        if let Some((attempt, retry)) = screen::retry(screen).filter(|r| r.0 != self.retry_attempt)
        {
            attempt.clone_into(&mut self.retry_attempt);
            out.emit(retry);
        }
        // In a pane that was attached to, its owner is there to choose.
        if self.hooks.is_some()
            && self.status == Some(Status::Waiting)
            && screen::is_auto_mode_unavailable(screen)
        {
            self.turn.abort(out);
            out.fail(FailureKind::Blocked, AUTO_MODE_UNAVAILABLE);
        }
    }
}

impl Interface for Tui {
    fn launch(&mut self, users: &[OsString], scratch: &Path) -> io::Result<Vec<OsString>> {
        if users.iter().any(|arg| arg.to_string_lossy().split('=').next() == Some("--settings")) {
            return Err(io::Error::other("`--settings` would replace the hooks that seats needs"));
        }
        let hooks = Hooks::install(scratch, self.launch.settings.take())?;
        let settings = self.hooks.insert(hooks).settings();
        self.turn.has_hooks = true;
        self.launch.arguments(users, &settings, scratch)
    }

    fn attach(&mut self, screen: &Screen) {
        self.is_ready = true;
        self.session = Session::find(&self.config, screen.pid);
        self.transcript = self.session.as_ref().and_then(Session::transcript).map(Tail::from_end);
    }

    fn observe(&mut self, screen: &Screen, out: &mut Output) {
        self.read_files(screen.pid, out);
        if self.hooks.is_some() && self.turn.submissions == 0 && !self.turn.is_running {
            self.hook_wait.watch_prompt(screen, out);
        } else {
            self.hook_wait.watch_turn(screen, out);
        }
        if self.turn.is_running {
            self.read_screen(screen, out);
        }
        let is_busy = self.status == Some(Status::Busy);
        self.aborting_since.take_if(|since| !is_busy || since.elapsed() > LONGEST_ABORT);
    }

    fn has_news(&mut self, screen: &Screen) -> bool {
        let has_session_changed = match &mut self.session {
            Some(session) => {
                session.was_written()
                    && session.status().is_some_and(|status| Some(status) != self.status)
                    || self.transcript.is_none() && session.transcript().is_some()
            }
            None => self.is_ready && Session::find(&self.config, screen.pid).is_some(),
        };
        self.hooks.as_ref().is_some_and(Hooks::have_fired)
            || self.transcript.as_ref().is_some_and(Tail::has_more)
            || has_session_changed
            || self.turn.is_settling()
    }

    fn view(&self, screen: &Screen) -> View {
        let is_asking = self.status == Some(Status::Waiting) || !self.turn.questions.is_empty();
        // Without hooks or a status, nothing could confirm a message.
        let is_heard = self.is_ready && (self.hooks.is_some() || self.session.is_some());
        match screen::view(screen) {
            View::Input(_) if is_asking => View::Dialog("a request for permission".to_owned()),
            View::Input(_) if !is_heard || self.aborting_since.is_some() => View::Unknown,
            View::Dialog(name) if self.submissions() == 0 => View::FirstRun(name),
            view => view,
        }
    }

    fn pieces(&self, message: &str) -> Vec<String> {
        screen::pieces(message)
    }

    fn shows(&self, typed: &str, message: &str) -> bool {
        screen::shows(typed, message)
    }

    fn submissions(&self) -> u64 {
        self.turn.submissions.max(self.hook_wait.is_prompt_taken().into())
    }

    fn stash_draft(&self) -> &'static [Key] {
        &["C-s"]
    }

    fn interrupt(&mut self, out: &mut Output) -> &'static [Key] {
        if !self.turn.is_running && self.status != Some(Status::Busy) {
            return &[];
        }
        self.turn.abort(out);
        self.aborting_since = Some(Instant::now());
        &["Escape"]
    }

    fn answer(&mut self, id: &str, answer: &Answer, screen: &Screen) -> AnswerStep {
        let questions = &mut self.turn.questions;
        let Some(index) = questions.iter().position(|question| question.id == id) else {
            return AnswerStep::Done;
        };
        let Some(hooks) = &self.hooks else {
            // The question stays until its dialog has closed, so that it is not asked anew.
            let is_ready = questions[index].shown_since.is_some_and(|t| t.elapsed() > DIALOG_GUARD);
            return match answer.decision() {
                _ if !is_ready || !screen.contains("❯ 1. Yes") => AnswerStep::NotYet,
                Decision::Allow => AnswerStep::Press(&["1"]),
                _ => AnswerStep::Press(&["Escape"]),
            };
        };
        let verdict = verdict(answer, &questions[index], self.launch.mode_after_plan);
        let is_refusal = verdict["behavior"] == "deny";
        if hooks.answer(id, Some(verdict)).is_err() {
            return AnswerStep::NotYet;
        }
        if let Some(call) = questions.remove(index).call.filter(|_| is_refusal) {
            self.turn.calls.items.refused(&call);
        }
        AnswerStep::Done
    }
}

/// What the `PermissionRequest` hook returns.
fn verdict(answer: &Answer, asked: &Question, mode_after_plan: Option<&str>) -> Value {
    // claude checks a changed input against the `ask` rules again, and would open a dialog.
    if let Answer::AllowWithInput { input } = answer {
        return answers::verdict(&Answer::deny(call_again_with(input)), "");
    }
    let mut verdict = answers::verdict(answer, &asked.input);
    if let Some(mode) = mode_after_plan.filter(|_| asked.is_plan && verdict["behavior"] == "allow")
    {
        verdict["updatedPermissions"] =
            json!([{"type": "setMode", "mode": mode, "destination": "session"}]);
    }
    verdict
}
