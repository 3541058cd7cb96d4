//! A silent tool lives while its own processes work, and nobody else's work covers for it.

use std::time::Duration;

use seats_adapters::{Claude, Codex, Keeper};
use seats_core::{Adapter, FailureKind, StallPolicy};
use tokio::task::JoinSet;

use crate::harness::*;
use crate::host;

pub(crate) const WINDOW: Duration = Duration::from_secs(2);

// Each lasts over three windows by the clock, and gives only one kind of evidence.
const COMPUTES: &str = "timeout 7 sh -c 'while :; do :; done'";
const WRITES: &str =
    "timeout 7 perl -e 'syswrite STDOUT, 1 until select undef, undef, undef, 0.3' > /dev/null";
const READS: &str =
    "timeout 7 perl -e 'sysread STDIN, $_, 1 until select undef, undef, undef, 0.3' < /dev/zero";
const STARTS_CHILDREN: &str = "timeout 7 sh -c 'while :; do sleep 0.3; done'";

// Each outlasts the test's patience, so a run that takes it for work fails the test.
const SLEEPS: &str = "sleep 120";
const SPINS: &str = "timeout 120 sh -c 'while :; do :; done'";

/// Like the real CLIs, the stand-in gives a command a session of its own, and keeps a server in its
/// own session but off its stdout.
const WORDS: &str = r#"
call() {
    printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"call","name":"%s","input":{}}]}}\n' "$1"
}
returns() {
    echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"call","content":""}]}}'
}
tool() { setsid sh -c "$1" > /dev/null; }
server() { sh -c "$1" > /dev/null & }
hook() { echo '{}' | "$@" | cat > /dev/null; }
"#;

/// Plays `turn`, in which `$WORK` is `work`.
pub(crate) fn agent(turn: &str, work: &str) -> Claude {
    let script = format!("{WORDS} begin; {turn}; returns; reply done");
    Claude::new().bin(STAND_IN).env("SCRIPT", script).env("WORK", work)
}

