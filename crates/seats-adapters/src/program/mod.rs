//! Which program to run, and in what environment.

mod environment;
mod setters;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seats_core::{Attempt, Failure, FailureKind, Task, Worker};

pub(crate) use self::setters::program_setters;
use crate::codec::Codec;
use crate::containment::{self, Keeper, Launch, SpawnError};
use crate::launcher;
use crate::process::{BehindLauncher, Lines, Process, Protocol, Remote, Script};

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

    /// Whether it was declared [`remote`](Self::remote), for `Adapter::is_remote`.
    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// Checks that the program, or else its launcher, and the task's folder exist, and that the
    /// operating system can pass the arguments and variables to a program.
    pub async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.locate(task).await.map(drop)
    }

    /// Makes those checks, and gives the file that would run.
    pub(crate) async fn locate(&self, task: &Task) -> Result<PathBuf, Failure> {
        if let Some(problem) = self.unpassable(task) {
            let detail = format!("cannot run `{}`: {problem}", self.bin.display());
            return Err(Failure::new(FailureKind::Setup, detail));
        }
        if self.is_remote {
            self.check_remote(task)?;
        }
        let Launch { program: bin, cwd: folder, env, .. } = self.launch_of(task, Vec::new());
        let path = env.into_iter().find(|(name, _)| name == "PATH").map(|(_, value)| value);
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
        let args = codec.arguments(&self.args);
        self.spawn(attempt, args, Box::new(Lines::new(codec, attempt.wants_raw_lines))).await
    }

    pub(crate) async fn spawn(
        &self,
        attempt: &Attempt,
        args: Vec<OsString>,
        mut protocol: Box<dyn Protocol>,
    ) -> Result<Box<dyn Worker>, Failure> {
        let task = &attempt.task;
        if !self.via.is_empty() {
            let target = launcher::target(&self.via, &self.bin).to_string_lossy().into_owned();
            protocol = Box::new(BehindLauncher::new(protocol, target));
        }
        if self.is_remote {
            self.check_remote(task)?;
            let (_, words) = launcher::remote_words(&self.via, &self.bin, args.clone());
            let script =
                Script::new(&words, task.folder(), self.overrides(task), self.inherits_env);
            protocol = Box::new(Remote::new(protocol, script?));
        }
        let spawned = containment::spawn(self.launch(attempt, args.clone())).await;
        let spawned = spawned.map_err(|error| self.explain(error, task))?;
        Ok(Box::new(Process::new(spawned, &args, protocol, self.keep_daemons)))
    }

    pub(crate) fn launch(&self, attempt: &Attempt, args: Vec<OsString>) -> Launch {
        Launch { grace: attempt.grace, ..self.launch_of(&attempt.task, args) }
    }

    /// What starts on this machine. For a remote program, that is only its launcher.
    fn launch_of(&self, task: &Task, args: Vec<OsString>) -> Launch {
        let (words, cwd, env) = if self.is_remote {
            let (words, _) = launcher::remote_words(&self.via, &self.bin, args);
            let hosts = Self::new(&self.bin).environment(&Task::default());
            (words, None, hosts)
        } else {
            (
                launcher::local_words(&self.via, &self.bin, args),
                task.folder(),
                self.environment(task),
            )
        };
        let mut words = words.into_iter();
        Launch {
            program: words.next().unwrap_or_default(),
            args: words.collect(),
            cwd: cwd.map(Path::to_owned),
            env,
            grace: Duration::ZERO,
            keeper: self.keeper.clone(),
            lease: task.lease().map(Path::to_owned),
        }
    }

    fn check_remote(&self, task: &Task) -> Result<(), Failure> {
        let odd = self.overrides(task).find(|(name, _)| !Script::takes_variable(name));
        let detail = match (task.lease(), odd) {
            (Some(_), _) => {
                "a remote worker cannot hold a lease: it may outlive its launcher".into()
            }
            (_, Some((name, _))) => format!("a remote shell cannot set `{}`", name.display()),
            _ => return Ok(()),
        };
        Err(Failure::new(FailureKind::Unsupported, detail))
    }

    /// Names the culprit without showing a value, which may be a credential.
    fn unpassable(&self, task: &Task) -> Option<String> {
        let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
        if let Some(index) = self.args.iter().position(|arg| holds(arg, 0)) {
            return Some(format!("argument {} holds a NUL byte", index + 1));
        }
        if self.via.iter().any(|word| holds(word, 0)) {
            return Some("a word of its launcher holds a NUL byte".to_owned());
        }
        self.overrides(task).find_map(|(name, value)| {
            if name.is_empty() || holds(name, b'=') || holds(name, 0) {
                return Some("a variable's name is empty, or holds `=` or a NUL byte".to_owned());
            }
            holds(value?, 0).then(|| format!("the variable `{}` holds a NUL byte", name.display()))
        })
    }

    pub(crate) fn explain(&self, error: SpawnError, task: &Task) -> Failure {
        let bin = self.via.first().unwrap_or(&self.bin).display();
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
            .field("launcher", &self.via.first())
            .field("is_remote", &self.is_remote)
            .field("env", &self.env.keys())
            .field("keeper", &self.keeper)
            .finish_non_exhaustive()
    }
}
