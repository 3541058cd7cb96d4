//! Draws a transcript as text, live or from a file.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use seats_core::transcript::{CallStatus, Item, Line, Sink, ToolFinished};
use seats_core::{Answer, Approval, Inquiry, async_trait, unblock};

#[derive(Clone)]
pub(crate) struct View(Arc<Mutex<dyn Write + Send>>);

impl View {
    pub(crate) fn new(screen: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(screen)))
    }

    pub(crate) fn show(&self, item: &Item) -> io::Result<()> {
        let Some(text) = text_of(item) else { return Ok(()) };
        // What an agent wrote must not act on the terminal.
        let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
        writeln!(self.0.lock().expect("no writer panics"), "{}", text.trim_end())
    }
}

#[async_trait]
impl Sink for View {
    async fn write(&self, line: Line) -> io::Result<()> {
        let view = self.clone();
        unblock(move || view.show(&line.item)).await?
    }
}

fn text_of(item: &Item) -> Option<String> {
    Some(match item {
        Item::Prompt(prompt) => format!("you: {}", prompt.text),
        Item::Message(message) if message.parent.is_none() => format!("agent: {}", message.text),
        Item::ToolStarted(call) => match &call.command {
            Some(command) => format!("$ {command}"),
            None => format!("* {}", call.name),
        },
        Item::ToolFinished(ToolFinished {
            status: CallStatus::Failed, exit_code, output, ..
        }) => {
            let code = exit_code.map(|code| format!(" with status {code}")).unwrap_or_default();
            format!("  failed{code}: {output}")
        }
        Item::FileChange(change) => change.diff.clone(),
        Item::Request(approval) => request(approval),
        Item::Answer(answered) => match answered.answer.as_ref()? {
            Answer::Replies { replies } => {
                format!(
                    "  answered: {}",
                    replies.values().flatten().cloned().collect::<Vec<_>>().join(", ")
                )
            }
            Answer::Deny { reason } => format!("  denied: {}", reason.as_deref().unwrap_or("")),
            Answer::NoOneToAsk => "  not answered".to_owned(),
            _ => "  allowed".to_owned(),
        },
        Item::Record { record } => match &record.failure {
            Some(failure) => format!("-- {failure}"),
            None => "-- ok".to_owned(),
        },
        _ => return None,
    })
}

fn request(approval: &Approval) -> String {
    match &approval.inquiry {
        Some(Inquiry::Questions { questions }) => {
            let asked = questions.iter().map(|question| {
                let choices: Vec<_> = question.choices.iter().map(|c| &*c.label).collect();
                format!("? {} ({})\n", question.text, choices.join(", "))
            });
            asked.collect()
        }
        Some(Inquiry::Form(form)) => {
            format!(
                "? {} (a JSON object for {})",
                form.message,
                form.schema.clone().unwrap_or_default()
            )
        }
        Some(Inquiry::Plan { text }) => format!("{text}\n? Go ahead (y, or what to change)"),
        _ => {
            let diffs: String = approval.changes.iter().map(|change| &*change.diff).collect();
            format!("{diffs}? Allow {} (y, always, or why not)", approval.request)
        }
    }
}
