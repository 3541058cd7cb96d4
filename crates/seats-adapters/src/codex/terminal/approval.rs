//! codex's approval dialogs.
//!
//! The rollout says what each call would do, but not that codex is asking about it. The screen
//! says that it is asking, but wraps and cuts the text. So a request is always the rollout's, and
//! the screen only picks it out. Where that leaves doubt, it is one that no rule can grant.

use std::path::{Component, Path, PathBuf};

use seats_core::{Approval, Decision, Event, Request};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::pending::{PendingCall, as_direct_call};
use super::screen::{first_option, needs_action};
use crate::codec::Output;
use crate::tmux::interface::{AnswerStep, Key};
use crate::tmux::screen::Screen;

const RUN: &str = "Would you like to run the following command?";
const EDIT: &str = "Would you like to make the following edits?";

/// What a dialog may say beside a command. Anything else could be a request for more.
const ASIDES: [&str; 3] = ["Environment: local", "Reason: ", "Thread: "];

const PATCH_HEADERS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// How many looks the rollout gets to catch up with a dialog that it does not explain.
const PATIENCE: u32 = 10;

pub(super) const ABORT: &[Key] = &["Escape"];

/// The dialog that is open, if any. codex shows one at a time.
#[derive(Default)]
pub(super) struct Approvals {
    open: Option<OpenDialog>,
    count: u64,
}

struct OpenDialog {
    /// The dialog's words, however they are wrapped.
    words: String,
    call_id: Option<String>,
    looks: u32,
    /// The id under which it was reported.
    id: Option<String>,
    is_answered: bool,
}

impl Approvals {
    pub(super) fn observe(&mut self, screen: &Screen, calls: &[PendingCall], out: &mut Output) {
        let Some(dialog) = Dialog::on(screen) else { return self.withdraw(out) };
        let (words, (call_id, request)) = (dialog.words(), dialog.request(calls).unzip());
        // A call's result may be recorded while its dialog is still drawn.
        let is_same = |open: &OpenDialog| {
            open.words == words
                && (open.call_id == call_id || open.is_answered && call_id.is_none())
        };
        if !self.open.as_ref().is_some_and(is_same) {
            self.withdraw(out);
        }
        let open = self.open.get_or_insert(OpenDialog {
            words,
            call_id,
            looks: 0,
            id: None,
            is_answered: false,
        });
        open.looks = open.looks.saturating_add(1);
        if open.id.is_none() && (request.is_some() || open.looks > PATIENCE) {
            self.count += 1;
            let id = open.id.insert(self.count.to_string()).clone();
            let request = request.unwrap_or_else(|| Request::Other { description: dialog.text() });
            out.emit(Event::ApprovalRequested(Approval::new(id, request)));
        }
    }

    /// Whether a dialog is open, and if so whether it has been reported.
    pub(super) fn is_reported(&self) -> Option<bool> {
        self.open.as_ref().filter(|open| !open.is_answered).map(|open| open.id.is_some())
    }

    /// Never Enter, which would take whichever choice a person has moved to.
    pub(super) fn answer(&mut self, id: &str, decision: Decision, screen: &Screen) -> AnswerStep {
        let is_asked = |open: &&mut OpenDialog| open.id.as_deref() == Some(id) && !open.is_answered;
        let Some(open) = self.open.as_mut().filter(is_asked) else { return AnswerStep::Done };
        let dialog = Dialog::on(screen).filter(|dialog| dialog.words() == open.words);
        let keys = dialog.and_then(|dialog| dialog.keys(decision));
        open.is_answered = keys.is_some();
        keys.map_or(AnswerStep::NotYet, AnswerStep::Press)
    }

    fn withdraw(&mut self, out: &mut Output) {
        if let Some(OpenDialog { id: Some(id), is_answered: false, .. }) = self.open.take() {
            out.emit(Event::ApprovalWithdrawn { id });
        }
    }
}

struct Dialog<'a> {
    /// The rows from the question up to the choices.
    body: &'a [String],
    choices: &'a [String],
}

