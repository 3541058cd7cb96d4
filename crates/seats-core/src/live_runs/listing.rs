//! What a host says of the runs that it puts on a list.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::list::RunList;
use super::live_run::LiveRun;

const LONGEST_COMMAND: usize = 16 << 10;

type HowToResume = dyn Fn(&LiveRun) -> Option<Resume> + Send + Sync;

/// Puts runs on a list, under a seat's name. Give it to [`Run::listed`](crate::Run::listed), or to
/// the method of that name on a pair, a pipeline or a server. Cloning is cheap.
///
/// A list that cannot be written costs the run nothing, and is a `tracing` warning.
#[derive(Clone)]
#[must_use]
pub struct Listing {
    pub(super) seat: String,
    pub(super) list: Option<RunList>,
    pub(super) resume: Option<Arc<HowToResume>>,
}

/// The command that carries on with a lost run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Resume {
    pub(super) words: Vec<String>,
    pub(super) note: Option<String>,
    pub(super) has_blank: bool,
}

impl Listing {
    /// For the list [in the state folder](RunList::in_state_folder), which `seats ps` shows.
    pub fn new(seat: impl Into<String>) -> Self {
        Self { seat: seat.into(), list: RunList::in_state_folder(), resume: None }
    }

    /// Uses another list.
    pub fn on_list(self, list: RunList) -> Self {
        Self { list: Some(list), ..self }
    }

    /// Says how a run is resumed if this process dies. The command is stored, so it must not hold
    /// the prompt. It will start in this process's current folder.
    ///
    /// `how` is called whenever the run's agent or conversation changes, and as its turn begins, on
    /// the thread that writes every run's file. It must not block.
    ///
    /// ```
    /// # use seats_core::live_runs::{Listing, Resume};
    /// let listing = Listing::new("fixer").resumed_by(|run| {
    ///     Some(Resume::new(["fixer", "--conversation", run.conversation_id.as_deref()?]))
    /// });
    /// ```
    pub fn resumed_by(
        self,
        how: impl Fn(&LiveRun) -> Option<Resume> + Send + Sync + 'static,
    ) -> Self {
        Self { resume: Some(Arc::new(how)), ..self }
    }

    #[cfg(feature = "pipeline")]
    pub(crate) fn is_in(&self, folder: &Path) -> bool {
        self.list.as_ref().is_some_and(|list| list.folder().starts_with(folder))
    }

    /// For one of several runs, as the seat `SEAT.NAME`.
    #[cfg(any(feature = "pairing", feature = "pipeline"))]
    pub(crate) fn for_part(&self, name: &str) -> Self {
        Self { seat: format!("{}.{name}", self.seat), ..self.clone() }
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing")
            .field("seat", &self.seat)
            .field("list", &self.list)
            .finish_non_exhaustive()
    }
}

impl Resume {
    /// A program and its arguments, unquoted.
    pub fn new(words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), note: None, has_blank: false }
    }

    /// Adds a line for the person who will run it, such as what it leaves out.
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    /// Ends the command with `<FILL IN>`, which a shell refuses. It is for one that must not run
    /// until a person has put back what it leaves out, such as a restriction.
    pub fn with_blank(self) -> Self {
        Self { has_blank: true, ..self }
    }

    /// As a POSIX shell reads it, starting in this folder. `None` if it is over 16 KiB, or if the
    /// folder's name is not UTF-8.
    pub(super) fn command_in(&self, folder: &Path) -> Option<String> {
        let folder = shlex::try_quote(folder.to_str()?).ok()?;
        let words = shlex::try_join(self.words.iter().map(String::as_str)).ok()?;
        let blank = if self.has_blank { " <FILL IN>" } else { "" };
        let command = format!("cd {folder} && {words}{blank}");
        (!words.is_empty() && command.len() <= LONGEST_COMMAND).then_some(command)
    }
}
