//! The whole path: a published client, the binary, a real CLI and a fake provider.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::{env, fs, io};

use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::schema::Sender;
use crate::harness::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/python/client.py");
const PROMPTS: [&str; 3] = ["Touch the heron.", "Wait for the wren.", "Recall the birds."];
const ALSO_WRITE: &str = "Write them down.";
const COMMAND: &str = "touch approved";

type Home = fn(String) -> io::Result<AgentHome>;

fn respond(request: &ProviderRequest) -> Response {
    match PROMPTS.map(|prompt| request.mentions(prompt)) {
        _ if request.mentions(ALSO_WRITE) && request.tool_results().is_empty() => {
            Response::new().write_file("birds", "heron")
        }
        [true, true, true] => Response::reply("A heron and a wren."),
        [_, _, true] => Response::reply("I forget."),
        [_, true, _] => Response::hang(),
        _ if request.tool_results().is_empty() => Response::new().shell_needing_approval(COMMAND),
        _ => Response::reply("Touched."),
    }
}

fn tool(variable: &str) -> OsString {
    env::var_os(variable).expect("run this through scripts/test")
}

fn client(program: OsString, home: &AgentHome) -> Command {
    let mut client = Command::new(program);
    client.current_dir(home.work_dir()).env_clear().envs(home.env()).kill_on_drop(true);
    client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    client
}

/// A server for each test, whose every process leaves a copy of both streams.
struct Tapped {
    home: AgentHome,
    _provider: FakeProvider,
    script: String,
}

impl Tapped {
    async fn new(agent: &str, home: Home) -> Self {
        let provider = FakeProvider::start(respond).await.unwrap();
        let home = home(provider.url().to_owned()).unwrap().asking_for_approval().unwrap();
        let (script, wire) = (home.home_dir().join("serve.sh"), home.home_dir().join("wire"));
        let serve = format!("{SEATS:?} acp {agent} --model-stall 15s --bin {:?}", home.bin());
        fs::create_dir(&wire).unwrap();
        fs::write(&script, format!("cd {wire:?}; tee $$.in | {serve} | tee $$.out")).unwrap();
        Self { home, _provider: provider, script: script.display().to_string() }
    }

