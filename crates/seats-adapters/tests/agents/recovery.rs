//! Nudges, retries and hand-offs: what the supervisor does about a turn that went wrong.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seats_core::{FailureKind, Grant, Run, RunEvent};
use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, ProviderError, ProviderRequest, Response};

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, command_of, until};
use crate::waits::WINDOW;

const FIRST_STEP: &str = "I shall start a daemon.";

test_on!([codex, claude]:
    a_nudge_revives_a_hang_before_headers,
    a_nudge_revives_a_hang_mid_stream,
    a_nudge_kills_a_hung_tool,
    a_second_stall_stops,
    a_hand_off_keeps_the_task_and_the_grant,
);
test_on!(all:
    a_retry_resumes_after_a_hang_before_headers,
    a_retry_resumes_after_a_hang_mid_stream,
    a_retry_resumes_after_a_kill,
    a_retry_resumes_after_a_500,
    a_refusal_is_final,
);
// When claude gives up on a 429, it does not print the provider's retry time.
test_on!([codex, codex_exec]: a_retry_waits_out_a_rate_limit);

fn is_nudged(request: &ProviderRequest) -> bool {
    request.prompt().contains("showed no progress")
}

/// Also returns the steps of recovery that were taken. `at_step` is called as each is announced.
async fn recover(run: Run<'_>, at_step: impl Fn()) -> (Ran, Vec<&'static str>) {
    let (mut feed, mut steps) = (run.handle().events(), Vec::new());
    let collect = async {
        while let Some(event) = feed.recv().await {
            steps.push(match event {
                RunEvent::Nudged => "nudge",
                RunEvent::Retrying { .. } => "retry",
                RunEvent::HandingOff { .. } => "hand-off",
                _ => continue,
            });
            at_step();
        }
    };
    (tokio::join!(Ran::of(run), collect).0, steps)
}

async fn a_nudge_revives_a_hang_before_headers(cli: Cli) {
    nudged(cli, Response::hang(), Response::reply(DONE)).await.assert_reply(DONE);
}

async fn a_nudge_revives_a_hang_mid_stream(cli: Cli) {
    let hang = Response::reply("Let me th").then_hang();
    nudged(cli, hang, Response::reply(DONE)).await.assert_reply(DONE);
}

async fn a_second_stall_stops(cli: Cli) {
    nudged(cli, Response::hang(), Response::hang()).await.assert_failure(FailureKind::Stuck);
}

async fn nudged(cli: Cli, before: Response, after: Response) -> Ran {
    let script =
        move |request: &ProviderRequest| if is_nudged(request) { &after } else { &before }.clone();
    let rig = Rig::scripted(cli, script).await.with_policy(|p| p.model_stall(WINDOW).nudge(true));
    let (ran, steps) = recover(rig.prepare(rig.task(PROMPT)), || ()).await;

    assert_eq!((ran.record.attempts, steps), (1, vec!["nudge"]), "{ran:#?}");
    ran
}

async fn a_nudge_kills_a_hung_tool(cli: Cli) {
    // The new turn stays open until the tool is seen dead, or the run's end would kill it anyway.
    let wait = "until [ -e go ]; do sleep 0.1; done";
    let rig = Rig::scripted(cli, move |request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if !is_nudged(request) => {
            Response::new().shell("sh -c 'echo $$ >pid; exec sleep 120'")
        }
        None if request.tool_results().is_empty() => Response::new().shell(wait),
        None => Response::reply(DONE),
    });
    let rig = rig.await.with_policy(|p| p.tool_stall(WINDOW).nudge(true));
    let is_dead = || {
        let pid = std::fs::read_to_string(rig.path("pid")).unwrap_or_default();
        // A zombie has no program.
        pid.ends_with('\n') && std::fs::read_link(format!("/proc/{}/exe", pid.trim())).is_err()
    };
    let see_it_die = async {
        until("the tool is dead", is_dead).await;
        std::fs::write(rig.path("go"), "").unwrap();
    };
    let ((ran, steps), ()) =
        tokio::join!(recover(rig.prepare(rig.task(PROMPT)), || ()), see_it_die);

    ran.assert_reply(DONE);
    assert_eq!(steps, ["nudge"]);
}

async fn a_retry_resumes_after_a_hang_before_headers(cli: Cli) {
    resumes_after(cli, Response::hang(), FailureKind::Stuck).await;
}

async fn a_retry_resumes_after_a_hang_mid_stream(cli: Cli) {
    resumes_after(cli, Response::reply("Let me th").then_hang(), FailureKind::Stuck).await;
}

async fn a_retry_resumes_after_a_kill(cli: Cli) {
    // The shell's parent is the CLI, which first gets time to save the conversation.
    resumes_after(cli, Response::new().shell("sleep 2; kill -KILL $PPID"), FailureKind::Exited)
        .await;
}

