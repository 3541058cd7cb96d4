//! What counts as a block, and what refuses one.

use super::*;

const LOG: &str = r#"{"action": "log"}"#;

async fn preview(reply: &str) -> BatchOutcome {
    let executor = Rig::new(Caps::UNLIMITED).executor(Mode::Preview);
    executor
        .execute("b", &reply.replace('@', LOG).replace('%', "supervisor-actions"))
        .await
        .unwrap()
}

#[tokio::test]
async fn a_block_is_found_as_agents_write_it() {
    for reply in [
        "\u{feff}```%\n@\n```",
        "Done.\r\n``` % \r\n@\r\n\r\n```\r\nBye",
        "Done.\r```%\r@\r\r```\rBye\n",
        "Done.\n\u{feff}```%\r\r\n@\r\r\n```\r\r\n",
        "```%\n{\"action\":\r\"log\"}\n```",
        "1. Ask:\n      ````%\n      @\n      `````",
        "- ~~~%\n  @\n  ~~~",
        "```%``` is the label.\n```%\n@\n```",
        "````md\n```%\n@\n@\n```\n````\n```%\n@\n```",
        "```md\n```%\n@\n@\n```\n```\n```%\n@\n```",
    ] {
        assert_eq!(statuses(&preview(reply).await), [StepStatus::Planned], "{reply}");
    }
}

#[tokio::test]
async fn a_quoted_or_empty_block_asks_for_nothing() {
    let preamble = Rig::new(Caps::UNLIMITED).executor(Mode::Apply).preamble();
    for reply in [
        "",
        "```%\n\n```",
        "```%-example\n@\n```",
        "> ```%\n> @\n> ```",
        "~~~\n```%\n@\n```\n~~~",
        "```\n```%\n@\n```\n```%\n@\n```\n```",
        &preamble,
    ] {
        assert_eq!(preview(reply).await, BatchOutcome::NoRequests, "{reply}");
    }
}

#[tokio::test]
async fn a_fence_four_columns_further_in_closes_nothing() {
    for margin in ["", "   "] {
        assert_eq!(preview(&format!("```%\n@\n{margin}```")).await.requests().len(), 1);
    }
    for margin in ["    ", "\t"] {
        let refused = refusal(preview(&format!("```%\n@\n{margin}```")).await);
        assert_eq!(refused, Refusal::Unclosed { line: 1 }, "{margin:?}");
    }
}

#[tokio::test]
async fn a_malformed_block_is_refused() {
    assert_eq!(refusal(preview("\n````%\n@\n```").await), Refusal::Unclosed { line: 2 });
    assert_eq!(refusal(preview("```%\n```\n~~~%\n@\n~~~").await), Refusal::SecondBlock { line: 3 });
    let wide: String = block(LOG).chars().flat_map(|letter| [letter, '\0']).collect();
    assert_eq!(refusal(preview(&wide).await), Refusal::NotText);
    assert_eq!(preview(&block(&"@\n".repeat(10))).await.requests().len(), 10);
    let eleven = preview(&block(&"@\n".repeat(11))).await;
    assert_eq!(refusal(eleven), Refusal::TooMany { requests: 11 });
    let sized = |bytes: usize| block(&format!("@{}", " ".repeat(bytes - LOG.len() - 1)));
    assert_eq!(preview(&sized(32768)).await.requests().len(), 1);
    assert_eq!(refusal(preview(&sized(32769)).await), Refusal::TooLarge { bytes: 32769 });
}

#[tokio::test]
async fn one_bad_request_refuses_them_all() {
    let rig = Rig::new(Caps::UNLIMITED);
    for (line, why) in [
        ("[]", "must be a JSON object"),
        (r#"{"action": 1}"#, "needs an `action`"),
        (r#"{"action": "log"} {}"#, "trailing characters"),
        (r#"{"action": "act", "\u0061ction": "log"}"#, "`action` is repeated"),
        (r#"{"action": "log", "a": [{"b": 1, "b": 2}]}"#, "`b` is repeated"),
        (&"[".repeat(20_000), "recursion limit"),
        (r#"{"action": "\u001b[2Jmerge"}"#, "no action `[2Jmerge`"),
        (r#"{"action": "act", "who": 1}"#, "unknown field `who`"),
        (r#"{"action": "act", "how": "panic early"}"#, "its check panicked"),
    ] {
        let reply = block(&format!("{{\"action\": \"act\", \"how\": \"well\"}}\n{line}"));
        let said = refusal(rig.apply("b", &reply).await).to_string();
        assert!(said.starts_with("line 3: ") && said.contains(why), "{said}");
    }
    assert_eq!(refusal(rig.apply("a\0", &acts(&["well"])).await), Refusal::BadId);
    assert!(rig.ran().is_empty());
}
