//! Keeping codex from loading the skills that a message mentions.
//!
//! codex runs no slash command and attaches no `@path` that comes as text. But it loads a skill for
//! `$name` or `[$any](path)`, and has no setting against that.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Duration;

use seats_core::{
    Activity, Control, Ending, Event, Failure, FailureKind, Inspection, RunningCall, Stop, Task,
    Worker, async_trait,
};

use super::options::as_toml;

/// It has no width, and keeps a `$` apart from the name after it.
const WORD_JOINER: char = '\u{2060}';

/// An argument may have 128 KiB.
const MOST_BYTES: usize = 120 << 10;

/// The arguments that turn off each skill that a literal prompt mentions, so that its text can stay
/// as it is.
pub(super) fn skills_turned_off(task: &Task) -> Result<Vec<OsString>, Failure> {
    let prompt = if task.has_literal_prompt() { task.prompt() } else { "" };
    // A pane is not sent control characters, so one may stand in the middle of a name.
    let typed = prompt.replace(|c: char| c.is_control() && !"\n\r\t".contains(c), "");
    let (mut seen, mut rules) = (HashSet::new(), String::new());
    for (key, value) in
        mentions(prompt).chain(mentions(&typed)).filter(|mention| seen.insert(*mention))
    {
        let value = as_toml(&value.into());
        rules += &format!("{{{key}={value},enabled=false}},");
        if rules.len() > MOST_BYTES {
            let detail = "the literal prompt has too many `$` names; put the bulk in a file";
            return Err(Failure::new(FailureKind::Setup, detail));
        }
    }
    let setting = format!("skills.config=[{rules}]");
    Ok(if rules.is_empty() { Vec::new() } else { vec!["-c".into(), setting.into()] })
}

/// Whether only a new process can take the prompt as it is, since skills are turned off at the start.
pub(super) fn mentions_a_skill(task: &Task) -> bool {
    task.has_literal_prompt() && without_mentions(task.prompt()) != task.prompt()
}

/// Each `name` and `path` by which the text may mean a skill.
fn mentions(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    text.match_indices('$').flat_map(|(dollar, _)| {
        let rest = &text[dollar + 1..];
        let (name, rest) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        let both = [Some(("name", name)), link_target(rest).map(|path| ("path", path))];
        both.into_iter().flatten().filter(|(_, value)| !value.is_empty())
    })
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-:".contains(letter)
}

/// The path in `](path)`, which follows the name in a link.
fn link_target(rest: &str) -> Option<&str> {
    let rest = rest.strip_prefix(']')?.trim_start().strip_prefix('(')?;
    let target = rest.split(')').next()?.trim();
    Some(target.strip_prefix("skill://").unwrap_or(target))
}

/// Breaks the mentions in the later messages of a literal task, when it is too late for arguments.
pub(super) fn guard_messages(worker: Box<dyn Worker>, task: &Task) -> Box<dyn Worker> {
    if task.has_literal_prompt() { Box::new(Guarded(worker)) } else { worker }
}

struct Guarded(Box<dyn Worker>);

pub(super) fn without_mentions(message: &str) -> String {
    let mut text = String::new();
    for letter in message.chars() {
        if text.ends_with('$') && (is_in_name(letter) || letter.is_control()) {
            text.push(WORD_JOINER);
        }
        text.push(letter);
    }
    text
}

#[async_trait]
impl Worker for Guarded {
    async fn next_event(&mut self) -> Option<Event> {
        self.0.next_event().await
    }

    fn control(&mut self, mut control: Control) {
        if let Control::Nudge(message)
        | Control::Interrupt(message)
        | Control::NextTurn { prompt: message, .. } = &mut control
        {
            *message = without_mentions(message);
        }
        self.0.control(control);
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.0.probe(calls).await
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        self.0.activity(calls).await
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        self.0.inspect(calls, quiet_for).await
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.0.stop(stop).await
    }
}

#[test]
fn a_prompt_with_too_many_names_is_refused() {
    let names = |count| (0..count).map(|number| format!("$v{number} $HOME ")).collect::<String>();
    let turned_off = |prompt| skills_turned_off(&Task::new(prompt).with_literal_prompt());
    assert_eq!(turned_off(names(1000)).unwrap().len(), 2);
    for prompt in [names(10_000), "[$a](".repeat(200_000)] {
        assert_eq!(turned_off(prompt).unwrap_err().kind(), FailureKind::Setup);
    }
}
