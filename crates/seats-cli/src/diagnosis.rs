//! Why a run was quiet, as a person reads it.

use seats_core::{Diagnosis, WaitingProcess};

use crate::console;

const MOST_OUTPUT_LINES: usize = 5;
const MOST_PROCESSES: usize = 8;

/// The line for a tool that seats has stopped.
pub(crate) fn stopped_tool(Diagnosis { call, summary, .. }: &Diagnosis) -> String {
    match call {
        Some(call) => format!("stopped `{call}`: {summary}"),
        None => format!("stopped a tool: {summary}"),
    }
}

/// The sentence alone.
pub(crate) fn sentence(diagnosis: &Diagnosis) -> String {
    format!("diagnosis: {diagnosis}")
}

/// What goes under the sentence: the call, the end of its output, and its processes. Each line is
/// safe for a terminal.
pub(crate) fn details(diagnosis: &Diagnosis, shows_output: bool) -> Vec<String> {
    let Diagnosis { call, last_output, processes, .. } = diagnosis;
    let output = last_output.as_deref().filter(|_| shows_output).unwrap_or_default();
    let process = |WaitingProcess { pid, name, waits_for, .. }: &WaitingProcess| {
        format!("pid {pid} ({name}) waits for: {waits_for}")
    };
    let mut lines: Vec<_> = call.iter().map(|call| format!("call: {call}")).collect();
    lines.extend(console::quoted(output.trim_end(), MOST_OUTPUT_LINES).lines().map(str::to_owned));
    lines.extend(processes.iter().take(MOST_PROCESSES).map(process));
    if processes.len() > MOST_PROCESSES {
        lines.push(format!("and {} more", processes.len() - MOST_PROCESSES));
    }
    lines.iter().map(|line| format!("  {}", console::inert_line(line))).collect()
}

/// Prints all of it on stderr.
pub(crate) fn show(diagnosis: &Diagnosis, shows_output: bool) {
    console::say(sentence(diagnosis));
    details(diagnosis, shows_output).iter().for_each(|line| console::show(line));
}

#[test]
fn the_details_are_short_and_cannot_drive_a_terminal() {
    let mut diagnosis = Diagnosis::default();
    diagnosis.call = Some("git\u{1b}[2J\ncommit".into());
    diagnosis.last_output = Some("old\n".repeat(50) + "\u{1b}]0;x\u{7}Name:\r\n\n");
    diagnosis.processes = vec![WaitingProcess::new(7, "g\u{202e}it", "input"); 10];
    let lines = details(&diagnosis, true);
    assert_eq!(lines[0], "  call: git [2J commit");
    assert_eq!(lines[5..7], ["  |  ]0;x Name:", "  pid 7 (g it) waits for: input"]);
    assert_eq!(lines[14..], ["  and 2 more"]);
    assert_eq!(details(&diagnosis, false).len(), lines.len() - MOST_OUTPUT_LINES);
}
