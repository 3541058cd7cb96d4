//! How a turn's end is named, and what it has used.

use seats_adapters::Acp;
use seats_core::{Event, RetryCause, Usage};
use serde_json::json;

use crate::agent::{Agent, CODEX};

#[test]
fn only_end_turn_can_be_a_success() {
    for (reason, verdict) in [
        ("end_turn", "Half."),
        ("max_tokens", "max_tokens"),
        ("max_turn_requests", "budget"),
        ("refusal", "refusal"),
        ("cancelled", "exited"),
        ("tired", "protocol"),
    ] {
        let mut agent = Agent::named("");
        agent.say("Half.");
        agent.end(reason);
        assert_eq!(agent.verdict(), verdict);
    }
}

#[test]
fn an_error_is_named_by_its_status_its_type_or_its_words() {
    let internal =
        |message: &str| json!({"code": -32603, "message": format!("Internal error: {message}")});
    let with = |data| json!({"code": -32603, "message": "Internal error", "data": data});
    for (error, name) in [
        (json!({"code": -32000, "message": "Authentication required"}), "not_authenticated"),
        (json!({"code": 500, "message": "terminated"}), "provider_unavailable"),
        (json!({"code": 400, "message": "API key not valid."}), "not_authenticated"),
        (json!({"code": 400, "message": "Unknown field: connection."}), "rejected"),
        (json!({"code": 429, "message": "You exceeded your current quota."}), "quota"),
        (
            json!({"code": 429, "message": "You exceeded your current quota. Please retry in 41.5s."}),
            "rate_limited",
        ),
        (with(json!({"details": "401 Incorrect key provided."})), "not_authenticated"),
        (with(json!({"details": "503 Try later."})), "provider_unavailable"),
        (with(json!({"details": "Model stream ended with empty response text."})), "empty_reply"),
        (with(json!({"errorKind": "max_output_tokens"})), "max_tokens"),
        (with(json!({"codexErrorInfo": "usageLimitExceeded"})), "quota"),
        (internal("Connection reset by server"), "provider_unavailable"),
        (internal("Rate limit reached for requests"), "rate_limited"),
        (internal("This model's maximum context length is 8192 tokens"), "max_tokens"),
        (internal("There are 500 reasons"), "rejected"),
    ] {
        let mut agent = Agent::named("");
        agent.refuse(error.clone());
        assert_eq!(agent.verdict(), name, "{error}");
    }

    let mut agent = Agent::of(&Acp::gemini());
    agent.refuse(json!({"code": 429, "message": "Slow down.\nSuggested retry after 3600s."}));
    let retry_at = agent.outcome().unwrap().unwrap_err().retry_at().unwrap();
    assert!(retry_at.duration_since(std::time::SystemTime::now()).unwrap().as_secs() > 3000);
}

#[test]
fn geminis_retry_is_no_thought_and_the_text_before_it_no_reply() {
    let mut agent = Agent::of(&Acp::gemini());
    agent.say("A partial ");
    agent.events();
    agent.think(r#"[Retry 1/10] {"error":{"code":429,"message":"No."}}. Retrying in 6s..."#);
    let [Event::Retry { cause: RetryCause::Error(failure), delay }] = &agent.events()[..] else {
        panic!("no retry");
    };
    assert_eq!((failure.kind().name(), delay.as_secs()), ("rate_limited", 6));

    agent.say("A whole reply.");
    agent.update("usage_update", json!({"used": 1, "size": 9}));
    agent.say("[MODE_UPDATE] yolo");
    agent.end("end_turn");
    assert_eq!(agent.verdict(), "A whole reply.");
}

#[test]
fn an_end_turn_after_a_failed_last_try_is_a_failure() {
    let mut agent = Agent::of(&Acp::gemini());
    agent.think("[Retry 3/4] NO_FINISH_REASON. Retrying in 4s...");
    agent.say("A partial ");
    agent.end("end_turn");
    assert_eq!(agent.verdict(), "provider_unavailable");

    for (notice, verdict) in [("3/4", "provider_unavailable"), ("2/4", "I will edit it.")] {
        let mut agent = Agent::of(&Acp::gemini());
        agent.think(&format!("[Retry {notice}] MALFORMED_FUNCTION_CALL. Retrying in 4s..."));
        agent.say("I will edit it.");
        agent.update("usage_update", json!({"used": 1, "size": 9}));
        agent.end("end_turn");
        assert_eq!(agent.verdict(), verdict);
    }

    let mut agent = Agent::named(CODEX);
    let meta = json!({"codex": {"threadStatus": {"type": "systemError"}}});
    agent.update("session_info_update", json!({"_meta": meta}));
    agent.say("exceeded retry limit, last status: 429 Too Many Requests\n\n");
    agent.end("end_turn");
    assert_eq!(agent.verdict(), "rate_limited");
}

fn usage_of(agent: &mut Agent, tokens: serde_json::Value) -> Option<Usage> {
    agent.answer(json!({"stopReason": "end_turn", "usage": tokens}));
    agent.events().into_iter().find_map(|event| match event {
        Event::Usage(usage) => Some(usage),
        _ => None,
    })
}

#[test]
fn cached_and_reasoning_tokens_count_once() {
    // 100 in, of which 40 cached, and 10 out, of which 3 reasoning: as each agent puts that.
    for (adapter, input, output, total) in [
        (Acp::new("agent"), 60, 10, 110),
        (Acp::new("agent"), 100, 10, 110),
        (Acp::opencode(), 60, 7, 110),
        (Acp::gemini(), 100, 7, 107),
    ] {
        let tokens = json!({
            "inputTokens": input, "outputTokens": output, "totalTokens": total,
            "cachedReadTokens": 40, "thoughtTokens": 3,
        });
        let expected = Usage::default().with_tokens(100, 10).with_cached_input_tokens(40);
        assert_eq!(usage_of(&mut Agent::of(&adapter), tokens), Some(expected), "{input} {output}");
    }
}

#[test]
fn a_reply_that_fills_opencodes_limit_was_cut_short() {
    for (output, verdict) in [(30_999, "Half"), (31_000, "max_tokens")] {
        let mut agent = Agent::of(&Acp::opencode());
        agent.say("Half");
        let usage = json!({"outputTokens": output, "thoughtTokens": 1000});
        agent.answer(json!({"stopReason": "end_turn", "usage": usage}));
        assert_eq!(agent.verdict(), verdict);
    }
}

#[test]
fn the_last_responses_tokens_do_not_pass_for_the_turns() {
    let mut agent = Agent::of(&Acp::opencode());
    agent.run("ls");
    assert_eq!(usage_of(&mut agent, json!({"inputTokens": 100, "outputTokens": 10})), None);
}
