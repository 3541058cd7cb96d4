//! The panes here are cut from real ones.

use seats_core::{Approval, Decision, Event, FailureKind, Request, Task};
use serde_json::json;

use super::Tui;
use super::approval::Approvals;
use super::pending::PendingCall;
use super::rollout::{Rollout, Source};
use super::screen::{is_all_of, queued_messages, retry, thread_in_title, view};
use super::status::Status;
use crate::codec::Output;
use crate::codex::Codex;
use crate::tmux::interface::{AnswerStep, Interface, View};
use crate::tmux::screen::Screen;

/// `▏` marks the cursor, which is otherwise on the last row.
fn pane(title: &str, text: &str) -> Screen {
    let last = text.lines().count() - 1;
    let cursor = text.lines().zip(0..).find_map(|(row, y)| Some((row.split_once('▏')?.0, y)));
    let (before, cursor_y) = cursor.unwrap_or(("", last));
    let rows = text.lines().map(|row| row.replace('▏', "")).collect();
    let (cursor_x, is_dim_at_cursor) = (before.chars().count(), text.contains(EMPTY));
    Screen { rows, cursor_x, cursor_y, is_dim_at_cursor, title: title.into(), ..Screen::default() }
}

fn boxed(above: &str, inside: &str) -> Screen {
    pane("", &format!("{above}\n\n────────\n{inside}\n────────\n  GPT-5.5 default · /srv/repo"))
}

const EMPTY: &str = "› ▏Ask Codex to do anything";

fn asking(body: &str) -> Screen {
    let text = format!(
        "› Do the work.

{body}

› 1. Yes, proceed (y)
  2. Yes, and don't ask again for commands that start with `touch` (p)
  3. No, and tell Codex what to do differently (esc)

  Press enter to confirm or esc to cancel"
    );
    pane("[ ! ] Action Required | 01a2ab92-d861-71c0-a770-27f1e...", &text)
}

fn asking_to_run(shown: &str) -> Screen {
    asking(&format!(
        "  Would you like to run the following command?

  Environment: local

  Reason: May I?

  $ {shown}"
    ))
}

fn call(name: &str, input: String) -> PendingCall {
    PendingCall { id: input.clone(), name: name.into(), input, cwd: "/srv/repo".into() }
}

fn command(line: &str) -> PendingCall {
    call("exec_command", json!({"cmd": line}).to_string())
}

fn watch(approvals: &mut Approvals, screen: &Screen, calls: &[PendingCall]) -> Vec<Event> {
    let mut out = Output::default();
    (0..20).for_each(|_| approvals.observe(screen, calls, &mut out));
    std::iter::from_fn(|| out.next_event()).collect()
}

#[track_caller]
fn request(screen: &Screen, calls: &[PendingCall]) -> Request {
    match &watch(&mut Approvals::default(), screen, calls)[..] {
        [Event::ApprovalRequested(approval)] => approval.request.clone(),
        events => panic!("{events:?}"),
    }
}

fn to_run(line: &str) -> Request {
    Request::Command { line: line.into(), cwd: Some("/srv/repo".into()) }
}

#[test]
fn the_box_is_empty_or_holds_text_or_is_left_alone() {
    let seen = |inside| view(&boxed("› an earlier prompt", inside));
    assert_eq!(seen(EMPTY), View::Input(String::new()));
    assert_eq!(seen("› half a\n  thought▏"), View::Input("half a\n  thought".into()));
    assert_eq!(seen("› ▏a draft"), View::Input("a draft".into()));
    assert_eq!(seen("› Ask Codex▏"), View::Unknown);
    assert_eq!(seen("! ls▏"), View::Unknown);
}

