//! The model's questions and an MCP server's forms, and the replies to them.

use seats_core::{Answer, Approval, Choice, Form, Inquiry, Question, Request};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Kind;
use crate::codex::wire::{Asked, Item};

const NO_REPLY: &str = "No reply was given.";

/// One that is asked in passing has only a title, and bare labels.
#[derive(Deserialize)]
struct Written {
    id: Option<String>,
    #[serde(alias = "title")]
    question: String,
    header: Option<String>,
    options: Option<Vec<Offered>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Offered {
    Label(String),
    Described { label: String, description: Option<String> },
}

/// Questions that the model waits on.
pub(super) fn awaited(id: &str, questions: Option<&RawValue>) -> Option<(Approval, Kind)> {
    let questions = read(questions.map_or("[]", RawValue::get))?;
    let ids = questions.iter().map(|question| question.id.clone()).collect();
    Some((asking(id, questions), Kind::Questions(ids)))
}

/// The questions in a message, after which the model works on.
pub(in crate::codex) fn asked_in_passing(item: &Item<'_>) -> Option<(Approval, Kind)> {
    let mut questions = read(item.questions?.get()).filter(|questions| !questions.is_empty())?;
    for (index, question) in questions.iter_mut().enumerate() {
        question.id = numbered(index);
    }
    let texts = questions.iter().map(|question| question.text.clone()).collect();
    Some((asking(&format!("question-{}", item.id), questions), Kind::AsyncQuestions(texts)))
}

pub(super) fn form(id: &str, asked: &Asked<'_>) -> Approval {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let mut form = Form::new(text(&asked.server_name), text(&asked.message));
    form.schema = asked.requested_schema.and_then(|raw| serde_json::from_str(raw.get()).ok());
    form.url.clone_from(&asked.url);
    let description = format!("`{}` asks: {}", form.server, form.message);
    Approval::new(id, Request::Other { description }).with_inquiry(Inquiry::Form(form))
}

/// The result of a request with these questions.
pub(super) fn replies(ids: &[String], answer: &Answer) -> Value {
    let entry = |id: &String| (id.clone(), json!({"answers": reply_to(id, answer)}));
    json!({"answers": ids.iter().map(entry).collect::<Map<_, _>>()})
}

/// The model may have said much since it asked, so each reply follows its question.
pub(in crate::codex) fn replies_as_message(questions: &[String], answer: &Answer) -> String {
    let paragraph = |(index, question)| {
        format!("You asked: {question}\nReply: {}", reply_to(&numbered(index), answer).join(", "))
    };
    questions.iter().enumerate().map(paragraph).collect::<Vec<_>>().join("\n\n")
}

fn reply_to<'a>(id: &str, answer: &'a Answer) -> Vec<&'a str> {
    match answer {
        Answer::Replies { replies } => match replies.get(id) {
            Some(replies) => replies.iter().map(String::as_str).collect(),
            None => vec![NO_REPLY],
        },
        Answer::Deny { reason: Some(reason) } => vec![reason],
        _ => vec![Answer::NO_ONE_TO_ASK],
    }
}

fn numbered(index: usize) -> String {
    (index + 1).to_string()
}

fn read(questions: &str) -> Option<Vec<Question>> {
    let choice = |offered| match offered {
        Offered::Label(label) => Choice::new(label, None),
        Offered::Described { label, description } => Choice::new(label, description),
    };
    let question = |written: Written| {
        let mut question = Question::new(written.id.unwrap_or_default(), written.question);
        question.header = written.header;
        question.choices = written.options.into_iter().flatten().map(choice).collect();
        question
    };
    Some(serde_json::from_str::<Vec<_>>(questions).ok()?.into_iter().map(question).collect())
}

fn asking(id: &str, questions: Vec<Question>) -> Approval {
    let texts: Vec<_> = questions.iter().map(|question| question.text.as_str()).collect();
    let description = format!("the model asks: {}", texts.join(" "));
    Approval::new(id, Request::Other { description }).with_inquiry(Inquiry::Questions { questions })
}