    /// Checks all that the server sent, and that it tells the story of the three prompts.
    fn checked_messages(&self) -> Vec<Value> {
        let lines = |file: &Path| -> Vec<Value> {
            let text = fs::read_to_string(file).unwrap();
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let mut sent = Vec::new();
        for file in fs::read_dir(self.home.home_dir().join("wire")).unwrap() {
            let (file, mut server) = (file.unwrap().path(), Sender::agent());
            if file.extension().is_some_and(|extension| extension == "out") {
                lines(&file.with_extension("in")).iter().for_each(|message| server.hears(message));
                sent.extend(lines(&file).into_iter().inspect(|it| server.assert_may_send(it)));
            }
        }
        let all =
            |pointer| -> Vec<_> { sent.iter().filter_map(|it| it.pointer(pointer)).collect() };
        // codex asks for the line that it will run, which has a shell around the command.
        let asked = all("/params/toolCall/rawInput/command");
        assert!(asked.len() == 1 && asked[0].to_string().contains(COMMAND), "{asked:?}");
        assert_eq!(all("/params/update/rawInput/command"), [COMMAND]);
        assert_eq!(all("/params/toolCall/toolCallId")[0], all("/params/update/toolCallId")[0]);
        assert_eq!(all("/error/data/seats/failure/kind"), ["stuck"]);
        assert_eq!(all("/error/data/seats/survivors"), [0]);
        assert_eq!(all("/result/stopReason"), ["end_turn"; 2]);
        assert!(self.home.work_dir().join("approved").exists());
        sent
    }
}

async fn the_python_example_drives(agent: &str, home: Home) {
    let server = Tapped::new(agent, home).await;
    let mut python = client(tool("SEATS_TEST_ACP_PYTHON"), &server.home);
    python.args([EXAMPLE, "sh", &server.script]);
    let ended = feed(python, PROMPTS.join("\n")).await;
    let sent = server.checked_messages();
    let asked = sent.iter().find_map(|it| it["params"]["toolCall"]["title"].as_str()).unwrap();
    let story = format!(
        "[tool] {COMMAND}\n[allowed] {asked}\nTouched.\n[end_turn]\n\n[stuck]\n\
         A heron and a wren.\n[end_turn]\n"
    );
    assert_eq!((ended.code, &ended.stdout), (1, &story), "{ended:?}");
    // The SDK logs a message that it cannot read, and goes on.
    assert!(ended.stderr.lines().all(|line| line.starts_with("seats: ")), "{ended:?}");
}

/// acpx makes a session in one process of the server, and takes it up in another.
async fn acpx_drives(agent: &str, home: Home) {
    let server = Tapped::new(agent, home).await;
    let acpx = |words: &[&str]| {
        let mut acpx = client(tool("SEATS_TEST_ACPX_NODE"), &server.home);
        acpx.arg(tool("SEATS_TEST_ACPX")).arg("--agent").arg(format!("sh {}", server.script));
        // Its helper in the background would outlive a test that fails, by this many seconds.
        acpx.args(["--approve-all", "--ttl", "20"]).args(words);
        feed(acpx, "")
    };
    let created = acpx(&["sessions", "new"]).await;
    assert_eq!(created.code, 0, "{created:?}");
    let expected = [(0, "Touched."), (1, "stuck: "), (0, "A heron and a wren.")];
    let prompts = [PROMPTS[0], PROMPTS[1], &format!("{} {ALSO_WRITE}", PROMPTS[2])];
    for (prompt, (code, words)) in prompts.into_iter().zip(expected) {
        let ended = acpx(&["prompt", prompt]).await;
        let has_words = ended.stdout.contains(words) || ended.stderr.contains(words);
        assert!(ended.code == code && has_words, "{ended:?}");
    }
    assert_eq!(acpx(&["sessions", "close"]).await.code, 0);
    let sent = server.checked_messages();
    let mut shown = sent.iter().map(|message| &message["params"]["update"]["content"][0]);
    let diff = shown.find(|content| content["type"] == "diff").unwrap();
    assert_eq!(diff["path"].as_str().unwrap(), server.home.work_dir().join("birds").as_os_str());
    assert!(diff["oldText"].is_null() && diff["newText"].to_string().contains("heron"), "{diff}");
}

#[tokio::test]
#[ignore = "needs codex and the Python SDK"]
async fn the_python_example_drives_codex() {
    the_python_example_drives("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs claude and the Python SDK"]
async fn the_python_example_drives_claude() {
    the_python_example_drives("claude", AgentHome::claude).await;
}

#[tokio::test]
#[ignore = "needs codex and acpx"]
async fn acpx_drives_codex() {
    acpx_drives("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs claude and acpx"]
async fn acpx_drives_claude() {
    acpx_drives("claude", AgentHome::claude).await;
}

/// Each living process, with its parent.
fn processes() -> Vec<(u32, u32)> {
    let read = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some((entry.file_name().to_str()?.parse().ok()?, fields.next()?.parse().ok()?))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
}

fn descendants(of: u32, among: &[(u32, u32)]) -> Vec<u32> {
    let children = among.iter().filter(|(_, parent)| *parent == of);
    children.flat_map(|(pid, _)| descendants(*pid, among).into_iter().chain([*pid])).collect()
}

#[tokio::test]
#[ignore = "needs codex and the Python SDK"]
async fn a_client_that_is_killed_during_a_tool_leaves_no_process() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let work = Response::new().shell(format!("sh {:?} stay", escape.args(false)[0]));
    let provider = FakeProvider::sequence([work, Response::hang()]).await.unwrap();
    let home = AgentHome::codex(provider.url()).unwrap();
    let mut python = client(tool("SEATS_TEST_ACP_PYTHON"), &home);
    let mut python =
        python.args([EXAMPLE, SEATS, "acp", "codex", "--bin"]).arg(home.bin()).spawn().unwrap();
    python.stdin.as_mut().unwrap().write_all(b"Work.\n").await.unwrap();
    escape.ready().await;

    let started = descendants(python.id().unwrap(), &processes());
    let tools = escape.survivors();
    assert!(tools.len() > 1 && tools.iter().all(|pid| started.contains(pid)), "{started:?}");
    python.kill().await.unwrap();
    until(|| processes().iter().all(|(pid, _)| !started.contains(pid))).await;
}
