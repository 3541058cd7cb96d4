//! Headless Chromium, driven over its DevTools pipe.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::harness::{PATIENCE, soon};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
    --disable-dev-shm-usage --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server";

/// A desktop's and a phone's.
const WIDTHS: [u32; 2] = [1280, 375];

/// The markup of whatever sticks out of the window, or has content that sticks out of it.
const CUT_OFF: &str = "[...document.querySelectorAll('html, body *')].filter((it) => {
    const { left, right } = it.getBoundingClientRect();
    const overflows = it.clientWidth > 0 && it.scrollWidth > it.clientWidth + 1;
    return it.checkVisibility() && (left < 0 || right > innerWidth || overflows);
}).map((it) => it.outerHTML.slice(0, 80))";

pub(crate) struct Browser {
    process: Child,
    commands: ChildStdin,
    messages: Split<BufReader<ChildStdout>>,
    tab: Option<Value>,
    _profile: TempDir,
}

impl Browser {
    pub(crate) async fn open(url: &str) -> Self {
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
        browser.open_tab(url).await;
        browser
    }

    /// Switches to a new tab, and returns the one that it left.
    pub(crate) async fn open_tab(&mut self, url: &str) -> Option<Value> {
        let left = self.tab.take();
        let target = self.call("Target.createTarget", json!({ "url": url })).await;
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        self.tab = Some(self.call("Target.attachToTarget", attach).await["sessionId"].take());
        left
    }

    pub(crate) async fn switch_to(&mut self, tab: Option<Value>) {
        self.tab = tab;
        self.call("Page.bringToFront", json!({})).await;
    }

    pub(crate) async fn reload(&mut self) {
        self.evaluate("window.isOld = true; location.reload()").await;
        self.until("!window.isOld").await;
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

    pub(crate) async fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", params).await["result"]["value"].take()
    }

    pub(crate) async fn until(&mut self, condition: &str) {
        let wait = async {
            while self.evaluate(condition).await != true {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        if tokio::time::timeout(PATIENCE, wait).await.is_err() {
            panic!("{condition} never held: {}", self.evaluate("document.body.innerText").await);
        }
    }

    pub(crate) async fn until_it_shows(&mut self, text: &str) {
        self.until(&format!("document.body.innerText.includes({})", json!(text))).await;
    }

    /// The text of each match that is visible.
    pub(crate) async fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let script =
            format!("{all}.filter((it) => it.checkVisibility()).map((it) => it.innerText)");
        serde_json::from_value(self.evaluate(&script).await).unwrap()
    }

    /// At each width, these are the visible headings and nothing is cut off.
    pub(crate) async fn assert_layout(&mut self, headings: &[&str]) {
        for width in WIDTHS {
            let screen =
                json!({ "width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false });
            self.call("Emulation.setDeviceMetricsOverride", screen).await;
            self.until(&format!("innerWidth == {width}")).await;
            assert_eq!(self.texts("h1, h2, h3").await, headings, "at {width} px");
            assert_eq!(self.evaluate(CUT_OFF).await, json!([]), "at {width} px");
        }
    }

    pub(crate) async fn type_into(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).focus()")).await;
        self.call("Input.insertText", json!({ "text": text })).await;
    }

    pub(crate) async fn click(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).click()")).await;
    }

    /// Chromium exits when its pipe closes.
    pub(crate) async fn close(mut self) {
        drop(self.commands);
        soon(self.process.wait()).await.unwrap();
    }
}
