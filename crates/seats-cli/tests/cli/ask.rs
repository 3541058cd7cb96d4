//! `--ask`, on a real terminal.

use std::io;

use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::{Value, json};

use crate::harness::*;
use crate::terminal::Terminal;

const MENU: &str = "[n] deny?";

/// Runs `claude.sh` with its prompt on stdin. The script works in the terminal's folder, and has
/// `request JSON`, which sends a control request, and `hear`, which saves the answer to a file.
fn asking(script: &str) -> Terminal {
    let helpers = r#"
        request() { printf '{"type":"control_request","request_id":"%s","request":%s}\n' "$1" "$2"; }
        hear() { read -r line; printf '%s\n' "$line" >>answers; }
        command() { request "$1" '{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"'"$1"'"}}'; }
        await() { until [ -e "$1" ]; do sleep 0.05; done; }"#;
    let run = r#"echo hi | "$SEATS" run claude - --ask --bin "$CLAUDE""#;
    Terminal::with_env(run, [("SCRIPT", format!("{helpers}\n{script}"))])
}

fn answers(terminal: &Terminal) -> Vec<Value> {
    let text = std::fs::read_to_string(terminal.path("answers")).unwrap();
    text.lines().map(|line| line.parse::<Value>().unwrap()["response"]["response"].take()).collect()
}

