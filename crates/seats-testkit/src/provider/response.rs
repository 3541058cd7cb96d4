//! What the model does next, in terms that belong to no wire.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::ProviderError;
use super::http::Header;

/// One scripted answer: steps, played in the order they were added, and then an ending.
///
/// Tool calls in one response are parallel calls. Text steps with only pauses or pings between them
/// form one message. If the response ends by breaking the stream, that message is left unfinished.
///
/// A request that does not ask for a stream gets the same content in one piece, after the same
/// delays. `claude` makes such a request after a stream breaks.
///
/// ```
/// use std::time::Duration;
/// use seats_testkit::{ProviderError, Response};
///
/// let second = Duration::from_secs(1);
///
/// let works = Response::new().text("Checking both.").shell("cargo test").shell("cargo doc");
/// let slow = Response::reply("one word a second").paced(second);
/// let stalls = Response::reply("Let me th").then_hang();
/// let busy = Response::error(ProviderError::RateLimited).retry_after(7 * second);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Response {
    pub(super) opening: Opening,
    pub(super) steps: Vec<Step>,
    pub(super) ending: Ending,
    pub(super) gap: Option<Duration>,
    pub(super) argument_gap: Option<Duration>,
    pub(super) retry_after: Option<Duration>,
    pub(super) usage: Usage,
    pub(super) in_code_mode: bool,
    pub(super) headers: Vec<Header>,
}

/// What happens where the response's headers are due.
#[derive(Clone, Debug, Default)]
pub(super) enum Opening {
    #[default]
    Accept,
    Hang,
    Reject(ProviderError),
    HttpError {
        status: u16,
        body: Value,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Say(TextKind, String),
    Call(Call),
    Event(Value),
    Pause(Duration),
    Pings { every: Duration, count: usize },
}

/// The kinds of content that stream as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TextKind {
    Text,
    Reasoning,
    Refusal,
}

#[derive(Clone, Debug)]
pub(super) enum Call {
    Shell { command: String, escalated: bool },
    WriteFile { path: String, text: String },
    Named { name: String, input: Value },
    Mcp { server: String, tool: String, input: Value },
    Code(String),
    HostTool { name: String, input: Value },
    Ask { question: String, choices: Vec<String> },
    Plan(String),
    Output(Value),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Stop(Stop),
    Error(ProviderError),
    Hang,
    PingForever(Duration),
    Cut,
}

impl Default for Ending {
    fn default() -> Self {
        Self::Stop(Stop::Done)
    }
}

/// Why the model stopped, in a response that was delivered whole.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    Done,
    Refused,
    MaxTokens,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    /// Includes `cached`.
    pub(super) input: u64,
    pub(super) cached: u64,
    pub(super) output: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self { input: 100, cached: 40, output: 10 }
    }
}

impl Response {
    /// A response to add steps to. With none, it completes with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// A message that says `text`.
    pub fn reply(text: impl Into<String>) -> Self {
        Self::new().text(text)
    }

    /// A refusal as the only content: OpenAI's `refusal` part, in a response that completes.
    ///
    /// Anthropic and Gemini have no such part, so there it is a text that ends as in
    /// [`then_refuse`](Self::then_refuse).
    pub fn refusal_part() -> Self {
        Self::new().step(Step::Say(TextKind::Refusal, "I will not do that.".to_owned()))
    }

    /// No answer at all, not even headers, until the client hangs up. Steps are not played.
    pub fn hang() -> Self {
        Self { opening: Opening::Hang, ..Self::default() }
    }

    /// An HTTP error. Steps are not played.
    pub fn error(error: ProviderError) -> Self {
        Self { opening: Opening::Reject(error), ..Self::default() }
    }

    /// An HTTP error that [`ProviderError`] has no name for. Steps are not played.
    pub fn http_error(status: u16, body: Value) -> Self {
        Self { opening: Opening::HttpError { status, body }, ..Self::default() }
    }

    /// Adds an HTTP header, whether the response is a stream or an error.
    pub fn header(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Sends a stream event as it is, under the name in its `type` field.
    ///
    /// It does not close a message that is open. A whole item or content block sent this way is
    /// counted, so that later steps get the next index. A request that does not ask for a stream
    /// does not get the event.
    ///
    /// Gemini and Chat Completions do not name their events. There a JSON string is sent as bare
    /// text, with no `data:` before it.
    pub fn event(self, event: Value) -> Self {
        self.step(Step::Event(event))
    }

    /// Says `text`.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.step(Step::Say(TextKind::Text, text.into()))
    }