impl<'a> Dialog<'a> {
    fn on(screen: &'a Screen) -> Option<Self> {
        let first_option = first_option(screen).filter(|_| needs_action(screen))?;
        let (above, choices) = screen.rows.split_at(first_option);
        // The topmost, since a command could hold a question of its own.
        let question = above.iter().position(|row| [RUN, EDIT].contains(&row.trim()));
        let is_transcript = |row: &String| !row.is_empty() && !row.starts_with("  ");
        let start = question.or_else(|| Some(above.iter().rposition(is_transcript)? + 1));
        Some(Self { body: &above[start.unwrap_or(0)..], choices })
    }

    fn words(&self) -> String {
        without_whitespace(&self.body.concat())
    }

    fn text(&self) -> String {
        let rows = self.body.iter().map(|row| row.trim()).filter(|row| !row.is_empty());
        rows.collect::<Vec<_>>().join("\n")
    }

    fn keys(&self, decision: Decision) -> Option<&'static [Key]> {
        let offers = |start: &str, key: &str| {
            self.choices.iter().any(|row| row.contains(start) && row.ends_with(key))
        };
        match decision {
            Decision::Allow => offers("1. Yes", "(y)").then_some(&["y"]),
            _ if offers(". No, continue", "(d)") => Some(&["d"]),
            _ => Some(ABORT),
        }
    }

    /// The call that this dialog is surely about, and what that call asks for.
    fn request(&self, calls: &[PendingCall]) -> Option<(String, Request)> {
        let calls = calls.iter().filter(|call| call.name != "wait_agent").map(as_direct_call);
        let calls = calls.collect::<Option<Vec<_>>>()?;
        let (call, request) = match (self.body.first()?.trim(), &calls[..]) {
            (RUN, _) => self.command(&calls)?,
            (EDIT, [call]) if call.name == "apply_patch" => (call, self.edit(call)?),
            _ => return None,
        };
        Some((call.id.clone(), request))
    }

    fn command<'c>(&self, calls: &'c [PendingCall]) -> Option<(&'c PendingCall, Request)> {
        #[derive(Deserialize)]
        struct Arguments {
            cmd: String,
            workdir: Option<PathBuf>,
            shell: Option<IgnoredAny>,
            additional_permissions: Option<IgnoredAny>,
        }

        let mut paragraphs = self.body.split(String::is_empty).filter(|rows| !rows.is_empty());
        let is_aside = |rows: &&[String]| ASIDES.iter().any(|s| rows[0].trim().starts_with(s));
        paragraphs.next();
        let shown = without_whitespace(
            &paragraphs.skip_while(is_aside).flatten().cloned().collect::<String>(),
        );
        let shown = shown.strip_prefix('$')?;
        let cut = shown.strip_suffix("lines]^aviewall").and_then(|start| start.rsplit_once("[…"));
        let mut matches =
            calls.iter().filter(|call| call.name == "exec_command").filter_map(|call| {
                let arguments: Arguments = serde_json::from_str(&call.input).ok()?;
                let line = without_whitespace(&arguments.cmd);
                let is_shown =
                    line == shown || cut.is_some_and(|(start, _)| line.starts_with(start));
                is_shown.then_some((call, arguments))
            });
        let (call, arguments) = matches.next()?;
        let is_plain = arguments.shell.or(arguments.additional_permissions).is_none();
        let cwd = arguments.workdir.map_or_else(|| call.cwd.clone(), |inner| call.cwd.join(inner));
        let request = Request::Command { line: arguments.cmd, cwd: Some(cwd) };
        (is_plain && matches.next().is_none()).then_some((call, request))
    }

    fn edit(&self, call: &PendingCall) -> Option<Request> {
        let named = call.input.lines().filter_map(|line| {
            PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))
        });
        let paths: Vec<_> = named.map(|path| resolved(&call.cwd.join(path.trim()))).collect();
        let names: Vec<_> = paths.iter().filter_map(|path| path.file_name()?.to_str()).collect();
        let words = self.words();
        let (_, destinations) = words.split_once("Destination:")?;
        let is_named =
            |shown: &str| names.iter().any(|name| shown.ends_with(&without_whitespace(name)));
        destinations.split("Destination:").all(is_named).then_some(Request::Write { paths })
    }
}

/// codex takes `..` out of a patch's path before it touches the file.
fn resolved(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}
