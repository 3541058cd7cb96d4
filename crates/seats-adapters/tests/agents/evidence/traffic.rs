//! What the provider sends counts even where a CLI reports none of it, and nothing else does.

use std::time::Duration;

use seats_core::{Cause, FailureKind};
use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};
use serde_json::json;

use super::Mode;
use super::servers::Server;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::WINDOW;

test_in!([codex, codex_exec, codex_in_tmux]: slow_arguments_are_progress);
test_in!([codex]: arguments_under_tls_are_progress);
test_in!([codex]: compressed_arguments_are_progress);
test_in!([claude, claude_in_tmux]: a_subagents_long_message_under_tls_is_progress);
test_in!([codex]: hidden_pings_extend_the_window);
test_in!([codex, codex_exec, claude_in_tmux]: fast_pings_under_tls_are_stuck);
test_in!([codex, claude, claude_in_tmux]: chatter_and_telemetry_do_not_hide_a_hang);
test_in!([codex, claude]: a_timeout_before_any_probe_is_diagnosed);

/// Longer than pings could keep a turn alive.
const LONG: Duration = WINDOW.saturating_mul(5).checked_div(2).unwrap();

const SECOND: Duration = Duration::from_secs(1);
const FAST: Duration = Duration::from_millis(40);

/// Words that never repeat, enough for [`LONG`] at one every `gap`.
fn words(gap: Duration) -> String {
    (1..=LONG.div_duration_f32(gap) as u64).map(|n| format!("w{:x} ", n.pow(3) % 70_001)).collect()
}

/// The model takes [`LONG`] to write one call.
async fn writing_a_call(mode: Mode, gap: Duration) -> Rig {
    let script = move |request: &ProviderRequest| match request.tool_results().is_empty() {
        true => Response::new().shell(format!("echo {}", words(gap))).paced_arguments(gap),
        false => Response::reply(DONE),
    };
    mode.rig(script).await.with_policy(|policy| policy.model_stall(WINDOW))
}

async fn answering(mode: Mode, response: Response) -> Rig {
    mode.rig(move |_| response.clone()).await.with_policy(|policy| policy.model_stall(WINDOW))
}

/// The CLI as its users have it, which for codex means a WebSocket, behind this kind of front.
fn behind(kind: &str, rig: Rig) -> (Rig, Server) {
    let (front, cli) = (Server::start(kind, &rig), rig.cli);
    (rig.with_home(|home| front.put_in_front(cli, home.with_defaults()?)), front)
}

#[track_caller]
fn assert_took_long(ran: &Ran) {
    ran.assert_reply(DONE);
    assert!(ran.record.duration > LONG, "{ran:#?}");
}

#[track_caller]
fn assert_cause(ran: &Ran, kind: FailureKind, cause: Cause) {
    ran.assert_failure(kind);
    assert_eq!(ran.record.diagnosis.as_ref().map(|it| it.cause), Some(cause), "{ran:#?}");
}

async fn slow_arguments_are_progress(mode: Mode) {
    assert_took_long(&mode.run(&writing_a_call(mode, SECOND).await).await);
}

async fn arguments_under_tls_are_progress(mode: Mode) {
    let (rig, front) = behind("tls", writing_a_call(mode, SECOND).await);
    assert_took_long(&mode.run(&rig).await);
    front.assert_served("tls");
    assert!(rig.last_request().is_over_websocket());
}

async fn compressed_arguments_are_progress(mode: Mode) {
    let (rig, front) = behind("deflate", writing_a_call(mode, FAST).await);
    assert_took_long(&mode.run(&rig).await);
    front.assert_served("deflate");
    assert!(rig.last_request().is_over_websocket());
}

async fn a_subagents_long_message_under_tls_is_progress(mode: Mode) {
    let script = |request: &ProviderRequest| {
        let input = json!({"description": "Write", "prompt": "Write.", "run_in_background": false});
        match (request.mentions(PROMPT), request.tool_results().is_empty()) {
            (false, _) => Response::reply(words(SECOND)).paced(SECOND).pause(SECOND),
            (true, true) => Response::new().tool("Agent", input),
            (true, false) => Response::reply(DONE),
        }
    };
    let rig = mode.rig(script).await.with_policy(|policy| policy.tool_stall(WINDOW));
    let (rig, front) = behind("tls", rig);
    assert_took_long(&mode.run(&rig).await);
    front.assert_served("tls");
}

async fn hidden_pings_extend_the_window(mode: Mode) {
    let rig = answering(mode, Response::new().pings(WINDOW / 8, 10).text(DONE)).await;
    mode.run(&rig).await.assert_reply(DONE);
}

async fn fast_pings_under_tls_are_stuck(mode: Mode) {
    let rig = answering(mode, Response::new().then_ping_forever(SECOND / 10)).await;
    let (rig, front) = behind("tls", rig);
    assert_cause(&mode.run(&rig).await, FailureKind::Stuck, Cause::ProviderPingsOnly);
    front.assert_served("tls");
}

async fn chatter_and_telemetry_do_not_hide_a_hang(mode: Mode) {
    let rig = answering(mode, Response::new().then_hang()).await;
    let server = Server::start("chatter", &rig);
    let rig = rig.with_home(|home| server.put_beside(mode.cli, home.with_defaults()?));
    assert_cause(&mode.run(&rig).await, FailureKind::Stuck, Cause::ProviderSilent);
    server.assert_served("chatter");
    server.assert_served("report");
}

/// The default window has its first look after 15 s.
async fn a_timeout_before_any_probe_is_diagnosed(mode: Mode) {
    let check = async |response: Response, is_reachable: bool, cause| {
        let mut rig = mode.rig(move |_| response.clone()).await;
        if !is_reachable {
            let url = FakeProvider::unreachable_url().unwrap();
            let home = if mode.cli == Cli::Claude { AgentHome::claude } else { AgentHome::codex };
            rig.home = home(url).unwrap();
        }
        let rig = rig.with_policy(|policy| policy.timeout(14 * SECOND));
        assert_cause(&mode.run(&rig).await, FailureKind::Timeout, cause);
    };
    tokio::join!(
        check(Response::hang(), true, Cause::ProviderSilent),
        check(Response::new().then_ping_forever(SECOND / 2), true, Cause::ProviderPingsOnly),
        check(Response::hang(), false, Cause::NoConnection),
    );
}
