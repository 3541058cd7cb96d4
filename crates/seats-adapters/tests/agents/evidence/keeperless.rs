//! With no keeper, the tools that a CLI puts in sessions of their own still end with it.

use rustix::process::{Pid, Signal, kill_process_group};
use seats_adapters::{Claude, Codex, Keeper};
use seats_core::{Adapter, Containment, FailureKind, Run};
use seats_testkit::Response;

use super::{Mode, WINDOW, is_running, script, sleeper};
use crate::rig::{Cli, PROMPT, Ran, Rig, until};

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Stall,
    Cancel,
    KilledCli,
}

/// The CLI writes its pid to `leader`.
fn adapter(rig: &Rig) -> Box<dyn Adapter> {
    let bin = format!("echo $$ > leader; exec '{}' \"$@\"", rig.home.bin().display());
    let bin = script(rig, "cli", &bin);
    let codex = if rig.cli == Cli::CodexExec { Codex::exec() } else { Codex::new() };
    match rig.cli {
        Cli::Claude => {
            Box::new(Claude::new().bin(bin).env_clear().envs(rig.home.env()).keeper(Keeper::Off))
        }
        _ => Box::new(codex.bin(bin).env_clear().envs(rig.home.env()).keeper(Keeper::Off)),
    }
}

async fn no_tool_is_left(mode: Mode, ending: Ending) -> Ran {
    let [(daemon, first), (job, second), (tool, third)] = [sleeper(), sleeper(), sleeper()];
    let rig = mode.rig(move |request| match (request.running_session(), request.tool_results()) {
        (Some(session), _) => Response::new().poll(session),
        (None, results) if results.is_empty() => {
            Response::new().shell(format!("setsid -f {daemon} >log 2>&1; sleep 0.2"))
        }
        // Deaf to what the CLI itself would send them.
        (None, results) if results.len() == 1 => Response::new()
            .shell(format!("trap '' TERM HUP; set -m; {job} >log 2>&1 & {tool}; true")),
        _ => Response::hang(),
    });
    let mut rig = rig.await.with_policy(|policy| policy.grace(WINDOW / 2));
    if ending == Ending::Stall {
        rig = rig.with_policy(|policy| policy.tool_stall(WINDOW));
    }
    let run = Run::new(adapter(&rig), rig.task(PROMPT)).policy(rig.policy.clone());
    let (handle, words) = (run.handle(), [first, second, third]);
    let end = async {
        until("the tools run", || words.iter().all(|word| is_running(word))).await;
        match ending {
            Ending::Stall => {}
            Ending::Cancel => handle.cancel(),
            Ending::KilledCli => {
                let leader = std::fs::read_to_string(rig.path("leader")).unwrap();
                let leader = Pid::from_raw(leader.trim().parse().unwrap()).unwrap();
                kill_process_group(leader, Signal::KILL).unwrap();
            }
        }
    };
    let (ran, ()) = tokio::join!(Ran::of(run), end);
    assert_eq!(words.map(|word| is_running(&word)), [false; 3], "{ran:#?}");
    assert_eq!(ran.record.containment, Containment::Group);
    ran
}

test_in!([codex, claude]: no_tool_survives_a_stall);
async fn no_tool_survives_a_stall(mode: Mode) {
    no_tool_is_left(mode, Ending::Stall).await.assert_failure(FailureKind::Stuck);
}

test_in!([codex, codex_exec, claude]: no_tool_survives_a_cancel);
async fn no_tool_survives_a_cancel(mode: Mode) {
    no_tool_is_left(mode, Ending::Cancel).await.assert_failure(FailureKind::Cancelled);
}

test_in!([codex, claude]: no_tool_survives_sigkill_of_the_cli);
async fn no_tool_survives_sigkill_of_the_cli(mode: Mode) {
    let ran = no_tool_is_left(mode, Ending::KilledCli).await;
    assert_eq!(ran.record.exit.unwrap().signal, Some(9));
}
