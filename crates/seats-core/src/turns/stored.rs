//! A run's record as it is stored: with its seat, and without the reply or the output.

use std::time::Duration;

use serde_json::Value;

use super::line::Seat;
use crate::contract::record::Record;
use crate::support::window::Window;

pub(super) fn json(record: &Record, seat: &Seat) -> serde_json::Result<String> {
    let mut fields = serde_json::to_value(record)?;
    if let Value::Object(fields) = &mut fields {
        fields.remove("reply");
        fields.remove("output");
        fields.insert("seat".to_owned(), serde_json::to_value(&seat.name)?);
        fields.insert("trigger".to_owned(), serde_json::to_value(&seat.trigger)?);
    }
    Ok(fields.to_string())
}

pub(super) fn markdown(record: &Record, seat: &Seat) -> String {
    let outcome = record.failure_kind().map_or("ok", |kind| kind.name());
    let seconds = Duration::from_secs_f64(record.duration.as_secs_f64().ceil().max(1.0));
    let usage = &record.usage;
    let tokens = usage.input_tokens.zip(usage.output_tokens);
    let warnings: Vec<_> = record.warnings.iter().map(|word| code(&word.to_string())).collect();
    let stopped: Vec<_> = record.stopped_tools.iter().map(|tool| code(&tool.summary)).collect();
    let rows = [
        ("Agent", Some(code(&record.agent))),
        ("Trigger", seat.trigger.as_ref().map(|trigger| code(trigger.as_str()))),
        ("Failure", record.failure.as_ref().map(|failure| code(failure.detail()))),
        ("Diagnosis", record.diagnosis.as_ref().map(|diagnosis| code(&diagnosis.summary))),
        ("Stopped tools", (!stopped.is_empty()).then(|| stopped.join(", "))),
        ("Warnings", (!warnings.is_empty()).then(|| warnings.join(", "))),
        ("Duration", Some(Window::from(seconds).to_string())),
        ("Attempts", Some(record.attempts.to_string())),
        ("Turns", usage.turns.map(|turns| turns.to_string())),
        ("Tokens", tokens.map(|(input, output)| format!("{input} in, {output} out"))),
        ("Cost", usage.cost_usd.map(|cost| format!("${cost:.4}"))),
        ("Denied requests", (!record.denied.is_empty()).then(|| record.denied.len().to_string())),
    ];
    let rows =
        rows.into_iter().filter_map(|(name, value)| Some(format!("| {name} | {} |\n", value?)));
    let (name, id) = (code(seat.name.as_str()), code(&record.run_id));
    format!("### {name}: {outcome}\n\n| Run | {id} |\n|---|---|\n{}", rows.collect::<String>())
}

/// Keeps a worker's words from being read as Markdown, HTML or the end of a table's cell.
fn code(text: &str) -> String {
    format!("` {} `", text.replace(['`', '\n', '\r'], "'").replace('|', "¦"))
}
