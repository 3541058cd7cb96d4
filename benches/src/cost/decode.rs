//! Decoding claude's delta lines, which are most of what it prints.

use std::collections::HashMap;
use std::hint::black_box;
use std::io::Write;
use std::time::Instant;

use seats_adapters::{Claude, Codec, Codex, Output};
use seats_core::transcript::JsonLines;
use seats_core::{Attempt, Event, Run, Task};
use serde_json::value::RawValue;

use super::table::{Samples, Table, Target};
use super::{ask_child, system};
use crate::Outcome;

pub(super) const HOST: &str = "as-decoding-host";

const LINES: usize = 100_000;
const RECORDED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/seats-adapters/tests/golden/recorded");

/// A line of a recording.
type Entry<'a> = HashMap<&'a str, &'a RawValue>;

/// A line as claude prints it.
fn delta_line(number: usize) -> String {
    let event = format!(
        r#"{{"type":"content_block_delta","index":0,"delta":{{"type":"text_delta","text":" the word {number}"}}}}"#
    );
    format!(
        r#"{{"type":"stream_event","event":{event},"session_id":"9507a79f-a082-44f5-80fe-63a3d15fcc70","parent_tool_use_id":null,"uuid":"6ff6605f-1e2e-4f4b-b359-{number:012}","api_message_id":"msg_01"}}"#
    )
}

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let lines: Vec<_> = (0..LINES).map(delta_line).collect();
    let (mut seats, mut value) = (Samples::default(), Samples::default());
    for _ in 0..if quick { 3 } else { 15 } {
        let mut codec = Claude::new().codec(&Attempt::new(Task::new("talk")));
        let (mut out, began) = (Output::default(), Instant::now());
        for line in &lines {
            codec.line(line, &mut out);
            let Some(Event::Delta { .. }) = black_box(out.next_event_or_item()) else {
                Err("no delta")?
            };
        }
        seats.push(began.elapsed());

        let began = Instant::now();
        for line in &lines {
            black_box(serde_json::from_str::<serde_json::Value>(line)?);
        }
        value.push(began.elapsed());
    }
    let per_line = |time: &Samples| format!("{:.0} ns", time.median() * 1e6 / LINES as f64);
    table.row(
        "Decoding a claude delta line",
        &per_line(&seats),
        &format!("`serde_json::Value` {}", per_line(&value)),
        Target::Within(seats.median() / value.median(), 0.5),
    );
    recorded_turn("claude", |attempt| Claude::new().codec(attempt), quick, table)?;
    recorded_turn("codex_app_server", |attempt| Codex::new().codec(attempt), quick, table)?;

    let mut transcript = tempfile::NamedTempFile::new()?;
    writeln!(transcript, "{}", lines.join("\n"))?;
    let path = transcript.path().display().to_string();
    let [time, memory] = ask_child(HOST, &[&path, "2"]).await?;
    let [long_time, long_memory] = ask_child(HOST, &[&path, "20"]).await?;
    table.row(
        "A whole run of 2,000,000 delta lines, into a sink",
        &format!("{long_time:.0} ms, peak {long_memory:.1} MiB"),
        &format!("200,000 lines: {time:.0} ms, {memory:.1} MiB"),
        Target::Holds(long_time < 12.0 * time && long_memory < 1.2 * memory, "linear and flat"),
    );
    Ok(())
}

/// A turn with one command and one word of text, so that nearly every line becomes an item.
fn recorded_turn(
    agent: &str,
    codec: fn(&Attempt) -> Box<dyn Codec>,
    quick: bool,
    table: &mut Table,
) -> Outcome<()> {
    let recorded = std::fs::read_to_string(format!("{RECORDED}/{agent}/tool_call.jsonl"))?;
    let entries = recorded.lines().map(serde_json::from_str).collect::<Result<Vec<Entry>, _>>()?;
    let lines: Vec<_> =
        entries.iter().filter_map(|entry| Some(entry.get("stdout")?.get())).collect();
    let (mut seats, mut value) = (Samples::default(), Samples::default());
    for _ in 0..if quick { 200 } else { 2000 } {
        let (mut codec, mut out) = (codec(&Attempt::new(Task::new("go"))), Output::default());
        codec.open(&mut out);
        let began = Instant::now();
        for line in &lines {
            codec.line(line, &mut out);
            while black_box(out.next_event_or_item()).is_some() {}
        }
        seats.push(began.elapsed());
        out.has_final_event().then_some(()).ok_or("the recorded turn did not end")?;

        let began = Instant::now();
        for line in &lines {
            black_box(serde_json::from_str::<serde_json::Value>(line)?);
        }
        value.push(began.elapsed());
    }
    let per_line = |time: &Samples| format!("{:.0} ns", time.median() * 1e6 / lines.len() as f64);
    table.row(
        &format!("Decoding a line of a recorded {} turn", agent.trim_end_matches("_app_server")),
        &per_line(&seats),
        &format!("`serde_json::Value` {}", per_line(&value)),
        Target::Within(seats.median() / value.median(), 1.0),
    );
    Ok(())
}

/// Supervises a stand-in for claude that prints a transcript several times. Prints the
/// milliseconds that it took, and this process's peak MiB.
#[tokio::main(flavor = "current_thread")]
pub(super) async fn host(arguments: &[String]) -> Outcome<()> {
    let [transcript, times] = arguments else { Err("expected two arguments")? };
    let stand_in = Claude::new().bin(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cost/repeat.sh"));
    let stand_in = stand_in.env("TRANSCRIPT", transcript).env("TIMES", times);
    let run = Run::new(stand_in, Task::new("talk")).sink(JsonLines::new(std::io::sink()));
    let record = run.supervise().await;
    let millis = record.duration.as_secs_f64() * 1000.0;
    record.into_result()?;
    println!("{millis} {}", system::kib("/proc/self/status", "VmHWM")? / 1024.0);
    Ok(())
}
