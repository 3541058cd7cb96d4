//! What only codex's screen and title can tell.

use crate::tmux::interface::{View, is_end_of, legible};
use crate::tmux::screen::Screen;

const EMPTY_BOX: &str = "› Ask Codex to do anything";

/// The footer offers this only while the input box is empty.
const EMPTY_BOX_HINT: &str = "? for shortcuts";

/// Where the text of the input box begins, after `› `.
const MARGIN: usize = 2;

/// The title cuts a thread's id to this length, which still ends in random bits.
const TITLE_ID_CHARS: usize = 29;

/// The words by which each first-run dialog is known, and its name.
const FIRST_RUN: &[(&str, &str)] = &[
    ("Trust this folder?", "Trust this folder?"),
    ("Do you trust the contents of this directory?", "Trust this folder?"),
    ("Hooks need review", "Hooks need review"),
    ("Try new model", "Try new model"),
    ("Sign in with ChatGPT", "Sign in"),
    ("Update now", "Update available"),
];

pub(super) fn view(screen: &Screen) -> View {
    if needs_action(screen) {
        return View::Dialog("an approval".into());
    }
    if let Some(rows) = input_box(screen) {
        return typed(screen, rows).map_or(View::Unknown, View::Input);
    }
    if first_option(screen).is_none() {
        return View::Unknown;
    }
    match FIRST_RUN.iter().find(|(words, _)| screen.contains(words)) {
        Some((_, name)) => View::FirstRun((*name).into()),
        None => View::Dialog("a menu".into()),
    }
}

/// Whether the box holds this message, pasted with a space at each end, and nothing before it.
pub(super) fn is_all_of(typed: &str, message: &str) -> bool {
    let folded = format!("[Pasted Content {} chars]", message.chars().count() + 2);
    let is_scrolled = typed.lines().next().is_some_and(|row| row.ends_with('↑'));
    match is_scrolled {
        true => is_end_of(typed, message),
        false => typed == folded || !typed.is_empty() && legible(typed) == legible(message),
    }
}

/// Nothing that the model says can reach the start of the title.
pub(super) fn needs_action(screen: &Screen) -> bool {
    ["[ ! ] Action Required", "[ . ] Action Required"].iter().any(|s| screen.title.starts_with(s))
}

/// The start of the id of the thread that is shown, if the title has been set to give it.
pub(super) fn thread_in_title(screen: &Screen) -> Option<&str> {
    let is_id = |start: &&str| {
        start.matches('-').count() == 4 && start.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
    };
    screen.title.rsplit(' ').next()?.get(..TITLE_ID_CHARS).filter(is_id)
}

/// The row at which a dialog's choices begin.
pub(super) fn first_option(screen: &Screen) -> Option<usize> {
    let is_first = |row: &String| ["› 1. ", "> 1. ", "  1. "].iter().any(|s| row.starts_with(s));
    screen.rows.iter().rposition(is_first).filter(|_| input_box(screen).is_none())
}

/// How many messages codex holds until the turn can take them.
pub(super) fn queued_messages(screen: &Screen) -> usize {
    let heading = screen.rows.iter().rposition(|row| row.starts_with("• Messages to be submitted"));
    let below = heading.map_or(&[][..], |heading| &screen.rows[heading..]);
    below.iter().take_while(|row| !is_rule(row)).filter(|row| row.starts_with("  ↳ ")).count()
}

/// The notice of a retry under way, with its cause and without its timer.
pub(super) fn retry(screen: &Screen) -> Option<String> {
    let is_status = |row: &String| row.contains("Reconnecting...") && row.contains("to interrupt)");
    let (status, below) = screen.rows[screen.rows.iter().rposition(is_status)?..].split_first()?;
    let (count, _timer) = status[status.find("Reconnecting...")?..].split_once(" (")?;
    let cause = below.iter().take_while(|row| row.starts_with("  "));
    let cause = cause.map(|row| row.trim_start_matches([' ', '└']));
    Some([count].into_iter().chain(cause).collect::<Vec<_>>().join(" "))
}

/// Only a recent codex draws rules around the box, and only in a recent tmux.
fn input_box(screen: &Screen) -> Option<&[String]> {
    ruled_box(screen).or_else(|| bare_box(screen))
}

/// The rows between the two rules that have the cursor between them.
fn ruled_box(screen: &Screen) -> Option<&[String]> {
    let (above, below) = screen.rows.split_at_checked(screen.cursor_y)?;
    let top = above.iter().rposition(|row| is_rule(row))? + 1;
    let bottom = screen.cursor_y + below.iter().position(|row| is_rule(row))?;
    Some(&screen.rows[top..bottom])
}

/// The rows from the last one that has a mark in the margin down to the gap above the footer, if
/// the cursor is among them. A menu marks its choice in the same way, but numbers it.
fn bare_box(screen: &Screen) -> Option<&[String]> {
    let rows = &screen.rows;
    let top = rows.iter().rposition(|row| !row.is_empty() && !row.starts_with(' '))?;
    let footer_end = rows.iter().rposition(|row| !row.is_empty())?;
    let gap = rows[..footer_end].iter().rposition(String::is_empty)?;
    let has_cursor = (top..gap).contains(&screen.cursor_y) && screen.cursor_x >= MARGIN;
    let is_box = rows[top].starts_with(['›', '!']) && !is_choice(&rows[top]);
    (has_cursor && is_box).then(|| &rows[top..gap])
}

fn is_choice(row: &str) -> bool {
    let number = row.strip_prefix("› ").and_then(|row| row.split_once(". "));
    number.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

/// `None` if the box is in another mode, such as for a shell command, is half drawn, or has been
/// printed over.
fn typed(screen: &Screen, rows: &[String]) -> Option<String> {
    let whole = rows.join("\n");
    let text = whole.strip_prefix('›')?.trim();
    if text.is_empty() || screen.is_dim_at_cursor && rows.len() == 1 && screen.cursor_x == MARGIN {
        return Some(String::new());
    }
    // codex's stderr lands at the cursor, as when it warns that another codex is setting up their
    // shared home. That text looks like a draft until the next full redraw.
    if screen.rows.iter().rfind(|row| !row.is_empty())?.contains(EMPTY_BOX_HINT) {
        return None;
    }
    // The cursor roams while codex draws, so the placeholder may not be seen to be dim.
    (!EMPTY_BOX.starts_with(&whole)).then(|| text.to_owned())
}

fn is_rule(row: &str) -> bool {
    row.starts_with("────")
}
