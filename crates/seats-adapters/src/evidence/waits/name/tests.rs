use libc::{SIGALRM, SIGTTOU, SIGURG, SIGUSR1, SIGVTALRM};

use super::super::process::Source::{self, *};
use super::super::process::{self, Signals, Wait};
use super::*;

const BLOCKED: bool = true;
const MAY_END: bool = false;
const PORT: Source = Listener(Some(80));
const MINUTE: Duration = Duration::from_secs(60);

fn on(sources: &[Source]) -> Wait {
    Wait { sources: sources.to_vec(), timeout: None }
}

fn timed(seconds: f64, sources: &[Source]) -> Wait {
    Wait { sources: sources.to_vec(), timeout: Some(Duration::from_secs_f64(seconds)) }
}

fn lock(holder: i32) -> Source {
    Lock(process::Lock { file: ".package-cache".into(), holder: Some(holder) })
}

/// A process with this command line, and a thread for each wait.
fn run(line: &str, waits: &[Wait]) -> Process {
    let mut words = line.split(' ').map(str::to_owned);
    let name = words.next().unwrap();
    let thread = |wait: &Wait| process::Thread { name: name.clone(), wait: wait.clone() };
    Process {
        threads: waits.iter().map(thread).collect(),
        program: name.clone(),
        arguments: words.collect(),
        name,
        ..Process::default()
    }
}

fn one(wait: Wait) -> Process {
    run("program", &[wait])
}

fn parent(wait: Wait) -> Process {
    Process { has_children: true, ..one(wait) }
}

fn shell() -> Process {
    parent(on(&[Child]))
}

fn catching(signals: &[i32], process: Process) -> Process {
    Process { caught: Signals(signals.iter().map(|signal| 1 << (signal - 1)).sum()), ..process }
}

fn jvm(wait: Wait) -> Process {
    let mut jvm = run("java", &[on(&[Thread]), wait, timed(0.05, &[Thread])]);
    jvm.threads[2].name = "VM Periodic Tas".into();
    jvm
}

/// Their pids count from 1.
fn explained(mut command: Vec<Process>, quiet_for: Duration) -> Explanation {
    command.iter_mut().zip(1..).for_each(|(process, pid)| process.pid = pid);
    explain(&command, quiet_for)
}

#[track_caller]
fn check(cause: Cause, is_blocked: bool, commands: impl IntoIterator<Item = Vec<Process>>) {
    for command in commands {
        let found = explained(command.clone(), MINUTE);
        assert_eq!((found.diagnosis.cause, found.is_blocked), (cause, is_blocked), "{command:#?}");
    }
}

#[test]
fn input_is_blocked_unless_a_timer_may_end_it() {
    let reader = || one(on(&[Terminal]));
    let vim = run("vim", &[timed(4.0, &[Terminal, Listener(None)]), on(&[Signal])]);
    let bash = |line| catching(&[SIGALRM, SIGVTALRM], run(line, &[on(&[Terminal])]));
    check(
        Cause::Input,
        BLOCKED,
        [
            vec![shell(), one(on(&[Stdin]))],
            vec![shell(), one(on(&[FullPipe])), reader()],
            vec![shell(), one(on(&[PORT])), reader()],
            vec![shell(), Process { has_timer: true, ..vim }],
            vec![jvm(on(&[Terminal]))],
            vec![catching(&[SIGALRM, SIGTTOU], reader())],
            vec![bash("bash -i")],
        ],
    );
    check(
        Cause::Input,
        MAY_END,
        [
            vec![one(timed(0.1, &[Terminal]))],
            vec![one(on(&[Terminal, Outside]))],
            vec![Process { has_timer: true, ..shell() }, reader()],
            vec![catching(&[SIGALRM], reader())],
            vec![bash("bash script")],
            vec![shell(), one(on(&[Unknown])), reader()],
        ],
    );
}

#[test]
fn a_deadlock_waits_only_for_itself() {
    let stuck = || run("program", &[on(&[Thread]), on(&[Thread])]);
    check(
        Cause::Deadlock,
        BLOCKED,
        [
            vec![stuck()],
            vec![shell(), one(on(&[FullPipe]))],
            vec![shell(), one(on(&[Member]))],
            vec![shell(), one(on(&[PORT])), stuck()],
            vec![catching(&[SIGALRM, SIGVTALRM, SIGUSR1], shell()), one(on(&[WakeUp]))],
            vec![jvm(on(&[Thread]))],
        ],
    );
    check(
        Cause::Deadlock,
        MAY_END,
        [
            vec![catching(&[SIGALRM], stuck())],
            vec![catching(&[SIGUSR1], stuck())],
            vec![parent(timed(0.05, &[])), stuck()],
        ],
    );
    check(
        Cause::Unknown,
        MAY_END,
        [
            vec![one(timed(90.0, &[Thread]))],
            vec![run("program", &[on(&[Thread]), timed(90.0, &[])])],
            vec![run("program", &[on(&[Thread]), on(&[Outside])])],
            vec![parent(timed(90.0, &[WakeUp, Member])), one(on(&[Member]))],
            vec![jvm(timed(90.0, &[Thread]))],
        ],
    );
}

