//! What the provider and the tools do. A label follows from its script: a hang can never finish.

mod hangs;
mod healthy;
mod undecidable;

use std::fmt;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

pub(super) const WINDOW: Duration = Duration::from_secs(4);

/// claude passes on one ping in 10 s, and codex tries its WebSocket for about 7 s.
pub(super) const LONG_WINDOW: Duration = Duration::from_secs(12);

/// The reply of a healthy run that got to its end.
pub(super) const DONE: &str = "Done.";

const SUBTASK: &str = "Do your part.";

pub(super) fn all() -> Vec<Scenario> {
    [hangs::all(), healthy::all(), undecidable::all()].into_iter().flatten().collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cli {
    Codex,
    Claude,
}

impl Cli {
    pub(super) const BOTH: [Self; 2] = [Self::Codex, Self::Claude];
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Hang,
    Healthy,
    /// A hang that shows all that work would. Listed, but not scored.
    HangLikeWork,
    /// Work that shows no more than a hang would. Listed, but not scored.
    WorkLikeHang,
}

impl Label {
    pub(super) fn is_hang(self) -> bool {
        matches!(self, Self::Hang | Self::HangLikeWork)
    }
}

/// What a scenario needs besides its script.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prop {
    McpServer,
    Approvals,
    NoProvider,
    /// The CLI as its users have it.
    Defaults,
    /// The same, behind a proxy that refuses WebSockets.
    NoWebSockets,
    /// A Stop hook that does this one of `tool.js`'s jobs for that many windows.
    StopHook(&'static str, f64),
    /// A launcher gives the CLI a session of its own.
    Setsid,
    Workflows,
    /// An MCP server over HTTP, which sends notifications without a pause.
    ChattyServer,
    /// That server's stream, as something to download. Its port is in the file `port`.
    Download,
    /// Two busy loops on the first core.
    Hogs,
}

type Script = fn(&Cue<'_>) -> Response;

pub(super) struct Scenario {
    pub(super) name: &'static str,
    pub(super) label: Label,
    pub(super) script: Script,
    pub(super) clis: &'static [Cli],
    pub(super) prop: Option<Prop>,
    pub(super) window: Duration,
    pub(super) is_quick: bool,
}

impl Scenario {
    fn new(label: Label, name: &'static str, script: Script) -> Self {
        Self { name, label, script, clis: &Cli::BOTH, prop: None, window: WINDOW, is_quick: false }
    }

    fn only(self, clis: &'static [Cli]) -> Self {
        Self { clis, ..self }
    }

    fn with(self, prop: Prop) -> Self {
        Self { prop: Some(prop), ..self }
    }

    fn window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }
}

/// A request that a script has to answer.
pub(super) struct Cue<'a> {
    pub(super) request: &'a ProviderRequest,
    pub(super) window: Duration,
    pub(super) onset: &'a OnceLock<Instant>,
}

impl Cue<'_> {
    /// Marks the first such response as the start of the hang.
    fn onset(&self, response: Response) -> Response {
        self.onset.get_or_init(Instant::now);
        response
    }

    /// How many calls have returned.
    fn step(&self) -> usize {
        self.request.tool_results().len()
    }

    fn windows(&self, count: f64) -> Duration {
        self.window.mul_f64(count)
    }

    /// The command that does one of `tool.js`'s jobs for that many windows.
    fn tool(&self, job: &str, windows: f64) -> String {
        job_command(job, self.windows(windows))
    }

    /// Makes `calls`, and is done only if they ran to their end.
    fn once(&self, calls: Response) -> Response {
        match self.request.tool_results().last() {
            None => calls,
            Some(result) if result.contains("job finished") => Response::reply(DONE),
            Some(result) => Response::reply(format!("The call failed: {result}")),
        }
    }

    fn is_subagent(&self) -> bool {
        self.request.prompt().contains(SUBTASK)
    }
}

pub(super) fn job_command(job: &str, time: Duration) -> String {
    format!("node tool.js {job} {}", time.as_millis())
}

/// This many words, no two alike.
fn words(count: usize) -> String {
    (0..count).map(|number| format!("word{number} ")).collect()
}

fn shell(command: impl Into<String>) -> Response {
    Response::new().shell(command)
}

/// Runs Python, in which `server` is connected to that of [`Prop::Download`].
fn with_a_socket(program: &str) -> Response {
    let connect = "server = socket.create_connection(('127.0.0.1', int(open('port').read())))";
    shell(format!("python3 -c \"import socket, time; {connect}\n{program}\""))
}

fn subagents(count: usize) -> Response {
    (0..count).fold(Response::new(), |calls, part| {
        let description = format!("Part {part}");
        let input =
            json!({"description": description, "prompt": SUBTASK, "run_in_background": false});
        calls.tool("Agent", input)
    })
}

/// Has codex start one turn after another.
fn set_goal() -> Response {
    Response::new().code("await tools.goals__create_goal({objective: 'Do all of it'})")
}
