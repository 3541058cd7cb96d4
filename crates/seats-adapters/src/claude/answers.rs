//! A call that claude asks about, as the host sees it, and the host's answer as claude takes it.

use seats_core::transcript::{Item, Plan};
use seats_core::{Answer, Approval, Choice, Event, Inquiry, Question, Request};
use serde_json::{Map, Value, json};

use super::items::{Items, changes};
use super::tools;
use crate::codec::Output;

pub(super) const QUESTION_TOOL: &str = "AskUserQuestion";
pub(super) const PLAN_TOOL: &str = "ExitPlanMode";

pub(super) fn approval(id: String, tool: &str, input: &str, items: &Items) -> Approval {
    let mut approval = Approval::new(id, tools::request(tool.to_owned(), input));
    let Ok(input) = serde_json::from_str::<Value>(input) else { return approval };
    if tool == QUESTION_TOOL {
        approval = approval.with_inquiry(Inquiry::Questions { questions: questions_in(&input) });
    } else if tool == PLAN_TOOL {
        let text = input["plan"].as_str().unwrap_or(items.last_message()).to_owned();
        approval = approval.with_inquiry(Inquiry::Plan { text });
    } else if matches!(approval.request, Request::Write { .. }) {
        approval.changes.extend(changes::proposed(&input));
    }
    approval.input = Some(input);
    approval
}

pub(super) fn ask(mut approval: Approval, out: &mut Output) {
    if let Some(Inquiry::Plan { text }) = &approval.inquiry {
        out.item(Item::Plan(Plan::new(Vec::new(), Some(text.clone()))));
    }
    approval.changes.iter_mut().for_each(|change| change.call.clone_from(&approval.call));
    out.emit(Event::ApprovalRequested(approval));
}

/// Older versions, and tools that would otherwise ask a person, need the call's input back.
pub(super) fn verdict(answer: &Answer, input: &str) -> Value {
    let allow = |input: Map<_, _>| json!({"behavior": "allow", "updatedInput": input});
    let deny = |message: &str| json!({"behavior": "deny", "message": message});
    match (answer, serde_json::from_str::<Map<String, Value>>(input)) {
        (Answer::Allow | Answer::AllowForConversation, Ok(input)) => allow(input),
        (Answer::Allow | Answer::AllowForConversation, Err(_)) => json!({"behavior": "allow"}),
        (Answer::AllowWithInput { input: changed }, Ok(mut input)) => {
            input.extend(changed.clone());
            allow(input)
        }
        (Answer::Replies { replies }, Ok(mut input)) => {
            let asked = questions_in(&Value::Object(input.clone())).into_iter();
            let answered = asked.filter_map(|question| {
                Some((question.text, replies.get(&question.id)?.join(", ").into()))
            });
            input.insert("answers".to_owned(), Value::Object(answered.collect()));
            allow(input)
        }
        (Answer::Deny { reason: Some(reason) }, _) => deny(reason),
        (Answer::NoOneToAsk, _) => deny(Answer::NO_ONE_TO_ASK),
        _ => deny("This run is not permitted to do that."),
    }
}

/// The answer to an MCP server's form, which has no place for a reason.
pub(super) fn form_verdict(answer: &Answer) -> Value {
    match answer {
        Answer::Form { values } => json!({"action": "accept", "content": values}),
        _ => json!({"action": "decline"}),
    }
}

/// claude gives them no ids, so they are numbered from 1.
fn questions_in(input: &Value) -> Vec<Question> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let choice =
        |option: &Value| Some(Choice::new(text(&option["label"])?, text(&option["description"])));
    let question = |(asked, number): (&Value, usize)| {
        let words = text(&asked["question"]).unwrap_or_default();
        let mut question = Question::new(number.to_string(), words);
        question.header = text(&asked["header"]);
        question.choices =
            asked["options"].as_array().into_iter().flatten().filter_map(choice).collect();
        question.allows_several = asked["multiSelect"] == true;
        question
    };
    input["questions"].as_array().into_iter().flatten().zip(1..).map(question).collect()
}
