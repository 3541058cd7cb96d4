//! Makes a transcript of a real process.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use seats_adapters::{Codec, Output, Program};
use seats_core::{
    Activity, Adapter, Attempt, Capability, Control, Ending, Event, Exit, Failure, Inspection,
    RunningCall, Stop, Task, Visibility, Worker, async_trait,
};
use tokio::time::Instant;

use super::scrub::without_ports;
use super::transcript::{Entry, ProgramEvent, Transcript};
use super::{MakeCodec, lock, take_input};
use crate::AgentHome;

/// An adapter that runs a program with another adapter's codec, and keeps a [`Transcript`].
///
/// A run that is stopped before its final event is recorded as a hang: output and an exit caused by
/// the stop are left out. Lines of more than 16 MiB are also left out, and a line of stderr is cut
/// to 4 KiB.
///
/// ```no_run
/// use seats_adapters::Claude;
/// use seats_core::{StallPolicy, Task, supervise_run};
/// use seats_testkit::golden::Recorder;
/// use seats_testkit::{AgentHome, FakeProvider, Response};
///
/// # async fn record() -> std::io::Result<()> {
/// let provider = FakeProvider::sequence([Response::reply("Hello.")]).await?;
/// let home = AgentHome::claude(provider.url())?;
/// let recorder = Recorder::in_home(Claude::new(), Claude::codec, &home);
///
/// let task = Task::new("Say hello.").in_folder(home.work_dir());
/// let record = supervise_run(&recorder, task, &StallPolicy::default()).await;
///
/// assert_eq!(record.failure, None);
/// std::fs::write("tests/golden/reply.jsonl", recorder.transcript().to_string())
/// # }
/// ```
#[derive(Debug)]
pub struct Recorder<A> {
    adapter: A,
    codec: MakeCodec<A>,
    program: Program,
    replacements: Vec<(String, String)>,
    recording: Arc<Mutex<Recording>>,
}

impl<A: Adapter> Recorder<A> {
    /// Records `program`. Loopback port numbers are masked in the transcript. Use
    /// [`scrub`](Self::scrub) to mask other text.
    pub fn new(adapter: A, codec: MakeCodec<A>, program: Program) -> Self {
        let recording = Arc::new(Mutex::new(Recording::new()));
        Self { adapter, codec, program, replacements: Vec::new(), recording }
    }

    /// Records the CLI of a throwaway home, and also scrubs that home's paths.
    pub fn in_home(adapter: A, codec: MakeCodec<A>, home: &AgentHome) -> Self {
        let program = Program::new(home.bin()).env_clear().envs(home.env());
        let root = home.home_dir().parent().unwrap_or(home.home_dir());
        let paths =
            [(home.work_dir(), "/srv/repo"), (home.home_dir(), "/home/user"), (root, "/var/test")];
        // claude names a project's folder after its path.
        let as_name = |path: &str| path.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        paths.into_iter().fold(Self::new(adapter, codec, program), |recorder, (real, stand_in)| {
            let real = real.to_string_lossy();
            recorder.scrub(&*real, stand_in).scrub(as_name(&real), as_name(stand_in))
        })
    }

    /// Stores `stand_in` wherever the program prints `text`. Earlier calls apply first.
    #[must_use]
    pub fn scrub(mut self, text: impl Into<String>, stand_in: impl Into<String>) -> Self {
        let replacement = Some((text.into(), stand_in.into()));
        self.replacements.extend(replacement.filter(|(text, _)| !text.is_empty()));
        self
    }

    /// The transcript of the latest attempt so far, with the [`scrub`](Self::scrub) replacements
    /// applied.
    pub fn transcript(&self) -> Transcript {
        let mut entries = lock(&self.recording).entries.clone();
        for entry in &mut entries {
            if let ProgramEvent::Stdout(line) | ProgramEvent::Stderr(line) = &mut entry.event {
                for (text, stand_in) in &self.replacements {
                    *line = line.replace(text, stand_in);
                }
                *line = without_ports(line);
            }
        }
        Transcript { entries }
    }
}

#[async_trait]
impl<A: Adapter> Adapter for Recorder<A> {
    fn name(&self) -> &str {
        self.adapter.name()
    }

