//! Questions that nobody is there to answer.

use seats_core::{Answer, Warning};
use seats_testkit::Response;
use serde_json::json;

use super::assert_warnings;
use crate::mcp;
use crate::rig::{Cli, DONE, Rig};
use crate::waits::code_mode;

test_on!([codex]: that_the_model_waits_for, that_the_model_works_on_after, from_an_mcp_server);

async fn assert_unanswered(rig: Rig, told: &str) {
    let ran = rig.run().await;
    ran.assert_reply(DONE);
    assert_warnings(&ran, &[Warning::QuestionUnanswered]);
    let results = rig.last_request().tool_results();
    assert!(results[0].contains(told), "{results:?}");
}

async fn that_the_model_waits_for(cli: Cli) {
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let question = json!({"id": "q", "header": "Paint", "question": "Which?", "options": options});
    let ask = Response::new().tool("request_user_input", json!({"questions": [question]}));
    for (is_on, told) in [(true, Answer::NO_ONE_TO_ASK), (false, "unavailable")] {
        let config = json!({"features": {"default_mode_request_user_input": is_on}});
        let rig = Rig::calling(cli, ask.clone()).await.with_home(|home| home.with_config(config));
        assert_unanswered(rig, told).await;
    }
}

async fn that_the_model_works_on_after(cli: Cli) {
    let ask = Response::new()
        .tool("request_user_input_async", json!({"questions": [{"title": "Which?"}]}));
    assert_unanswered(Rig::calling(cli, ask).await.with_home(code_mode), "accepted").await;
}

async fn from_an_mcp_server(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().mcp_tool("nosy", "ask", json!({}))).await;
    let rig = rig.with_home(|home| {
        let home = home.asking_for_approval()?.with_mcp_server(
            "nosy",
            "node",
            ["-e", mcp::ASKING_SERVER],
        )?;
        home.with_config(json!({"mcp_servers": {"nosy": {"required": true}}}))
    });
    assert_unanswered(rig, "got decline").await;
}
