//! The screen of a program that has no signals of its own.

use seats_fuzz::Fuzzer;

use super::*;
use crate::tmux::pane::fuzz::{self as pane, CLAUDE, answers};

#[test]
fn a_still_screen_is_no_progress_and_a_question_is_not_typed_into() {
    let shells = ["$ make\ncc a.c\n$", "$ rm a\n\nRemove a? [y/N]", "$ ssh\n\nPassword:"];
    let shells = shells.map(|rows| format!("%0 100 2 2 0 0 0 0   host\n{rows}\n"));
    let fuzzer = Fuzzer::new("plain screen", shells.into_iter().chain(answers(CLAUDE).take(2)));
    fuzzer.words_quoted_in(include_str!("mod.rs")).run_text(300, |answer, _| {
        let Some(seen) = pane::screen(answer).filter(|seen| seen.rows.len() < 1000) else {
            return false;
        };
        let (mut plain, mut out) = (Plain::new(&Program::new("sh")), Output::default());
        plain.observe(&seen, &mut Output::default());
        plain.observe(&seen, &mut out);
        assert_eq!(out.next_event(), None);

        let row = seen.rows.get(seen.cursor_y).map(|row| row.to_lowercase()).unwrap_or_default();
        if row.contains("[y/n]") || row.ends_with("password:") {
            assert!(matches!(plain.view(&seen), View::Dialog(_)));
        }
        let message = "No screen has 八";
        plain.expect(message);
        plain.observe(&seen, &mut out);
        assert_ne!(plain.view(&seen), View::Input(message.into()));
        assert_eq!(plain.submissions(), 0);
        true
    });
}
