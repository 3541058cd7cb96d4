//! claude's screen, and the files that tell of its turn.

use std::fs;

use seats_core::Request;
use seats_fuzz::Fuzzer;

use super::*;
use crate::codec::fuzz::{check, events, recorded};
use crate::tmux::pane::fuzz::{self as pane, CLAUDE, answers};

#[test]
fn only_a_box_around_the_cursor_is_typed_into() {
    let fuzzer = Fuzzer::new("claude screen", answers(CLAUDE));
    fuzzer.words_quoted_in(include_str!("screen.rs")).run_text(300, |answer, _| {
        let Some(seen) = pane::screen(answer) else { return false };
        let view = screen::view(&seen);
        if let View::Input(typed) = &view {
            let (above, below) = seen.rows.split_at(seen.cursor_y);
            let has_rule = |rows: &[String]| rows.iter().any(|row| row.starts_with('─'));
            let is_text = above.iter().skip(1).all(|row| row.is_empty() || row.starts_with("  "));
            assert!(has_rule(below) && (has_rule(above) || is_text));
            assert!(!screen::shows(typed, "No screen has 八"), "{typed:?}");
        }

        // The same screen again is no news.
        let (mut tui, mut out) = (Tui::default(), Output::default());
        out.emit(Event::TurnStarted);
        tui.read_screen(&seen, &mut out);
        check(events(&mut out));
        tui.read_screen(&seen, &mut out);
        assert_eq!(events(&mut out), []);
        view != View::Unknown
    });
}

#[test]
fn any_message_is_pasted_whole_and_never_as_a_command() {
    let messages = ["Fix the test.\nThen stop.", "/clear", "\u{feff} exit ", "!ls @file\\"];
    let fuzzer = Fuzzer::new("claude pastes", messages).words_quoted_in(include_str!("screen.rs"));
    fuzzer.run_text(300, |message, _| {
        let pasted = screen::pieces(message).concat();
        assert!(pasted.ends_with(&format!(" {message} ")));
        let read = pasted.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        assert!(!pasted.starts_with('!') && !read.starts_with('/') && read != "exit");
        true
    });
}

#[test]
fn hooks_entries_and_statuses_make_a_turn_that_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("sessions")).unwrap();
    let fuzzer = Fuzzer::new("claude files", recorded("panes/claude", "log"))
        .words_quoted_in(include_str!("turn.rs"))
        .words_quoted_in(include_str!("transcript.rs"))
        .words(["busy", "waiting", "idle", "Bash", "Write", "Agent"]);
    fuzzer.run(150, |log, rng| {
        fs::write(path("order"), "").unwrap();
        let (mut hooks, mut out) =
            (Hooks::install(folder.path(), None).unwrap(), Output::default());
        let (mut turn, mut order) = (TurnTracker::default(), String::new());
        turn.has_hooks = rng.bool();
        for line in log.split(|byte| *byte == b'\n').take(100) {
            if let Some(input) = line.strip_prefix(b"hook ").filter(|_| turn.has_hooks) {
                let name = format!("hook.{}", order.len());
                fs::write(path(&name), input).unwrap();
                order += &format!("{name}\n");
                fs::write(path("order"), &order).unwrap();
                hooks.take(&mut out).into_iter().for_each(|hook| turn.hook(hook, &mut out));
                assert!(!path(&name).exists(), "a hook's input was left behind");
            } else if let Some(entry) = line.strip_prefix(b"entry ") {
                turn.entry(
                    &json::replace_lone_surrogates(&String::from_utf8_lossy(entry)),
                    &mut out,
                );
            } else if let Some(status) = line.strip_prefix(b"status ") {
                fs::write(path("sessions/100.json"), status).unwrap();
                turn.status(Session::find(folder.path(), 100).and_then(|s| s.status()), &mut out);
            }
        }
        turn.abort(&mut out);

        let (events, mut open) = (events(&mut out), Vec::new());
        for event in &events {
            match event {
                Event::ApprovalRequested(approval) => {
                    let is_shell =
                        matches!(&approval.request, Request::Tool { name, .. } if name == "Bash");
                    assert!(!is_shell, "a rule for a tool would name a command");
                    open.push(&approval.id);
                }
                Event::ApprovalWithdrawn { id } => open.retain(|asked| *asked != id),
                _ => {}
            }
        }
        assert!(open.is_empty(), "an abort left {open:?} open");
        check(events)
    });
}
