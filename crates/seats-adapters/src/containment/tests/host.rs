//! Tests that need a host process to themselves: to count its children, or take a system call away.

use std::process::{Command, Stdio};
use std::task::{Context, Waker};
use std::{env, thread};

use super::*;

/// Set in a copy of the test program that plays the host.
pub(super) const ROLE: &str = "SEATS_TEST_HOST";

/// A command that runs the current test again, alone.
pub(super) fn this_test(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]);
    command.args(["--include-ignored", "--nocapture"]).env(ROLE, role);
    command
}

fn alone(test: impl FnOnce()) {
    if env::var_os(ROLE).is_some() {
        return test();
    }
    let output = this_test("alone").output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

fn own_children() -> Vec<i32> {
    procfs::children(std::process::id() as i32)
}

/// Makes system calls fail as on an older kernel, for this thread and all that it starts.
fn remove_system_calls(numbers: &[libc::c_long]) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &number in numbers {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, number as u32));
        steps.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    }
    steps.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the kernel copies the filter, whose length is as stated.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
    }
}

const RECENT_CALLS: [libc::c_long; 4] = [
    libc::SYS_close_range,
    libc::SYS_pidfd_open,
    libc::SYS_pidfd_send_signal,
    libc::SYS_memfd_create,
];

#[test]
fn runs_leave_no_zombie_and_no_descriptor() {
    alone(|| {
        runtime().block_on(async {
            // The first run opens the keeper's image, which stays open.
            output(launch(&Keeper::Required, "true", &[])).await;
            let descriptors = procfs::descriptors().len();
            for keeper in &BOTH_LEVELS {
                let mut worker = spawn(launch(keeper, "sleep", &["120"])).await.unwrap();
                soon(worker.tree.stop(FOREVER)).await;
                assert_eq!(own_children(), [0; 0], "after a stop");

                drop(spawn(launch(keeper, "sleep", &["120"])).await.unwrap());
                spawn(launch(keeper, "true", &[&"x".repeat(4 << 20)])).await.unwrap_err();
                eventually("every child is reaped", || own_children().is_empty());
            }
            assert_eq!(procfs::descriptors().len(), descriptors);
        });
    });
}

#[test]
fn a_dropped_spawn_leaves_no_process() {
    alone(|| {
        let runtime = runtime();
        let context = runtime.enter();
        for keeper in &BOTH_LEVELS {
            for delay_us in (0..4000).step_by(200) {
                let mut spawning = Box::pin(spawn(launch(keeper, "sleep", &["120"])));
                let _ = spawning.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                thread::sleep(Duration::from_micros(delay_us));
            }
        }
        // Waits for the spawns that are still under way.
        drop(context);
        drop(runtime);
        eventually("every child is gone", || own_children().is_empty());
    });
}

#[test]
fn an_old_kernel_still_holds_the_tree() {
    alone(|| {
        remove_system_calls(&RECENT_CALLS);
        runtime().block_on(async {
            stopping::stop_every_artist().await;
            spawning::check_that_no_descriptor_is_inherited().await;
            let mut worker = spawn(shell(&Keeper::Off, "sleep 0.1; exit 3")).await.unwrap();
            assert_eq!(soon(worker.tree.leader_exit()).await.unwrap().code(), Some(3));
        });
        spawning::check_that_a_worker_outlives_its_thread();
    });
}

#[test]
fn with_no_pidfd_and_no_keeper_a_process_is_checked_by_its_start_time() {
    alone(|| {
        remove_system_calls(&RECENT_CALLS);
        runtime().block_on(async {
            let (escape, mut worker) = start(&Keeper::Off, EscapeArtist::RESPAWNER, false).await;
            let leader = worker.tree.leader().cast_signed();
            let found = Target::of(leader, &Stat::of(leader).unwrap());
            let earlier = Target { started: found.started - 1, ..found };
            assert!(!handle::Handle::Checked(earlier).signal(Signal::KILL));
            end_in_order(&[found], &[], PATIENCE);
            let outcome = soon(worker.tree.stop(BRIEF)).await;
            assert_eq!(outcome.status.unwrap().signal(), Some(libc::SIGTERM));
            assert_eq!(escape.survivors(), [0; 0]);
        });
    });
}

#[test]
fn only_a_preferred_keeper_falls_back() {
    alone(|| {
        // Without it, no process can become a subreaper.
        remove_system_calls(&[libc::SYS_prctl]);
        runtime().block_on(async {
            let required = spawn(launch(&Keeper::Required, "true", &[])).await;
            assert!(matches!(required, Err(SpawnError::NoKeeper(_))), "{required:?}");
            let mut worker = spawn(launch(&Keeper::Preferred, "true", &[])).await.unwrap();
            assert_eq!(worker.tree.keeper(), None);
            assert!(soon(worker.tree.leader_exit()).await.unwrap().success());
        });
    });
}

#[test]
fn a_host_that_ignores_sigchld_still_gets_the_status() {
    alone(|| {
        // SAFETY: takes only numbers.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        runtime().block_on(async {
            let mut worker = spawn(shell(&Keeper::Required, "exit 3")).await.unwrap();
            assert_eq!(soon(worker.tree.leader_exit()).await.unwrap().code(), Some(3));
            assert_eq!(soon(worker.tree.stop(FOREVER)).await.survivors, Some(0));
        });
    });
}

#[test]
fn the_hosts_death_is_noticed_though_its_fork_holds_the_socket() {
    if let Ok(role) = env::var(ROLE) {
        let (kernel, script) = role.split_once(' ').unwrap();
        if kernel == "old" {
            remove_system_calls(&RECENT_CALLS);
        }
        let worker = spawn(launch(&Keeper::Required, "sh", &[script, "stay"]));
        let _worker = runtime().block_on(worker).unwrap();
        // SAFETY: the fork only reads one byte, which waits until the test closes stdin, and exits.
        unsafe {
            if libc::fork() == 0 {
                libc::read(0, [0u8].as_mut_ptr().cast(), 1);
                libc::_exit(0);
            }
        }
        eprintln!();
        return thread::sleep(PATIENCE);
    }
    for kernel in ["new", "old"] {
        let escape = EscapeArtist::DAEMON.set_up().unwrap();
        let mut host = this_test(&format!("{kernel} {}", escape.args(false)[0].display()));
        host.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut host = host.spawn().unwrap();
        let _keeps_the_fork_alive = host.stdin.take();
        io::Read::read_exact(host.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        runtime().block_on(escape.ready());
        host.kill().unwrap();
        host.wait().unwrap();
        eventually("the tree is empty", || escape.survivors().is_empty());
    }
}
