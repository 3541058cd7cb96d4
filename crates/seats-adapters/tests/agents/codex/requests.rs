//! What a request tells the host, and what each kind of answer tells the model.

use std::future::ready;
use std::time::Duration;

use seats_core::transcript::CallStatus;
use seats_core::{Answer, Approval, Inquiry, McpServerSpec, Request};
use seats_testkit::{ProviderRequest, Response};
use serde_json::{Map, json};

use super::assert_warnings;
use super::items::{Model, Transcribed};
use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Rig, until};

test_on!([codex]:
    a_reason_and_a_changed_input_reach_the_next_response,
    a_question_gets_its_reply,
    a_question_in_passing_holds_the_run_open,
    a_server_has_its_call_approved_and_its_form_filled,
);

async fn a_reason_and_a_changed_input_reach_the_next_response(cli: Cli) {
    Model::each(async |model| {
        let responses = [
            Response::new().shell_needing_approval("touch 'a b'").in_code_mode(),
            Response::new().write_file("../outside", "hi\n").in_code_mode(),
            Response::reply(DONE),
        ];
        let rig = model.of(Rig::new(cli, responses).await).with_home(|it| it.asking_for_approval());
        let run = rig.prepare(rig.task(PROMPT)).answerer(|approval: Approval| {
            ready(match approval.request {
                Request::Command { .. } => Answer::allow_command("touch other"),
                _ => Answer::deny("Not there."),
            })
        });
        let seen = Transcribed::of(run).await;

        seen.ran.assert_reply(DONE);
        let sent = rig.provider.requests();
        assert!(sent[1].mentions("touch other") && sent[2].mentions("Not there."));
        assert!(!rig.path("a b").exists() && !rig.path("../outside").exists());
        assert_eq!(seen.statuses(), [CallStatus::Denied, CallStatus::Denied]);
        let [command, write] = seen.requests()[..] else { panic!("{:#?}", seen.items) };
        assert_eq!(command.input, Some(json!({"command": "touch 'a b'"})));
        assert_eq!(command.call.as_ref(), Some(&seen.calls()[0].0.id));
        assert!(command.reason.is_some());
        assert!(write.changes[0].diff.ends_with("outside\n@@ -0,0 +1 @@\n+hi\n"), "{write:?}");
    })
    .await;
}

/// Picks the last choice of each question.
fn choose(approval: &Approval) -> Answer {
    let Some(Inquiry::Questions { questions }) = &approval.inquiry else { panic!("{approval:?}") };
    Answer::replies(questions.iter().map(|it| (&it.id, &it.choices.last().unwrap().label)))
}

async fn a_question_gets_its_reply(cli: Cli) {
    Model::each(async |model| {
        let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "Paint"}));
        let question =
            json!({"id": "q", "header": "Paint", "question": "Which?", "options": options});
        let ask = Response::new().tool("request_user_input", json!({"questions": [question]}));
        let rig = model.of(Rig::calling(cli, ask).await);
        let run = rig.prepare(rig.task(PROMPT)).answerer(|approval| ready(choose(&approval)));
        let seen = Transcribed::of(run).await;

        assert_warnings(&seen.ran, &[]);
        assert_eq!(
            rig.last_request().tool_results(),
            [r#"{"answers":{"q":{"answers":["Blue"]}}}"#]
        );
    })
    .await;
}

async fn a_question_in_passing_holds_the_run_open(cli: Cli) {
    let reply_comes = async |is_late: bool| {
        let script = move |request: &ProviderRequest| {
            let input = json!({"questions": [{"title": "Which?", "options": ["Red", "Blue"]}]});
            match request.tool_results().len() {
                _ if request.prompt() == "You asked: Which?\nReply: Blue" => Response::reply(DONE),
                0 => Response::new().tool("request_user_input_async", input),
                _ if is_late => Response::reply("Waiting."),
                _ => Response::reply("Working. Still working.").paced(Duration::from_secs(1)),
            }
        };
        let rig = Model::CodeMode.of(Rig::scripted(cli, script).await);
        let mut run = rig.prepare(rig.task(PROMPT));
        let mut requests = run.requests();
        let answer = async {
            let request = requests.recv().await.unwrap();
            if is_late {
                until("the model is asked again", || rig.provider.requests().len() == 2).await;
                // Time for the run to end, if it wrongly could.
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            let answer = choose(request.approval());
            assert!(request.respond(answer));
        };
        let (seen, ()) = tokio::join!(Transcribed::of(run), answer);
        seen.ran.assert_reply(DONE);
        assert_warnings(&seen.ran, &[]);
    };
    tokio::join!(reply_comes(true), reply_comes(false));
}

async fn a_server_has_its_call_approved_and_its_form_filled(cli: Cli) {
    let call = Response::new().mcp_tool("nosy", "ask", json!({"n": 1}));
    let rig = Rig::calling(cli, call).await.with_home(|home| home.asking_for_approval());
    let source =
        mcp::ASKING_SERVER.replace("result?.action", "result.content.name + process.env.MARK");
    let server = McpServerSpec::command("node", ["-e", &source]).with_env("MARK", "!");
    let mut task = rig.task(PROMPT).with_mcp_server("nosy", server);
    for _ in ["fresh", "resumed"] {
        let run = rig.prepare(task.clone()).answerer(|approval: Approval| {
            let values = Map::from_iter([("name".into(), "Ada".into())]);
            ready(if approval.inquiry.is_some() { Answer::Form { values } } else { Answer::Allow })
        });
        let seen = Transcribed::of(run).await;

        let [(call, end)] = seen.calls()[..] else { panic!("{:#?}", seen.items) };
        assert_eq!((&*call.name, &*end.output), ("mcp__nosy__ask", "got Ada!"));
        let [tool, form] = seen.requests()[..] else { panic!("{:#?}", seen.items) };
        assert_eq!((tool.call.as_ref(), &tool.input), (Some(&call.id), &Some(json!({"n": 1}))));
        let Some(Inquiry::Form(form)) = &form.inquiry else { panic!("{form:?}") };
        assert_eq!((&*form.server, &*form.message), ("nosy", "Who?"));
        assert_eq!(form.schema.as_ref().unwrap()["properties"]["name"]["type"], "string");
        task = task.resuming(seen.ran.conversation());
    }
}
