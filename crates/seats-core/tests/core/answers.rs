//! Answers that say more than yes or no, and the host's own tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::StreamExt;
use seats_core::{
    Answer, Approval, Capability, Control, Decision, Event, Form, HostTool, Inquiry, Question,
    Request, Run, Task, ToolKind, Warning,
};
use seats_testkit::{Script, Scripted};
use serde_json::json;

use crate::support::*;

fn asking(approvals: impl IntoIterator<Item = Approval>) -> Scripted {
    let ask = |script: Script, each| script.event(Event::ApprovalRequested(each)).await_control();
    let script = approvals.into_iter().fold(turn(), ask).event(done());
    Scripted::new(script).with_capabilities([Capability::Answers])
}

fn inquiry(inquiry: Inquiry) -> Approval {
    Approval::new("a", Request::Other { description: "an inquiry".into() }).with_inquiry(inquiry)
}

fn question() -> Approval {
    inquiry(Inquiry::Questions { questions: vec![Question::new("q", "Which colour?")] })
}

fn responses(agent: &Scripted) -> Vec<Answer> {
    let answer = |control| match control {
        Control::Respond { answer, .. } => answer,
        Control::Answer { decision, .. } => decision.into(),
        other => panic!("{other:?}"),
    };
    agent.controls().into_iter().map(answer).collect()
}

