//! Which of the model's messages make up the reply.

use seats_testkit::Response;
use serde_json::json;

use crate::rig::{Cli, Rig};

test_on!([codex, codex_exec]: parts_are_joined_and_commentary_is_left_out);

async fn parts_are_joined_and_commentary_is_left_out(cli: Cli) {
    let messages = [
        ("commentary", "Let me see."),
        ("partial_answer", "One."),
        ("final_answer", "Two."),
        ("commentary", "That was all."),
    ];
    let response = messages.into_iter().fold(Response::new(), |response, (phase, text)| {
        let content = json!([{"type": "output_text", "text": text}]);
        let item =
            json!({"type": "message", "role": "assistant", "phase": phase, "content": content});
        response.event(json!({"type": "response.output_item.done", "item": item}))
    });
    Rig::new(cli, [response]).await.run().await.assert_reply("One.\n\nTwo.");
}
