//! What the screen says about the turn, and the rollout leaves out: hooks, goals, and who stopped it.

use seats_core::ToolKind;

use crate::codex::meanings::GoalStatus;
use crate::codex::{REVIEW, SAFETY_CHECK};
use crate::tmux::screen::Screen;

/// How the footer words each state of a goal.
const GOALS: [(&str, GoalStatus); 7] = [
    ("Pursuing goal", GoalStatus::Active),
    ("Goal achieved", GoalStatus::Complete),
    ("Goal paused", GoalStatus::Paused),
    ("Goal stalled", GoalStatus::Blocked),
    ("Goal hit usage limits", GoalStatus::UsageLimited),
    ("Goal unmet", GoalStatus::BudgetLimited),
    ("Goal abandoned", GoalStatus::BudgetLimited),
];
const FOOTER_ROWS: usize = 2;

/// What the status row may say after its timer. Anything else is a hook's own message.
const NOT_HOOKS: [&str; 3] = ["background terminal", "/ps to view", "/stop to close"];

const HOOK_STOPS: [&str; 2] = ["• Blocked by hook", "• Hook stopped"];
const INTERRUPTED: &str = "■ Conversation interrupted";

#[derive(Default)]
pub(super) struct Status {
    /// What codex waits for on its own account, and its name.
    pub(super) own_work: Option<(ToolKind, String)>,
    pub(super) goal: Option<GoalStatus>,
    /// The title has a spinner.
    pub(super) is_busy: bool,
    /// What stopped the turn, if that is the last thing in the transcript.
    pub(super) stop: Option<Stop>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Stop {
    Hook { reason: String },
    Review,
    Error { message: String },
}

impl Status {
    pub(super) fn on(screen: &Screen) -> Self {
        let is_busy = screen.title.starts_with(|first| ('\u{2800}'..='\u{28ff}').contains(&first));
        Self { own_work: own_work(screen), goal: goal(screen), is_busy, stop: stop(screen) }
    }
}

fn own_work(screen: &Screen) -> Option<(ToolKind, String)> {
    if screen.rows.iter().any(|row| row.ends_with(". Dismiss and keep waiting")) {
        return Some((ToolKind::Hook, SAFETY_CHECK.to_owned()));
    }
    let mut rows = screen.rows.iter().rev().filter(|row| !row.starts_with(' '));
    let (heading, notes) = rows.find_map(|row| row.split_once(" to interrupt)"))?;
    let is_hook = |note: &&str| !note.is_empty() && !NOT_HOOKS.iter().any(|s| note.contains(s));
    match notes.split(" · ").find(is_hook) {
        Some(hook) => Some((ToolKind::Hook, hook.to_owned())),
        None if heading.contains("Compacting context") => {
            Some((ToolKind::Compaction, "compaction".to_owned()))
        }
        None if heading.contains("Reviewing approval request") => {
            Some((ToolKind::Hook, REVIEW.to_owned()))
        }
        None => None,
    }
}

fn goal(screen: &Screen) -> Option<GoalStatus> {
    let mut footer = screen.rows.iter().rev().filter(|row| !row.is_empty()).take(FOOTER_ROWS);
    footer.find_map(|row| {
        // It stands apart at the right, where a thread's title cannot.
        let (_, right) = row.trim_start().rsplit_once("  ")?;
        GOALS.iter().find(|(words, _)| right.contains(words)).map(|(_, status)| *status)
    })
}

fn stop(screen: &Screen) -> Option<Stop> {
    // Each entry of the transcript has a mark in the margin, and so has the input box below it.
    let input = screen.rows.iter().rposition(|row| row.starts_with('›'))?;
    let transcript = &screen.rows[..input];
    let is_entry = |row: &str| row.starts_with(['•', '■', '✗', '›']);
    let mut entries = transcript.iter().enumerate().rev().filter(|(_, row)| is_entry(row));
    let last = entries.next()?;
    let is_interrupted = last.1.starts_with(INTERRUPTED);
    let (at, entry) = if is_interrupted { entries.next()? } else { last };
    if let Some(start) = entry.strip_prefix("■ ").filter(|_| !is_interrupted) {
        let rest = transcript[at + 1..].iter().take_while(|row| !row.is_empty());
        let rows: Vec<_> = [start].into_iter().chain(rest.map(|row| row.trim())).collect();
        return Some(Stop::Error { message: rows.join(" ") });
    }
    if HOOK_STOPS.iter().any(|words| entry.starts_with(words)) {
        let is_reason = |row: &&String| row.starts_with("  └ ") || row.starts_with("    ");
        let reason = transcript[at + 1..].iter().take_while(is_reason);
        let reason: Vec<_> = reason.map(|row| row.trim_start_matches([' ', '└'])).collect();
        return Some(Stop::Hook { reason: reason.join(" ") });
    }
    (is_interrupted && entry.starts_with("✗ Request denied")).then_some(Stop::Review)
}