/// As codex 0.177.3 draws it in tmux 3.2a, and codex 0.162.1 in any tmux.
#[test]
fn a_box_without_rules_is_found_and_a_menu_is_not_taken_for_one() {
    let seen = |inside: &str| {
        let footer = "  GPT-6.3-Astra default · /srv/repo\n  ← for agents";
        view(&pane("", &format!("› an earlier prompt\n\n• Done.\n\n{inside}\n\n{footer}\n\n")))
    };
    assert_eq!(seen(EMPTY), View::Input(String::new()));
    assert_eq!(seen("›  1. One\n\n  Two ▏"), View::Input("1. One\n\n  Two".into()));
    assert_eq!(seen("› half▏\n\n  a thought"), View::Input("half\n\n  a thought".into()));
    assert_eq!(seen("! ls▏"), View::Unknown);
    for menu in ["› 1. Yes▏\n  2. No", "  1. Yes\n› 2. No▏", "  Sure?▏\n\n› 1. Yes\n  2. No"]
    {
        assert_eq!(seen(menu), View::Dialog("a menu".into()), "{menu}");
    }
}

/// The key that sets a draft aside would quit this codex, whose box is really empty.
#[test]
fn a_warning_printed_over_the_empty_box_is_not_a_draft() {
    let home = tempfile::tempdir().unwrap();
    let settled_view = |inside: &str, footer: &str| {
        let text = format!("────────\n{inside}\n────────\n{footer}");
        let screen = pane("01a2aed9-3c37-7600-a951-7ccf0...", &text);
        let mut tui = Tui::new(&Codex::new().env("CODEX_HOME", home.path()), &Task::new("work"));
        (0..5).for_each(|_| tui.observe(&screen, &mut Output::default()));
        tui.view(&screen)
    };
    let warning = "› ▏state db backfill is running at /home/user/.codex; \
        waiting up to 30s before retrying startup initialization";
    assert_eq!(settled_view(warning, "  ? for shortcuts"), View::Unknown);
    assert_eq!(settled_view(warning, "  ← for agents · ? for shortcuts"), View::Unknown);
    assert_eq!(settled_view(EMPTY, "  ? for shortcuts"), View::Input(String::new()));
    for footer in ["  GPT-5.5 default · /srv/repo", "  tab to queue message"] {
        let draft = settled_view("› ▏type ? for shortcuts", footer);
        assert_eq!(draft, View::Input("type ? for shortcuts".into()));
    }
}

#[test]
fn our_text_is_told_from_a_part_of_it_and_from_a_draft() {
    assert!(is_all_of("carry\n  on", "carry on"));
    assert!(!is_all_of("on", "carry on"));
    assert!(!is_all_of("my draft carry on", "carry on"));
    assert!(is_all_of("y    ↑\n  end", "x\ny\nend"));
    assert!(is_all_of("[Pasted Content 2402 chars]", &"é".repeat(2400)));
    assert!(!is_all_of("[Pasted Content 1200 chars]", &"é".repeat(2400)));
}

#[test]
fn a_dialog_is_named_unless_the_model_only_quotes_it() {
    let trust = "  Trust this folder? Codex can read, edit, and run files here

› 1. Trust and continue
  2. Back to Agent Command Center

  enter continue · esc back · ^c quit";
    assert_eq!(view(&pane("host", trust)), View::FirstRun("Trust this folder?".into()));
    assert_eq!(view(&boxed(trust, EMPTY)), View::Input(String::new()));
    assert_eq!(view(&asking_to_run("ls")), View::Dialog("an approval".into()));
}

#[test]
fn the_title_gives_the_thread() {
    let id = "01a2ab92-d861-71c0-a770-27f1e";
    assert_eq!(thread_in_title(&pane(&format!("⠇ {id}..."), " ")), Some(id));
    assert_eq!(thread_in_title(&pane("a-host-with-a-rather-long-name", " ")), None);
}

#[test]
fn a_retry_and_a_queue_are_read_above_the_box() {
    let screen = boxed(
        "◦ Reconnecting... 4/5 (1s • esc to interrupt)
  └ Unexpected status 401 Unauthorized: The mock rejects
    this key.

• Messages to be submitted after next tool call (press esc to interrupt and send immediately)
  ↳ typed while working",
        EMPTY,
    );
    let notice =
        "Reconnecting... 4/5 Unexpected status 401 Unauthorized: The mock rejects this key.";
    assert_eq!(retry(&screen).as_deref(), Some(notice));
    assert_eq!(queued_messages(&screen), 1);
}

