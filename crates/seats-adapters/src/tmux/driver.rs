//! The thread that watches a pane, and does all the typing.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use seats_core::{Answer, Control, Event, Exit, FailureKind};
use tokio::sync::{mpsc, watch};

use super::attention::{Attention, Effort, Printed};
use super::client::was_not_asked;
use super::delivery::{Delivery, Purpose, Step, StepContext, as_text};
use super::interface::{AnswerStep, Interface, View};
use super::monitor::{Monitor, Words};
use super::pane::{Look, Pane};
use super::pipe::Pipe;
use super::tty::TtyWatch;
use crate::codec::Output;
use crate::evidence::Evidence;

const TICK: Duration = Duration::from_millis(100);

/// tmux may show a pane as dead before it knows the status, and may miss one look.
const LOST_PANE_GRACE: Duration = Duration::from_secs(2);

/// A spinner may show the same frame at two looks, but not at this many.
const STILL_LOOKS: u32 = 8;

const MOST_QUEUED: usize = 64;
const UNKNOWN_EXIT: Exit = Exit { code: None, signal: None };

/// What the worker tells the driver. Hanging up ends the driver.
pub(super) enum Order {
    Control(Control),
    Exited(Exit),
}

pub(super) struct Driver {
    pane: Pane,
    interface: Box<dyn Interface>,
    /// A keeper reports the exit of a program that seats launched. Only tmux knows of another's.
    is_launched: bool,
    out: Output,
    monitor: Monitor,
    attention: Attention,
    is_probed: Arc<AtomicBool>,
    /// When the interface was last asked for news.
    checked_at: Instant,
    look: Look,
    /// How many looks in a row have found the same rows.
    same_looks: u32,
    lost_since: Option<Instant>,
    observed_at: Instant,
    /// The earliest that what is now being reported can have happened.
    unreported_since: Instant,
    deliveries: VecDeque<Delivery>,
    last_message: String,
    answers: Vec<(String, Answer)>,
    /// The id, notice and grace period of each command to stop, once the agent has been told why.
    stops: Vec<(u64, String, Duration)>,
    /// A result that waits for the deliveries, since one of them may reopen the turn.
    result: Option<String>,
    /// A result from before the last Enter, which stands only if that came to nothing.
    earlier_result: Option<String>,
    has_failed: bool,
}

impl Driver {
    /// Takes over a pane, and sets the prompt on its way. A launched one has a pipe. Blocks.
    pub(super) fn new(
        pane: Pane,
        pipe: Option<Pipe>,
        mut interface: Box<dyn Interface>,
        prompt: &str,
    ) -> io::Result<Self> {
        let mut out = Output::default();
        out.emit(Event::Terminal { attach: pane.attach_command() });
        let mut look = Look::default();
        let is_launched = pipe.is_some();
        let monitor = match pipe {
            Some(pipe) => Monitor::Pipe(pipe, Words::default()),
            None => {
                look = pane.look()?;
                interface.attach(&look.screen);
                TtyWatch::of(&pane, look.screen.pid).map_or(Monitor::Blind, Monitor::Tty)
            }
        };
        let mut deliveries = VecDeque::new();
        match is_launched.then(|| interface.as_input(&as_text(prompt))).flatten() {
            _ if prompt.trim().is_empty() => {}
            Some(input) => match pane.paste(&input) {
                Err(error) if was_not_asked(&error) => return Err(error),
                // A program may have exited without reading it.
                _ => {}
            },
            None => deliveries.push_back(Delivery::new(Purpose::Prompt, prompt)),
        }
        Ok(Self {
            pane,
            interface,
            is_launched,
            out,
            monitor,
            attention: Attention::new(),
            is_probed: Arc::default(),
            checked_at: Instant::now(),
            look,
            same_looks: 0,
            lost_since: None,
            observed_at: Instant::now(),
            unreported_since: Instant::now(),
            deliveries,
            last_message: String::new(),
            answers: Vec::new(),
            stops: Vec::new(),
            result: None,
            earlier_result: None,
            has_failed: false,
        })
    }

    pub(super) fn pid(&self) -> u32 {
        self.look.screen.pid
    }

