//! The one thread that writes this process's runs to their lists. It lasts while there are any.
//!
//! It is woken by news, and otherwise looks once a second: for progress, which has no event if a
//! probe found it, and for a reader's request.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use tokio::task::JoinHandle;

use super::entry::Entry;
use super::files::MOST_RUNS;
use super::host::Host;
use super::listed::Listed;
use super::live_run::LiveRun;
use super::sweep::sweep;
use crate::support::panics::lock;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// After a round the thread rests for this many times as long, so news comes in batches.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(10);

/// An unchanged entry is written this often, since a lost run's age counts from its last write.
const RENEW_EVERY: Duration = Duration::from_secs(60 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(5);

static INBOX: Mutex<Inbox> = Mutex::new(Inbox { thread: None, new: Vec::new() });

struct Inbox {
    thread: Option<Thread>,
    new: Vec<Arc<Listed>>,
}

/// What only the thread knows of a run.
struct Tracked {
    listed: Arc<Listed>,
    written: Option<Entry>,
    failed_at: Option<Instant>,
    /// Whether the lost runs that it takes up have been removed.
    has_cleared_lost_runs: bool,
    diagnosing: Option<JoinHandle<()>>,
}

/// Gives the run to the thread, which is to be unparked whenever the run has news.
pub(super) fn add(listed: Arc<Listed>) -> io::Result<Thread> {
    let mut inbox = lock(&INBOX);
    // Runs pile up here if a file system hangs.
    if inbox.new.len() >= MOST_RUNS {
        inbox.new.retain(|listed| !listed.has_ended());
    }
    let thread = match inbox.thread.clone() {
        Some(thread) => thread,
        None => thread::Builder::new().name("seats-run-list".into()).spawn(work)?.thread().clone(),
    };
    inbox.new.push(listed);
    thread.unpark();
    Ok(inbox.thread.insert(thread).clone())
}

fn work() {
    let (host, mut runs) = (Host::current(), Vec::new());
    loop {
        let mut inbox = lock(&INBOX);
        runs.extend(mem::take(&mut inbox.new).into_iter().map(Tracked::new));
        if runs.is_empty() {
            inbox.thread = None;
            return;
        }
        drop(inbox);
        let began = Instant::now();
        runs.retain(|run| !run.listed.has_ended());
        round(&mut runs, host.as_ref());
        let rest = (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LOOK_EVERY);
        let rested_at = Instant::now() + rest;
        thread::park_timeout(LOOK_EVERY);
        thread::sleep(rested_at.saturating_duration_since(Instant::now()));
    }
}

fn round(runs: &mut [Tracked], host: Option<&Host>) {
    let mut folders = HashMap::<PathBuf, (Vec<LiveRun>, Vec<&mut Tracked>)>::new();
    for run in runs.iter_mut().filter(|run| run.is_due()) {
        let folder = run.listed.files.folder().to_owned();
        if run.written.is_none() {
            folders.entry(folder).or_default().1.push(run);
            continue;
        }
        // Only once its turn has begun, so that a resume that cannot start loses nothing.
        let is_successor = !run.has_cleared_lost_runs && lock(&run.listed.facts).has_started;
        run.update(host);
        if is_successor {
            run.has_cleared_lost_runs = true;
            let successor = run.written.iter().map(|entry| entry.run.clone());
            folders.entry(folder).or_default().0.extend(successor);
        }
    }
    for (folder, (successors, newcomers)) in folders {
        let room = sweep(&folder, &successors, newcomers.len());
        for (place, run) in newcomers.into_iter().enumerate() {
            match place < room {
                true => run.write_first(host),
                false => run.fail(&io::Error::other(format!("it has {MOST_RUNS} runs already"))),
            }
        }
    }
}

impl Tracked {
    fn new(listed: Arc<Listed>) -> Self {
        Self {
            listed,
            written: None,
            failed_at: None,
            has_cleared_lost_runs: false,
            diagnosing: None,
        }
    }

    fn is_due(&self) -> bool {
        self.failed_at.is_none_or(|failed_at| failed_at.elapsed() >= RETRY_AFTER)
    }

    fn write_first(&mut self, host: Option<&Host>) {
        self.update(host);
        // Its turn may have begun already, and the next round should not wait for more news.
        thread::current().unpark();
    }

    fn update(&mut self, host: Option<&Host>) {
        self.take_request();
        let run = self.listed.describe(self.written.as_ref().map(|entry| &entry.run));
        let entry = Entry::new(host.cloned(), run, lock(&self.listed.answer).clone());
        let stands = self.written.as_ref().is_some_and(|written| {
            written.implies(&entry) && written.age_at(SystemTime::now()) < RENEW_EVERY
        });
        // Someone may have removed the folder.
        if stands && self.listed.files.has_lock_file() {
            return;
        }
        match self.listed.write(&entry) {
            Ok(()) => (self.written, self.failed_at) = (Some(entry), None),
            Err(error) => self.fail(&error),
        }
    }

    fn take_request(&mut self) {
        self.diagnosing.take_if(|task| task.is_finished());
        if self.diagnosing.is_none() && self.listed.files.take_request() {
            let (listed, writer) = (Arc::clone(&self.listed), thread::current());
            self.diagnosing = Some(self.listed.runtime.spawn(async move {
                listed.diagnose().await;
                writer.unpark();
            }));
        }
    }

    fn fail(&mut self, error: &io::Error) {
        if self.failed_at.replace(Instant::now()).is_none() {
            let folder = self.listed.files.folder().display();
            tracing::warn!("cannot list a run in `{folder}`: {error}");
        }
    }
}
