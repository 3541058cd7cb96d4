//! A web search, which is a second request to the provider.

use seats_core::Grant;
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{LONG, WINDOW};
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]: a_web_search_has_the_tool_window);

async fn a_web_search_has_the_tool_window(cli: Cli) {
    let run = async |found: Response, model_window, tool_window| {
        let script = move |request: &ProviderRequest| match request.tool_results().len() {
            _ if request.offers_tool("web_search") => found.clone(),
            0 => Response::new().tool("WebSearch", json!({"query": "rust"})),
            _ => Response::reply(DONE),
        };
        let rig = Rig::scripted(cli, script).await;
        let rig = rig.with_policy(|it| it.model_stall(model_window).tool_stall(tool_window));
        rig.run_task(rig.task(PROMPT).with_grant(Grant::new(["tool:WebSearch"]).unwrap())).await
    };
    let (slow, hung) = tokio::join!(
        run(Response::new().pause(LONG).text("Found."), WINDOW, 10 * LONG),
        run(Response::hang(), 10 * LONG, WINDOW),
    );
    slow.assert_reply(DONE);
    assert!(slow.record.duration > LONG, "{slow:#?}");
    hung.assert_stuck_on("WebSearch");
}