    /// Setting it has the next tick read whatever was redrawn, which may be a rising count.
    pub(super) fn probe_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_probed)
    }

    /// Runs until the turn has ended, or the worker hangs up. `moved` is when the screen last did.
    pub(super) fn run(
        mut self,
        orders: &Receiver<Order>,
        events: &mpsc::Sender<Event>,
        moved: &watch::Sender<Option<Instant>>,
        evidence: &Evidence,
    ) {
        let mut exit = None;
        loop {
            exit = exit.or_else(|| self.tick(moved));
            // Before the interrupt's events, which close the calls that were awaited.
            if self.out.held_after.take().is_some() {
                evidence.end_awaited_commands()();
            }
            if self.deliveries.iter().all(Delivery::is_entered) {
                for (id, notice, grace) in self.stops.drain(..) {
                    evidence.stop_command(id, notice, grace);
                }
            }
            if let Some(exit) = exit {
                self.report(events, evidence);
                self.exited(exit);
            }
            self.report(events, evidence);
            let result = self.result.take_if(|_| self.deliveries.is_empty() && !self.has_failed);
            if let Some(reply) = result {
                events.blocking_send(Event::Finished { reply }).ok();
                return;
            }
            if self.has_failed || exit.is_some() {
                return;
            }
            let mut patience = TICK;
            loop {
                match orders.recv_timeout(std::mem::take(&mut patience)) {
                    Ok(Order::Control(control)) => self.queue(control),
                    Ok(Order::Exited(status)) => exit = Some(status),
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        }
    }

    /// Does as little as it can. Returns the exit of a program that seats did not launch.
    fn tick(&mut self, moved: &watch::Sender<Option<Instant>>) -> Option<Exit> {
        let printed = self.monitor.check(|bytes| self.interface.printed(bytes));
        match self.effort(printed) {
            Effort::LookAndObserve => return self.look_and_act(moved),
            Effort::Observe => {
                self.observe();
                self.queue_own_message();
            }
            // Output that leaves the screen as it was is no spinner.
            Effort::Rest if printed == Printed::Nothing || self.same_looks >= STILL_LOOKS => {}
            Effort::Rest => drop(moved.send_replace(Some(Instant::now()))),
        }
        None
    }

    fn effort(&mut self, printed: Printed) -> Effort {
        let checked_at = std::mem::replace(&mut self.checked_at, Instant::now());
        if self.interface.has_news(&self.look.screen) {
            self.observed_at = self.observed_at.max(checked_at);
            self.heard_news();
        }
        let is_typing = !self.deliveries.is_empty() || !self.answers.is_empty();
        if is_typing {
            self.heard_news();
        }
        let may_be_a_dialog = printed == Printed::Redraw
            && !self.monitor.reads_words()
            && self.interface.may_ask_on_screen();
        // Typing also depends on what prints nothing, such as copy mode.
        let needs_look = is_typing || may_be_a_dialog || self.lost_since.is_some();
        // Only a pipe sees what is written to `/dev/tty`.
        let is_probed = self.is_probed.swap(false, Ordering::Relaxed);
        let needs_look = needs_look || (is_probed && !self.monitor.reads_words());
        let printed = if needs_look { Printed::Unknown } else { printed };
        self.attention.tick(printed, is_probed)
    }

    fn heard_news(&mut self) {
        self.attention.heard_news();
        self.monitor.forget_words();
    }

    fn look_and_act(&mut self, moved: &watch::Sender<Option<Instant>>) -> Option<Exit> {
        let pid = self.pid();
        // Another pid means that the pane was respawned, or that its id is a new server's.
        let look = self.pane.look().ok().filter(|look| pid == 0 || look.screen.pid == pid);
        let Some(look) = look else { return self.lost() };
        self.same_looks = self.same_looks.saturating_add(1);
        if look.screen.rows != self.look.screen.rows {
            self.same_looks = 0;
            moved.send_replace(Some(Instant::now()));
        }
        self.look = look;
        match self.look.exit {
            Some(exit) if exit != UNKNOWN_EXIT && !self.is_launched => return Some(exit),
            Some(_) => {
                self.pane.collect_status().ok();
                return self.lost();
            }
            None => self.lost_since = None,
        }
        self.observe();
        if self.is_launched
            && self.interface.submissions() == 0
            && let View::FirstRun(name) = self.interface.view(&self.look.screen)
        {
            let remedy = "run the agent once in this folder, and answer it";
            self.out
                .fail(FailureKind::Setup, format!("a first-run dialog is open: {name}; {remedy}"));
        } else if !self.answer() {
            self.deliver();
        }
        None
    }

    fn observe(&mut self) {
        let previous = std::mem::replace(&mut self.observed_at, Instant::now());
        // A turn is under way from its Enter, though its files may take several looks to appear.
        let is_starting = |it: &Delivery| it.purpose == Purpose::Prompt && it.is_entered();
        if !self.deliveries.front().is_some_and(is_starting) {
            self.unreported_since = previous;
        }
        self.interface.observe(&self.look.screen, &mut self.out);
    }

    fn lost(&mut self) -> Option<Exit> {
        let is_certain =
            self.lost_since.get_or_insert_with(Instant::now).elapsed() > LOST_PANE_GRACE;
        (is_certain && !self.is_launched).then_some(UNKNOWN_EXIT)
    }

    /// Says whether it pressed keys.
    fn answer(&mut self) -> bool {
        let mut has_pressed = false;
        let Self { pane, interface, look, .. } = self;
        self.answers.retain(|(id, answer)| {
            if has_pressed {
                return true;
            }
            match interface.answer(id, answer, &look.screen) {
                AnswerStep::Done => false,
                AnswerStep::Press(keys) if !look.is_synchronized => {
                    has_pressed = true;
                    pane.press(keys).ok();
                    false
                }
                AnswerStep::Press(_) | AnswerStep::NotYet => true,
            }
        });
        has_pressed
    }

    fn queue_own_message(&mut self) {
        if self.deliveries.front().is_none_or(Delivery::can_give_way)
            && let Some(message) = self.interface.take_own_message()
        {
            self.deliveries.push_front(Delivery::new(Purpose::Nudge, message));
        }
    }

    fn deliver(&mut self) {
        self.queue_own_message();
        let Some(delivery) = self.deliveries.front_mut() else { return };
        let step = delivery.step(StepContext {
            pane: &self.pane,
            look: &self.look,
            interface: &mut *self.interface,
            previous: &self.last_message,
            out: &mut self.out,
        });
        match step.unwrap_or_else(|error| Step::GaveUp(format!("tmux failed: {error}"))) {
            Step::Pending => {}
            Step::Entered => self.earlier_result = self.result.take(),
            Step::Confirmed => {
                self.last_message = std::mem::take(&mut delivery.message);
                self.deliveries.pop_front();
                self.earlier_result = None;
            }
            Step::GaveUp(reason) if delivery.purpose == Purpose::Prompt => {
                self.out
                    .fail(FailureKind::Setup, format!("the prompt was not delivered: {reason}"));
            }
            Step::GaveUp(reason) => {
                self.deliveries.pop_front();
                self.result = self.result.take().or(self.earlier_result.take());
                self.out.emit(Event::Undelivered { reason });
            }
        }
    }

    fn queue(&mut self, control: Control) {
        let (purpose, message) = match control {
            Control::Answer { id, decision } => return self.answers.push((id, decision.into())),
            Control::Respond { id, answer } => return self.answers.push((id, answer)),
            Control::StopCommand { id, notice, grace } => {
                return self.stops.push((id, notice, grace));
            }
            Control::Nudge(message) => (Purpose::Nudge, message),
            Control::Interrupt(message) => (Purpose::Interrupt, message),
            _ => return,
        };
        if self.deliveries.len() < MOST_QUEUED {
            self.deliveries.push_back(Delivery::new(purpose, &message));
        } else {
            self.out
                .emit(Event::Undelivered { reason: "too many messages are waiting".to_owned() });
        }
    }

    fn exited(&mut self, exit: Exit) {
        if self.is_launched {
            self.monitor.check(|bytes| self.interface.printed(bytes));
            self.observe();
        }
        for delivery in self.deliveries.drain(..) {
            // The message may be just what the program was waiting for.
            if delivery.purpose != Purpose::Prompt && !delivery.is_entered() {
                self.out.emit(Event::Undelivered { reason: "the program has exited".to_owned() });
            }
        }
        if !self.out.has_final_event() {
            if let Monitor::Pipe(pipe, _) = &mut self.monitor
                && self.interface.replies_with_output()
            {
                pipe.read_to_end(|bytes| self.interface.printed(bytes));
            }
            self.interface.exited(exit, &self.look.screen, &mut self.out);
        }
        self.result = self.result.take().or(self.earlier_result.take());
    }

    fn report(&mut self, events: &mpsc::Sender<Event>, evidence: &Evidence) {
        while let Some(event) = self.out.next_event_or_item() {
            self.heard_news();
            evidence.follow_since(&event, self.unreported_since);
            match event {
                Event::Finished { reply } => {
                    self.result = Some(reply);
                    continue;
                }
                Event::TurnStarted => self.result = None,
                Event::Failed(_) => self.has_failed = true,
                _ => {}
            }
            events.blocking_send(event).ok();
        }
    }
}