#[test]
fn the_screen_only_picks_the_call() {
    let calls = [command("touch a"), command("touch  'b c'"), command("echo 1\necho 2")];
    assert_eq!(request(&asking_to_run("touch  'b\n  c'"), &calls), to_run("touch  'b c'"));
    let cut = asking_to_run("echo 1\n  [… 66 lines] ^a view all");
    assert_eq!(request(&cut, &calls), to_run("echo 1\necho 2"));

    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: /etc/b\n*** End Patch";
    let edit =
        asking("  Would you like to make the following edits?\n\n  Destination: /srv/repo/a");
    let paths = vec!["/srv/repo/a".into(), "/etc/b".into()];
    assert_eq!(request(&edit, &[call("apply_patch", patch.into())]), Request::Write { paths });
}

#[test]
fn a_request_in_doubt_is_one_that_no_rule_grants() {
    let other_shell = call("exec_command", json!({"cmd": "ls", "shell": "./x"}).to_string());
    for (shown, calls) in [
        ("ls", vec![]),
        ("ls x", vec![command("ls x"), command("ls\nx")]),
        ("rm x\n\n  $ ls", vec![command("ls")]),
        ("ls", vec![command("ls"), call("exec", "await run()".into())]),
        ("ls", vec![other_shell]),
    ] {
        let request = request(&asking_to_run(shown), &calls);
        assert!(matches!(request, Request::Other { .. }), "{shown}: {request:?}");
    }
}

#[test]
fn an_answer_goes_once_and_to_its_own_dialog_only() {
    let (mut approvals, calls) = (Approvals::default(), [command("ls"), command("rm x")]);
    let (first, second) = (asking_to_run("ls"), asking_to_run("rm x"));
    watch(&mut approvals, &first, &calls);

    // A person answers the first, and codex shows the second at once.
    assert_eq!(approvals.answer("1", Decision::Allow, &second), AnswerStep::NotYet);
    let asked = Event::ApprovalRequested(Approval::new("2", to_run("rm x")));
    let withdrawn = Event::ApprovalWithdrawn { id: "1".into() };
    assert_eq!(watch(&mut approvals, &second, &calls), [withdrawn, asked]);
    assert_eq!(approvals.answer("1", Decision::Allow, &second), AnswerStep::Done);

    assert_eq!(approvals.answer("2", Decision::Allow, &second), AnswerStep::Press(&["y"]));
    assert_eq!(approvals.answer("2", Decision::Allow, &second), AnswerStep::Done);
    assert_eq!(watch(&mut approvals, &second, &[]), []);
}

/// As codex 0.142.5 records and shows a turn whose second request is refused.
#[test]
fn an_old_rollout_leaves_the_failure_to_the_screen() {
    let tokens = json!({"input_tokens": 100, "output_tokens": 10});
    let info = json!({"total_token_usage": tokens, "last_token_usage": tokens});
    let (mut rollout, mut source, mut out) =
        (Rollout::default(), Source::default(), Output::default());
    for payload in [
        json!({"type": "task_started"}),
        json!({"type": "user_message", "message": "Do the work."}),
        json!({"type": "token_count", "info": info}),
        json!({"type": "token_count", "info": info}),
        json!({"type": "task_complete", "last_agent_message": null}),
    ] {
        let line = json!({"type": "event_msg", "payload": payload}).to_string();
        rollout.line(&line, &mut source, &mut out);
    }
    for last_entry in ["• Ran true", "■ unexpected status 401\nUnauthorized"] {
        let screen = pane("", &format!("{last_entry}\n\n{EMPTY}\n\n  gpt-5.5 default"));
        rollout.settle(&Status::on(&screen), false, &mut out);
    }

    let events = Vec::from_iter(std::iter::from_fn(|| out.next_event()));
    let [Event::TurnStarted, Event::Usage(usage), Event::Failed(failure)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(usage.input_tokens, Some(100));
    assert_eq!(failure.kind(), FailureKind::NotAuthenticated);
    assert_eq!(failure.detail(), "unexpected status 401 Unauthorized");
}
