//! A CLI's protocol, without any I/O.

#[cfg(all(test, feature = "claude", feature = "codex"))]
pub(crate) mod fuzz;

use std::collections::VecDeque;
use std::ffi::OsString;

use seats_core::transcript::{Item, Raw};
use seats_core::{Containment, Control, Event, Exit, Failure, FailureKind, Inspection, Warning};

/// Notices and unknown messages are passed on up to this size.
const EXCERPT_BYTES: usize = 4096;

/// Translates a CLI's line-based protocol: its output into events, and the supervisor's
/// instructions into its input. A codec does no I/O. A [`Program`](crate::Program) runs the process
/// and calls it.
///
/// ```
/// use seats_adapters::{Codec, Output};
/// use seats_core::Event;
///
/// /// Speaks to a CLI that reads a prompt, prints its progress, and ends with `DONE reply`.
/// struct Tiny(String);
///
/// impl Codec for Tiny {
///     fn open(&mut self, out: &mut Output) {
///         out.send_line(&self.0);
///         out.close_input();
///         out.emit(Event::TurnStarted);
///     }
///
///     fn line(&mut self, line: &str, out: &mut Output) {
///         out.emit(match line.strip_prefix("DONE ") {
///             Some(reply) => Event::Finished { reply: reply.to_owned() },
///             None => Event::Progress,
///         });
///     }
/// }
///
/// let mut out = Output::default();
/// Tiny("hello".into()).line("DONE hi", &mut out);
/// assert_eq!(out.next_event(), Some(Event::Finished { reply: "hi".into() }));
/// ```
pub trait Codec: Send {
    /// Returns the program's full arguments: `user_args`, with any that the protocol needs before
    /// or after them.
    fn arguments(&self, user_args: &[OsString]) -> Vec<OsString> {
        user_args.to_vec()
    }

    /// Whether every hook that a turn waits for is reported, as a call of the kind `Hook`. If so, a
    /// hook that runs unreported is asynchronous, and its work is not the turn's progress.
    fn reports_hooks(&self) -> bool {
        false
    }

    /// Called once the program has started. Emit [`Event::TurnStarted`] here, unless the program
    /// will announce its turn in a later line.
    fn open(&mut self, out: &mut Output);

    /// Called with each line of stdout of up to 16 MiB, without its line ending. Blank lines are
    /// skipped.
    fn line(&mut self, line: &str, out: &mut Output);

    /// Called in place of [`line`](Self::line) for a line over 16 MiB, with its first and last 4
    /// KiB. If the line would have ended something, such as a tool call, report that end here.
    fn long_line(&mut self, _head: &str, _tail: &str, _out: &mut Output) {}

    /// Called when the supervisor has an instruction for the agent, such as a nudge or the answer
    /// to an approval request.
    fn control(&mut self, _control: Control, _out: &mut Output) {}

    /// Called when the run is being stopped. Return true if you have asked the CLI to exit by
    /// itself. It then gets up to a second before it is sent a signal.
    fn wind_down(&mut self, _out: &mut Output) -> bool {
        false
    }

    /// Called if the program exits without a final event. `stderr` is the end of its stderr.
    ///
    /// The default fails the turn as `exited`. If the turn had not begun, exit status 1 or 2 fails
    /// it as `setup` instead, and 126 or 127 as `not_installed`.
    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        fail_by_exit(exit, stderr, out);
    }
}

/// Names an early exit by its status alone.
pub(crate) fn fail_by_exit(exit: Exit, stderr: &str, out: &mut Output) {
    let (kind, when) = match exit.code {
        Some(126 | 127) if !out.has_started => (FailureKind::NotInstalled, "at once"),
        Some(1 | 2) if !out.has_started => (FailureKind::Setup, "before the turn began"),
        _ => (FailureKind::Exited, "without a final event"),
    };
    out.fail(kind, format!("the agent ended with {exit} {when}{}", output_suffix(stderr)));
}

/// The end of stderr, as a suffix for a failure's detail.
pub(crate) fn output_suffix(stderr: &str) -> String {
    let stderr = stderr.trim();
    let start = stderr.char_indices().rev().take(600).last();
    start.map(|(start, _)| format!(": {}", &stderr[start..])).unwrap_or_default()
}

/// Where a [`Codec`] puts events for the supervisor, and input for the program.
#[derive(Debug, Default)]
pub struct Output {
    events: VecDeque<Event>,
    pub(crate) input: VecDeque<u8>,
    pub(crate) is_input_closed: bool,
    /// The longest message in `input`, which for a prompt may be most of it.
    pub(crate) longest_input: usize,
    /// How much of `input` may be written before the CLI's commands have been asked to end.
    pub(crate) held_after: Option<usize>,
    pub(crate) has_started: bool,
    has_final_event: bool,
    /// How the driver holds the processes.
    pub(crate) containment: Containment,
    pub(crate) reports_raw_input: bool,
    pub(crate) hints: Hints,
}

/// What a codec knows of the CLI and its awaited commands, and no event can say.
#[derive(Debug, Default)]
pub(crate) struct Hints {
    /// It may leave the model's provider to another program that it has started.
    pub(crate) may_be_a_bridge: bool,
    /// It may have stopped waiting for them without saying so.
    pub(crate) is_wait_assumed: bool,
    /// What the command printed in its first moments, which codex tells only the model.
    pub(crate) early_output: Option<String>,
}

