//! Several turns on one claude.

use std::fs;

use seats_core::transcript::{CallStatus, Item};
use seats_core::{Conversation, Decision, Event, Events, FailureKind, RunEvent};
use seats_testkit::Response;
use serde_json::json;

use super::{Told, WINDOW};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, until};

test_on!([claude]:
    a_later_turn_is_like_the_first,
    a_cancel_ends_background_work_and_requests,
    a_first_turn_that_hangs_leaves_a_conversation,
    every_turn_plans_first,
);

fn chat(rig: &Rig) -> Conversation {
    Conversation::new(rig.cli.adapter(&rig.home, &rig.options)).policy(rig.policy.clone())
}

async fn reported(events: &mut Events<RunEvent>, is_awaited: impl Fn(&Event) -> bool) {
    while !matches!(events.recv().await.unwrap(), RunEvent::Worker(event) if is_awaited(&event)) {}
}

async fn a_later_turn_is_like_the_first(cli: Cli) {
    let verdict = json!({"ok": false, "impossible": true, "reason": "there are no tests"});
    let rig = Rig::scripted(cli, move |request| match request.is_stop_check() {
        true => Response::reply(verdict.to_string()),
        false => Response::reply(request.prompt()).usage(100, 7),
    });
    let rig = rig.await.with_home(|home| home.with_hook("SessionStart", "echo >>starts"));
    let chat = chat(&rig);
    let say = async |prompt| Ran::of(chat.turn(rig.task(prompt))).await;

    let (first, second) = (say("one").await, say("two").await);
    second.assert_reply("two");
    let (usage, model) = (second.record.usage, &second.record.model);
    assert_eq!((usage.input_tokens, usage.turns), (Some(100), Some(1)));
    assert!(usage.cost_usd > Some(0.0) && model.is_some() && *model == first.record.model);
    assert!((usage.cost_usd.unwrap() - first.record.usage.cost_usd.unwrap()).abs() < 1e-9);
    assert!(say("/context").await.record.reply.unwrap().contains("Context"));
    say("/goal all tests pass").await.assert_failure(FailureKind::Blocked);
    assert_eq!(fs::read(rig.path("starts")).unwrap().len(), 1);

    for prompt in ["three", "/clear"] {
        let literal = Ran::of(chat.turn(rig.task(prompt).with_literal_prompt())).await;
        literal.assert_reply(prompt);
        assert!(literal.record.stays_warm);
    }
    chat.close().await;
}

async fn a_cancel_ends_background_work_and_requests(cli: Cli) {
    let rig =
        Rig::scripted(cli, |request| match (request.prompt(), request.tool_results().len()) {
            ("Far", _) => Response::hang(),
            (PROMPT | "idle", 0) => {
                let command = "echo $$ >pid.new; mv pid.new pid; exec tail -f /dev/null";
                Response::new().tool("Bash", json!({"command": command, "run_in_background": true}))
            }
            (PROMPT, 1) => {
                Response::new().tool("Agent", json!({"description": "Look", "prompt": "Far"}))
            }
            (PROMPT, _) => Response::new().shell_needing_approval("touch made"),
            _ => Response::reply(DONE),
        });
    let rig = rig.await.with_home(|home| home.asking_for_approval());
    let chat = chat(&rig);

    // The first is cancelled at a request, and the second once only its command is left.
    for prompt in [PROMPT, "idle"] {
        let mut run = chat.turn(rig.task(prompt));
        let (handle, mut requests) = (run.handle(), run.requests());
        let mut events = handle.events();
        let cancel = async {
            let mut unanswered = None;
            if prompt == PROMPT {
                unanswered = requests.recv().await;
            } else {
                reported(&mut events, |event| matches!(event, Event::Interim { .. })).await;
            }
            until("the command runs", || rig.path("pid").exists()).await;
            handle.cancel();
            unanswered
        };
        let (told, _) = tokio::join!(Told::of(run), cancel);
        assert!(told.ran.record.stays_warm, "{told:#?}");
        assert_eq!(told.calls()[0].1.status, CallStatus::Interrupted);
        let pid = fs::read_to_string(rig.path("pid")).unwrap();
        let is_alive =
            || fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|it| !it.is_empty());
        until("the command is gone", || !is_alive()).await;
        fs::remove_file(rig.path("pid")).unwrap();

        let next = Told::of(chat.turn(rig.task("next"))).await;
        next.ran.assert_reply(DONE);
        assert!(next.ran.record.stays_warm && all!(next, Item::Message(it) => it).len() == 1);
    }
    assert!(!rig.path("made").exists());
    chat.close().await;
}

async fn a_first_turn_that_hangs_leaves_a_conversation(cli: Cli) {
    let rig = Rig::scripted(cli, |request| match request.prompt().ends_with("next") {
        true => Response::reply(DONE),
        false => Response::hang(),
    });
    let rig = rig.await.with_policy(|policy| policy.stall(WINDOW));
    for (is_cancelled, is_warm) in [(true, true), (true, false), (false, false)] {
        let chat = chat(&rig);
        let run = chat.turn(rig.task(PROMPT));
        let (handle, mut events) = (run.handle(), run.handle().events());
        let cancel = async {
            reported(&mut events, |event| *event == Event::TurnStarted).await;
            if is_cancelled {
                handle.cancel();
            }
        };
        let (first, ()) = tokio::join!(Ran::of(run), cancel);
        first.assert_failure(if is_cancelled {
            FailureKind::Cancelled
        } else {
            FailureKind::Stuck
        });
        assert_eq!(first.record.stays_warm, is_cancelled);
        if !is_warm {
            chat.close().await;
        }
        let next = Ran::of(chat.turn(rig.task("next"))).await;
        next.assert_reply(DONE);
        assert_eq!(next.conversation(), first.conversation());
        chat.close().await;
    }
}

async fn every_turn_plans_first(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().propose_plan("Paint it.")).await;
    let chat = chat(&rig);
    for _ in 0..2 {
        let run = chat.turn(rig.task(PROMPT).planning_first());
        let told = Told::of(run.approver(|_| async { Decision::Allow })).await;
        assert_eq!(all!(told, Item::Plan(plan) => plan.text.as_deref()), [Some("Paint it.")]);
        assert!(told.ran.record.stays_warm);
    }
    chat.close().await;
}
