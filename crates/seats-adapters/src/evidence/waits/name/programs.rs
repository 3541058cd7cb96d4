//! What is known of particular programs and runtimes.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::super::process::{Process, Source, Thread, Wait};

/// Their first argument is a subcommand. Any other program's could be a secret.
const WITH_SUBCOMMANDS: &[&str] = &[
    "apt",
    "apt-get",
    "bun",
    "bundle",
    "cargo",
    "deno",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "kubectl",
    "npm",
    "pip",
    "pip3",
    "pnpm",
    "poetry",
    "rustup",
    "terraform",
    "uv",
    "yarn",
];

const EDITORS: &[&str] = &["emacs", "nano", "nvim", "vi", "vim"];

/// How the names of a JVM's own threads begin. They wake by the clock, and never end the program.
const JVM_THREADS: &[&str] = &[
    "Attach Listener",
    "C1 Compiler",
    "C2 Compiler",
    "Common-Cleaner",
    "G1 ",
    "GC Thread",
    "Monitor Deflat",
    "Service Thread",
    "Sweeper thread",
    "VM Periodic",
    "VM Thread",
];

/// Node's HTTP server checks its connections every 30 s. The first wait is shorter by however long
/// the rest of the program took to start.
const NODE_HTTP_CHECK: RangeInclusive<Duration> = Duration::from_secs(28)..=Duration::from_secs(30);

/// V8 tidies a large heap 8 s after it grew.
const V8_TIDYING: Duration = Duration::from_millis(8100);

/// Its name, and its subcommand if it has one.
pub(super) fn title(process: &Process) -> String {
    let is_word = |word: &&String| {
        word.len() <= 20
            && word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    };
    let has_subcommands = WITH_SUBCOMMANDS.contains(&process.name.as_str());
    match process.arguments.first().filter(is_word).filter(|_| has_subcommands) {
        Some(subcommand) => format!("{} {subcommand}", process.name),
        None => process.name.clone(),
    }
}

/// The waits of its threads, without those that its runtime keeps for itself.
pub(super) fn own_waits(process: &Process) -> impl Iterator<Item = &Wait> {
    let is_the_runtimes = |at: usize, Thread { name, wait }: &Thread| {
        let only = |source| wait.sources.iter().all(|it| *it == source) && !wait.sources.is_empty();
        // Go's own timers show in its event loop. Its monitor waits on a futex, a minute at a time.
        is_go(process) && only(Source::Thread) && wait.timeout.is_some()
            // The first thread that Node starts holds V8's delayed tasks.
            || is_node(process) && at == 1 && only(Source::WakeUp)
            || is_jvm(process) && JVM_THREADS.iter().any(|start| name.starts_with(start))
            || is_editor(process) && only(Source::Signal)
    };
    let threads = process.threads.iter().enumerate();
    threads.filter(move |(at, thread)| !is_the_runtimes(*at, thread)).map(|(_, it)| &it.wait)
}

/// Whether the program waits like this when it has nothing to do.
pub(super) fn is_built_in_timeout(
    timeout: Duration,
    wait: &Wait,
    process: &Process,
    command: &[Process],
) -> bool {
    let listens = wait.sources.iter().any(|source| matches!(source, Source::Listener(_)));
    let prompts = wait.sources.contains(&Source::Terminal);
    // Each ping wakes a server such as Vite, which then waits for what is left of the 30 s.
    let is_pinged = process.has_children && command.iter().any(pings_its_parent);
    let is_http_check =
        NODE_HTTP_CHECK.contains(&timeout) || is_pinged && timeout <= *NODE_HTTP_CHECK.end();
    is_node(process) && listens && is_http_check
        || process.name == "npm" && (process.has_children || prompts) && timeout <= V8_TIDYING
        || pings_its_parent(process) && timeout <= Duration::from_secs(1)
        || is_editor(process) && prompts
}

/// Whether a signal from a timer may end its wait. `/proc` does not show if one is set.
pub(super) fn may_have_an_alarm(process: &Process) -> bool {
    // Before version 5.2, `read -t` in a bash script sets an alarm.
    let is_bash = process.program == "bash";
    let is_script_reading = is_bash
        && process.arguments.iter().any(|argument| !argument.starts_with('-'))
        && own_waits(process).flat_map(|wait| &wait.sources).any(|it| *it != Source::Child);
    // A prompt, as ssh's or readline's, catches whatever would leave its terminal unrestored.
    let is_by_default = is_bash || catches_everything(process) || process.caught.has(libc::SIGTTOU);
    let has_handler = process.caught.has(libc::SIGALRM) && (is_script_reading || !is_by_default);
    (has_handler || process.has_timer) && !is_editor(process)
}

pub(super) fn handles_user_signals(process: &Process) -> bool {
    let is_by_default = is_node(process) || is_jvm(process) || catches_everything(process);
    !is_by_default && (process.caught.has(libc::SIGUSR1) || process.caught.has(libc::SIGUSR2))
}

/// Whether it ends at an event, or with another process.
pub(super) fn watches_only_once(process: &Process) -> bool {
    let has_option = |short: &[char], long: &str| {
        process.arguments.iter().any(|argument| match argument.strip_prefix("--") {
            Some(option) => option.starts_with(long),
            // What follows `-e` is its value.
            None => argument
                .split('e')
                .next()
                .is_some_and(|it| it.starts_with('-') && it.contains(short)),
        })
    };
    match process.name.as_str() {
        "inotifywait" => !has_option(&['m', 'd'], "monitor"),
        "fswatch" => has_option(&['1'], "one-event"),
        "tail" => has_option(&[], "pid"),
        _ => false,
    }
}

/// Whether it reads its input to the end, whatever that holds.
pub(super) fn only_copies(process: &Process) -> bool {
    matches!(process.name.as_str(), "cat" | "tee" | "tail")
}

/// Its timers and sockets are beside the point: only a key ends it.
pub(super) fn is_editor(process: &Process) -> bool {
    // As in `vim.basic` and `emacs-nox`.
    process.program.split(['.', '-']).next().is_some_and(|program| EDITORS.contains(&program))
}

/// As Go, Ruby, npm and a shell with an exit trap do. Their handlers say nothing of what they expect.
fn catches_everything(process: &Process) -> bool {
    process.caught.has(libc::SIGVTALRM)
}

fn pings_its_parent(process: &Process) -> bool {
    process.name == "esbuild" && process.arguments.iter().any(|argument| argument == "--ping")
}

fn is_go(process: &Process) -> bool {
    catches_everything(process) && process.caught.has(libc::SIGURG)
}

fn is_jvm(process: &Process) -> bool {
    process.program == "java"
}

fn is_node(process: &Process) -> bool {
    matches!(process.program.as_str(), "node" | "nodejs")
}