pub(crate) fn running(command: &str) -> Claude {
    agent(r#"call Bash; tool "$WORK""#, command)
}

/// It spins while its tool hangs, but not for ever: without a keeper it could outlive the test.
fn busy_cli() -> Claude {
    agent(r#"call Bash; { tool "$WORK"; kill $$; } & while :; do :; done"#, SLEEPS)
}

pub(crate) async fn is_awaited_in_the_background(work: &str) -> bool {
    let turn = r#"call Bash; setsid sh -c "$WORK" > /dev/null &
        echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t"}]}'
        echo '{"type":"system","subtype":"task_started","task_id":"t","tool_use_id":"call"}'
        returns; reply early; wait
        echo '{"type":"system","subtype":"background_tasks_changed","tasks":[]}'"#;
    let record = run(agent(turn, work), policy().tool_stall(WINDOW)).await;
    assert!(record.duration > WINDOW, "{record:#?}");
    record.reply.expect("there should be a reply") == "done"
}

fn plain(command: &str) -> seats_adapters::Command {
    shell(&format!("{command}; true"))
}

/// Runs that mostly wait, and so go side by side.
pub(crate) struct Cases {
    runs: JoinSet<()>,
    policy: StallPolicy,
}

impl Default for Cases {
    fn default() -> Self {
        Self::under(policy().tool_stall(WINDOW))
    }
}

impl Cases {
    pub(crate) fn under(policy: StallPolicy) -> Self {
        Self { runs: JoinSet::new(), policy }
    }

    pub(crate) fn survives(&mut self, name: &'static str, worker: impl Adapter + 'static) {
        self.expect(name, worker, None);
    }

    pub(crate) fn is_stuck(&mut self, name: &'static str, worker: impl Adapter + 'static) {
        self.expect(name, worker, Some(FailureKind::Stuck));
    }

    fn expect(
        &mut self,
        name: &'static str,
        worker: impl Adapter + 'static,
        failure: Option<FailureKind>,
    ) {
        let policy = self.policy.clone();
        self.runs.spawn(async move {
            let record = run(worker, policy).await;
            assert_eq!(record.failure_kind(), failure, "{name}: {record:#?}");
            // A tool that could not start would otherwise pass for one that survived.
            assert!(failure.is_some() || record.duration > 3 * WINDOW, "{name}: {record:#?}");
        });
    }

    pub(crate) async fn check(self) {
        self.runs.join_all().await;
    }
}

#[tokio::test]
async fn a_silent_tool_that_works_survives() {
    let mut cases = Cases::default();
    for work in [COMPUTES, WRITES, READS, STARTS_CHILDREN] {
        cases.survives(work, plain(work));
        cases.survives(work, running(work));
    }
    let through_a_daemon = format!("setsid -f {WRITES}; sleep 7");
    cases.survives("a command's daemon", plain(&through_a_daemon));
    cases.survives("a tool's daemon", running(&through_a_daemon));
    cases.check().await;
}

#[tokio::test]
async fn only_a_builders_pings_to_its_parent_are_not_work() {
    let pair = |flag: &str| {
        let program = r#"
            use IPC::Open2; alarm 7;
            $child = q{syswrite(STDOUT, "are you there"), sysread STDIN, $_, 9
                until select undef, undef, undef, 0.3};
            open2($from, $to, "perl", "-e", $child, "--", @ARGV);
            syswrite $to, "yes" while sysread $from, $_, 99"#;
        plain(&format!("perl -e '{program}' -- {flag}"))
    };
    let mut cases = Cases::default();
    cases.is_stuck("pings", pair("--ping"));
    cases.survives("any other exchange", pair("--jobs"));
    cases.check().await;
}

#[tokio::test]
async fn what_a_server_detaches_during_a_call_is_not_stopped_with_it() {
    let turn = r#"sh -c 'sleep 3; setsid sleep 120 < /dev/null; :' > /dev/zero & sleep 2.5
        call Bash; tool "$WORK" < /dev/null"#;
    let policy = policy().tool_stall(WINDOW).stop_tools(true);
    let record = run(agent(turn, "sleep 119; :"), policy).await;
    let [stopped] = &record.stopped_tools[..] else { panic!("{record:#?}") };
    assert!(stopped.call.as_ref().is_some_and(|call| !call.contains("120")), "{record:#?}");
}

#[tokio::test]
async fn a_command_with_no_session_may_be_reported_after_it_began() {
    let mut cases = Cases::default();
    let turn = r#"sh -c "$WORK" > /dev/null & sleep 0.2; call Bash; wait"#;
    cases.survives("a command in the CLI's session", agent(turn, WRITES));
    cases.check().await;
}

#[tokio::test]
async fn a_tool_that_does_nothing_is_stuck() {
    let mut cases = Cases::default();
    for idle in [SLEEPS, "sh -c 'kill -STOP $$'"] {
        cases.is_stuck(idle, plain(idle));
        cases.is_stuck(idle, running(idle));
    }
    cases.check().await;
}

#[tokio::test]
#[ignore = "needs node: run scripts/test"]
async fn an_idle_event_loop_is_stuck() {
    let timer = "node -e 'setInterval(() => {}, 100)'";
    // Each `stat` goes to another thread, which wakes the loop with a write.
    let threaded = "node -e 'setInterval(() => fs.stat(`/`, () => {}), 250)'";
    let mut cases = Cases::default();
    cases.is_stuck(timer, running(timer));
    cases.is_stuck(threaded, running(threaded));
    cases.check().await;
}

#[tokio::test]
async fn other_processes_do_not_cover_for_a_hung_call() {
    let hang = format!("call Bash; tool '{SLEEPS}'");
    let mut cases = Cases::default();

    let dev_server = "while :; do echo request; setsid timeout 0.2 yes; sleep 0.2; done";
    let held = format!(r#"tool "$WORK" & sleep 1; {hang}"#);
    cases.is_stuck("a dev server that the CLI holds", agent(&held, dev_server));
    let detached = format!(r#"tool "($WORK) &"; sleep 1; {hang}"#);
    cases.is_stuck("a detached dev server", agent(&detached, dev_server));

    let idle_server = "while :; do echo alive; sleep 0.5; done";
    let own_call = format!(r#"server "$WORK"; sleep 1; call mcp__idle__ask; {SLEEPS}"#);
    cases.is_stuck("an idle MCP server, in its own call", agent(&own_call, idle_server));
    let beside = format!(r#"server "$WORK"; sleep 1; {hang}"#);
    cases.is_stuck("a busy MCP server, in a command", agent(&beside, SPINS));

    cases.is_stuck("the CLI itself", busy_cli());
    cases.check().await;
}

#[tokio::test]
async fn an_mcp_server_that_computes_keeps_its_call_alive() {
    let turn = r#"server "$WORK"; sleep 0.2; call mcp__busy__ask; sleep 7"#;
    let mut cases = Cases::default();
    cases.survives("a busy MCP server", agent(turn, SPINS));
    cases.check().await;
}

#[tokio::test]
async fn a_background_command_is_awaited_while_it_computes_but_not_while_it_logs() {
    let logs = WRITES.replace("timeout 7", "timeout 120");
    assert_eq!(
        tokio::join!(is_awaited_in_the_background(COMPUTES), is_awaited_in_the_background(&logs)),
        (true, false)
    );
}

#[tokio::test]
async fn only_a_hook_covers_for_a_silent_model() {
    let mut cases = Cases::under(policy().model_stall(2 * WINDOW));
    // `codex exec` reports no hook. claude reports each one that it waits for.
    let exec = |turn: &str, work: &str| {
        let script = format!("{WORDS} begin; {turn}; reply done");
        Codex::exec().bin(STAND_IN).env("SCRIPT", script).env("WORK", work)
    };
    let hook = r#"hook setsid sh -c "$WORK""#;
    cases.survives("a hook", exec(hook, COMPUTES));
    cases.survives("a hook with no session", exec(r#"hook sh -c "$WORK""#, COMPUTES));
    cases.is_stuck("a hung hook", exec(hook, SLEEPS));
    cases.is_stuck("a hook that claude does not wait for", agent(hook, SPINS));
    let again_and_again = r#"for _ in $(seq 60); do hook setsid sh -c "$WORK"; done"#;
    let slow = WRITES.replace("timeout 7", "timeout 2");
    cases.is_stuck("a slow status line", exec(again_and_again, &slow));
    let earlier = format!(r#"call Bash; tool "$WORK" & returns; {SLEEPS}"#);
    let logs = WRITES.replace("timeout 7", "timeout 120");
    cases.is_stuck("a command that a call has just left", agent(&earlier, &logs));
    cases.check().await;
}

#[tokio::test]
async fn start_up_waits_for_commands_and_installs_but_not_for_chatter() {
    let starting = |first: &str, work: &str| {
        let script = format!("{WORDS} {first}; begin; reply done");
        Claude::new().bin(STAND_IN).env("SCRIPT", script).env("WORK", work)
    };
    let mut cases = Cases::under(policy().startup(2 * WINDOW));
    let steps = r#"for step in 1 2 3 4 5 6 7; do tool "sleep 1; : $step"; done"#;
    cases.survives("a forked skill's commands", starting(steps, ""));
    let awaited = r#"server "$WORK"; wait"#;
    let downloads = WRITES.replace("STDOUT, 1", "STDOUT, 1 x 200000");
    cases.survives("a server that is downloaded", starting(awaited, &downloads));
    let logs = WRITES.replace("timeout 7", "timeout 120");
    cases.is_stuck("a server that only logs", starting(awaited, &logs));
    let polls = r#"for _ in $(seq 120); do tool "sleep 1; :"; done"#;
    cases.is_stuck("a poll", starting(polls, ""));
    cases.check().await;
}

#[tokio::test]
async fn it_needs_neither_privileges_nor_a_keeper() {
    // The stand-in may be in a folder that is closed to other users, so these are plain commands.
    host::unprivileged(async {
        let mut cases = Cases::default();
        for keeper in [Keeper::default(), Keeper::Off] {
            cases.survives(WRITES, plain(WRITES).keeper(keeper.clone()));
            cases.is_stuck(SLEEPS, plain(SLEEPS).keeper(keeper));
        }
        cases.check().await;
    })
    .await;
}

#[tokio::test]
async fn an_agent_without_a_keeper_is_told_from_its_tools() {
    let mut cases = Cases::default();
    cases.survives(WRITES, running(WRITES).keeper(Keeper::Off));
    cases.is_stuck("the CLI itself", busy_cli().keeper(Keeper::Off));
    cases.check().await;
}
