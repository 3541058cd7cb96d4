//! Which program to run, and in what environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use seats_core::{Attempt, Failure, FailureKind, Task, Worker};

use crate::codec::Codec;
use crate::containment::{self, Keeper, Launch, SpawnError};
use crate::process::{Lines, Process, Protocol};

/// What codex and claude set for their tools. A worker that inherited these would take itself for
/// part of the agent that seats is running in.
const OUTER_AGENT_MARKERS: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
    "CODEX_CI",
    "CODEX_MANAGED_BY_NPM",
    "CODEX_MANAGED_PACKAGE_ROOT",
    "CODEX_PERMISSION_PROFILE",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
];

/// Which program to run, with its arguments and environment. Its processes are tracked, so that
/// they end with the run: see [`Keeper`].
///
/// An adapter for a CLI is a `Program` and a [`Codec`].
///
/// ```
/// # use seats_adapters::{Codec, Output, Program};
/// # use seats_core::{Adapter, Attempt, Failure, Task, Worker, async_trait};
/// # use std::ffi::OsString;
/// # struct Tiny(String);
/// # impl Codec for Tiny {
/// #     fn open(&mut self, _: &mut Output) {}
/// #     fn line(&mut self, _: &str, _: &mut Output) {}
/// # }
/// struct TinyAgent(Program);
///
/// #[async_trait]
/// impl Adapter for TinyAgent {
///     fn name(&self) -> &str {
///         "tiny"
///     }
///
///     async fn check(&self, task: &Task) -> Result<(), Failure> {
///         self.0.check(task).await
///     }
///
///     /// So that the program's credentials are kept out of records.
///     fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
///         self.0.environment(task)
///     }
///
///     async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
///         self.0.start(attempt, Box::new(Tiny(attempt.task.prompt().to_owned()))).await
///     }
/// }
///
/// let agent = TinyAgent(Program::new("tiny").arg("--batch"));
/// ```
#[derive(Clone)]
pub struct Program {
    pub(crate) bin: OsString,
    pub(crate) args: Vec<OsString>,
    /// `None` removes the variable.
    pub(crate) env: BTreeMap<OsString, Option<OsString>>,
    pub(crate) inherits_env: bool,
    pub(crate) keep_daemons: bool,
    pub(crate) keeper: Keeper,
    /// The launcher and its arguments, if there is one.
    pub(crate) via: Vec<OsString>,
    /// Whether its processes and files are out of sight, as on another machine.
    pub(crate) is_remote: bool,
}

