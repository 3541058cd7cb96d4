//! Plan mode.

use std::future::ready;

use seats_core::{Answer, Approval, Decision, Effort, Inquiry};
use seats_testkit::{ProviderError, ProviderRequest, Response};
use serde_json::json;

use super::items::{Model, Transcribed};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, until};

test_on!([codex]:
    a_plan_is_sent_back_and_then_carried_out,
    a_message_supersedes_the_plan,
    a_refused_plan_is_the_reply_and_binds_no_later_run,
    a_retry_goes_on_in_the_mode_that_it_was_in,
);

fn proposal(plan: &str) -> Response {
    Response::reply(format!("Here.\n<proposed_plan>\n{plan}\n</proposed_plan>"))
}

fn is_planning(request: &ProviderRequest) -> bool {
    let body = request.body().to_string();
    body.rsplit_once("<collaboration_mode># ").is_some_and(|(_, mode)| mode.starts_with("Plan"))
}

async fn a_plan_is_sent_back_and_then_carried_out(cli: Cli) {
    Model::each(async |model| {
        let responses = [proposal("Rush."), proposal("Test."), Response::reply("{}")];
        let rig = model.of(Rig::new(cli, responses).await);
        let task = rig.task(PROMPT).planning_first().with_effort(Effort::High);
        let run = rig.prepare(task.with_schema(json!({"type": "object"})));
        let run = run.answerer(|approval: Approval| {
            let is_good = approval.inquiry == Some(Inquiry::Plan { text: "Test.".into() });
            ready(if is_good { Answer::Allow } else { Answer::deny("Add tests.") })
        });
        let seen = Transcribed::of(run).await;

        seen.ran.assert_reply("{}");
        let plans: Vec<_> = seen.stored("plan").iter().map(|plan| plan["text"].clone()).collect();
        assert_eq!(plans, ["Rush.", "Test."]);
        let sent = rig.provider.requests();
        assert_eq!(sent.iter().map(is_planning).collect::<Vec<_>>(), [true, true, false]);
        assert!(sent[1].prompt().contains("Add tests."));
        for request in sent {
            assert_eq!(request.body()["reasoning"]["effort"], "high");
            assert_eq!(request.body()["text"]["format"].is_null(), is_planning(&request));
        }
    })
    .await;
}

async fn a_message_supersedes_the_plan(cli: Cli) {
    let rig = Rig::new(cli, [proposal("Rush."), proposal("Test."), Response::reply(DONE)]).await;
    let mut run = rig.prepare(rig.task(PROMPT).planning_first());
    let (handle, mut requests) = (run.handle(), run.requests());
    let answer = async {
        let first = requests.recv().await.unwrap();
        handle.nudge("Add tests.").await.unwrap();
        until("the first plan is withdrawn", || first.is_withdrawn()).await;
        assert!(requests.recv().await.unwrap().respond(Answer::Allow));
    };
    tokio::join!(Ran::of(run), answer).0.assert_reply(DONE);
    assert!(!is_planning(&rig.last_request()));
}

async fn a_refused_plan_is_the_reply_and_binds_no_later_run(cli: Cli) {
    let rig = Rig::new(cli, [proposal("Rush."), Response::reply(DONE)]).await;
    let first = rig.run_task(rig.task(PROMPT).planning_first()).await;
    first.assert_reply("Rush.");
    let later = rig.task(PROMPT).resuming(first.conversation());
    for task in [later.clone().forking(), later] {
        rig.run_task(task).await.assert_reply(DONE);
        assert!(!is_planning(&rig.last_request()));
    }
}

async fn a_retry_goes_on_in_the_mode_that_it_was_in(cli: Cli) {
    let outage = || Response::new().text("Hm.").then_error(ProviderError::Overloaded);
    let rig = Rig::new(cli, [outage(), proposal("Test."), outage(), Response::reply(DONE)]).await;
    let rig =
        rig.with_policy(|policy| policy.retries(2).backoff(std::time::Duration::from_millis(10)));
    let run = rig.prepare(rig.task(PROMPT).planning_first()).approver(|_| ready(Decision::Allow));
    Ran::of(run).await.assert_reply(DONE);
    let modes: Vec<_> = rig.provider.requests().iter().map(is_planning).collect();
    assert_eq!(modes, [true, true, false, false]);
}
