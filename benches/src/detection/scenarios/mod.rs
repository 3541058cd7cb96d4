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

/// claude passes on one ping in 10 s, which a shorter window could never see.
pub(super) const PING_WINDOW: Duration = Duration::from_secs(12);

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
        format!("node tool.js {job} {}", self.windows(windows).as_millis())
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

fn shell(command: impl Into<String>) -> Response {
    Response::new().shell(command)
}

fn subagent() -> Response {
    let input = json!({"description": "A part", "prompt": SUBTASK, "run_in_background": false});
    Response::new().tool("Agent", input)
}