/// The setters that every process adapter has, given the path from `self` to its [`Program`].
macro_rules! program_setters {
    ($($field:ident)?) => {
        /// Sets the binary. A name without a slash is looked up on `PATH`.
        #[must_use]
        pub fn bin(mut self, bin: impl Into<std::ffi::OsString>) -> Self {
            self$(.$field)?.bin = bin.into();
            self
        }

        /// Adds an argument, which goes to the program as it is.
        #[must_use]
        pub fn arg(self, arg: impl Into<std::ffi::OsString>) -> Self {
            self.args([arg])
        }

        /// Adds several arguments.
        #[must_use]
        pub fn args(mut self, args: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> Self {
            self$(.$field)?.args.extend(args.into_iter().map(Into::into));
            self
        }

        /// Sets a variable.
        #[must_use]
        pub fn env(
            self,
            name: impl Into<std::ffi::OsString>,
            value: impl Into<std::ffi::OsString>,
        ) -> Self {
            self.envs([(name, value)])
        }

        /// Sets several variables.
        #[must_use]
        pub fn envs<N, V>(mut self, variables: impl IntoIterator<Item = (N, V)>) -> Self
        where
            N: Into<std::ffi::OsString>,
            V: Into<std::ffi::OsString>,
        {
            let variables = variables.into_iter().map(|(n, v)| (n.into(), Some(v.into())));
            self$(.$field)?.env.extend(variables);
            self
        }

        /// Removes a variable, so that the program does not inherit it.
        #[must_use]
        pub fn env_remove(mut self, name: impl Into<std::ffi::OsString>) -> Self {
            self$(.$field)?.env.insert(name.into(), None);
            self
        }

        /// Inherits nothing: the program gets only the variables set here and on the task.
        #[must_use]
        pub fn env_clear(mut self) -> Self {
            self$(.$field)?.inherits_env = false;
            self
        }

        /// Passes on one of the host's variables, with the value that it has now, even where
        /// nothing else is inherited. It does nothing if the host has no such variable.
        #[must_use]
        pub fn inherit_env(self, name: impl AsRef<std::ffi::OsStr>) -> Self {
            let name = name.as_ref();
            self.envs(std::env::var_os(name).map(|value| (name, value)))
        }

        /// Sets whether processes that the program started may keep running after it succeeds and
        /// exits by itself. By default they are ended.
        #[must_use]
        pub fn keep_daemons(mut self, keep: bool) -> Self {
            self$(.$field)?.keep_daemons = keep;
            self
        }

        /// Sets how the program's processes are tracked and ended.
        #[must_use]
        pub fn keeper(mut self, keeper: $crate::Keeper) -> Self {
            self$(.$field)?.keeper = keeper;
            self
        }

        /// Sets a launcher: a command that goes before the program, such as
        /// `["prlimit", "--data=4000000000"]`. No words means no launcher.
        #[must_use]
        pub fn via(mut self, words: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> Self {
            self$(.$field)?.via = words.into_iter().map(Into::into).collect();
            self
        }

        /// Declares that the launcher runs the program where its processes and files are out of
        /// sight, as `ssh` and `docker exec` do.
        #[must_use]
        pub fn remote(mut self, is_remote: bool) -> Self {
            self$(.$field)?.is_remote = is_remote;
            self
        }
    };
}
#[cfg(any(feature = "claude", feature = "codex", feature = "command"))]
pub(crate) use program_setters;

impl Program {
    /// A program with no arguments, which inherits the host's environment.
    pub fn new(bin: impl Into<OsString>) -> Self {
        Self {
            bin: bin.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            inherits_env: true,
            keep_daemons: false,
            keeper: Keeper::default(),
            via: Vec::new(),
            is_remote: false,
        }
    }

    program_setters!();

    /// Checks that the program and the task's folder exist, and that the operating system can pass
    /// the arguments and variables to a program.
    pub async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.locate(task).await.map(drop)
    }

    /// Makes those checks, and gives the file that would run.
    pub(crate) async fn locate(&self, task: &Task) -> Result<PathBuf, Failure> {
        if let Some(problem) = self.unpassable(task) {
            let detail = format!("cannot run `{}`: {problem}", self.bin.display());
            return Err(Failure::new(FailureKind::Setup, detail));
        }
        let bin = self.via.first().unwrap_or(&self.bin).clone();
        let folder = task.folder().map(Path::to_owned);
        let path = self.overrides(task).filter(|(name, _)| *name == "PATH").last();
        let path = path.and_then(|(_, value)| value).map(OsStr::to_owned);
        let look = move || {
            let found =
                containment::find_program(&bin, path.as_deref()).map_err(SpawnError::Program)?;
            // Looking inside also fails for a file, and for a folder that cannot be entered.
            let inside = folder.map(|folder| folder.join(".").metadata());
            inside.transpose().map(|_| found).map_err(SpawnError::Folder)
        };
        let looked = seats_core::unblock(look).await.map_err(SpawnError::System).flatten();
        looked.map_err(|error| self.explain(error, task))
    }

    /// Starts the program in the task's folder, and speaks to it through `codec`.
    pub async fn start(
        &self,
        attempt: &Attempt,
        codec: Box<dyn Codec>,
    ) -> Result<Box<dyn Worker>, Failure> {
        self.spawn(attempt, codec.arguments(&self.args), Lines::new(codec)).await
    }

    pub(crate) async fn spawn(
        &self,
        attempt: &Attempt,
        args: Vec<OsString>,
        protocol: impl Protocol + 'static,
    ) -> Result<Box<dyn Worker>, Failure> {
        let spawned = containment::spawn(self.launch(attempt, args.clone())).await;
        let spawned = spawned.map_err(|error| self.explain(error, &attempt.task))?;
        Ok(Box::new(Process::new(spawned, &args, protocol, self.keep_daemons)))
    }

    pub(crate) fn launch(&self, attempt: &Attempt, args: Vec<OsString>) -> Launch {
        let mut words = self.via.iter().chain([&self.bin]).cloned().chain(args);
        Launch {
            program: words.next().unwrap_or_default(),
            args: words.collect(),
            cwd: attempt.task.folder().map(Path::to_owned),
            env: self.environment(&attempt.task),
            grace: attempt.grace,
            keeper: self.keeper.clone(),
            lease: attempt.task.lease().map(Path::to_owned),
        }
    }

    /// Names the culprit without showing a value, which may be a credential.
    fn unpassable(&self, task: &Task) -> Option<String> {
        let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
        if let Some(index) = self.args.iter().position(|arg| holds(arg, 0)) {
            return Some(format!("argument {} holds a NUL byte", index + 1));
        }
        self.overrides(task).find_map(|(name, value)| {
            if name.is_empty() || holds(name, b'=') || holds(name, 0) {
                return Some("a variable's name is empty, or holds `=` or a NUL byte".to_owned());
            }
            holds(value?, 0).then(|| format!("the variable `{}` holds a NUL byte", name.display()))
        })
    }

    /// The variables that the program would get, for `Adapter::environment`.
    pub fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        let is_stale = |name: &OsStr| {
            OUTER_AGENT_MARKERS.iter().any(|marker| name == *marker)
                || name == "PWD" && task.folder().is_some()
        };
        let inherited = self.inherits_env.then(std::env::vars_os).into_iter().flatten();
        let mut env: BTreeMap<_, _> = inherited.filter(|(name, _)| !is_stale(name)).collect();
        for (name, value) in self.overrides(task) {
            match value {
                Some(value) => env.insert(name.to_owned(), value.to_owned()),
                None => env.remove(name),
            };
        }
        env.into_iter().collect()
    }

    fn overrides<'a>(
        &'a self,
        task: &'a Task,
    ) -> impl Iterator<Item = (&'a OsStr, Option<&'a OsStr>)> {
        let own = self.env.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()));
        own.chain(task.env().map(|(name, value)| (name, Some(value))))
    }

    pub(crate) fn explain(&self, error: SpawnError, task: &Task) -> Failure {
        let bin = self.bin.display();
        let (kind, detail, source) = match error {
            SpawnError::Program(error) if is_bad_argument(&error) => {
                let detail =
                    format!("cannot pass those arguments or variables to `{bin}`: {error}");
                (FailureKind::Setup, detail, error)
            }
            SpawnError::Program(error) => {
                let remedy = match error.kind() {
                    io::ErrorKind::PermissionDenied => "make it executable, or name another file",
                    _ => "install it, or give its path",
                };
                (FailureKind::NotInstalled, format!("cannot run `{bin}`: {error}; {remedy}"), error)
            }
            SpawnError::Folder(error) => {
                let folder = task.folder().unwrap_or(Path::new(".")).display();
                (FailureKind::Setup, format!("cannot work in `{folder}`: {error}"), error)
            }
            SpawnError::Lease(error) => {
                let lease = task.lease().unwrap_or(Path::new("")).display();
                let detail = match error.kind() {
                    io::ErrorKind::WouldBlock => {
                        format!("another worker still holds the lease `{lease}`; wait, or stop it")
                    }
                    _ => format!("cannot take the lease `{lease}`: {error}"),
                };
                (FailureKind::Setup, detail, error)
            }
            SpawnError::NoKeeper(error) => {
                let detail = format!("a keeper is required, but cannot run here: {error}");
                (FailureKind::Unsupported, detail, error)
            }
            SpawnError::System(error) => {
                let detail = format!("the system could not start `{bin}`: {error}");
                (FailureKind::Adapter, detail, error)
            }
        };
        Failure::new(kind, detail).with_source(source)
    }
}

fn is_bad_argument(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ArgumentListTooLong | io::ErrorKind::InvalidInput)
}

/// Leaves out the variables' values, which may be credentials.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("bin", &self.bin)
            .field("args", &self.args)
            .field("env", &self.env.keys())
            .field("keeper", &self.keeper)
            .finish_non_exhaustive()
    }
}