    fn visibility(&self) -> Visibility {
        self.adapter.visibility()
    }

    fn supports(&self, capability: Capability) -> bool {
        self.adapter.supports(capability)
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.program.check(task).await
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        *lock(&self.recording) = Recording::new();
        let codec = (self.codec)(&self.adapter, attempt);
        let codec = RecordingCodec {
            codec,
            out: Output::default(),
            recording: Arc::clone(&self.recording),
        };
        let worker = self.program.start(attempt, Box::new(codec)).await?;
        Ok(Box::new(RecordingWorker { worker, recording: Arc::clone(&self.recording) }))
    }
}

#[derive(Debug)]
struct Recording {
    began: Instant,
    entries: Vec<Entry>,
    /// The codec's notices that the worker has yet to report. Any other notice is stderr.
    notices: VecDeque<String>,
    /// The program has ended, or has said that it is about to.
    is_ending: bool,
    is_cut: bool,
}

impl Recording {
    fn new() -> Self {
        let (entries, notices) = Default::default();
        Self { began: Instant::now(), entries, notices, is_ending: false, is_cut: false }
    }

    fn push(&mut self, event: ProgramEvent) {
        if !self.is_cut {
            let ms = self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
            self.entries.push(Entry { ms, event });
        }
    }
}

/// Takes down stdout.
struct RecordingCodec {
    codec: Box<dyn Codec>,
    /// The codec's own, so that its notices can be told from the driver's.
    out: Output,
    recording: Arc<Mutex<Recording>>,
}

impl RecordingCodec {
    fn forward(&mut self, to: &mut Output) {
        let mut recording = lock(&self.recording);
        recording.is_ending = self.out.has_final_event();
        while let Some(event) = self.out.next_event() {
            if let Event::Notice { text } = &event {
                recording.notices.push_back(text.clone());
            }
            to.emit(event);
        }
        let (input, is_closed) = take_input(&mut self.out);
        to.send(input);
        if is_closed {
            to.close_input();
        }
    }
}

impl Codec for RecordingCodec {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        self.codec.arguments(users)
    }

    fn reports_hooks(&self) -> bool {
        self.codec.reports_hooks()
    }

    fn open(&mut self, out: &mut Output) {
        self.codec.open(&mut self.out);
        self.forward(out);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        lock(&self.recording).push(ProgramEvent::Stdout(line.to_owned()));
        self.codec.line(line, &mut self.out);
        self.forward(out);
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        self.codec.long_line(head, tail, &mut self.out);
        self.forward(out);
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        self.codec.control(control, &mut self.out);
        self.forward(out);
    }

    fn wind_down(&mut self, out: &mut Output) -> bool {
        let asked = self.codec.wind_down(&mut self.out);
        self.forward(out);
        asked
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        self.codec.exited_early(exit, stderr, &mut self.out);
        self.forward(out);
        lock(&self.recording).is_ending = true;
    }
}

/// Takes down stderr and the exit, which a codec is not shown.
struct RecordingWorker {
    worker: Box<dyn Worker>,
    recording: Arc<Mutex<Recording>>,
}

#[async_trait]
impl Worker for RecordingWorker {
    async fn next_event(&mut self) -> Option<Event> {
        let event = self.worker.next_event().await;
        if let Some(Event::Notice { text }) = &event {
            let mut recording = lock(&self.recording);
            if recording.notices.front() == Some(text) {
                recording.notices.pop_front();
            } else {
                recording.push(ProgramEvent::Stderr(text.clone()));
            }
        }
        event
    }

    fn control(&mut self, control: Control) {
        self.worker.control(control);
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.worker.probe(calls).await
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        self.worker.activity(calls).await
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        self.worker.inspect(calls, quiet_for).await
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        {
            let mut recording = lock(&self.recording);
            recording.is_cut |= !recording.is_ending;
        }
        let ending = self.worker.stop(stop).await;
        let mut recording = lock(&self.recording);
        if let Some(exit) = ending.exit {
            recording.push(ProgramEvent::Exit(exit));
        }
        recording.is_cut = true;
        ending
    }
}
