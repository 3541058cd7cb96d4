//! codex's screen, and the rollout and scripts that say what its dialogs are about.

use seats_core::{Decision, Request};
use seats_fuzz::Fuzzer;

use super::pending::PendingCall;
use super::rollout::Source;
use super::script::sole_call;
use super::*;
use crate::codec::fuzz::{check, events, recorded};
use crate::tmux::pane::fuzz::{self as pane, CODEX, answers};

fn call(name: &str, input: &str) -> PendingCall {
    PendingCall {
        id: input.into(),
        name: name.into(),
        input: input.into(),
        cwd: "/srv/repo".into(),
    }
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A rule may grant only what the screen shows, and no key is pressed outside a dialog.
fn check_approvals(seen: &Screen, calls: &[PendingCall], out: &mut Output) {
    let (mut approvals, mut asked) = (Approvals::default(), Output::default());
    (0..12).for_each(|_| approvals.observe(seen, calls, &mut asked));
    let asked = events(&mut asked);
    let approval = match &asked[..] {
        [] => return assert_eq!(approvals.answer("1", Decision::Allow, seen), AnswerStep::Done),
        [Event::ApprovalRequested(approval)] => approval,
        _ => panic!("one dialog gave {asked:?}"),
    };
    assert!(seen.title.contains("Action Required"));
    let shown = without_whitespace(&seen.text());
    match &approval.request {
        Request::Command { line, .. } => {
            assert!(
                shown.contains(&format!("${}", without_whitespace(line))) || shown.contains("[…")
            );
        }
        Request::Write { paths } => assert!(!paths.is_empty() && shown.contains("Destination:")),
        request => assert!(matches!(request, Request::Other { .. })),
    }
    assert_ne!(approvals.answer(&approval.id, Decision::Deny, seen), AnswerStep::Press(&["y"]));
    asked.into_iter().for_each(|event| out.emit(event));
}

#[test]
fn the_screen_grants_nothing_that_it_does_not_show() {
    let commands = [r#"{"cmd":"touch 'a  b'"}"#, r#"{"cmd":"rm -r src"}"#];
    let commands = commands.map(|input| call("exec_command", input));
    let patch = [call("apply_patch", "*** Begin Patch\n*** Add File: ../home/notes.txt\n+x")];
    let fuzzer = Fuzzer::new("codex screen", answers(CODEX))
        .words_quoted_in(include_str!("screen.rs"))
        .words_quoted_in(include_str!("status.rs"))
        .words_quoted_in(include_str!("approval.rs"));
    fuzzer.run_text(150, |answer, _| {
        let Some(seen) = pane::screen(answer) else { return false };
        let (view, mut out) = (screen::view(&seen), Output::default());
        if let View::Input(typed) = &view {
            assert!(!seen.title.starts_with("[ ! ] Action Required"));
            assert!(!screen::is_all_of(typed, "No screen has 八"), "{typed:?}");
        }
        assert!(screen::queued_messages(&seen) <= seen.rows.len());
        assert!(screen::thread_in_title(&seen).is_none_or(|id| !id.contains(['/', '.'])));

        out.emit(Event::TurnStarted);
        Rollout::default().settle(&Status::on(&seen), false, &mut out);
        if let Some(notice) = screen::retry(&seen) {
            out.emit(failure::retry_on_screen(notice));
        }
        check_approvals(&seen, &commands, &mut out);
        check_approvals(&seen, &patch, &mut out);
        check(events(&mut out));
        view != View::Unknown
    });
}

#[test]
fn a_rollout_makes_a_turn_that_ends() {
    let dialogs = answers(CODEX).filter_map(|answer| pane::screen(&answer));
    let dialogs: Vec<_> = dialogs.filter(screen::needs_action).collect();
    let fuzzer = Fuzzer::new("codex rollout", recorded("panes/codex", "jsonl"))
        .words_quoted_in(include_str!("rollout.rs"))
        .words_quoted_in(include_str!("../meanings.rs"))
        .words_quoted_in(include_str!("../raw.rs"))
        .words_quoted_in(include_str!("../calls.rs"))
        .words_quoted_in(include_str!("../failure.rs"));
    fuzzer.run_text(150, |text, rng| {
        let (mut rollout, mut out) = (Rollout::default(), Output::default());
        let (mut main, mut subagents) = (Source::default(), Vec::new());
        for line in text.lines() {
            let source = subagents.last_mut().filter(|_| rng.bool()).unwrap_or(&mut main);
            rollout.line(line, source, &mut out);
            subagents.extend(rollout.take_spawned().into_iter().map(Source::subagent));
            rollout.settle(&Status::default(), rng.u8(..8) == 0, &mut out);
            let calls = rollout.pending_calls();
            assert!(calls.len() <= 256);
            if !calls.is_empty() && rng.u8(..8) == 0 {
                check_approvals(rng.choice(&dialogs).unwrap(), calls, &mut out);
            }
        }
        let events = events(&mut out);
        let count = |is_it: fn(&Event) -> bool| events.iter().filter(|event| is_it(event)).count();
        let endings = count(|event| matches!(event, Event::Finished { .. } | Event::Failed(_)));
        assert!(endings <= count(|event| *event == Event::TurnStarted));
        check(events)
    });
}

#[test]
fn a_script_is_read_only_if_it_is_one_literal_call() {
    let scripts = [
        r#"text(await tools.exec_command({cmd: "ls", "workdir": "src", n: [1, {"a": 2}]}))"#,
        "const r = await tools.exec_command({\"cmd\": \"ls\",});\ntext(JSON.stringify(r.output))",
        r#"await tools.apply_patch("*** Begin Patch\n");"#,
    ];
    let words =
        ["other()", "other;", "await tools.", "tools.other", "`${other}`", "//", "/*", "..."];
    let fuzzer = Fuzzer::new("codex scripts", scripts).words(words);
    fuzzer.words_quoted_in(include_str!("script.rs")).run_text(2000, |script, _| {
        let Some((name, _)) = sole_call(script) else { return false };
        assert!(name.chars().all(|c| c.is_alphanumeric() || c == '_'), "{name:?} is no name");
        for more in [format!("other(); {script}"), format!("{script}; await tools.other({{}})")] {
            assert_eq!(sole_call(&more), None);
        }
        true
    });
}
