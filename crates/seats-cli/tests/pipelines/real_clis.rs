//! Three phases on a real CLI and a fake provider, with codex in its sandbox and the others asking
//! before each change.

use std::{env, fs};

use seats_testkit::{AgentHome, FakeProvider, ProviderError, ProviderRequest, Response};
use serde_json::json;

use crate::rig::{By, Rig};

const PHASES: [&str; 3] = ["impl", "simplify", "review"];

#[derive(Debug, Clone, Copy)]
enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Agent {
    fn home(self, provider: &FakeProvider) -> AgentHome {
        let asks = json!({"permissions": {"defaultMode": "default", "allow": []}});
        let home = match self {
            Self::Claude => AgentHome::claude(provider.url()).unwrap().with_config(asks),
            Self::Codex => AgentHome::codex(provider.url()),
            Self::Gemini => AgentHome::gemini(provider.url()),
            Self::Opencode => AgentHome::opencode(provider.url()),
        };
        home.unwrap().asking_for_approval().unwrap()
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// `more` is added to the `[worker]` table.
    fn rig(self, home: &AgentHome, more: &str) -> Rig {
        let (agent, bin) = (self.name(), home.bin());
        let mut tables = format!(
            "[grant]\nallow = ['touch', 'git rev-parse']\nwrite = ['src/**']\n\
             [worker]\nagent = '{agent}'\nbin = {bin:?}\n{more}\n"
        );
        for id in PHASES {
            let gates = format!("['test -s src/{id}.txt', 'test -e src/{id}.ran']");
            tables += &format!("[[phase]]\nid = '{id}'\nprompt = 'Do {id}'\ngates = {gates}\n");
        }
        let mut rig = Rig::new(home.work_dir(), &tables);
        rig.env = home.env();
        rig
    }
}

/// A model that knows only its brief. In the second phase it needs approval to run `program`, and
/// in the others to run `touch`.
async fn model(program: &'static str) -> FakeProvider {
    let script = move |request: &ProviderRequest| {
        let term = |name| request.prompt().lines().find_map(|line| line.strip_prefix(name));
        let (Some(phase), Some(repository)) = (term("- SEATS_PHASE="), term("- Repository: "))
        else {
            return Response::reply("That is no brief.");
        };
        let program = if phase == PHASES[1] { program } else { "touch" };
        match &request.tool_results()[..] {
            [] => Response::new().write_file(format!("{repository}/src/{phase}.txt"), "work"),
            [_] => Response::new().shell_needing_approval(format!("{program} src/{phase}.ran")),
            [_, _] => Response::new().shell("git rev-parse HEAD"),
            [_, _, printed] => {
                let receipt = json!({
                    "packet": term("- SEATS_PACKET="),
                    "phase": phase,
                    "attempt": term("- SEATS_ATTEMPT="),
                    "head": printed.split_whitespace().find(|word| word.len() == 40),
                });
                Response::new().write_file(term("- SEATS_RECEIPT=").unwrap(), receipt.to_string())
            }
            _ => Response::reply("Done."),
        }
    };
    FakeProvider::start(script).await.unwrap()
}

/// The brief of each attempt, which must have begun a conversation.
fn briefs(provider: &FakeProvider) -> Vec<String> {
    let mut briefs = Vec::new();
    for request in provider.requests().iter().filter(|r| r.prompt().contains("SEATS_RECEIPT=")) {
        assert_eq!(request.user_texts().len(), 1, "each attempt has a fresh context");
        briefs.push(request.prompt().to_owned());
    }
    briefs.dedup();
    briefs
}

async fn completes(agent: Agent, by: By, tmux: bool) {
    let provider = model("touch").await;
    let home = agent.home(&provider);
    agent.rig(&home, &format!("tmux = {tmux}")).complete(by).await;
    assert_eq!(briefs(&provider).len(), PHASES.len());
}

/// `run` stops the worker that asked, so its phase starts again. Under `tick` it waits.
async fn goes_on_once_approved(agent: Agent, by: By, attempts: usize) {
    let provider = model("mkdir").await;
    let home = agent.home(&provider);
    let rig = agent.rig(&home, "");

    let stopped = rig.drive(by).await;
    assert_eq!(stopped.code, 3, "{stopped:?}");
    let report = stopped.record();
    assert!(report["phase"] == PHASES[1] && report["state"] == "WAITING_APPROVAL", "{report}");
    assert!(rig.seats("status").await.stdout.contains("mkdir src/simplify.ran"));
    assert!(!home.work_dir().join("src/simplify.ran").exists());

    assert_eq!(rig.seats("approve").await.code, 0);
    rig.complete(by).await;
    assert_eq!(briefs(&provider).len(), attempts);
}

async fn hands_off(from: Agent, to: Agent) {
    let failing =
        FakeProvider::start(|_: &ProviderRequest| Response::error(ProviderError::Internal));
    let (failing, working) = (failing.await.unwrap(), model("touch").await);
    let (first, fallback) = (from.home(&failing).without_retries().unwrap(), to.home(&working));

    // A fallback is found only on the path.
    let mut rig = from.rig(&first, &format!("fallback = '{}'", to.name()));
    fs::create_dir(rig.path("bin")).unwrap();
    std::os::unix::fs::symlink(fallback.bin(), rig.path("bin").join(to.name())).unwrap();
    let path = format!("{}:{}", rig.path("bin").display(), env::var("PATH").unwrap());
    // They have one `HOME` between them, and opencode can be told to look elsewhere.
    let config = ("XDG_CONFIG_HOME".into(), fallback.home_dir().join(".config").into());
    rig.env = [fallback.env(), first.env(), vec![("PATH".into(), path.into()), config]].concat();

    rig.complete(By::Run).await;
    let briefs = briefs(&working);
    assert_eq!(briefs.len(), PHASES.len());
    assert!(briefs.iter().all(|brief| brief.contains("provider failed")), "{briefs:?}");
    let log = rig.seats("log").await.stdout;
    assert_eq!(log.matches("WAITING_PROVIDER (hand_off)").count(), PHASES.len(), "{log}");
}

macro_rules! cases {
    ($($name:ident: $case:expr;)*) => {$(
        #[tokio::test]
        #[ignore = "needs the real CLIs: run scripts/test"]
        async fn $name() {
            $case.await;
        }
    )*};
}

cases! {
    claude_by_run: completes(Agent::Claude, By::Run, false);
    claude_by_tick: completes(Agent::Claude, By::Tick, false);
    codex_by_run: completes(Agent::Codex, By::Run, false);
    codex_by_tick: completes(Agent::Codex, By::Tick, false);
    claude_in_tmux_by_run: completes(Agent::Claude, By::Run, true);
    claude_in_tmux_by_tick: completes(Agent::Claude, By::Tick, true);
    codex_in_tmux_by_run: completes(Agent::Codex, By::Run, true);
    codex_in_tmux_by_tick: completes(Agent::Codex, By::Tick, true);
    claude_is_approved_after_a_run: goes_on_once_approved(Agent::Claude, By::Run, 4);
    codex_is_approved_between_ticks: goes_on_once_approved(Agent::Codex, By::Tick, 3);
    claude_hands_off_to_codex: hands_off(Agent::Claude, Agent::Codex);
    gemini_hands_off_to_opencode: hands_off(Agent::Gemini, Agent::Opencode);
}
