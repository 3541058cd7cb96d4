//! The actions block, in whatever Markdown an agent might write.

use seats_fuzz::{Fuzzer, assert_short_line};
use serde_json::Value;

use super::block::LABEL;
use super::request::read;
use super::{MOST_BYTES, MOST_REQUESTS};
use crate::contract::secrets::Secrets;

const REPLIES: [&str; 5] = [
    "I looked.\n\n```%\n@\n@\n```\nThat is all.\n",
    "\u{feff}1. Ask:\r\n      ````%\r\n      @\r\n\r\n      `````\r\n",
    "- ~~~%\n  @\n  ~~~\n",
    "The issue says:\n```md\n```%\n@\n```\n```\n> ```%\n> @\n> ```\n```%\n@\n```\n",
    "```%``` is the label.\n```rust\nfn main() {}\n```\n```%\n@\n```\n",
];

const REQUEST: &str = r#"{"action": "log", "message": "hello", "more": [{"count": 1}]}"#;

/// Each request's line in the reply, and its text.
fn asked_in(reply: &str) -> Option<Vec<(usize, String)>> {
    let requests = read("batch", reply, &Secrets::default()).ok()?;
    Some(requests.iter().map(|request| (request.line, request.json().to_owned())).collect())
}

#[test]
fn a_request_is_a_line_of_the_reply_and_never_a_quoted_one() {
    let replies = REPLIES.map(|reply| reply.replace('%', LABEL).replace('@', REQUEST));
    let words = [LABEL, REQUEST, "```", "~~~", "`", "\n```\n", "> ", "- ", "1. ", "    ", "action"];
    Fuzzer::new("actions block", replies).words(words).run_text(1000, |reply, _| {
        let unix = reply.replace("\r\n", "\n").replace('\r', "\n");
        let nothing = (!reply.contains('\0')).then(Vec::new);
        let quoted: String = unix.lines().map(|line| format!("> {line}\n")).collect();
        assert_eq!(asked_in(&quoted), nothing);
        let fence = "~".repeat(3 + reply.matches('~').count());
        assert_eq!(asked_in(&format!("{fence}\n{reply}\n{fence}\n")), nothing);
        for end in ["\r\n", "\r"] {
            assert_eq!(asked_in(&unix.replace('\n', end)), asked_in(&unix));
        }

        let requests = read("batch", reply, &Secrets::default());
        let requests = requests.inspect_err(|refusal| assert_short_line(&refusal.to_string()));
        let requests = requests.unwrap_or_default();
        assert!(requests.len() <= MOST_REQUESTS);
        assert!(requests.iter().map(|request| request.json().len()).sum::<usize>() <= MOST_BYTES);
        for request in &requests {
            let mut checked: Value = request.fields().unwrap();
            checked["action"] = request.action().into();
            let written = unix.lines().nth(request.line - 1).filter(|_| reply == unix);
            for text in written.map(str::trim).into_iter().chain([request.json()]) {
                assert_eq!(serde_json::from_str::<Value>(text).unwrap(), checked);
            }
            assert!(!request.json().contains(['\n', '\r']));
        }
        !requests.is_empty()
    });
}
