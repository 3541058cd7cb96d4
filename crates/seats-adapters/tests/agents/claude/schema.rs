//! Every name in the Agent SDK's `sdk.d.ts` must have a meaning, so that a new pin shows what is new.

use std::{env, fs};

use seats_core::Event;
use serde_json::json;

use super::lines::Fed;

/// The declarations, without their comments.
struct Types(String);

impl Types {
    fn read() -> Self {
        let path = env::var_os("SEATS_TEST_CLAUDE_SDK_TYPES").expect("run scripts/test");
        let text = fs::read_to_string(path).unwrap();
        let pieces = text.split("/**").map(|piece| piece.split_once("*/").map_or(piece, |it| it.1));
        Self(pieces.collect())
    }

    fn definition(&self, name: &str) -> &str {
        let (_, rest) = self.0.split_once(&format!("declare type {name} = ")).expect(name);
        rest.split("declare ").next().unwrap().trim_end().trim_end_matches("export").trim_end()
    }

    /// The object types and the strings that a type stands for, through any unions.
    fn members(&self, name: &str) -> Vec<&str> {
        let definition = self.definition(name);
        if definition.contains('{') {
            return vec![definition];
        }
        let members = definition.split('|').map(|member| member.trim_matches([' ', '\n', ';']));
        let resolved = members.flat_map(|member| match member.strip_prefix('\'') {
            Some(string) => vec![string.trim_end_matches('\'')],
            None => self.members(member.trim_start_matches("coreTypes.")),
        });
        resolved.collect()
    }
}

/// The strings that an object type allows in one of its own fields.
fn values<'a>(object: &'a str, field: &str) -> Vec<&'a str> {
    let (_, rest) = object.split_once(&format!("\n    {field}: ")).expect(object);
    let strings: Vec<_> = rest.split(';').next().unwrap().split('\'').skip(1).step_by(2).collect();
    assert!(!strings.is_empty(), "{object}");
    strings
}

#[test]
#[ignore = "needs the Agent SDK's types: run scripts/test"]
fn every_name_in_the_sdk_has_a_meaning() {
    let types = Types::read();
    let (mut checked, mut unknown) = (0, Vec::new());
    let mut check = |events: Vec<Event>| {
        checked += 1;
        unknown.extend(events.into_iter().filter_map(|event| match event {
            Event::Unknown { kind, .. } => Some(kind),
            _ => None,
        }));
    };

    for message in types.members("StdoutMessage") {
        for kind in values(message, "type") {
            let subtypes = || values(message, "subtype").into_iter();
            match kind {
                "system" => subtypes().for_each(|name| check(Fed::new().system(name, json!({})))),
                "result" => {
                    subtypes().for_each(|name| check(Fed::new().result(json!({"subtype": name}))))
                }
                _ => check(Fed::new().line(kind, json!({}))),
            }
        }
    }
    for request in types.members("SDKControlRequestInner") {
        for subtype in values(request, "subtype") {
            let fields = json!({"request_id": "r", "request": {"subtype": subtype}});
            check(Fed::new().line("control_request", fields));
        }
    }
    for reason in types.members("TerminalReason") {
        check(Fed::new().result(json!({"terminal_reason": reason})));
    }
    for error in types.members("SDKAssistantMessageError") {
        check(Fed::new().api_error(error));
    }
    for event in types.members("HookEvent") {
        check(Fed::new().system("hook_started", json!({"hook_event": event})));
    }

    assert!(unknown.is_empty(), "give these a meaning in src/claude/meanings.rs: {unknown:#?}");
    assert!(checked > 150, "only {checked} names were found, so the file's layout has changed");
}