async fn a_retry_resumes_after_a_500(cli: Cli) {
    resumes_after(cli, Response::error(ProviderError::Internal), FailureKind::ProviderUnavailable)
        .await;
}

/// The first attempt leaves a daemon, and then meets `fault`, which is of this `kind`.
async fn resumes_after(cli: Cli, fault: Response, kind: FailureKind) {
    let daemon = EscapeArtist::DAEMON.set_up().unwrap();
    let start = format!("{} > /dev/null 2>&1", command_of(&daemon, true));
    let rig = Rig::scripted(cli, move |request| match request.running_session() {
        _ if request.prompt().contains("cut short") => Response::reply(DONE),
        Some(session) => Response::new().poll(session),
        None if request.mentions(FIRST_STEP) => fault.clone(),
        None => Response::new().text(FIRST_STEP).shell(&start),
    });
    // The spare retries are for a machine so busy that a healthy step stalls too.
    let rig = rig.await.with_policy(|p| p.model_stall(WINDOW).retries(3));
    let is_alone = || assert_eq!(daemon.survivors(), [0; 0], "the first tree should be empty");
    let run = rig.prepare(rig.task(PROMPT));
    let mut feed = run.handle().events();
    let (ran, steps) = recover(run, is_alone).await;
    let mut failures = Vec::new();
    while let Some(event) = feed.recv().await {
        if let RunEvent::Stopping { failure: Some(failure), .. } = event {
            failures.push(failure);
        }
    }

    ran.assert_reply(DONE);
    daemon.ready().await;
    assert_eq!(steps.first(), Some(&"retry"));
    assert!(failures.iter().any(|failure| failure.kind() == kind), "{failures:#?}");
    let resumed = rig.last_request();
    assert!(resumed.mentions(PROMPT) && resumed.mentions(FIRST_STEP), "{:#}", resumed.body());
}

async fn a_retry_waits_out_a_rate_limit(cli: Cli) {
    const PAUSE: Duration = Duration::from_secs(3);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked);
    let rig = Rig::scripted(cli, move |request| {
        log.lock().unwrap().push(Instant::now());
        match request.number() {
            0 => Response::new().then_error(ProviderError::RateLimited).retry_after(PAUSE),
            _ => Response::reply(DONE),
        }
    });
    let rig = rig.await.with_policy(|p| p.retries(1).backoff(Duration::from_millis(1)));
    let (ran, steps) = recover(rig.prepare(rig.task(PROMPT)), || ()).await;

    ran.assert_reply(DONE);
    assert_eq!(steps, ["retry"]);
    let asked = asked.lock().unwrap();
    assert!(asked[1] - asked[0] >= PAUSE, "{asked:?}");
}

fn other_than(cli: Cli) -> Cli {
    if cli == Cli::Claude { Cli::Codex } else { Cli::Claude }
}

async fn a_hand_off_keeps_the_task_and_the_grant(cli: Cli) {
    // The model speaks and a retry resumes, so there is a conversation and a note to leave behind.
    let step = Response::new().text(FIRST_STEP).shell("true");
    let first = Rig::new(cli, [step, Response::error(ProviderError::Internal)]).await;
    let first = first.with_policy(|p| p.retries(1).backoff(Duration::from_millis(1)));
    let touch = |calls: Response, file| calls.shell_needing_approval(format!("touch {file}"));
    let files = ["granted", "refused"];
    let second = Rig::calling(other_than(cli), files.into_iter().fold(Response::new(), touch));
    let second = second.await.with_home(AgentHome::asking_for_approval);

    let task = first.task(PROMPT).with_grant(Grant::new(["touch granted"]).unwrap());
    let run = first.prepare(task).fallback(second.cli.adapter(&second.home, &second.options));
    let (ran, steps) = recover(run, || ()).await;

    ran.assert_reply(DONE);
    assert_eq!(steps, ["retry", "hand-off"]);
    assert_eq!(files.map(|file| first.path(file).exists()), [true, false], "{ran:#?}");
    assert_eq!(second.last_request().user_texts(), [PROMPT]);
    assert!(!second.last_request().mentions(FIRST_STEP));
}

async fn a_refusal_is_final(cli: Cli) {
    let first = Rig::new(cli, [Response::reply("Half a").then_refuse()]).await;
    let first = first.with_policy(|p| p.nudge(true).retries(2));
    let second = Rig::new(other_than(cli), [Response::reply(DONE)]).await;
    let fallback = second.cli.adapter(&second.home, &second.options);
    let (ran, steps) = recover(first.prepare(first.task(PROMPT)).fallback(fallback), || ()).await;

    ran.assert_failure(FailureKind::Refusal);
    assert_eq!((ran.record.attempts, steps), (1, vec![]));
    assert!(second.provider.requests().is_empty());
}
