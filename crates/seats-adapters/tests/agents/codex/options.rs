//! What the provider really gets of a task's options.

use base64::prelude::{BASE64_STANDARD, Engine};
use seats_adapters::Codex;
use seats_core::{Access, Adapter, Effort, FailureKind, Image, McpServerSpec, Task};
use seats_testkit::Response;
use serde_json::json;

use super::items::Model;
use crate::rig::{Cli, PROMPT, Rig};

test_on!([codex, codex_exec]: hold_when_fresh_resumed_and_forked, a_read_only_codex_narrows_what_it_resumes);

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn pixel() -> Image {
    Image::new(BASE64_STANDARD.decode(PIXEL).unwrap()).unwrap()
}

/// The sandbox that the model was last told of.
fn sandbox(rig: &Rig) -> String {
    let body = rig.last_request().body().to_string();
    body.rsplit_once("`sandbox_mode` is `").unwrap().1.split('`').next().unwrap().to_owned()
}

async fn hold_when_fresh_resumed_and_forked(cli: Cli) {
    Model::each(async |model| {
        let own = json!({"developer_instructions": "The user's own."});
        let rig = model.of(Rig::new(cli, [Response::reply(r#"{"n":1}"#)]).await);
        let rig = rig.with_home(|home| home.with_config(own));
        let (mut base, mut ids) = (rig.task(PROMPT).with_image(pixel()), Vec::new());
        for (turn, effort, access, mode) in [
            (1, Effort::Low, Access::Workspace, "workspace-write"),
            (2, Effort::High, Access::ReadOnly, "read-only"),
            (3, Effort::XHigh, Access::Full, "danger-full-access"),
        ] {
            let schema = json!({"type": "object", "title": format!("T{turn}")});
            let source = crate::mcp::ASKING_SERVER.replace("\"ask\"", &format!("\"ask{turn}\""));
            let mut task = base.clone().with_effort(effort.clone()).with_access(access);
            task = task.with_schema(schema.clone());
            task =
                task.with_mcp_server("my-server", McpServerSpec::command("node", ["-e", &source]));
            if cli == Cli::Codex {
                task = task.with_instructions(format!("Rule {turn}."));
            }
            let ran = rig.run_task(if turn == 3 { task.forking() } else { task }).await;

            assert_eq!(ran.record.output, Some(json!({"n": 1})), "{ran:#?}");
            let request = rig.last_request();
            let (body, text) = (request.body(), request.body().to_string());
            assert_eq!(body["reasoning"]["effort"], effort.to_string());
            assert_eq!(body["text"]["format"]["schema"], schema);
            assert_eq!(sandbox(&rig), mode);
            assert_eq!(text.matches("data:image/png;base64,").count(), turn);
            assert_eq!(text.contains(&format!("Rule {turn}.")), cli == Cli::Codex);
            assert!(text.contains("The user's own."));
            assert!(text.contains("my-server") || text.contains("my_server"));
            ids.push(ran.conversation().to_owned());
            base = base.resuming(ran.conversation());
        }
        assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
    })
    .await;
}

/// A thread keeps the sandbox that it last had.
async fn a_read_only_codex_narrows_what_it_resumes(cli: Cli) {
    let mut rig = Rig::new(cli, [Response::reply("Yes.")]).await;
    let first = rig.run_task(rig.task(PROMPT).with_access(Access::Full)).await;
    rig.options.is_read_only = true;
    rig.run_task(rig.task(PROMPT).resuming(first.conversation())).await.assert_reply("Yes.");
    assert_eq!(sandbox(&rig), "read-only");
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_before_anything_starts() {
    let (task, mut sse) = (Task::new(PROMPT), McpServerSpec::http("http://127.0.0.1:1"));
    let with_header = sse.clone().with_header("Authorization", "Bearer hush");
    sse.transport = Some("sse".into());
    for (codex, task, words) in [
        (Codex::new(), task.clone().with_mcp_server("old", sse), "`sse`"),
        (Codex::new(), task.clone().with_instructions("x".repeat(40_001)), "40000 bytes"),
        (Codex::new().read_only(), task.clone().with_access(Access::Workspace), "read-only"),
        (Codex::exec().arg("--yolo"), task.clone().with_access(Access::ReadOnly), "--yolo"),
        (Codex::exec().remote(true), task.clone().with_image(pixel()), "remote"),
        (Codex::exec(), task.clone().with_mcp_server("web", with_header), "command line"),
    ] {
        let failure = codex.check(&task).await.unwrap_err();
        assert_eq!(failure.kind(), FailureKind::Unsupported, "{failure}");
        assert!(failure.detail().contains(words), "{failure}");
    }
}
