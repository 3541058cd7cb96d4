//! Waits that outlast the CLIs' own 300 s and 600 s timers, which scaled-down windows would hide.

use seats_testkit::golden::assert_matches;

use crate::scenarios::Cli::{self, Claude, CodexExec};
use crate::{outcome, replay, transcript};

const MODEL_WINDOW: u64 = 6 * 60;
/// Also the model's, under `codex exec`.
const TOOL_WINDOW: u64 = 15 * 60;

/// Each outcome and its second, worked out from the transcript and the documented windows.
const EXPECTED: &[(Cli, &str, &str, u64)] = &[
    // The first retry restarts the window. Later ones do not, nor do pings that follow it.
    (Claude, "hang_headers", "stuck", 304 + MODEL_WINDOW),
    (Claude, "hang_mid", "stuck", 300 + MODEL_WINDOW),
    (CodexExec, "hang_mid_stream", "stuck", 302 + TOOL_WINDOW),
    (CodexExec, "keepalive_comments", "stuck", 302 + TOOL_WINDOW),
    // Pings stretch the window to twice its length, and the retry at 600 s adds nothing to that.
    (Claude, "ping_only", "stuck", 2 * MODEL_WINDOW),
    // Heartbeats and a subagent's retries are not progress.
    (Claude, "subagent_hang", "stuck", TOOL_WINDOW),
    // Nothing follows the start of the turn.
    (CodexExec, "hang_before_headers", "stuck", 2 + TOOL_WINDOW),
    (CodexExec, "keepalive_events", "stuck", 2 + TOOL_WINDOW),
    // claude gives up by itself. codex never does, so the window ends with the last cause.
    (Claude, "connection_refused", "provider_unavailable", 178),
    (CodexExec, "connection_refused", "provider_unavailable", 5 + TOOL_WINDOW),
    // The CLI ends the tool within the window, and finishes. claude's first result is not final.
    (Claude, "tool_stuck", "ok", 720),
    (Claude, "background_stuck", "ok", 600),
    (CodexExec, "mcp_tool_hangs", "ok", 304),
];

#[test]
fn each_ends_when_and_as_the_windows_say() {
    for &(cli, name, expected, second) in EXPECTED {
        let path = transcript("long", cli, name);
        let replayed = replay(cli, &path);
        let (record, timeline) = (&replayed.record, &replayed.timeline);
        assert_eq!(outcome(record), expected, "{cli:?} {name}:\n{timeline}");
        assert_eq!(record.duration.as_secs(), second, "{cli:?} {name}:\n{timeline}");
        assert_matches(path.with_extension("txt"), timeline);
    }
}
