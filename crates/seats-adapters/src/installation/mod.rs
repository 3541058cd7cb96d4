//! What can be learnt about an agent's CLI without running a turn.

pub(crate) mod probe;
#[cfg(any(feature = "claude", feature = "codex"))]
mod untested;
mod version;

use std::path::PathBuf;

use seats_core::{Event, Failure, FailureKind, Task, Warning};

#[cfg(any(feature = "claude", feature = "codex"))]
pub(crate) use self::untested::Ask;
pub use self::version::Version;
use crate::program::Program;

/// An agent's CLI as installed on this machine. Inspecting a version that is known to be too old
/// gives an error instead.
///
/// ```no_run
/// # #[cfg(feature = "codex")]
/// # async fn run() -> Result<(), seats_core::Failure> {
/// use seats_adapters::Codex;
///
/// let codex = Codex::new().inspect().await?;
/// if codex.version != Codex::TESTED_VERSION {
///     println!("{} is the untested {}", codex.path.display(), codex.version);
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installation {
    /// The file that would run: the launcher, if there is one.
    pub path: PathBuf,
    /// The version that it reports.
    pub version: Version,
    /// Whether it has a credential.
    pub sign_in: SignIn,
}

/// Whether a CLI has a credential. Only a request would show that the provider accepts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignIn {
    /// The CLI says that it has one.
    SignedIn,
    /// The CLI reports no credential, but this environment variable is set. The CLI's configuration
    /// decides whether the variable is used.
    Variable(&'static str),
    /// The CLI says that it has none. A provider of the user's own may not need one.
    SignedOut,
    /// The CLI did not say.
    Unknown,
}

/// The version of the program that this task would run, if it says.
#[cfg(any(feature = "claude", feature = "codex"))]
pub(crate) async fn version_for(program: &Program, task: &Task) -> Option<Version> {
    // A version manager chooses by the folder and the variables.
    let program = program.clone().envs(task.env());
    let place =
        task.folder().map_or_else(|| Task::new(""), |folder| Task::new("").in_folder(folder));
    let answer = probe::ask_in(place, &program, &["--version"], &[0]).await.ok()?;
    Version::named_in(&answer.stdout).filter(|version| *version != Version::UNRELEASED)
}

/// The releases of one CLI that matter to seats.
pub(crate) struct Releases {
    /// Preflight refuses anything before this.
    pub(crate) oldest: Version,
    /// The oldest that passes the conformance suite.
    pub(crate) floor: Version,
    pub(crate) tested: Version,
}

impl Releases {
    /// The warning that a run needs, if the CLI says in these words that it is below the floor.
    pub(crate) fn warning(&self, words: &str) -> Option<Event> {
        let is_old = |version: &Version| *version < self.floor && *version != Version::UNRELEASED;
        let version = Version::named_in(words).filter(is_old)?;
        let Self { floor, tested, .. } = self;
        let detail = format!("version {version} is older than {floor}; install {tested}");
        Some(Event::Warning { warning: Warning::UntestedVersion, detail })
    }

    /// Asks the program for its version, and refuses one that is too old.
    pub(crate) async fn check(&self, program: &Program) -> Result<Version, Failure> {
        let answer = probe::ask(program, &["--version"], &[0]).await?;
        let bin = program.bin.display();
        let problem = match Version::named_in(&answer.stdout) {
            Some(version) if version >= self.oldest || version == Version::UNRELEASED => {
                return Ok(version);
            }
            Some(version) => format!("`{bin}` is version {version}, which is too old"),
            None => format!("`{bin} --version` names no version"),
        };
        Err(Failure::new(FailureKind::Unsupported, format!("{problem}; install {}", self.tested)))
    }

    /// `sign_in` is awaited only if the version will do.
    pub(crate) async fn inspect(
        &self,
        program: &Program,
        sign_in: impl Future<Output = SignIn>,
    ) -> Result<Installation, Failure> {
        let path = program.locate(&Task::new("")).await?;
        let version = self.check(program).await?;
        Ok(Installation { path, version, sign_in: sign_in.await })
    }
}
