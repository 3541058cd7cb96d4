//! What only claude's screen tells: its box, its dialogs, its retries and a reply as it streams.

use std::time::Duration;

use seats_core::{Event, Failure, RetryCause};

use crate::claude::literal::{LABEL, is_command};
use crate::provider::kind_of_status;
use crate::tmux::interface::{View, cut_image_names, is_end_of, legible};
use crate::tmux::screen::Screen;

/// Words that mark a first-run dialog, and its name.
const FIRST_RUN: [(&str, &str); 6] = [
    ("trust this folder", "Trust this folder?"),
    ("Do you want to use this API key?", "Do you want to use this API key?"),
    ("Choose the text style", "Choose the text style"),
    ("Select login method", "Select login method"),
    ("Bypass Permissions mode", "Bypass Permissions mode"),
    ("MCP server found", "New MCP server found"),
];

/// A box with this many rows may have scrolled.
const FULL_BOX_ROWS: usize = 5;

/// A paste of more than 800 characters or three lines reaches the model wrapped in tags.
const PIECE_CHARS: usize = 500;

/// Past this many pastes, a message goes as one after all.
const MOST_PIECES: usize = 1000;

pub(super) fn view(screen: &Screen) -> View {
    if let Some((top, bottom)) = input_box(screen) {
        // A hint looks like a draft, but for the cursor and the colour.
        let rows = screen.rows[top + 1..bottom].join("\n");
        let typed = rows.trim_start_matches('❯').trim();
        let is_hint = (screen.cursor_x, screen.cursor_y) == (2, top + 1) && screen.is_dim_at_cursor;
        return View::Input(if is_hint { String::new() } else { typed.to_owned() });
    }
    if let Some(typed) = overgrown_box(screen) {
        return View::Input(typed);
    }
    if let Some((_, name)) = FIRST_RUN.iter().find(|(words, _)| screen.contains(words)) {
        return View::FirstRun((*name).to_owned());
    }
    let has_choices = ["esc to cancel", "Esc to cancel"].iter().any(|hint| screen.contains(hint));
    let last_rule = screen.rows.iter().rposition(|row| is_rule(row));
    let below = screen.rows.iter().skip(last_rule.map_or(0, |rule| rule + 1));
    match below.map(|row| row.trim()).find(|row| !row.is_empty()) {
        Some(title) if has_choices => View::Dialog(title.to_owned()),
        _ => View::Unknown,
    }
}

/// The spaces keep a leading `!` and a trailing `\` or `@name` from meaning anything.
pub(super) fn pieces(message: &str) -> Vec<String> {
    let message =
        if is_command(message) { format!("{LABEL} {message} ") } else { format!(" {message} ") };
    let mut pieces = Vec::new();
    for line in message.split_inclusive('\n').flat_map(cut_image_names) {
        let line: Vec<_> = line.chars().collect();
        pieces.extend(line.chunks(PIECE_CHARS).map(String::from_iter));
    }
    if pieces.len() > MOST_PIECES { vec![message] } else { pieces }
}

pub(super) fn shows(typed: &str, message: &str) -> bool {
    if typed.starts_with("[Pasted text") && typed.ends_with(']') {
        return pieces(message).len() == 1 && message.len() > PIECE_CHARS;
    }
    let [seen, whole] = [typed, message].map(|text| legible(text).replace(LABEL, ""));
    let has_scrolled = typed.lines().count() >= FULL_BOX_ROWS;
    if seen == whole {
        return !typed.is_empty() && !is_command(typed);
    }
    has_scrolled && is_end_of(&typed.replace(LABEL, ""), &message.replace(LABEL, ""))
}

/// No hook marks this dialog, which holds up the first call that auto mode would have to check.
pub(super) fn is_auto_mode_unavailable(screen: &Screen) -> bool {
    matches!(view(screen), View::Dialog(title) if title.starts_with("Auto mode can't check actions"))
}

/// The count in `✶ Pondering… (7s · ↓ 4 tokens)`. Nothing else on that row means progress.
pub(super) fn streamed_tokens(screen: &Screen) -> Option<&str> {
    let (_, details) = status_row(screen)?.split_once("… (")?;
    details.split_once(" tokens")?.0.rsplit(' ').next().filter(|count| *count != "0")
}

/// Whether the spinner turns, as in `✶ Pondering…`.
pub(super) fn is_working(screen: &Screen) -> bool {
    status_row(screen).is_some_and(|row| row.ends_with('…') || row.contains("… ("))
}

/// The hook in `✶ Pondering… (running Stop hooks… 1/2 · 7s)`, or the hook's own message there.
pub(super) fn running_hook(screen: &Screen) -> Option<&str> {
    let (_, details) = status_row(screen)?.split_once("… (")?;
    let first = details.split(" · ").next()?;
    let event = first.strip_prefix("running ").and_then(|rest| rest.split_once(" hook"));
    event.or(first.split_once('…')).map(|(name, _)| name)
}

/// Reads `✻ 500 server error · retrying in 6s · attempt 5/10` as its attempt and an event.
pub(super) fn retry(screen: &Screen) -> Option<(&str, Event)> {
    let row = status_row(screen)?;
    let (error, rest) = row.split_once(" · retrying in ").or(row.split_once(" · Retrying in "))?;
    let (delay, attempt) = rest.split_once(" · attempt ")?;
    let (_, error) = error.split_once(' ')?;
    let status = error.split(' ').next().and_then(|word| word.parse().ok());
    let cause = status.map_or(RetryCause::Unstated, |status| {
        RetryCause::Error(Failure::new(kind_of_status(status), error))
    });
    let delay = Duration::from_secs(delay.trim_end_matches('s').parse().unwrap_or(0));
    Some((attempt, Event::Retry { cause, delay }))
}

/// The last row above the box that is not indented.
fn status_row(screen: &Screen) -> Option<&str> {
    let (top, _) = input_box(screen)?;
    let row = screen.rows[..top].iter().rfind(|row| !row.is_empty() && !row.starts_with(' '))?;
    Some(row.as_str()).filter(|row| !row.starts_with(['●', '❯']))
}

/// The rules above and below the box, if the cursor is in it.
fn input_box(screen: &Screen) -> Option<(usize, usize)> {
    let (above, below) = screen.rows.split_at_checked(screen.cursor_y)?;
    let top = above.iter().rposition(|row| is_rule(row))?;
    let bottom = screen.cursor_y + below.iter().position(|row| is_rule(row))?;
    // A long text scrolls the mark away, and the rule then reads `─── ↑ 110 more ───`.
    (screen.rows[top + 1].starts_with('❯') || screen.rows[top].contains('↑'))
        .then_some((top, bottom))
}

/// In older versions the box grows with its text, until its top has left the screen.
fn overgrown_box(screen: &Screen) -> Option<String> {
    let (text, below) = screen.rows.split_at_checked(screen.cursor_y + 1)?;
    let is_text = |row: &String| row.is_empty() || row.starts_with("  ");
    let fills_screen = text.len() > below.len()
        && text.split_first().is_some_and(|(first, rest)| {
            (is_text(first) || first.starts_with('❯')) && rest.iter().all(is_text)
        });
    let typed = text.join("\n").trim_start_matches('❯').trim().to_owned();
    (fills_screen && is_rule(below.first()?) && !typed.is_empty()).then_some(typed)
}

fn is_rule(row: &str) -> bool {
    row.starts_with("───")
}