impl Hints {
    pub(crate) fn apply_to(&self, inspection: &mut Inspection) {
        // An idle server is in nobody's way if the model has moved on.
        if self.is_wait_assumed {
            inspection.commands.iter_mut().for_each(|command| command.is_blocked = false);
        }
        if let ([only], Some(output)) = (&mut inspection.commands[..], &self.early_output) {
            only.diagnosis.last_output = Some(output.clone());
        }
    }
}

impl Output {
    /// Reports an event.
    pub fn emit(&mut self, event: Event) {
        match event {
            Event::TurnStarted => (self.has_started, self.has_final_event) = (true, false),
            Event::Progress | Event::Delta { .. } | Event::Message { .. } => {
                self.has_started = true
            }
            Event::Interim { .. } => self.has_final_event = false,
            Event::Finished { .. } | Event::Failed(_) => self.has_final_event = true,
            _ => {}
        }
        self.events.push_back(event);
    }

    /// Reports something for the transcript, beside the event that the supervisor needs.
    pub fn item(&mut self, item: Item) {
        self.emit(Event::Item(Box::new(item)));
    }

    /// Reports that the turn is over, and that a worker which
    /// [stays warm](seats_core::Attempt::stays_warm) can take another.
    pub fn ready(&mut self) {
        self.emit(Event::Ready { containment: self.containment });
    }

    /// Reports text that is not part of the protocol, such as a warning. Only its first 4 KiB are
    /// kept.
    pub fn notice(&mut self, text: &str) {
        self.emit(Event::Notice { text: excerpt(text).to_owned() });
    }

    /// Reports a message whose type the codec does not know. Only its first 4 KiB are kept.
    pub fn unknown(&mut self, kind: &str, line: &str) {
        self.emit(Event::Unknown { kind: excerpt(kind).to_owned(), raw: excerpt(line).to_owned() });
    }

    /// Reports something that the run's record must mention, even if the turn succeeds.
    pub fn warn(&mut self, warning: Warning, detail: &str) {
        self.emit(Event::Warning { warning, detail: excerpt(detail).to_owned() });
    }

    /// Reports that the turn failed.
    pub fn fail(&mut self, kind: FailureKind, detail: impl AsRef<str>) {
        self.emit(Event::Failed(Failure::new(kind, detail)));
    }

    /// Queues bytes for the program's stdin, unless that is closed.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        if !self.is_input_closed {
            let longest_queued = if self.input.is_empty() { 0 } else { self.longest_input };
            self.longest_input = longest_queued.max(bytes.as_ref().len());
            self.input.extend(bytes.as_ref());
            if self.reports_raw_input {
                let text = String::from_utf8_lossy(bytes.as_ref());
                text.lines().for_each(|line| self.item(Item::Raw(Raw::input(line))));
            }
        }
    }

    /// Queues a line and its newline.
    pub fn send_line(&mut self, line: impl ToString) {
        self.send(line.to_string() + "\n");
    }

    /// Closes the program's stdin, once what is queued has been written.
    pub fn close_input(&mut self) {
        self.is_input_closed = true;
    }

    /// Says that what is sent from here on, or the CLI's end, kills its commands outright. The
    /// driver first gives them SIGTERM and a moment to clean up: all of them in a stop, and
    /// otherwise the awaited ones.
    #[cfg_attr(not(feature = "codex"), allow(dead_code, reason = "claude does this by itself"))]
    pub(crate) fn end_commands_first(&mut self) {
        self.held_after.get_or_insert(self.input.len());
    }

    /// Takes the oldest event, and discards the transcript's items before it.
    pub fn next_event(&mut self) -> Option<Event> {
        std::iter::from_fn(|| self.events.pop_front()).find(|e| !matches!(e, Event::Item(_)))
    }

    /// Takes the oldest event, which may be an [`Event::Item`].
    pub fn next_event_or_item(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Takes the queued input, to test a codec without a process.
    pub fn take_input(&mut self) -> Vec<u8> {
        self.held_after = None;
        std::mem::take(&mut self.input).into()
    }

    /// Whether stdin is closed, or will be once what is queued has been written.
    pub fn is_input_closed(&self) -> bool {
        self.is_input_closed
    }

    /// Whether a final event, either a result or a failure, has been emitted for the latest turn.
    /// An [`Event::Interim`] result is not final.
    pub fn has_final_event(&self) -> bool {
        self.has_final_event
    }

    /// A worker that dies now owes a result again. It has started, so its set-up is not to blame.
    pub(crate) fn expect_another_turn(&mut self) {
        self.has_final_event = false;
    }

    pub(crate) fn is_ready_next(&self) -> bool {
        matches!(self.events.front(), Some(Event::Ready { .. }))
    }

    /// The newest failure that has not been taken.
    pub(crate) fn last_failure(&mut self) -> Option<&mut Failure> {
        self.events.iter_mut().rev().find_map(|event| match event {
            Event::Failed(failure) => Some(failure),
            _ => None,
        })
    }

    pub(crate) fn keep_only_usage(&mut self) {
        let usage = self.events.drain(..).filter_map(|event| match event {
            Event::Usage(usage) => Some(usage),
            _ => None,
        });
        let total = usage.reduce(|mut total, more| {
            total += more;
            total
        });
        self.events.extend(total.map(Event::Usage));
    }
}

fn excerpt(text: &str) -> &str {
    (0..=EXCERPT_BYTES).rev().find_map(|end| text.get(..end.min(text.len()))).unwrap_or_default()
}
