//! The lines of claude's control protocol that seats sends.

use serde_json::{Value, json};

use crate::codec::Output;

pub(super) fn request(id: &str, request: Value, out: &mut Output) {
    out.send_line(json!({"type": "control_request", "request_id": id, "request": request}));
}

/// Sends a request whose id is new, and begins with this purpose and a colon.
pub(super) fn request_as(purpose: &str, body: Value, out: &mut Output) {
    request(&format!("{purpose}:{}", uuid::Uuid::now_v7()), body, out);
}

pub(super) fn succeed(id: &str, response: Value, out: &mut Output) {
    respond(json!({"subtype": "success", "request_id": id, "response": response}), out);
}

pub(super) fn refuse(id: &str, out: &mut Output) {
    respond(json!({"subtype": "error", "request_id": id, "error": "unsupported"}), out);
}

fn respond(response: Value, out: &mut Output) {
    out.send_line(json!({"type": "control_response", "response": response}));
}
