//! Finding and following the rollout files of one pane, among all those in a codex home.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::rollout::{Rollout, Source};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::codex::home::{entries, find_rollout, thread_of};
use crate::tmux::tail::Tail;

const MOST_SUBAGENTS: usize = 256;
const MOST_PROCESSES: usize = 64;

/// A file's first record names its parent well within this.
const HEAD_BYTES: u64 = 4096;

/// A thread's file, and those of its subagents.
pub(super) struct Files {
    home: PathBuf,
    main: Followed,
    subagents: Vec<Followed>,
}

struct Followed {
    /// The thread's id, or its start until the file's name gives the rest.
    id: String,
    /// codex makes the file at the thread's first message.
    tail: Option<Tail>,
    source: Source,
}

impl Files {
    /// Follows the thread whose id starts with `id`, from now on.
    pub(super) fn of_thread(home: PathBuf, id: &str) -> Self {
        let mut main = Followed { id: id.to_owned(), tail: None, source: Source::default() };
        main.open(&home, Tail::from_end);
        Self { home, main, subagents: Vec::new() }
    }

    /// Follows the newest thread that this process or a descendant has locked for writing. Only
    /// Linux shows that, and only if codex runs its turns itself rather than in its daemon.
    pub(super) fn of_process(pid: u32) -> Option<Self> {
        let threads = family(pid).into_iter().flat_map(|pid| entries(format!("/proc/{pid}/fd")));
        let threads = threads.filter_map(|fd| {
            let lock = fs::read_link(fd).ok()?;
            let locks = lock.parent().filter(|folder| folder.ends_with("thread-writer-locks"))?;
            Some((lock.file_stem()?.to_str()?.to_owned(), locks.parent()?.to_owned()))
        });
        let is_subagent = |id, home| find_rollout(home, id).is_some_and(|path| has_parent(&path));
        let threads: Vec<_> = threads.collect();
        let (id, home) = threads.iter().filter(|(id, home)| !is_subagent(id, home)).max()?;
        Some(Self::of_thread(home.clone(), id))
    }

    /// The thread's whole id, once there is something to resume.
    pub(super) fn conversation(&self) -> Option<&str> {
        self.main.tail.as_ref().map(|_| self.main.id.as_str())
    }

    pub(super) fn is_of(&self, start_of_id: &str) -> bool {
        self.main.id.starts_with(start_of_id)
    }

    /// Looks for the files that have yet to appear.
    pub(super) fn look(&mut self) {
        for file in self.subagents.iter_mut().chain([&mut self.main]) {
            file.open(&self.home, Tail::from_start);
        }
    }

    /// Whether any of the files has more to read.
    pub(super) fn have_grown(&mut self) -> bool {
        self.look();
        self.subagents.iter().chain([&self.main]).flat_map(|file| &file.tail).any(Tail::has_more)
    }

    pub(super) fn read(&mut self, rollout: &mut Rollout, out: &mut Output) {
        // The parent comes last, so that its end is not seen before what led to it.
        for Followed { tail, source, .. } in self.subagents.iter_mut().chain([&mut self.main]) {
            for line in tail.iter_mut().flat_map(Tail::lines) {
                rollout.line(&line, source, out);
            }
        }
        for id in rollout.take_spawned() {
            push_bounded(
                &mut self.subagents,
                MOST_SUBAGENTS,
                Followed { source: Source::subagent(id.clone()), id, tail: None },
            );
        }
    }
}

impl Followed {
    fn open(&mut self, home: &Path, follow: fn(PathBuf) -> Tail) {
        if self.tail.is_none()
            && let Some(path) = find_rollout(home, &self.id)
            && let Some(id) = thread_of(&path)
        {
            self.id = id.to_owned();
            self.tail = Some(follow(path));
        }
    }
}

fn has_parent(path: &Path) -> bool {
    let head = File::open(path).ok().map(|file| BufReader::new(file.take(HEAD_BYTES)));
    let first = head.and_then(|head| head.split(b'\n').next()?.ok()).unwrap_or_default();
    String::from_utf8_lossy(&first).contains(r#""parent_thread_id":""#)
}

/// A process and its nearest descendants.
fn family(pid: u32) -> Vec<u32> {
    let (mut family, mut next) = (vec![pid], 0);
    while let Some(parent) = family.get(next).filter(|_| next < MOST_PROCESSES) {
        for task in entries(format!("/proc/{parent}/task")) {
            let children = fs::read_to_string(task.join("children")).unwrap_or_default();
            family.extend(children.split(' ').filter_map(|child| child.parse::<u32>().ok()));
        }
        next += 1;
    }
    family
}
