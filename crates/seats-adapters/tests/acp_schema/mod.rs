//! Checks messages against the Agent Client Protocol's published schema, each by its method.
//!
//! The schema's own top level takes nearly anything, since it allows for extensions.
#![allow(dead_code, reason = "each test program that includes this uses a part")]

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let file = std::env::var_os("SEATS_TEST_ACP_SCHEMA").expect("run this through scripts/test");
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
});

/// One side of a connection, as the schema names it.
#[derive(Debug)]
pub(crate) struct Sender {
    name: &'static str,
    /// The method of each request that it was sent, by id.
    asked: HashMap<String, String>,
}

impl Sender {
    pub(crate) fn agent() -> Self {
        Self { name: "agent", asked: HashMap::new() }
    }

    pub(crate) fn client() -> Self {
        Self { name: "client", asked: HashMap::new() }
    }

    /// Notes a message from the other side, which says what a later response must fit.
    pub(crate) fn hears(&mut self, message: &Value) {
        if let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) {
            self.asked.insert(id.to_string(), method.to_owned());
        }
    }

    #[track_caller]
    pub(crate) fn assert_may_send(&self, message: &Value) {
        if let Err(problem) = self.check(message) {
            panic!("{problem}, in {:.2000}", message.to_string());
        }
    }

    pub(crate) fn check(&self, message: &Value) -> Result<(), String> {
        if message["jsonrpc"] != "2.0" {
            return Err("`jsonrpc` is not 2.0".to_owned());
        }
        let Some(id) = message.get("id") else {
            return self.check_call(message, "Notification");
        };
        fits("RequestId", id)?;
        match (message.get("result"), message.get("error")) {
            (None, None) => self.check_call(message, "Request"),
            (None, Some(error)) => fits("Error", error),
            (Some(result), None) => {
                let method = self.asked.get(&id.to_string()).ok_or("it answers no request")?;
                fits(definition(method, "Response", |side| side == self.name)?, result)
            }
            (Some(_), Some(_)) => Err("it has both a result and an error".to_owned()),
        }
    }

    fn check_call(&self, message: &Value, kind: &str) -> Result<(), String> {
        let method = message["method"].as_str().ok_or("it has no method")?;
        fits(definition(method, kind, |side| side != self.name)?, &message["params"])
    }
}

/// The schema marks each definition with its method, and with the side that serves that.
fn definition(
    method: &str,
    kind: &str,
    serves: impl Fn(&str) -> bool,
) -> Result<&'static str, String> {
    let found = SCHEMA["$defs"].as_object().unwrap().iter().find(|(name, definition)| {
        let side = definition["x-side"].as_str().unwrap_or_default();
        name.ends_with(kind) && definition["x-method"] == method && serves(side)
    });
    found.map(|(name, _)| name.as_str()).ok_or(format!("this side has no {kind} for {method}"))
}

fn fits(definition: &'static str, value: &Value) -> Result<(), String> {
    static VALIDATORS: LazyLock<Mutex<HashMap<&str, Validator>>> = LazyLock::new(Mutex::default);
    let mut validators = VALIDATORS.lock().unwrap();
    let validator = validators.entry(definition).or_insert_with(|| {
        let schema = json!({"$ref": format!("#/$defs/{definition}"), "$defs": SCHEMA["$defs"]});
        jsonschema::draft202012::new(&schema).unwrap()
    });
    validator
        .validate(value)
        .map_err(|error| format!("not a {definition}: {:.300}", error.to_string()))
}
