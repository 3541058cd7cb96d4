//! Permission requests and questions.

use seats_core::{
    Answer, Approval, Choice, Control, Decision, Event, Form, Grant, Inquiry, Question, Request,
    Task, ToolCall, ToolKind,
};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};

use crate::rig::*;

fn command(line: &str) -> Approval {
    let mut approval =
        Approval::new(line, Request::Command { line: line.into(), cwd: Some("/tmp".into()) });
    approval.call = Some("call".into());
    approval
}

fn inquiry(inquiry: Inquiry) -> Approval {
    Approval::new("q", Request::Other { description: "a question".into() }).with_inquiry(inquiry)
}

fn asks(approvals: impl IntoIterator<Item = Approval>) -> Script {
    let call = begun().event(Event::ToolStarted(ToolCall::new("call", ToolKind::Command, "shell")));
    let ask = |script: Script, it| script.event(Event::ApprovalRequested(it)).await_control();
    let finished = Event::ToolFinished { id: "call".into(), output: String::new() };
    approvals.into_iter().fold(call, ask).event(finished).reply("Done.")
}

fn answers(agent: &Scripted) -> Vec<Answer> {
    let answer = |control| match control {
        Control::Respond { answer, .. } => answer,
        Control::Answer { decision, .. } => decision.into(),
        other => panic!("{other:?}"),
    };
    agent.controls().into_iter().map(answer).collect()
}

fn selected(option: &str) -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": option}})
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn the_client_is_asked_what_the_grant_does_not_settle_and_only_a_yes_allows() {
    let lines = ["make", "rm sesame-1234", "b", "b", "c", "d", "e", "f", "g"];
    let agent = agent(asks(lines.map(command)));
    let task = Task::default().with_grant(Grant::new(["make"]).unwrap()).with_secret("sesame-1234");
    let mut client = Client::of(server(&agent).task(task)).await;
    let session = client.open_with(json!({"cwd": "/tmp"})).await;
    client.begin("session/prompt", prompt(&session, "go")).await;

    let request = client.next().await;
    let call = &request["params"]["toolCall"];
    assert_eq!(call["rawInput"], json!({"command": "rm [redacted]", "cwd": "/tmp"}));
    assert_eq!(call["toolCallId"], client.updates_of("tool_call")[0]["toolCallId"]);
    client.answer(&request, selected("allow")).await;
    let mut with_reason = selected("reject");
    with_reason["_meta"] = json!({"seats": {"answer": Answer::deny("Not today.")}});
    let cancelled = json!({"outcome": {"outcome": "cancelled"}});
    for result in [selected("allow_always"), with_reason, cancelled, selected("?"), json!(true)] {
        let request = client.next().await;
        client.answer(&request, result).await;
    }
    let request = client.next().await;
    client.send(json!({"id": request["id"], "error": {"code": -32601, "message": "no"}})).await;

    assert_eq!(client.next().await["result"]["_meta"]["seats"]["denied"], json!(lines[4..]));
    let answers = answers(&agent);
    assert!(answers[..4].iter().all(|answer| answer.decision() == Decision::Allow), "{answers:?}");
    assert_eq!(answers[4], Answer::deny("Not today."));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_cancel_withdraws_an_open_request_and_its_late_answer_does_nothing() {
    let plan = inquiry(Inquiry::Plan { text: "Count them.".into() });
    let agent = agent(asks([plan])).then(begun().reply("Done."));
    let mut client = Client::of(server(&agent)).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "go")).await;
    let request = client.next().await;
    let params = &request["params"];
    assert_eq!(params["toolCall"]["content"][0]["content"]["text"], "Count them.");
    assert_eq!(params["_meta"]["seats"]["needs_a_person"], true);
    assert!(!params["options"].to_string().contains("allow_always"));

    client.notify("session/cancel", json!({"sessionId": session})).await;
    let withdrawn = client.next().await;
    assert_eq!(withdrawn["method"], "$/cancel_request");
    assert_eq!(withdrawn["params"]["requestId"], request["id"]);
    assert_eq!(client.next().await["result"]["stopReason"], "cancelled");
    client.answer(&request, selected("allow")).await;
    assert_eq!(client.say(&session, "next").await["result"]["stopReason"], "end_turn");
    assert_eq!(agent.controls(), []);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn questions_and_forms_are_elicitations_if_the_client_offers_them() {
    let mut bird = Question::new("bird", "Which bird?");
    bird.choices = vec![Choice::new("Heron", None)];
    let questions = Inquiry::Questions { questions: vec![bird] };
    let [mut fields, mut page] = [(); 2].map(|()| Form::new("docs", "Tell me."));
    fields.schema = Some(json!({"type": "object", "properties": {"age": {"type": "integer"}}}));
    page.url = Some("http://127.0.0.1:1/sign-in".into());
    let all = [questions.clone(), Inquiry::Form(fields), Inquiry::Form(page), questions.clone()];

    let heard = agent(asks(all.clone().map(inquiry)));
    let offer = json!({"elicitation": {"form": {}, "url": {}}});
    let mut client = Client::offering(server(&heard), offer).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "go")).await;
    let accept = |content| json!({"action": "accept", "content": content});
    let mut asked = Vec::new();
    let decline = json!({"action": "decline"});
    for result in
        [accept(json!({"bird": "Wren"})), accept(json!({"age": 3})), accept(json!(null)), decline]
    {
        let mut request = client.next().await;
        client.answer(&request, result).await;
        asked.push(request["params"].take());
    }
    assert_eq!(client.next().await["result"]["stopReason"], "end_turn");
    assert_eq!(asked[0]["requestedSchema"]["properties"]["bird"]["type"], "string");
    assert_eq!(asked[0]["_meta"]["seats"]["inquiry"], json!(questions));
    assert_eq!(asked[2]["url"], "http://127.0.0.1:1/sign-in");
    let form = |values| Answer::Form { values: serde_json::from_value(values).unwrap() };
    let expected = [
        Answer::replies([("bird", "Wren")]),
        form(json!({"age": 3})),
        form(json!({})),
        Answer::NoOneToAsk,
    ];
    assert_eq!(answers(&heard), expected);

    let mut client = Client::of(server(&agent(asks(all.map(inquiry))))).await;
    let session = client.open().await;
    let response = client.say(&session, "go").await;
    assert_eq!(response["result"]["_meta"]["seats"]["warnings"], json!(["question_unanswered"]));
}