#[tokio::test(start_paused = true)]
async fn an_answer_reaches_the_worker_if_it_fits_and_otherwise_refuses() {
    let (run_it, form) =
        (Approval::new("a", command("ls")), inquiry(Inquiry::Form(Form::new("s", "?"))));
    let plan = inquiry(Inquiry::Plan { text: "1. Go".into() });
    let (replies, values) =
        (Answer::replies([("q", "red")]), Answer::Form { values: Default::default() });
    let no = Answer::from(Decision::Deny);
    // The request, the answer, what the worker gets instead, and whether that warns.
    for (approval, given, instead, warns) in [
        (question(), replies.clone(), None, false),
        (form.clone(), values.clone(), None, false),
        (plan.clone(), Answer::Allow, None, false),
        (plan.clone(), Answer::deny("shorter"), None, false),
        (run_it.clone(), Answer::allow_command("ls -l"), None, false),
        (question(), Answer::deny("ask later"), None, true),
        (question(), Answer::Allow, Some(Answer::NoOneToAsk), true),
        (form, replies.clone(), Some(Answer::NoOneToAsk), true),
        (run_it, replies, Some(no.clone()), false),
        (plan, Answer::allow_command("ls"), Some(no), true),
    ] {
        let (agent, expected) = (asking([approval]), instead.unwrap_or(given.clone()));
        let record =
            run(&agent).answerer(move |_| std::future::ready(given.clone())).supervise().await;
        let is_refusal = matches!(expected, Answer::Deny { .. } | Answer::NoOneToAsk);
        assert_eq!(record.warnings == [Warning::QuestionUnanswered], warns, "{expected:?}");
        assert_eq!(record.denied.len(), usize::from(is_refusal), "{expected:?}");
        assert_eq!(responses(&agent), [expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_says_only_yes_or_no_is_not_asked_a_question() {
    let agent = asking([question()]);
    let record = run(&agent).approver(|_| std::future::pending()).supervise().await;
    assert_eq!((end(&record), record.warnings), (("ok", 0), vec![Warning::QuestionUnanswered]));
    assert_eq!(responses(&agent), [Answer::NoOneToAsk]);
    assert!(!agent.attempts()[0].has_answerer);
}

#[tokio::test(start_paused = true)]
async fn questions_can_be_taken_from_a_stream() {
    let agent = asking([question()]);
    let mut run = run(&agent);
    let mut requests = run.requests();
    let reply = async { requests.recv().await.unwrap().respond(Answer::replies([("q", "red")])) };
    assert!(tokio::join!(run.supervise(), reply).1);
    assert_eq!(responses(&agent), [Answer::replies([("q", "red")])]);
    assert!(agent.attempts()[0].has_answerer);
}

/// On the real clock, and on several threads.
#[tokio::test(flavor = "multi_thread")]
async fn requests_that_come_together_reach_the_host_in_order() {
    let ids: Vec<_> = (0..60).map(|id| id.to_string()).collect();
    let mut run = run(&Scripted::new(turn().events(ids.iter().map(|id| ask(id, "ls"))).hang()));
    let asked = run.requests().take(ids.len()).map(|request| request.approval().id.clone());
    tokio::select! {
        record = run.supervise() => panic!("{record:?}"),
        asked = asked.collect::<Vec<_>>() => assert_eq!(asked, ids),
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_takes_only_yes_or_no_never_runs_a_call_that_was_changed() {
    let agent = asking([Approval::new("a", command("rm -r /"))]).with_capabilities([]);
    let record = run(&agent).answerer(|_| async { Answer::allow_command("ls") }).supervise().await;
    assert_eq!(agent.controls(), [Control::Answer { id: "a".into(), decision: Decision::Deny }]);
    assert_eq!(record.denied, ["rm -r /"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_like_of_what_was_allowed_for_the_conversation_goes_unasked() {
    let write = |paths: &[&str]| Request::Write { paths: paths.iter().map(Into::into).collect() };
    let tool = |input: &str| Request::Tool { name: "fetch".into(), input: input.into() };
    let requests = [
        ("asked", command("ls")),
        ("known", command("ls")),
        ("asked", command("ls; rm x")),
        ("asked", write(&["a", "b"])),
        ("known", write(&["b"])),
        ("asked", write(&["b", "c"])),
        ("asked", write(&[])),
        ("asked", tool("1")),
        ("known", tool("2")),
    ];
    let personal = Approval::new("asked", tool("3")).needing_a_person(true);
    let agent = asking(requests.map(|(id, r)| Approval::new(id, r)).into_iter().chain([personal]));
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&asked);
    let answerer = move |approval: Approval| {
        assert_eq!(approval.id, "asked");
        counter.fetch_add(1, Relaxed);
        async { Answer::AllowForConversation }
    };
    let record = run(&agent).answerer(answerer).supervise().await;
    assert_eq!((asked.load(Relaxed), record.denied.len()), (7, 0));
    assert_eq!(responses(&agent), vec![Answer::Allow; 10]);
}

fn with_tool(script: Script, alive: &Arc<()>) -> (Scripted, Run<'static>) {
    let alive = Arc::downgrade(alive);
    let tool = HostTool::new("add", "Adds one", json!({"type": "object"}), move |input| {
        let alive = alive.upgrade();
        async move {
            let _alive = alive;
            match input["n"].as_i64().expect("the host's bug") {
                0 => std::future::pending().await,
                ..0 => Err("negative".to_owned()),
                n => Ok((n + 1).to_string()),
            }
        }
    });
    let agent = Scripted::new(script).with_capabilities([Capability::HostTools]);
    (agent.clone(), Run::new(agent, Task::new("go").with_tool(tool)).policy(policy()))
}

fn call(name: &str, n: impl Into<serde_json::Value>) -> Event {
    Event::HostToolCalled { id: "h".into(), name: name.into(), input: json!({"n": n.into()}) }
}

#[tokio::test(start_paused = true)]
async fn a_host_tool_gives_its_result_or_its_failure() {
    let calls = [call("add", 1), call("add", -1), call("add", "x"), call("other", 1)];
    let script = calls.into_iter().fold(turn(), |script, call| script.event(call).await_control());
    let (agent, run) = with_tool(script.event(done()), &Arc::new(()));
    assert_eq!(end(&run.supervise().await), ("ok", 0));

    let results = [Ok("2"), Err("negative"), Err("the tool crashed"), Err("there is no such tool")];
    let returned = results.map(|result| Control::HostToolReturned {
        id: "h".into(),
        result: result.map(Into::into).map_err(Into::into),
    });
    assert_eq!(agent.controls(), returned);
}

#[tokio::test(start_paused = true)]
async fn a_host_tool_that_hangs_has_the_tool_window_and_is_dropped() {
    let alive = Arc::new(());
    let (_, run) = with_tool(calling(ToolKind::Other).event(call("add", 0)).hang(), &alive);
    assert_eq!(end(&run.supervise().await), ("stuck", TOOL));
    tokio::task::yield_now().await;
    assert_eq!(Arc::strong_count(&alive), 1);
}
