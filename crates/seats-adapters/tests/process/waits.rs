//! What real programs are found to wait for, and which of them are blocked for good.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seats_adapters::Command;
use seats_core::{
    Adapter, Attempt, Cause, Ending, Event, Failure, Inspection, Run, RunningCall, Stop, Task,
    Worker, async_trait,
};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::harness::*;

const BLOCKED: bool = true;
const MAY_END: bool = false;

/// A script, its cause, whether it is blocked, and words of its summary.
type Case = (&'static str, Cause, bool, &'static str);

/// `serve CODE` runs Perl with a listening socket in `$s`.
const WORDS: &str = r#"
serve() { perl -MIO::Socket -e '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");' -e "$1"; }
: > log
"#;

#[tokio::test]
async fn a_command_that_waits_only_for_itself_is_blocked() {
    check(
        plain,
        &[
            ("perl -e 'open P, q(seq 999999 |); wait'", Cause::Deadlock, BLOCKED, "`seq` (pid "),
            ("perl -e 'open P, q(| cat); wait'", Cause::Deadlock, BLOCKED, "`cat` (pid "),
            (
                "exec 9> log; flock 9; flock log true",
                Cause::Lock,
                BLOCKED,
                "on `log`, held by pid ",
            ),
            ("serve '$s->accept' & wait", Cause::Server, BLOCKED, "connections on port "),
            (
                "serve 'vec($r, fileno $s, 1) = 1; 1 until select $w = $r, undef, undef, 0.4'",
                Cause::Server,
                BLOCKED,
                "`perl`",
            ),
            ("tail -f log | cat", Cause::Watch, BLOCKED, "`tail`"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_command_that_something_may_end_is_not_blocked() {
    check(
        plain,
        &[
            ("sleep 600", Cause::Sleep, MAY_END, "up to 600 s"),
            ("serve '$s->accept' & sleep 600", Cause::Sleep, MAY_END, "`sleep`"),
            (
                "serve '$SIG{ALRM} = sub {}; alarm 600; $s->accept'",
                Cause::Server,
                MAY_END,
                "`perl`",
            ),
            (
                "serve 'vec($r, fileno $s, 1) = 1; select $r, undef, undef, 600'",
                Cause::Server,
                MAY_END,
                "`perl`",
            ),
            (
                "serve '$c = IO::Socket::INET->new(q(127.0.0.1:) . $s->sockport); <$c>'",
                Cause::Network,
                MAY_END,
                "to port ",
            ),
            ("timeout 600 tail -f log", Cause::Watch, MAY_END, "`tail`"),
            ("tail -f log | tee copy | grep -m1 DONE", Cause::Watch, MAY_END, "`tail`"),
            ("mkfifo fifo; cat <> fifo", Cause::Unknown, MAY_END, "what `cat` (pid "),
            ("kill -STOP $$", Cause::Stopped, MAY_END, "suspended"),
            ("while :; do :; done", Cause::Unknown, MAY_END, "is running"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_lock_that_is_held_outside_names_its_holder() {
    let folder = TempDir::new().unwrap();
    let file = std::fs::File::create(folder.path().join("held")).unwrap();
    file.lock().unwrap();
    let holder = format!("the lock on `held`, held by pid {}", std::process::id());
    until_found(plain("flock held true"), &folder, (Cause::Lock, MAY_END, &holder)).await;
}

/// The Perl program shares the stand-in's stdout, and so is taken for part of the CLI.
#[tokio::test]
async fn a_stdin_that_only_the_cli_holds_is_blocked() {
    let agent = |channel: &str| {
        let call = r#"{"type":"tool_use","id":"call","name":"Bash","input":{}}"#;
        Cli::Claude.playing(&format!(
            r#"begin; echo '{{"type":"assistant","message":{{"content":[{call}]}}}}'
            perl -e '{channel}; fork and wait and exit;
                open STDIN, "<&R"; open STDOUT, ">", "log"; exec "setsid", "cat"'"#
        ))
    };
    check(
        agent,
        &[
            ("pipe R, W", Cause::Input, BLOCKED, "input on its stdin"),
            ("socketpair R, W, 1, 1, 0", Cause::Input, BLOCKED, "input on its stdin"),
        ],
    )
    .await;
}

#[cfg(feature = "tmux")]
#[tokio::test]
#[ignore = "needs tmux and node: run scripts/test"]
async fn input_on_a_terminal_is_blocked_unless_the_wait_is_timed() {
    check(
        |script| seats_adapters::Tmux::command(plain(script)),
        &[
            (
                "echo host=h | sed 1iprotocol=https | git -c credential.helper= credential fill",
                Cause::Input,
                BLOCKED,
                "`git` (pid ",
            ),
            ("git hash-object --stdin", Cause::Input, BLOCKED, "`git hash-object` (pid "),
            ("node -e 'process.stdin.resume()'", Cause::Input, BLOCKED, "input on its terminal"),
            ("perl -e 'setpgrp; <STDIN>'; true", Cause::Stopped, BLOCKED, "reading its terminal"),
            ("bash -c 'read -t 600'", Cause::Input, MAY_END, "`bash`"),
        ],
    )
    .await;
}

/// The sandbox has its own namespaces for pids and for the network, as codex's has.
#[tokio::test]
#[ignore = "needs bwrap and node: run scripts/test"]
async fn a_sandbox_hides_nothing() {
    let sandboxed = |script: &str| {
        let bwrap = std::env::var_os("SEATS_TEST_BWRAP").expect("SEATS_TEST_BWRAP is not set");
        let sandbox = ["--dev-bind", "/", "/", "--unshare-pid", "--unshare-net", "--proc", "/proc"];
        Command::new(bwrap).args(sandbox).args(["sh", "-c", script])
    };
    check(sandboxed, &[
        (r#"node -e 'http.createServer().listen(8123, "127.0.0.1")'"#, Cause::Server, BLOCKED, "port 8123"),
        (r#"node -e 'child_process.spawn("cat")'"#, Cause::Deadlock, BLOCKED, "`cat`"),
        (r#": > log; node -e 'child_process.spawn("tail", ["-f", "log"])'"#, Cause::Watch, MAY_END, "`tail`"),
        (r#"node -e 'net.createServer().listen(8123, "127.0.0.1"); setTimeout(() => {}, 6e5)'"#, Cause::Server, MAY_END, "`node`"),
    ])
    .await;
}

fn plain(script: &str) -> Command {
    shell(&format!("{WORDS}{script}"))
}

async fn check<A: Adapter + 'static>(adapter: impl Fn(&str) -> A, cases: &[Case]) {
    let mut runs = JoinSet::new();
    for &(script, cause, is_blocked, words) in cases {
        let adapter = adapter(script);
        runs.spawn(async move {
            until_found(adapter, &TempDir::new().unwrap(), (cause, is_blocked, words)).await;
            println!("found: {script}");
        });
    }
    runs.join_all().await;
}

/// A program passes through other states as it starts, so the finding must come and then last.
async fn until_found(
    adapter: impl Adapter + 'static,
    folder: &TempDir,
    (cause, is_blocked, words): (Cause, bool, &str),
) {
    let was_blocked = Arc::<Mutex<bool>>::default();
    // A terminal would be sent the prompt as input.
    let task = if adapter.name() == "claude" { task() } else { Task::new("") };
    let spy = Spy { inner: adapter, was_blocked: was_blocked.clone() };
    let run = Run::new(spy, task.in_folder(folder.path())).policy(policy());
    let (handle, began) = (run.handle(), Instant::now());
    let run = tokio::spawn(run.supervise());
    let mut streak = 0;
    while streak < 5 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let found = handle.diagnose().await.unwrap_or_default();
        assert!(!run.is_finished(), "it ended: {:?}", run.await.unwrap().into_result());
        let was_blocked = *was_blocked.lock().unwrap();
        let is_it =
            (found.cause, was_blocked) == (cause, is_blocked) && found.summary.contains(words);
        streak = if is_it { streak + 1 } else { 0 };
        assert!(began.elapsed() < PATIENCE, "not {cause}, or blocked is {was_blocked}: {found:#?}");
    }
    handle.kill();
    soon(run).await.unwrap().into_result().unwrap_err();
}

/// Notes what a diagnosis does not show: whether the last inspection found the command blocked.
struct Spy<T> {
    inner: T,
    was_blocked: Arc<Mutex<bool>>,
}

#[async_trait]
impl<A: Adapter> Adapter for Spy<A> {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn visibility(&self) -> seats_core::Visibility {
        self.inner.visibility()
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let inner = self.inner.start(attempt).await?;
        Ok(Box::new(Spy { inner, was_blocked: self.was_blocked.clone() }))
    }
}

#[async_trait]
impl Worker for Spy<Box<dyn Worker>> {
    async fn next_event(&mut self) -> Option<Event> {
        self.inner.next_event().await
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        let inspection = self.inner.inspect(calls, quiet_for).await;
        *self.was_blocked.lock().unwrap() = inspection.commands.iter().any(|it| it.is_blocked);
        inspection
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.inner.stop(stop).await
    }
}