#[test]
fn a_server_is_blocked_only_while_nothing_else_is_pending() {
    let server = || one(on(&[WakeUp, PORT]));
    let go = |wait| catching(&[SIGVTALRM, SIGURG], run("go", &[wait, timed(60.0, &[Thread])]));
    let vite = run("node", &[timed(17.0, &[Member, Files, PORT]), timed(15.0, &[WakeUp])]);
    let vite = Process { has_children: true, ..vite };
    let npm = run("npm run dev", &[timed(7.9, &[WakeUp])]);
    check(
        Cause::Server,
        BLOCKED,
        [
            vec![shell(), server()],
            vec![one(on(&[Terminal, Files, PORT]))],
            vec![run("program", &[on(&[Thread]), on(&[PORT])])],
            vec![Process { has_children: true, ..npm }, shell(), server()],
            vec![go(on(&[PORT]))],
            vec![vite, run("esbuild --ping", &[on(&[Member]), timed(1.0, &[WakeUp])])],
        ],
    );
    check(
        Cause::Server,
        MAY_END,
        [
            vec![one(timed(90.0, &[PORT]))],
            vec![one(on(&[PORT, Client]))],
            vec![run("program", &[timed(0.1, &[]), on(&[PORT])])],
            vec![parent(timed(90.0, &[WakeUp])), server()],
            vec![go(timed(90.0, &[PORT]))],
        ],
    );
    check(
        Cause::Sleep,
        MAY_END,
        [
            vec![shell(), server(), one(timed(100.0, &[]))],
            vec![run("program", &[timed(90.0, &[]), on(&[PORT])])],
        ],
    );
    check(Cause::Network, MAY_END, [vec![one(on(&[PORT, Connection(Some(443))]))]]);
    check(
        Cause::Unknown,
        MAY_END,
        [
            vec![run("program", &[timed(90.0, &[Thread]), on(&[PORT])])],
            vec![run("program", &[on(&[PORT]), on(&[Running])])],
            vec![shell(), server(), one(on(&[Outside]))],
        ],
    );
}

#[test]
fn a_servers_timeout_is_polling_if_it_has_fired_often_or_is_built_in() {
    for (program, timeout, quiet_for, is_blocked) in [
        ("python3", 0.5, 0, BLOCKED),
        ("python3", 2.0, 4, MAY_END),
        ("python3", 2.0, 30, BLOCKED),
        ("python3", 5.0, 600, MAY_END),
        ("python3", 30.0, 60, MAY_END),
        ("node", 29.9, 0, BLOCKED),
        ("node", 5.0, 60, MAY_END),
        ("node", 31.0, 60, MAY_END),
    ] {
        let server = run(program, &[timed(timeout, &[PORT])]);
        let found = explained(vec![server], Duration::from_secs(quiet_for));
        assert_eq!(found.is_blocked, is_blocked, "{program}, {timeout} s, quiet for {quiet_for} s");
    }
}

#[test]
fn a_watcher_is_blocked_unless_an_event_may_end_it() {
    let watcher = |line| run(line, &[on(&[Files])]);
    let piped =
        |to| vec![Process { piped_to: vec![2], ..watcher("tail") }, run(to, &[on(&[Member])])];
    let alone = |line| vec![watcher(line)];
    check(Cause::Watch, BLOCKED, [alone("tail -f"), alone("inotifywait -qm ."), piped("tee")]);
    check(
        Cause::Watch,
        MAY_END,
        [alone("tail --pid=7"), alone("inotifywait -emodify ."), piped("grep")],
    );
}

#[test]
fn a_lock_is_blocked_only_if_its_holder_is_too() {
    check(Cause::Lock, BLOCKED, [vec![shell(), one(on(&[lock(1)]))]]);
    check(
        Cause::Lock,
        MAY_END,
        [
            vec![shell(), one(on(&[lock(3977)]))],
            vec![shell(), one(timed(100.0, &[])), one(on(&[lock(2)]))],
        ],
    );
}

#[test]
fn a_suspended_process_is_blocked_only_if_it_wanted_input() {
    check(Cause::Stopped, BLOCKED, [vec![shell(), one(on(&[StoppedForInput]))]]);
    check(Cause::Stopped, MAY_END, [vec![shell(), one(on(&[Stopped]))]]);
}

#[test]
fn no_other_wait_is_blocked() {
    check(
        Cause::Sleep,
        MAY_END,
        [
            vec![shell(), one(timed(0.1, &[]))],
            vec![one(timed(600.0, &[WakeUp]))],
            vec![run("sleep infinity", &[on(&[Signal])])],
            vec![parent(on(&[Terminal, OwnTerminal])), one(timed(600.0, &[]))],
        ],
    );
    check(Cause::Network, MAY_END, [vec![one(on(&[Connection(None)]))], vec![one(on(&[Client]))]]);
    check(
        Cause::Unknown,
        MAY_END,
        [
            vec![],
            vec![one(on(&[Signal]))],
            vec![shell(), Process::unread(0, "sudo".into())],
            vec![one(on(&[Terminal])), one(on(&[Running]))],
        ],
    );
}

#[test]
fn a_summary_shows_no_argument_but_a_subcommand() {
    let summary =
        |line, source| explained(vec![run(line, &[on(&[source])])], MINUTE).diagnosis.summary;
    assert_eq!(
        summary("git commit -m secret", Terminal),
        "`git commit` (pid 1) is waiting for input on its terminal"
    );
    assert_eq!(
        summary("cargo build", lock(3977)),
        "`cargo build` (pid 1) is waiting for the lock on `.package-cache`, held by pid 3977"
    );
    assert_eq!(summary("login secret", Running), "`login` (pid 1) is running");
    assert_eq!(summary("git -csecret", Unknown), "nothing shows what `git` (pid 1) is waiting for");
}

#[test]
fn the_named_process_is_listed_however_many_come_before_it() {
    for at in [0, 30, 31, 32, 99] {
        let mut command = vec![shell(); 100];
        command[at] = one(on(&[Terminal]));
        let listed = explained(command, MINUTE).diagnosis.processes;
        assert_eq!(listed.len(), MOST_LISTED);
        assert!(listed.contains(&WaitingProcess::new(
            at as u32 + 1,
            "program",
            "input on its terminal"
        )));
    }
}
