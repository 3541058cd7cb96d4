//! Headless Chromium, driven over its DevTools pipe.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::harness::soon;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
    --disable-dev-shm-usage --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server";

pub(super) struct Browser {
    process: Child,
    commands: ChildStdin,
    messages: Split<BufReader<ChildStdout>>,
    tab: Option<Value>,
    _profile: TempDir,
}

impl Browser {
    pub(super) async fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let mut chromium = Command::new("sh");
        // It reads commands on descriptor 3, and answers on 4.
        chromium.args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        chromium.arg(std::env::var_os("SEATS_TEST_CHROMIUM").unwrap_or("chromium".into()));
        chromium.args(FLAGS.split_whitespace()).env("HOME", profile.path());
        chromium.arg(format!("--user-data-dir={}", profile.path().display()));
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        chromium.args(is_root.then_some("--no-sandbox"));
        chromium.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);

        let mut process = chromium.spawn().unwrap();
        let commands = process.stdin.take().unwrap();
        let messages = BufReader::new(process.stdout.take().unwrap()).split(0);
        let mut browser = Self { process, commands, messages, tab: None, _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": url })).await;
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.tab = Some(browser.call("Target.attachToTarget", attach).await["sessionId"].take());
        browser
    }

    /// The result, which is null if the command failed.
    async fn call(&mut self, method: &str, params: Value) -> Value {
        let mut command = json!({ "id": 1, "method": method, "params": params });
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).await.unwrap();
        loop {
            let message = soon(self.messages.next_segment()).await.unwrap();
            let message = message.expect("chromium should be installed, and keep running");
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
        }
    }

    pub(super) async fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true });
        self.call("Runtime.evaluate", params).await["result"]["value"].take()
    }

    pub(super) async fn until_it_shows(&mut self, text: &str) {
        soon(async {
            loop {
                let shown = self.evaluate("document.body.innerText").await;
                if shown.as_str().is_some_and(|shown| shown.contains(text)) {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    }

    pub(super) async fn type_into(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).focus()")).await;
        self.call("Input.insertText", json!({ "text": text })).await;
    }

    pub(super) async fn click(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).click()")).await;
    }

    /// Chromium exits when its pipe closes.
    pub(super) async fn close(mut self) {
        drop(self.commands);
        soon(self.process.wait()).await.unwrap();
    }
}
