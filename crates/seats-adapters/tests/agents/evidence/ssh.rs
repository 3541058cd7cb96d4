//! A remote CLI, behind a real ssh server on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use seats_adapters::{Claude, Codex, Command};
use seats_core::{
    Adapter, Capability, Containment, Conversation, FailureKind, Grant, Run, StallPolicy, Task,
    Warning, supervise_run,
};
use seats_testkit::{AgentHome, Response};
use tokio::task::JoinHandle;

use super::launchers::running;
use super::{Mode, WINDOW, is_running, sleeper, tool};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, until};

const AWKWARD: &str = "a  b 'c' \"d\" $(touch ran) `touch ran`\ne";

/// The rig's work folder is there on the server, and nowhere on the host.
const FOLDER: &str = "/mnt/work";

struct Server {
    /// The words that reach it.
    ssh: Vec<String>,
    task: JoinHandle<seats_core::Record>,
}

impl Server {
    /// It runs as a made-up user, which needs no privileges and reads nobody's login scripts.
    async fn start(rig: &Rig) -> Self {
        let home = rig.home.home_dir().display();
        let key = format!("{home}/key");
        let keygen = Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &key]);
        supervise_run(&keygen, Task::new(""), &StallPolicy::default()).await.into_result().unwrap();
        let users = format!("{home}/passwd");
        fs::write(&users, format!("worker:*NP*:1000:1000::{home}:/bin/sh\n")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();

        let (bwrap, work) = (tool("bwrap"), rig.home.work_dir().display());
        let as_user = format!(
            "{bwrap} --dev-bind / / --unshare-user --uid 1000 --gid 1000 \
             --ro-bind {users} /etc/passwd --tmpfs /mnt --bind {work} {FOLDER}"
        );
        let options = format!(
            "-D -e -f /dev/null -h {key} -oListenAddress={address} -oPidFile=none \
             -oAuthorizedKeysFile={key}.pub -oStrictModes=no -oPasswordAuthentication=no"
        );
        let sshd = Command::new(tool("sshd")).args(options.split(' ')).via(as_user.split(' '));
        let task = tokio::spawn(Run::new(sshd, Task::new("")).supervise());
        until("sshd listens", || task.is_finished() || TcpStream::connect(address).is_ok()).await;
        assert!(!task.is_finished(), "{:?}", task.await);

        let ssh = format!(
            "env LC_ALL=C ssh -F /dev/null -i {key} -p {} -oBatchMode=yes -oIdentityAgent=none \
             -oStrictHostKeyChecking=accept-new -oUserKnownHostsFile={home}/hosts \
             -oLogLevel=error worker@127.0.0.1",
            address.port()
        );
        Self { ssh: ssh.split(' ').map(String::from).collect(), task }
    }

    fn adapter(&self, rig: &Rig, model: Option<&str>) -> Box<dyn Adapter> {
        macro_rules! remote {
            ($agent:expr) => {{
                let agent = $agent.bin(rig.home.bin()).env_clear().envs(rig.home.env());
                let agent = agent.via(&self.ssh).remote(true);
                Box::new(if let Some(model) = model { agent.model(model) } else { agent })
            }};
        }
        match rig.cli {
            Cli::Codex => remote!(Codex::new()),
            Cli::CodexExec => remote!(Codex::exec()),
            Cli::Claude => remote!(Claude::new()),
            other => unreachable!("{other:?} is not tested here"),
        }
    }

    fn prepare(&self, rig: &Rig, task: Task) -> Run<'static> {
        Run::new(self.adapter(rig, None), task.in_folder(FOLDER)).policy(rig.policy.clone())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

