//! The chat on both real CLIs, with a fake provider and a user who reads before typing.

use std::sync::{Arc, Mutex};

use seats_adapters::{Claude, Codex};
use seats_core::Adapter;
use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};

use super::*;

/// Each turn's prompt, what the user types at each request, and what must then be on the screen.
const SESSION: [(&str, &[&str], &[&str]); 6] = [
    ("write", &["y"], &["+++ ", "notes.txt\n@@ -0,0 +1 @@\n+hello\n", "-- ok"]),
    ("fail", &["y"], &["$ echo broken; exit 3\n", "  failed with status 3: broken\n", "-- ok"]),
    ("ask", &["teal"], &["? Which colour? (red, blue)\n", "agent: I heard teal\n"]),
    ("remove", &["keep my notes"], &["? Allow ", "agent: I heard keep my notes\n"]),
    ("hang", &[], &["-- stuck: "]),
    ("count", &[], &["* word_count\n", "agent: I heard 3 words after write\n", "-- ok"]),
];

fn model(request: &ProviderRequest) -> Response {
    let heard = |words: &str, more: &str| match request.mentions(words) {
        true => Response::reply(format!("I heard {words}{more}")),
        false => Response::reply("I heard nothing"),
    };
    let texts = request.user_texts();
    let turn = texts.iter().rfind(|text| SESSION.iter().any(|(prompt, ..)| prompt == *text));
    // An answer may come as a message of its own, after the result of the call.
    let is_first = request.tool_results().is_empty() && turn == texts.last();
    let call = Response::new().in_code_mode();
    match (*turn.unwrap(), is_first) {
        ("write", true) => call.write_file("notes.txt", "hello\n"),
        ("fail", true) => call.shell_needing_approval("echo broken; exit 3"),
        ("ask", true) => call.ask("Which colour?", ["red", "blue"]),
        ("ask", false) => heard("teal", ""),
        ("remove", true) => call.shell_needing_approval("rm notes.txt"),
        ("remove", false) => heard("keep my notes", ""),
        ("hang", _) => Response::hang(),
        ("count", true) => call.host_tool("word_count", json!({"text": "one two three"})),
        ("count", false) => heard("3 words", &format!(" after {}", texts[0])),
        _ => Response::reply("Done."),
    }
}

#[derive(Clone, Default)]
struct Screen(Arc<Mutex<Vec<u8>>>);

impl Screen {
    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl io::Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn user(screen: &Screen, typed: mpsc::Sender<String>) {
    for (prompt, answers, expected) in SESSION {
        let (top, mut answered) = (screen.text().len(), 0);
        typed.send(prompt.into()).await.unwrap();
        let shown = loop {
            let shown = screen.text().split_off(top);
            if shown.contains("\n-- ") {
                break shown;
            } else if shown.matches("\n? ").count() > answered {
                typed.send(answers[answered].into()).await.unwrap();
                answered += 1;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        assert!(expected.iter().all(|text| shown.contains(text)), "{shown}");
    }
}

async fn chats<A: Adapter + 'static>(
    home: fn(&str) -> io::Result<AgentHome>,
    agent: fn(&AgentHome) -> A,
) {
    let provider = FakeProvider::start(model).await.unwrap();
    let home = home(provider.url()).and_then(AgentHome::asking_for_approval).unwrap();
    let policy = StallPolicy::default().model_stall(Duration::from_secs(10));
    let conversation =
        Conversation::new(agent(&home)).policy(policy.timeout(Duration::from_secs(90)));
    let (task, file) = (Task::default().in_folder(home.work_dir()), home.home_dir().join("chat"));
    let (live, (typed, keyboard)) = (Screen::default(), mpsc::channel(1));

    let chat = chat(conversation, task, keyboard, View::new(live.clone()), &file);
    tokio::join!(chat, user(&live, typed)).0.unwrap();
    assert!(home.work_dir().join("notes.txt").exists());

    let replayed = Screen::default();
    replay(&file, &View::new(replayed.clone())).unwrap();
    assert_eq!(replayed.text(), live.text());
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn it_chats_with_claude() {
    let claude = |home: &AgentHome| Claude::new().bin(home.bin()).env_clear().envs(home.env());
    chats(|url| AgentHome::claude(url)?.with_defaults(), claude).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn it_chats_with_codex() {
    let codex = |home: &AgentHome| Codex::new().bin(home.bin()).env_clear().envs(home.env());
    chats(|url| AgentHome::codex(url)?.with_defaults(), codex).await;
}
