//! A run on a list, as the run and the writer's thread share it.

use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use super::entry::{Answer, Entry};
use super::facts::Facts;
use super::files::Files;
use super::listing::Listing;
use super::live_run::LiveRun;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::observation::Wait;
use crate::contract::secrets::Secrets;
use crate::supervise::{Handle, Run, RunPhase, name_of};
use crate::support::panics::{self, lock};
use crate::support::text::one_line;

const NAME_CHARS: usize = 100;
const NOTE_CHARS: usize = 500;

#[derive(Debug)]
pub(super) struct Listed {
    pub(super) files: Files,
    pub(super) facts: Mutex<Facts>,
    pub(super) answer: Mutex<Answer>,
    pub(super) runtime: tokio::runtime::Handle,
    handle: Handle,
    listing: Listing,
    secrets: Secrets,
    started_at: SystemTime,
    folder: Option<PathBuf>,
    has_ended: AtomicBool,
    /// The locked file. The mutex is held through a write, so that none follows the removal.
    claim: Mutex<Option<File>>,
}

impl Listed {
    /// `None` if there is no list. It touches no file.
    pub(super) fn new(run: &Run<'_>, listing: Listing) -> Option<Self> {
        let (handle, task) = (run.handle(), &run.task);
        let mut secrets = Secrets::of(&*run.adapter, task);
        run.fallback.iter().for_each(|fallback| secrets.add(Secrets::of(&**fallback, task)));
        let resumed = task.conversation_id().filter(|_| !task.forks());
        let list = path::absolute(listing.list.as_ref()?.folder()).ok()?;
        let folder = match panics::catch(|| run.adapter.is_remote()) {
            Ok(true) => task.folder().map(Path::to_owned),
            _ => path::absolute(task.folder().unwrap_or(".".as_ref())).ok(),
        };
        Some(Self {
            files: Files::of(&list, handle.run_id())?,
            facts: Mutex::new(Facts::new(name_of(&*run.adapter), resumed)),
            answer: Mutex::default(),
            runtime: tokio::runtime::Handle::try_current().ok()?,
            handle,
            listing,
            secrets,
            started_at: SystemTime::now(),
            folder,
            has_ended: AtomicBool::new(false),
            claim: Mutex::new(None),
        })
    }

    /// The run as it stands. The host is asked how to resume it unless `earlier` says so already.
    pub(super) fn describe(&self, earlier: Option<&LiveRun>) -> LiveRun {
        let _its_clock = self.runtime.enter();
        let (status, facts) = (self.handle.run_status(), lock(&self.facts).clone());
        let waiting_for = status.worker.map(|worker| worker.waiting_for);
        let has_tool = matches!(waiting_for, Some(Wait::Tool | Wait::Approval | Wait::Background));
        let name = |text: &str| one_line(&self.conceal(text), NAME_CHARS);
        let mut run = LiveRun {
            run_id: self.handle.run_id().to_owned(),
            seat: name(&self.listing.seat),
            agent: name(&facts.agent),
            state: status.worker.map_or_else(|| word_for(&status.phase), |it| it.state.to_string()),
            waiting_for,
            tool: facts.tool().filter(|_| has_tool).map(|tool| self.secrets.conceal(tool)),
            quiet_for: status.worker.map_or(status.elapsed, |worker| worker.quiet_for),
            time_left: status.time_left,
            reason: status.failure.map(|kind| kind.name().to_owned()),
            conversation_id: facts.conversation_id.map(|id| self.conceal(&id)),
            attempts: status.attempts,
            started_at: self.started_at,
            usage: facts.usage,
            attach: facts.attach.filter(|_| waiting_for.is_some()).map(|it| self.conceal(&it)),
            folder: self.folder.as_ref().and_then(|it| Some(self.conceal(it.to_str()?).into())),
            host_pid: std::process::id(),
            resume: None,
            resume_note: None,
            has_begun: facts.has_started,
        };
        let earlier = earlier.filter(|it| {
            (&it.agent, &it.conversation_id, it.has_begun)
                == (&run.agent, &run.conversation_id, run.has_begun)
        });
        (run.resume, run.resume_note) = match earlier {
            Some(earlier) => (earlier.resume.clone(), earlier.resume_note.clone()),
            None => self.resume(&run).map_or((None, None), |(command, note)| (Some(command), note)),
        };
        run
    }

    fn resume(&self, run: &LiveRun) -> Option<(String, Option<String>)> {
        let how = self.listing.resume.as_ref()?;
        let mut resume = panics::catch(|| how(run)).ok()??;
        resume.has_blank |= resume.words.iter().any(|word| self.secrets.is_any_whole_in(word));
        resume.words.iter_mut().for_each(|word| *word = self.conceal(word));
        let folder = self.conceal(std::env::current_dir().ok()?.to_str()?);
        let note = resume.note.as_ref().map(|note| one_line(&self.conceal(note), NOTE_CHARS));
        Some((resume.command_in(folder.as_ref())?, note))
    }

    /// A piece of a value is not enough here. A credential may be the path of a key's file, and
    /// share its start with the run's folder.
    fn conceal(&self, text: &str) -> String {
        if self.secrets.is_any_whole_in(text) { self.secrets.conceal(text) } else { text.into() }
    }

    /// Takes a diagnosis, for the next write.
    pub(super) async fn diagnose(&self) {
        // The call and its output may quote the prompt, or be the reply.
        let stored = |seen| Diagnosis { call: None, last_output: None, ..seen };
        let diagnosis = self.handle.diagnose().await.map(stored);
        let mut answer = lock(&self.answer);
        *answer = Answer { number: answer.number + 1, diagnosis };
    }

    /// Blocks its thread.
    pub(super) fn write(&self, entry: &Entry) -> io::Result<()> {
        let mut claim = lock(&self.claim);
        if self.has_ended() {
            return Ok(());
        }
        if claim.is_none() || !self.files.has_lock_file() {
            *claim = Some(self.files.claim()?);
        }
        self.files.write(entry)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    /// Allows no further write, and returns whether that is news.
    pub(super) fn end(&self) -> bool {
        !self.has_ended.swap(true, Ordering::SeqCst)
    }

    /// Removes the files of a run that has ended. Blocks its thread.
    pub(super) fn remove(&self) {
        let Some(claim) = lock(&self.claim).take() else { return };
        if let Err(error) = self.files.remove() {
            tracing::warn!("a run that has ended will be listed as lost: {error}");
        }
        // Closing would not be enough while a child that is being spawned has a copy.
        claim.unlock().ok();
    }
}

fn word_for(phase: &RunPhase) -> String {
    let word = match phase {
        RunPhase::Pending => "PENDING",
        RunPhase::Queued => "QUEUED",
        RunPhase::Starting => "STARTING",
        RunPhase::Running => "RUNNING",
        RunPhase::Stopping => "STOPPING",
        RunPhase::Backoff => "BACKOFF",
        RunPhase::Ended => "ENDED",
    };
    word.to_owned()
}