test_in!([codex, codex_exec, claude]: a_turn_gets_its_text_folder_and_variables);
async fn a_turn_gets_its_text_folder_and_variables(mode: Mode) {
    let rig = running(mode, r#"printf '%s in %s' "$NOTE" "$PWD" > seen"#.into()).await;
    let server = Server::start(&rig).await;
    let adapter = server.adapter(&rig, Some(AWKWARD));
    adapter.check_version().await.unwrap();
    assert!(!adapter.supports(Capability::ProbeOwnWork));
    let task = Task::new(PROMPT).in_folder(FOLDER).with_env("NOTE", AWKWARD);
    let instructed = task.clone().with_instructions(AWKWARD.repeat(2));
    let takes_instructions = mode.cli != Cli::CodexExec;
    let task = if takes_instructions { instructed } else { task };
    let ran =
        Ran::of(Run::new(adapter, task).policy(rig.policy.clone().tool_stall(WINDOW * 10))).await;

    ran.assert_reply(DONE);
    assert_eq!(rig.last_request().model(), AWKWARD);
    let instructions = serde_json::json!(AWKWARD.repeat(2)).to_string();
    let request = rig.last_request().body().to_string();
    assert_eq!(request.contains(instructions.trim_matches('"')), takes_instructions);
    assert_eq!(fs::read_to_string(rig.path("seen")).unwrap(), format!("{AWKWARD} in {FOLDER}"));
    let record = &ran.record;
    assert_eq!((record.containment, record.survivors), (Containment::None, None));
    assert!(!record.may_be_running && !rig.path("ran").exists(), "{ran:#?}");
}

test_in!([codex, codex_exec, claude]: a_hung_turn_is_retried_only_if_the_cli_winds_down);
async fn a_hung_turn_is_retried_only_if_the_cli_winds_down(mode: Mode) {
    let ((hang, word), has_hung) = (sleeper(), AtomicBool::new(false));
    let rig = mode.rig(move |_| match has_hung.swap(true, Ordering::Relaxed) {
        false => Response::new().shell(format!("{hang}; true")),
        true => Response::reply(DONE),
    });
    let rig =
        rig.await.with_policy(|policy| policy.tool_stall(WINDOW).retries(1).backoff(WINDOW / 40));
    let server = Server::start(&rig).await;
    let ran = Ran::of(server.prepare(&rig, Task::new(PROMPT))).await;

    assert_eq!(ran.record.warnings, [Warning::EvidenceBlind], "{ran:#?}");
    // `exec` has no interrupt, and its stdin closes with the prompt.
    if mode.cli == Cli::CodexExec {
        ran.assert_failure(FailureKind::Stuck);
        assert_eq!((ran.record.attempts, ran.record.may_be_running), (1, true));
    } else {
        ran.assert_reply(DONE);
        assert_eq!((ran.record.attempts, ran.record.may_be_running), (2, false));
        assert!(!is_running(&word));
    }
}

test_in!([codex, claude]: a_conversation_stays_warm);
async fn a_conversation_stays_warm(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let server = Server::start(&rig).await;
    let chat = Conversation::new(server.adapter(&rig, None)).policy(rig.policy.clone());
    for _ in 0..2 {
        let record = chat.turn(Task::new(PROMPT).in_folder(FOLDER)).supervise().await;
        assert!(record.stays_warm && record.containment == Containment::None, "{record:#?}");
    }
    assert_eq!(chat.close().await.unwrap().exit.unwrap().code, Some(0));
}

test_in!([codex, claude]: a_grant_approves_only_what_needs_no_disk);
async fn a_grant_approves_only_what_needs_no_disk(mode: Mode) {
    let rig = mode.rig(|request| match request.tool_results().len() {
        0 => Response::new().shell_needing_approval("touch granted"),
        1 => Response::new().shell_needing_approval("mkdir in && cd in && touch moved"),
        _ => Response::reply(DONE),
    });
    let rig = rig.await.with_home(AgentHome::asking_for_approval);
    let server = Server::start(&rig).await;
    let task = Task::new(PROMPT).with_grant(Grant::new(["touch", "mkdir", "cd"]).unwrap());
    let ran = Ran::of(server.prepare(&rig, task)).await;

    ran.assert_reply(DONE);
    assert!(rig.path("granted").exists() && !rig.path("in").exists(), "{ran:#?}");
    assert_eq!(ran.record.denied.len(), 1, "{ran:#?}");
}