#[tokio::test]
async fn with_no_terminal_it_is_refused_at_once() {
    let mut seats = tokio::process::Command::new("setsid");
    seats.args(["--wait", SEATS, "run", "claude", "-", "--ask"]).kill_on_drop(true);
    // Its stdin stays open, so it must not wait for the prompt.
    let (stdin, _open) = io::pipe().unwrap();
    seats.stdin(stdin).stderr(std::process::Stdio::piped());
    let ended = finish(seats).await;
    assert!(ended.code == 2 && ended.stderr.contains("--ask needs a terminal"), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn nothing_answers_a_request_but_what_is_typed_while_it_is_shown() {
    let terminal = asking(
        r#"await typed; command first; await drop
        echo '{"type":"control_cancel_request","request_id":"first"}'
        command second; command 'third\u001b[2J'; hear; hear; command last; sleep 120"#,
    );
    terminal.screen_with("waiting for the model").await;
    terminal.keys(&["y", "Enter"]);
    terminal.screen_with("\nwaiting for the model").await;
    terminal.touch("typed");
    terminal.prompt(MENU).await;
    // Half an answer, to a request that is then withdrawn.
    terminal.keys(&["y"]);
    terminal.screen_with("deny? y").await;
    terminal.touch("drop");
    terminal.screen_with("withdrawn").await;
    let screen = terminal.prompt(MENU).await;
    assert!(screen.contains("| second") != screen.contains("| third"), "one at a time: {screen}");
    terminal.keys(&["Enter"]);
    terminal.screen_with("Type one of the letters").await;
    terminal.answer(MENU, "C-d").await;
    terminal.screen_with("the input ended").await;
    terminal.answer(MENU, "no").await;
    terminal.answer("Why (Enter skips):", "Not today.").await;

    terminal.screen_with("| last").await;
    terminal.answer(MENU, "C-c").await;
    let screen = terminal.screen_with("status 130").await;
    assert!(screen.contains("| first") && screen.contains("| third [2J"), "{screen}");
    let answers = answers(&terminal);
    assert!(answers.len() == 2 && answers.iter().all(|it| it["behavior"] == "deny"), "{answers:?}");
    assert!(answers[1]["message"].as_str().unwrap().contains("Not today."), "{answers:?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn questions_a_form_and_a_plan_get_their_answers() {
    let tool = |name, input| json!({"subtype": "can_use_tool", "tool_name": name, "input": input});
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue"}]);
    let questions = json!({"questions": [
        {"question": "Which colour?", "header": "Colour", "options": options},
        {"question": "Why?", "header": "Reason", "options": options},
    ]});
    let fields = json!({"age": {"type": "integer"}, "name": {"type": "string"}});
    let form = json!({
        "subtype": "elicitation", "mcp_server_name": "census", "message": "Who?", "mode": "form",
        "requested_schema": {"type": "object", "properties": fields, "required": ["age"]},
    });
    let plan = tool("ExitPlanMode", json!({"plan": "Rewrite it."}));
    let requests =
        [tool("AskUserQuestion", questions), form, plan.clone(), plan].into_iter().zip(1..);
    let script: String = requests.map(|(it, id)| format!("request {id} '{it}'; hear\n")).collect();
    let terminal = asking(&format!("{script}reply Done."));

    terminal.screen_with("| Which colour?\n  1. Red: Warm\n  2. Blue\n").await;
    for (prompt, line) in [
        ("A number, or your own answer:", "2"),
        ("| Why?\n  1. Red: Warm\n  2. Blue\nA number, or your own answer:", "2 reasons"),
        ("[n] decline?", "y"),
        ("age (a whole number):", "old"),
        ("Type a whole number.\nage (a whole number):", "36"),
        ("name (text; Enter skips):", ""),
        ("| Rewrite it.\n[y] accept, [n] send it back?", "n"),
        ("What should change (Enter skips):", "Add tests."),
        ("send it back?", "y"),
    ] {
        terminal.answer(prompt, line).await;
    }
    terminal.screen_with("status 0").await;
    let [replies, form, sent_back, accepted] = &answers(&terminal)[..] else { panic!() };
    let expected = json!({"Which colour?": "Blue", "Why?": "2 reasons"});
    assert_eq!(replies["updatedInput"]["answers"], expected);
    assert_eq!(form["content"], json!({"age": 36}));
    assert!(sent_back["message"].as_str().unwrap().contains("Add tests."), "{sent_back}");
    assert_eq!(accepted["behavior"], "allow");
}

/// It also shows each call as it happens, and names a running one on the live line.
async fn a_person_decides(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    let asks = |command: &str| Response::new().shell_needing_approval(command);
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let slow = "touch a; until [ -e go ]; do sleep 0.1; done; exit 3";
    let provider = FakeProvider::sequence([
        asks(slow),
        asks("touch twice"),
        asks("touch twice"),
        asks("touch wrong"),
        Response::new().write_file(outside.path().join("note"), "A line.\n"),
        asks("touch never"),
        Response::reply("Done."),
    ]);
    let provider = provider.await.unwrap();
    let home = home(provider.url().to_owned()).unwrap().asking_for_approval().unwrap();
    let (bin, cwd) = (home.bin(), home.work_dir());
    let run = format!(r#""$SEATS" run {agent} hi --ask --bin {bin:?} --cwd {cwd:?}"#);
    let terminal = Terminal::with_env(&run, home.env());
    let answer = async |about: &str, line| {
        let is_asked = |screen: &str| {
            screen.ends_with(MENU)
                && screen.lines().nth_back(1).is_some_and(|it| it.contains(about))
        };
        terminal.screen_that(is_asked).await;
        terminal.answer(MENU, line).await;
    };

    answer(slow, "y").await;
    terminal.screen_with("waiting for `touch a; until [ -e go ]").await;
    std::fs::write(cwd.join("go"), "").unwrap();
    answer("touch twice", "a").await;
    answer("touch wrong", "e").await;
    terminal.answer("(Enter goes back):", "touch right").await;
    answer("/note", "y").await;
    answer("touch never", "n").await;
    terminal.answer("Why (Enter skips):", "Not today.").await;

    let screen = terminal.screen_with("status 0").await;
    let failed = format!("\n! exit code 3: {slow}\n");
    for shown in ["\n$ touch twice\n", &failed, "\n| +A line.\n", "/note (+1 -0)\n", "\nDone.\n"] {
        assert!(screen.contains(shown), "{shown}: {screen}");
    }
    assert!(
        screen.contains("! denied: touch never") && !screen.contains("waiting for"),
        "{screen}"
    );
    assert_eq!(["twice", "wrong", "never"].map(|it| cwd.join(it).exists()), [true, false, false]);
    let last = provider.requests().pop().unwrap();
    // codex cannot change a call, and is told to make it again.
    assert!(cwd.join("right").exists() || last.mentions("touch right"));
    assert!(last.mentions("Not today."));
}

/// The same task runs with nobody to ask, and then with a person.
async fn a_plan_needs_a_person(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    const PLAN: &str = "Rewrite the parser.";
    let provider = FakeProvider::start(|request| match request.mentions(PLAN) {
        true => Response::reply("Done."),
        false => Response::new().propose_plan(PLAN),
    });
    let provider = provider.await.unwrap();
    let home = home(provider.url().to_owned()).unwrap();
    let (bin, cwd) = (home.bin(), home.work_dir());
    let run = format!(r#""$SEATS" run {agent} hi --plan --bin {bin:?} --cwd {cwd:?}"#);
    let terminal = Terminal::with_env(&format!("{run}; echo next; {run} --ask"), home.env());
    terminal.answer(&format!("| {PLAN}\n[y] accept, [n] send it back?"), "y").await;
    let screen = terminal.screen_with("status 0").await;
    let (alone, asked) = screen.split_once("\nnext\n").unwrap();
    assert!(alone.contains("seats: denied: "), "{screen}");
    assert!(asked.contains("\nDone.\n") && !asked.contains("denied"), "{screen}");
}

#[tokio::test]
#[ignore = "needs tmux and the real CLIs: run scripts/test"]
async fn a_plan_of_codex_needs_a_person() {
    a_plan_needs_a_person("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs tmux and the real CLIs: run scripts/test"]
async fn a_plan_of_claude_needs_a_person() {
    a_plan_needs_a_person("claude", AgentHome::claude).await;
}

#[tokio::test]
#[ignore = "needs tmux and the real CLIs: run scripts/test"]
async fn a_person_decides_for_codex() {
    a_person_decides("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs tmux and the real CLIs: run scripts/test"]
async fn a_person_decides_for_claude() {
    a_person_decides("claude", AgentHome::claude).await;
}
