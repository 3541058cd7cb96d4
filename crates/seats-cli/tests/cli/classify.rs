//! The contract of `seats classify`.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::*;

async fn states(input: impl AsRef<[u8]>) -> Vec<String> {
    let ended = feed(seats("classify"), input).await;
    assert_eq!((ended.code, &*ended.stderr), (0, ""));
    let state =
        |line| serde_json::from_str::<Value>(line).unwrap()["state"].as_str().map(Into::into);
    ended.stdout.lines().map(|line| state(line).unwrap()).collect()
}

#[tokio::test]
async fn each_fact_outranks_those_before_it() {
    let ladder = [
        ("idleStreak", json!(1), "IDLE"),
        ("idleStreak", json!(2), "STALLED"),
        ("processAlive", json!(false), "FAILED_INFRASTRUCTURE"),
        ("receiptValid", json!(true), "FAILED_INFRASTRUCTURE"),
        ("evidenceSatisfied", json!(true), "DONE"),
        ("subagentsWorking", json!(true), "WORKING"),
        ("working", json!(true), "WORKING"),
        ("providerFailure", json!(true), "WAITING_PROVIDER"),
        ("approvalRequired", json!(true), "WAITING_APPROVAL"),
        ("gateFailure", json!(true), "BLOCKED_GATE"),
        ("scopeViolation", json!(true), "BLOCKED_SCOPE"),
    ];
    let (mut seen, mut input) = (json!({}), String::new());
    for (key, value, _) in &ladder {
        seen[key] = value.clone();
        input += &format!("{seen}\n");
    }
    assert_eq!(states(input).await, ladder.map(|(.., state)| state));
}

#[tokio::test]
async fn objects_may_be_laid_out_in_any_way() {
    for input in [
        "{\"working\":true}{\"idleStreak\":2}",
        "\n{\n  \"working\": true\n}\n\n{\"idleStreak\": 2}\n\n",
        "\u{feff}{\"working\":true}\r\n{\"idleStreak\":2}\r\n",
        "\u{feff}{\"working\":true}\r\n\u{feff}{\"idleStreak\":2}\r\n",
    ] {
        assert_eq!(states(input).await, ["WORKING", "STALLED"], "{input:?}");
    }
}

#[tokio::test]
async fn it_answers_while_the_pipe_is_open() {
    let mut seats = seats("classify").spawn().unwrap();
    seats.stdin.as_mut().unwrap().write_all(br#"{"working":true}"#).await.unwrap();
    let mut lines = BufReader::new(seats.stdout.take().unwrap()).lines();
    assert_eq!(soon(lines.next_line()).await.unwrap().unwrap(), r#"{"state": "WORKING"}"#);
}

#[tokio::test]
async fn bad_input_is_named_in_json() {
    let (huge, deep) =
        (format!(r#"{{"working":"{}"}}"#, "x".repeat(2 << 20)), r#"{"a":"#.repeat(999));
    for (input, problem) in [
        (&b" \n"[..], "expected a JSON object"),
        (b"working", "object 1: not valid JSON"),
        (b"[true]", "expected a JSON object"),
        (b"{\"working\":", "object 1"),
        (b"{\"working\":\"yes\"}", "`working`"),
        (b"{\"wroking\":true}", "`wroking`"),
        (b"{\"idleStreak\":-1}", "`idleStreak`"),
        (b"{\"idleStreak\":1.5}", "an integer from 0"),
        (b"\xff\xfe{\0}\0", "UTF-16"),
        (huge.as_bytes(), "larger than 1 MiB"),
        (deep.as_bytes(), "object 1"),
    ] {
        let ended = feed(seats("classify"), input).await;
        assert_eq!((ended.code, &*ended.stdout), (2, ""));
        let said: Value = serde_json::from_str(&ended.stderr).unwrap();
        assert!(said["error"].as_str().unwrap().contains(problem), "{problem} is not in {said}");
    }
}

#[tokio::test]
async fn it_stops_at_the_first_bad_object() {
    let ended = feed(seats("classify"), r#"{"working":true} {"working":1} {}"#).await;
    assert_eq!((ended.code, &*ended.stdout), (2, "{\"state\": \"WORKING\"}\n"));
    assert!(ended.stderr.contains("object 2: `working`"), "{ended:?}");
}
