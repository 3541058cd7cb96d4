//! Every name in codex's own schema has a meaning in `src/codex/meanings.rs`.

use std::fs;
use std::process::Command;

use seats_core::Event;
use seats_testkit::{AgentHome, FakeProvider};
use serde_json::{Value, json};

use super::lines::Turn;

/// Gives the codec a message that holds this name.
type Send = fn(&mut Turn, &str) -> Vec<Event>;

/// Each type of the schema, and the field that names its variants if they are objects.
const TYPES: [(&str, Option<&str>, Send); 9] = [
    ("ServerNotification", Some("method"), |turn, name| turn.notify(name, json!({}))),
    ("ServerRequest", Some("method"), |turn, name| {
        let params = json!({"permissions": {}, "tool": "ticket", "arguments": {}});
        turn.line(json!({"id": 0, "method": name, "params": params}))
    }),
    ("ThreadItem", Some("type"), |turn, name| {
        turn.notify("item/completed", json!({"item": {"type": name, "id": "item"}}))
    }),
    ("MessagePhase", None, |turn, name| {
        let item = json!({"type": "agentMessage", "id": "item", "text": "", "phase": name});
        turn.notify("item/completed", json!({"item": item}))
    }),
    ("CodexErrorInfo", None, |turn, name| {
        turn.end("failed", json!({"message": "", "codexErrorInfo": name}))
    }),
    ("TurnStatus", None, |turn, name| turn.end(name, Value::Null)),
    ("ThreadGoalStatus", None, |turn, name| {
        turn.notify("thread/goal/updated", json!({"goal": {"status": name}}))
    }),
    ("HookRunStatus", None, |turn, name| {
        let run = json!({"id": "hook", "eventName": "stop", "status": name});
        turn.notify("hook/completed", json!({"run": run}))
    }),
    ("GuardianApprovalReviewStatus", None, |turn, name| {
        let params = json!({"review": {"status": name}, "action": {}});
        turn.notify("item/autoApprovalReview/completed", params)
    }),
];

/// A variant is a string, an object with a tag, or an object with one key.
fn names(schema: &Value, tag: Option<&str>) -> Vec<String> {
    let strings = tag.map_or(schema, |tag| &schema["properties"][tag])["enum"].as_array();
    let variants = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    if let Some(variants) = variants.filter(|_| strings.is_none()) {
        return variants.iter().flat_map(|variant| names(variant, tag)).collect();
    }
    let strings = strings.or(schema["required"].as_array()).into_iter().flatten();
    strings.map(|name| name.as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs the real CLIs: run scripts/test"]
fn has_no_name_without_a_meaning() {
    let home = AgentHome::codex(FakeProvider::unreachable_url().unwrap()).unwrap();
    let printed = Command::new(home.bin())
        .args(["app-server", "generate-json-schema", "--experimental", "--out"])
        .arg(home.work_dir())
        .env_clear()
        .envs(home.env())
        .output();
    assert!(printed.as_ref().unwrap().status.success(), "{printed:?}");
    let read = |name: &str| -> Option<Value> {
        serde_json::from_slice(&fs::read(home.work_dir().join(format!("{name}.json"))).ok()?).ok()
    };
    let definitions = read("ServerNotification").unwrap()["definitions"].take();

    let mut without_meaning = Vec::new();
    for (kind, tag, send) in TYPES {
        let is_unknown = |name: &str| {
            send(&mut Turn::new(), name).iter().any(|event| matches!(event, Event::Unknown { .. }))
        };
        let names = names(&read(kind).unwrap_or_else(|| definitions[kind].clone()), tag);
        assert!(names.len() > 1, "the schema has no {kind}");
        // A rule that took in names by their start would hide the new ones.
        let near_misses = names.iter().map(|name| format!("{name}New"));
        assert_eq!(near_misses.filter(|name| !is_unknown(name)).collect::<Vec<_>>(), [""; 0]);
        let unknown = names.iter().filter(|name| is_unknown(name));
        without_meaning.extend(unknown.map(|name| format!("{kind}: {name}")));
    }
    assert!(without_meaning.is_empty(), "decide what these mean: {without_meaning:#?}");
}