    /// Sends `text` as the model's reasoning.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        self.step(Step::Say(TextKind::Reasoning, text.into()))
    }

    /// Runs `command` with the CLI's shell tool.
    ///
    /// `codex` returns to the model after 10 s even if the command is still running: see
    /// [`poll`](Self::poll).
    pub fn shell(self, command: impl Into<String>) -> Self {
        self.call(Call::Shell { command: command.into(), escalated: false })
    }

    /// Asks to run `command` outside the sandbox, for which a CLI needs permission in a home that
    /// is [`asking_for_approval`](crate::AgentHome::asking_for_approval).
    pub fn shell_needing_approval(self, command: impl Into<String>) -> Self {
        self.call(Call::Shell { command: command.into(), escalated: true })
    }

    /// Creates a file with the CLI's editing tool. A relative path starts at its working directory.
    ///
    /// `codex` ends the last line with a newline if `text` does not.
    pub fn write_file(self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        let path = path.as_ref().to_string_lossy().into_owned();
        self.call(Call::WriteFile { path, text: text.into() })
    }

    /// Calls the tool `name`, whether or not the CLI has one.
    ///
    /// For `codex`, a dot sets off the tool's namespace, as in `collaboration.spawn_agent`.
    pub fn tool(self, name: impl Into<String>, input: Value) -> Self {
        self.call(Call::Named { name: name.into(), input })
    }

    /// Calls `tool` of the MCP server that the CLI knows as `server`.
    pub fn mcp_tool(
        self,
        server: impl Into<String>,
        tool: impl Into<String>,
        input: Value,
    ) -> Self {
        self.call(Call::Mcp { server: server.into(), tool: tool.into(), input })
    }

    /// Calls one of the [host's tools](seats_core::Task::with_tool).
    pub fn host_tool(self, name: impl Into<String>, input: Value) -> Self {
        self.call(Call::HostTool { name: name.into(), input })
    }

    /// Asks the user a question, with two to four choices.
    ///
    /// Over ACP, `gemini` and `opencode` do not offer their tools for this.
    pub fn ask(
        self,
        question: impl Into<String>,
        choices: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let choices = choices.into_iter().map(Into::into).collect();
        self.call(Call::Ask { question: question.into(), choices })
    }

    /// Proposes a plan, as a model does when its task is
    /// [planning first](seats_core::Task::planning_first). For `gemini` and `opencode` it is a
    /// message.
    pub fn propose_plan(self, plan: impl Into<String>) -> Self {
        self.call(Call::Plan(plan.into()))
    }

    /// Gives this as the answer to a task's [schema](seats_core::Task::with_schema).
    pub fn output(self, value: Value) -> Self {
        self.call(Call::Output(value))
    }

    /// Waits up to five minutes for a [`running_session`](crate::ProviderRequest::running_session)
    /// to end.
    ///
    /// Only `codex` has this tool.
    pub fn poll(self, session: u64) -> Self {
        let input =
            serde_json::json!({"session_id": session, "chars": "", "yield_time_ms": 300_000});
        self.tool("write_stdin", input)
    }

    /// Runs `javascript` in code mode.
    ///
    /// Only `codex` has this tool, and only with a model that uses code mode, such as codex's own
    /// default. A home [`with_defaults`](crate::AgentHome::with_defaults) has that model.
    pub fn code(self, javascript: impl Into<String>) -> Self {
        self.call(Call::Code(javascript.into()))
    }

    /// Makes this response's [`shell`](Self::shell), [`write_file`](Self::write_file) and
    /// [`poll`](Self::poll) calls from scripts, as a model that uses code mode does.
    ///
    /// It has no effect unless the request offers `codex`'s tool for scripts.
    pub fn in_code_mode(self) -> Self {
        Self { in_code_mode: true, ..self }
    }

    /// Sends nothing for `duration`.
    pub fn pause(self, duration: Duration) -> Self {
        self.step(Step::Pause(duration))
    }

    /// Sends `count` keep-alive events, waiting `every` before each.
    pub fn pings(self, every: Duration, count: usize) -> Self {
        self.step(Step::Pings { every, count })
    }

    /// Streams all of this response's text and reasoning a word at a time, `gap` apart.
    pub fn paced(self, gap: Duration) -> Self {
        Self { gap: Some(gap), ..self }
    }

    /// Streams the arguments of this response's calls a word at a time, `gap` apart.
    ///
    /// Gemini's API sends each call whole, after one `gap`.
    pub fn paced_arguments(self, gap: Duration) -> Self {
        Self { argument_gap: Some(gap), ..self }
    }

    /// Tells the client how long to wait after this response's error.
    ///
    /// An HTTP error carries the delay in `Retry-After`, rounded up to whole seconds. Of the errors
    /// inside a stream, only Gemini's and the Responses API's rate-limit error can carry it.
    pub fn retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..self }
    }

    /// Reports these token counts, with none of the input cached.
    ///
    /// The default is 100 input tokens, 40 of them cached, and 10 output tokens.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Usage { input, cached: 0, output }, ..self }
    }

    /// Ends by going silent, with the connection open.
    pub fn then_hang(self) -> Self {
        self.end(Ending::Hang)
    }

    /// Never ends, and sends only keep-alive events, `every` apart.
    pub fn then_ping_forever(self, every: Duration) -> Self {
        self.end(Ending::PingForever(every))
    }

    /// Ends by closing the connection in the middle of the stream.
    pub fn then_cut(self) -> Self {
        self.end(Ending::Cut)
    }

    /// Ends with Anthropic's stop reason `refusal`, OpenAI's `content_filter` or Gemini's `SAFETY`.
    pub fn then_refuse(self) -> Self {
        self.end(Ending::Stop(Stop::Refused))
    }

    /// Ends at the limit on output tokens.
    pub fn then_max_tokens(self) -> Self {
        self.end(Ending::Stop(Stop::MaxTokens))
    }

    /// Ends with an error event inside the stream.
    ///
    /// `gemini` recognises the error only if it arrives alone, so [`pause`](Self::pause) before it.
    pub fn then_error(self, error: ProviderError) -> Self {
        self.end(Ending::Error(error))
    }

    fn call(self, call: Call) -> Self {
        self.step(Step::Call(call))
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn end(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}
