//! The client's codec, on damaged transcripts of five agents.

use seats_fuzz::Fuzzer;

use super::Acp;
use crate::codec::fuzz::{fuzz, transcripts};

fn fuzzer(name: &'static str, folders: &[&str]) -> Fuzzer {
    let mut corpus = transcripts(folders);
    corpus.push(include_str!("../../../tests/golden/made/acp.jsonl").to_owned());
    Fuzzer::new(name, corpus)
        .words_quoted_in(include_str!("asides.rs"))
        .words_quoted_in(include_str!("call.rs"))
        .words_quoted_in(include_str!("calls.rs"))
        .words_quoted_in(include_str!("failure.rs"))
        .words_quoted_in(include_str!("quirks.rs"))
}

#[test]
fn gemini() {
    fuzz(fuzzer("gemini codec", &["recorded/gemini"]), |attempt| Acp::gemini().codec(attempt));
}

#[test]
fn opencode() {
    let opencode = Acp::opencode();
    fuzz(fuzzer("opencode codec", &["recorded/opencode"]), |attempt| opencode.codec(attempt));
}

#[test]
fn any_agent() {
    let folders = ["recorded/qwen", "recorded/claude_bridge", "recorded/codex_bridge"];
    fuzz(fuzzer("acp codec", &folders), |attempt| Acp::new("agent").codec(attempt));
}
