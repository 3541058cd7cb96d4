//! codex's terminal interface.
//!
//! The title names the pane's thread, whose rollout file tells what the turn does. The screen is
//! read only for what that leaves out: the input box, dialogs, queued messages, retries, hooks
//! and goals.

mod approval;
mod files;
#[cfg(all(test, feature = "claude"))]
mod fuzz;
mod pending;
mod rollout;
mod screen;
mod script;
mod status;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use seats_core::{Answer, Attempt, Capability, Event, Failure, Task, Worker, async_trait};

use self::approval::{ABORT, Approvals};
use self::files::Files;
use self::rollout::Rollout;
use self::status::Status;
use super::{Codex, failure, home, literal, options};
use crate::codec::Output;
use crate::installation::{Ask, Version, version_for};
use crate::program::Program;
use crate::tmux::Tmux;
use crate::tmux::agent::RunsInPane;
use crate::tmux::interface::{AnswerStep, Interface, Key, View, cut_image_names};
use crate::tmux::screen::Screen;

/// For this process only. Without the second, resuming in another folder opens a dialog.
const SETTINGS: [&str; 2] =
    [r#"tui.terminal_title=["activity","thread-id"]"#, r#"tui.resume_cwd="current""#];

/// Without it, turns run in a shared daemon that outlives the pane.
const NO_DAEMON: &str = "--no-daemon";

/// An earlier codex refuses [`NO_DAEMON`], and starts no daemon.
const FIRST_WITH_NO_DAEMON: Version = Version::new(0, 156, 0);

/// A longer paste shows only as its length, so it has to be the whole message.
const LONGEST_UNFOLDED: usize = 1000;

/// Ends the commands that an interrupt leaves running.
const STOP: &str = "/stop";

/// A dialog's only "no" also aborts the turn, which a denial is not meant to do.
const DENIED: &str = "That request was denied. Carry on without it.";

impl Tmux {
    /// Runs codex's interactive interface. The arguments set on `codex` go to that interface, and
    /// not to `app-server` or `exec`.
    pub fn codex(codex: Codex) -> Self {
        Self::new(codex)
    }
}

#[async_trait]
impl RunsInPane for Codex {
    async fn program(&self, task: &Task) -> Result<Program, Failure> {
        let mut program = self.program_for(task).await?.args(options::as_arguments(self, task)?);
        program.args.retain(|arg| arg != NO_DAEMON);
        let version = version_for(&self.program, task).await;
        if version.is_none_or(|version| version >= FIRST_WITH_NO_DAEMON) {
            program.args.insert(0, NO_DAEMON.into());
        }
        Ok(program)
    }

    fn supports_in_pane(&self, capability: Capability) -> bool {
        use Capability::{Access, Effort, Fork, McpServers, Transcript};
        matches!(capability, Transcript | Effort | Access | McpServers | Fork)
    }

    fn watch(&self, worker: Box<dyn Worker>, task: &Task) -> Box<dyn Worker> {
        super::RELEASES.watch(
            literal::guard_messages(worker, task),
            &self.program,
            task,
            Ask::Always,
        )
    }

    fn interface(&self, attempt: &Attempt) -> Box<dyn Interface> {
        Box::new(Tui::new(self, &attempt.task))
    }
}

#[derive(Default)]
struct Tui {
    model: Option<String>,
    resumed: Option<String>,
    forks: bool,
    /// `None` for a pane that was attached to, whose process is asked instead.
    home: Option<PathBuf>,
    files: Option<Files>,
    rollout: Rollout,
    approvals: Approvals,
    submissions: Submissions,
    retry: Option<String>,
    last_view: Option<View>,
    /// The last two looks agree.
    is_steady: bool,
    stop: StopCommand,
    has_denied: bool,
}

/// How far [`STOP`] has got. The rollout does not record it.
#[derive(Clone, Copy, Default, PartialEq)]
enum StopCommand {
    #[default]
    None,
    Due,
    Sent,
    InTheBox,
}

/// A message counts when it is queued on the screen or recorded, whichever is seen first.
#[derive(Default)]
struct Submissions {
    total: u64,
    queued: u64,
    recorded: u64,
    /// Counted when queued, and yet to be recorded.
    ahead: u64,
}

impl Submissions {
    fn update(&mut self, queued: u64, recorded: u64) {
        let newly_queued = queued.saturating_sub(std::mem::replace(&mut self.queued, queued));
        let newly_recorded = recorded - std::mem::replace(&mut self.recorded, recorded);
        let ahead = self.ahead + newly_queued;
        self.total += newly_queued + newly_recorded.saturating_sub(ahead);
        self.ahead = ahead.saturating_sub(newly_recorded).min(queued);
    }
}

impl Tui {
    fn new(codex: &Codex, task: &Task) -> Self {
        Self {
            model: codex.model.clone(),
            resumed: task.conversation_id().map(str::to_owned),
            forks: task.forks(),
            home: home::of(&codex.program, task),
            rollout: if task.has_begun() { Rollout::for_a_retry() } else { Rollout::default() },
            ..Self::default()
        }
    }

    fn read_files(&mut self, screen: &Screen, out: &mut Output) {
        self.files = self.files.take().or_else(|| match &self.home {
            Some(home) => Some(Files::of_thread(home.clone(), screen::thread_in_title(screen)?)),
            None => Files::of_process(screen.pid),
        });
        let Some(files) = &mut self.files else { return };
        files.look();
        if let Some(id) = files.conversation()
            && self.rollout.conversation.is_none()
        {
            self.rollout.conversation = Some(id.to_owned());
            out.emit(Event::Conversation { id: id.to_owned() });
        }
        files.read(&mut self.rollout, out);
    }

    fn follow_stop(&mut self, view: &View) {
        match (self.stop, view) {
            (StopCommand::Sent, View::Input(typed)) if typed == STOP => {
                self.stop = StopCommand::InTheBox
            }
            (StopCommand::InTheBox, View::Input(typed)) if typed.is_empty() => {
                self.stop = StopCommand::None;
                self.submissions.total += 1;
            }
            _ => {}
        }
    }
}

impl Interface for Tui {
    fn launch(&mut self, users: &[OsString], _: &Path) -> io::Result<Vec<OsString>> {
        let mut args = users.to_vec();
        args.extend(SETTINGS.iter().flat_map(|setting| ["-c".into(), setting.into()]));
        args.extend(self.model.iter().map(|model| format!("--model={model}").into()));
        let subcommand = if self.forks { "fork" } else { "resume" };
        args.extend(self.resumed.iter().flat_map(|id| [subcommand.into(), id.into()]));
        Ok(args)
    }

    fn attach(&mut self, _: &Screen) {
        self.home = None;
    }

    fn observe(&mut self, screen: &Screen, out: &mut Output) {
        self.read_files(screen, out);
        let queued = screen::queued_messages(screen) as u64;
        self.submissions.update(queued, self.rollout.user_messages());
        let view = screen::view(screen);
        self.follow_stop(&view);
        self.is_steady = self.last_view.replace(view) == self.last_view;
        self.approvals.observe(screen, self.rollout.pending_calls(), out);

        let retry = screen::retry(screen).filter(|_| self.rollout.is_running());
        if let Some(notice) = retry.clone().filter(|_| retry != self.retry) {
            out.emit(failure::retry_on_screen(notice));
        }
        self.retry = retry;
        self.rollout.settle(&Status::on(screen), queued > 0, out);
    }

    fn has_news(&mut self, _: &Screen) -> bool {
        self.files.as_mut().is_some_and(Files::have_grown)
            || self.approvals.is_reported() == Some(false)
            || self.rollout.is_settling()
    }

    fn may_ask_on_screen(&mut self) -> bool {
        self.rollout.may_ask()
    }

    fn view(&self, screen: &Screen) -> View {
        let shown = screen::thread_in_title(screen);
        let is_raised_by_seats =
            self.files.as_ref().is_some_and(|files| shown.is_none_or(|id| files.is_of(id)));
        match screen::view(screen) {
            // A box is drawn before there is a thread, and a first-run dialog may then replace it.
            View::Input(_) if !is_raised_by_seats => View::Unknown,
            // A half-drawn box can look like a draft, and the key for a draft quits an empty one.
            View::Input(typed) if !typed.is_empty() && !self.is_steady => View::Unknown,
            view => view,
        }
    }

    fn take_own_message(&mut self) -> Option<&'static str> {
        if self.stop == StopCommand::Due {
            self.stop = StopCommand::Sent;
            return Some(STOP);
        }
        (self.rollout.was_aborted() && std::mem::take(&mut self.has_denied)).then_some(DENIED)
    }

    /// A space at each end disarms `!` and `/`, and `@word` and `$word`.
    fn pieces(&self, message: &str) -> Vec<String> {
        let padded = format!(" {message} ");
        if self.stop == StopCommand::Sent && message == STOP {
            vec![STOP.to_owned()]
        } else if padded.len() < LONGEST_UNFOLDED {
            cut_image_names(&padded).into_iter().map(str::to_owned).collect()
        } else {
            vec![padded]
        }
    }

    fn shows(&self, typed: &str, message: &str) -> bool {
        screen::is_all_of(typed, message)
    }

    fn submissions(&self) -> u64 {
        self.submissions.total
    }

    /// On a draft, this moves it to the history.
    fn stash_draft(&self) -> &'static [Key] {
        &["C-c"]
    }

    /// Back past our own message.
    fn restore_draft(&self) -> &'static [Key] {
        &["Up", "Up"]
    }

    fn interrupt(&mut self, out: &mut Output) -> &'static [Key] {
        if !self.rollout.is_running() {
            return &[];
        }
        if self.rollout.awaits_a_command() {
            self.stop = StopCommand::Due;
            out.end_commands_first();
        }
        self.has_denied = false;
        self.rollout.interrupt(out);
        ABORT
    }

    fn answer(&mut self, id: &str, answer: &Answer, screen: &Screen) -> AnswerStep {
        let answer = self.approvals.answer(id, answer.decision(), screen);
        self.has_denied |= answer == AnswerStep::Press(ABORT);
        answer
    }
}
