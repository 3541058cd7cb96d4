//! The lines of claude's control protocol that seats sends.

use serde_json::{Value, json};

use crate::codec::Output;

pub(super) fn request(id: &str, request: Value, out: &mut Output) {
    out.send_line(json!({"type": "control_request", "request_id": id, "request": request}));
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
