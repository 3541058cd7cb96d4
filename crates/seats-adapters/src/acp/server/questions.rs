//! An agent's questions and an MCP server's forms, as the protocol's elicitations.

use seats_core::{Answer, Choice, Form, Inquiry, Question};
use serde_json::{Map, Value, json};

use crate::acp::wire::{Elicitation, ElicitationResponse};

/// `None` for what a yes or a no answers. The caller names the session.
pub(super) fn elicitation(inquiry: &Inquiry, id: &str) -> Option<Elicitation> {
    let meta = json!({"seats": {"inquiry": inquiry}});
    let form = Elicitation { mode: "form".to_owned(), meta, ..Elicitation::default() };
    Some(match inquiry {
        Inquiry::Questions { questions } => {
            let fields: Map<_, _> = questions.iter().map(|it| (it.id.clone(), field(it))).collect();
            let texts: Vec<_> = questions.iter().map(|question| question.text.as_str()).collect();
            let requested_schema = json!({"type": "object", "properties": fields});
            Elicitation { message: texts.join("\n"), requested_schema, ..form }
        }
        Inquiry::Form(Form { server, message, schema, url, .. }) => {
            let form = Elicitation { message: format!("{server}: {message}"), ..form };
            if url.is_some() {
                let (mode, elicitation_id) = ("url".to_owned(), Some(id.to_owned()));
                return Some(Elicitation { mode, url: url.clone(), elicitation_id, ..form });
            }
            let no_fields = || json!({"type": "object", "properties": {}});
            let requested_schema =
                schema.clone().filter(Value::is_object).unwrap_or_else(no_fields);
            Elicitation { requested_schema, ..form }
        }
        _ => return None,
    })
}

/// Any text is a reply, so the choices are suggestions and no `enum`.
fn field(question: &Question) -> Value {
    let choice = |choice: &Choice| match &choice.description {
        Some(meaning) => format!("\n- {}: {meaning}", choice.label),
        None => format!("\n- {}", choice.label),
    };
    let choices: String = question.choices.iter().map(choice).collect();
    json!({
        "type": "string",
        "title": question.header.as_ref().unwrap_or(&question.text),
        "description": format!("{}{choices}", question.text),
    })
}

pub(super) fn answer(inquiry: &Inquiry, response: Value) -> Option<Answer> {
    let ElicitationResponse::Accept { content } = serde_json::from_value(response).ok()? else {
        return None;
    };
    let Inquiry::Questions { questions } = inquiry else {
        return Some(Answer::Form { values: content });
    };
    let mut replies = Vec::new();
    for Question { id, .. } in questions {
        let given = match content.get(id) {
            Some(Value::Array(several)) => several.as_slice(),
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        replies.extend(given.iter().filter_map(Value::as_str).map(|reply| (id, reply)));
    }
    (!replies.is_empty()).then(|| Answer::replies(replies))
}
