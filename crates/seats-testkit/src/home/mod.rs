//! A throwaway home in which a real CLI talks to a fake provider.

mod claude;
mod codex;
mod config;
mod credential;
mod gemini;
mod hooks;
mod opencode;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use credential::Credential;
use hooks::Hooks;

const LOOPBACK_HOSTS: &str = "127.0.0.1,::1,localhost";

/// Everything a real agent's CLI needs to run in a test: a home, a git repository to
/// work in, a dummy key, and a provider on loopback.
///
/// The first-run dialogs are answered. Unless a builder says otherwise, update checks and telemetry
/// are off, and tools run without asking and without a sandbox, also as root. The builders
/// rewrite the CLI's configuration, which is why they can fail. Dropping the home deletes it.
///
/// ```no_run
/// use seats_adapters::Claude;
/// use seats_core::{StallPolicy, Task, supervise_run};
/// use seats_testkit::{AgentHome, FakeProvider, Response};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let provider = FakeProvider::sequence([Response::reply("Hello.")]).await?;
/// let home = AgentHome::claude(provider.url())?.without_retries()?;
///
/// let claude = Claude::new().bin(home.bin()).env_clear().envs(home.env());
/// let task = Task::new("Say hello.").in_folder(home.work_dir());
///
/// let record = supervise_run(&claude, task, &StallPolicy::default()).await;
/// assert_eq!(record.reply.as_deref(), Some("Hello."));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct AgentHome {
    cli: Cli,
    setup: Setup,
    extra_env: Vec<(OsString, OsString)>,
    _root: TempDir,
}

#[derive(Clone, Copy, Debug)]
enum Cli {
    Codex,
    Claude,
    Gemini,
    Opencode,
}

impl Cli {
    fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }
}

/// What the test asked for, which each CLI's module turns into files and variables.
#[derive(Debug, Default)]
struct Setup {
    provider_url: String,
    home_dir: PathBuf,
    work_dir: PathBuf,
    temp_dir: PathBuf,
    has_defaults: bool,
    credential: Option<Credential>,
    asks_for_approval: bool,
    sandboxed: bool,
    no_retries: bool,
    mcp_servers: BTreeMap<String, McpServer>,
    hooks: Hooks,
    config_patches: Vec<Value>,
}

impl Setup {
    fn credential(&self) -> Credential {
        let usual =
            if self.has_defaults { Credential::Subscription } else { Credential::KeyVariable };
        self.credential.clone().unwrap_or(usual)
    }
}

#[derive(Debug)]
struct McpServer {
    command: String,
    args: Vec<String>,
}

impl AgentHome {
    /// The dummy key. Tests can search for it to show that a key does not leak.
    pub const API_KEY: &str = "sk-seats-testkit-dummy-key";

    /// A home for `codex`, with the model `gpt-5.5`, which calls its tools directly.
    ///
    /// `url` must be `http://` with a loopback IP address and a port, as a
    /// [`FakeProvider`](crate::FakeProvider)'s is. Any other is [`io::ErrorKind::InvalidInput`].
    ///
    /// ```
    /// use seats_testkit::AgentHome;
    ///
    /// assert!(AgentHome::codex("http://127.0.0.1:8080").is_ok());
    /// assert!(AgentHome::codex("https://api.example.com").is_err());
    /// ```
    pub fn codex(url: impl AsRef<str>) -> io::Result<Self> {
        Self::new(Cli::Codex, url.as_ref())
    }

    /// A home for `claude`. The `url` is checked as for [`codex`](Self::codex).
    pub fn claude(url: impl AsRef<str>) -> io::Result<Self> {
        Self::new(Cli::Claude, url.as_ref())
    }

    /// A home for `gemini`, with the model `gemini-2.5-flash`. The `url` is checked as for
    /// [`codex`](Self::codex).
    ///
    /// A policy file lets its tools run. It does not apply in the `plan` mode. `gemini` refuses to
    /// write outside the work directory, and ends a turn that keeps repeating one call.
    pub fn gemini(url: impl AsRef<str>) -> io::Result<Self> {
        Self::new(Cli::Gemini, url.as_ref())?.with_credential(Credential::KeyVariable)
    }

    /// A home for `opencode`. The `url` is checked as for [`codex`](Self::codex).
    ///
    /// Its model is `fake/large`, which takes images, has the variants `low` and `high` and a
    /// context of 200,000 tokens, and costs $3 for a million tokens in and $15 for a million out.
    /// There is also `fake/small`, which takes only text and has no variants.
    pub fn opencode(url: impl AsRef<str>) -> io::Result<Self> {
        Self::new(Cli::Opencode, url.as_ref())?.with_credential(Credential::KeyVariable)
    }

    /// Leaves the CLI as its users have it: signed in with a
    /// [`Subscription`](Credential::Subscription), with its default model, features and background
    /// traffic. Approvals and the sandbox remain as the other builders set them.
    ///
    /// `codex` then uses its built-in provider, over a WebSocket, and a model that calls its tools
    /// from scripts. That provider's retries cannot be turned off.
    ///
    /// `gemini` then has a model choose the model for each prompt, and `opencode` loads its plugins
    /// and skills. Both keep their key. Their statistics and downloads stay off.
    ///
    /// Every address that can be set is the fake provider's. It is also the proxy for all others,
    /// and refuses them.
    pub fn with_defaults(mut self) -> io::Result<Self> {
        self.setup.has_defaults = true;
        self.save()
    }

    /// Replaces the CLI's credential.
    ///
    /// With `codex`, use it in a home [`with_defaults`](Self::with_defaults). In any other, the
    /// provider takes only the [`KeyVariable`](Credential::KeyVariable). A
    /// [`Subscription`](Credential::Subscription) is [`io::ErrorKind::Unsupported`] for `gemini`
    /// and `opencode`.
    pub fn with_credential(mut self, credential: Credential) -> io::Result<Self> {
        if credential == Credential::Subscription && matches!(self.cli, Cli::Gemini | Cli::Opencode)
        {
            return Err(self.unsupported("a subscription"));
        }
        self.setup.credential = Some(credential);
        self.save()
    }

    /// Makes the CLI ask before a
    /// [`shell_needing_approval`](crate::Response::shell_needing_approval), and before a
    /// [`write_file`](crate::Response::write_file) outside the work directory.
    ///
    /// `codex` asks only to leave its sandbox, so for it this implies
    /// [`sandboxed`](Self::sandboxed). `gemini` and `opencode` ask before every edit and command,
    /// except that `gemini` runs those that it knows to be harmless, such as `echo`.
    pub fn asking_for_approval(mut self) -> io::Result<Self> {
        self.setup.asks_for_approval = true;
        self.save()
    }

    /// Runs commands in the CLI's own sandbox, which lets them write in the work directory but
    /// not in the home. On Linux, `claude` refuses to start without `bwrap` and `socat`.
    ///
    /// It is [`io::ErrorKind::Unsupported`] for `gemini`, whose sandbox is a container, and for
    /// `opencode`, which has none.
    pub fn sandboxed(mut self) -> io::Result<Self> {
        if let Cli::Gemini | Cli::Opencode = self.cli {
            return Err(self.unsupported("a sandbox"));
        }
        self.setup.sandboxed = true;
        self.save()
    }

    /// Turns off the CLI's retries, so that a provider's failure ends the turn at once.
    ///
    /// `claude` may still repeat a request in ways that it does not count as retries, such as with
    /// another model or without streaming. `opencode` has no such setting, so the provider tells it
    /// to make its five retries of a [`Response::error`](crate::Response::error) without a wait.
    pub fn without_retries(mut self) -> io::Result<Self> {
        self.setup.no_retries = true;
        self.save()
    }

    /// Adds a stdio MCP server, whose tools run without asking.
    pub fn with_mcp_server(
        mut self,
        name: impl Into<String>,
        command: impl AsRef<Path>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> io::Result<Self> {
        let command = command.as_ref().to_string_lossy().into_owned();
        let args = args.into_iter().map(Into::into).collect();
        self.setup.mcp_servers.insert(name.into(), McpServer { command, args });
        self.save()
    }

    /// Has the CLI run the shell command `command` as a hook for `event`, such as `SessionStart`,
    /// `UserPromptSubmit`, `PreToolUse` or `Stop`.
    ///
    /// `codex` runs only the hooks that its user has trusted. To learn what to record, this runs
    /// the [`bin`](Self::bin) for a moment, and blocks until it has answered.
    ///
    /// `gemini` has its own names for most events, such as `BeforeAgent`, and over ACP runs no
    /// `BeforeTool` or `SessionStart` hook. For `opencode` this is [`io::ErrorKind::Unsupported`].
    pub fn with_hook(self, event: &str, command: impl Into<String>) -> io::Result<Self> {
        self.with_hook_handler(event, json!({"type": "command", "command": command.into()}))
    }

    /// Like [`with_hook`](Self::with_hook), with the whole handler as the CLI's configuration has
    /// it, such as `{"type": "command", "command": "make lint", "async": true}`.
    pub fn with_hook_handler(mut self, event: &str, handler: Value) -> io::Result<Self> {
        self.setup.hooks.add(event, handler);
        match self.cli {
            Cli::Codex => self.setup.hooks.trust_in(&codex::config_dir(&self.setup))?,
            Cli::Claude | Cli::Gemini => {}
            Cli::Opencode => return Err(self.unsupported("hooks")),
        }
        self.save()
    }

    /// Merges the object `patch` over `codex`'s `config.toml`, `opencode`'s `opencode.json`, or the
    /// `settings.json` of `claude` or `gemini`.
    ///
    /// Objects merge key by key, `null` removes a key, and anything else replaces it. A patch wins
    /// over the other builders, in whatever order they are called. For `codex` and `opencode` the
    /// provider is named `fake`.
    ///
    /// ```
    /// use seats_testkit::AgentHome;
    /// use serde_json::json;
    ///
    /// let impatient = json!({"model_providers": {"fake": {"stream_idle_timeout_ms": 500}}});
    /// let home = AgentHome::codex("http://127.0.0.1:8080")?.with_config(impatient)?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn with_config(mut self, patch: Value) -> io::Result<Self> {
        if !patch.is_object() {
            return Err(invalid_input(format!("a config patch must be an object, not {patch}")));
        }
        self.setup.config_patches.push(patch);
        self.save()
    }

    /// Adds a variable to [`env`](Self::env), or replaces one.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.extra_env.push((name.into(), value.into()));
        self
    }

    /// The CLI to run: `$SEATS_TEST_CODEX`, `$SEATS_TEST_CLAUDE`, `$SEATS_TEST_GEMINI` or
    /// `$SEATS_TEST_OPENCODE`, or else its bare name, to be found on `PATH`.
    pub fn bin(&self) -> PathBuf {
        let name = self.cli.name();
        let variable = format!("SEATS_TEST_{}", name.to_ascii_uppercase());
        env::var_os(variable).filter(|path| !path.is_empty()).unwrap_or_else(|| name.into()).into()
    }

    /// The CLI's whole environment. Only `PATH` comes from this process's.
    pub fn env(&self) -> Vec<(OsString, OsString)> {
        let common = [
            ("PATH", env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into())),
            ("HOME", self.setup.home_dir.clone().into()),
            // Its own, also because codex withholds its helper programs from a home inside TMPDIR.
            ("TMPDIR", self.setup.temp_dir.clone().into()),
            ("LANG", "C.UTF-8".into()),
        ];
        let mut specific = match self.cli {
            Cli::Codex => codex::env(&self.setup),
            Cli::Claude => claude::env(&self.setup),
            Cli::Gemini => gemini::env(&self.setup),
            Cli::Opencode => opencode::env(&self.setup),
        };
        if self.setup.has_defaults {
            let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
            specific.extend(proxies.map(|name| (name, self.setup.provider_url.clone().into())));
            specific.extend(["NO_PROXY", "no_proxy"].map(|name| (name, LOOPBACK_HOSTS.into())));
        }
        let ours = common.into_iter().chain(specific).map(|(name, value)| (name.into(), value));
        BTreeMap::from_iter(ours.chain(self.extra_env.iter().cloned())).into_iter().collect()
    }

    /// An empty git repository that the CLI trusts, to use as its working directory.
    pub fn work_dir(&self) -> &Path {
        &self.setup.work_dir
    }

    /// The CLI's `HOME`. Its configuration and sessions are in their usual places below it.
    pub fn home_dir(&self) -> &Path {
        &self.setup.home_dir
    }

    fn new(cli: Cli, url: &str) -> io::Result<Self> {
        let provider_url = loopback_url(url)?;
        let root = tempfile::Builder::new().prefix("seats-").tempdir()?;
        // The CLIs look up trust by the real path.
        let real_root = root.path().canonicalize()?;
        let [home_dir, work_dir, temp_dir] = ["home", "work", "tmp"].map(|dir| real_root.join(dir));
        fs::create_dir(&temp_dir)?;
        init_repository(&work_dir)?;
        let setup = Setup { provider_url, home_dir, work_dir, temp_dir, ..Setup::default() };
        Self { cli, setup, extra_env: Vec::new(), _root: root }.save()
    }

    fn save(self) -> io::Result<Self> {
        match self.cli {
            Cli::Codex => codex::write_config(&self.setup)?,
            Cli::Claude => claude::write_config(&self.setup)?,
            Cli::Gemini => gemini::write_config(&self.setup)?,
            Cli::Opencode => opencode::write_config(&self.setup)?,
        }
        Ok(self)
    }

    fn unsupported(&self, what: &str) -> io::Error {
        let message = format!("a home for {} cannot have {what}", self.cli.name());
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}

/// Takes IP addresses only: a name could resolve to anywhere.
fn loopback_url(url: &str) -> io::Result<String> {
    url.strip_prefix("http://")
        .and_then(|rest| rest.trim_end_matches('/').parse::<SocketAddr>().ok())
        .filter(|address| address.ip().is_loopback())
        .map(|address| format!("http://{address}"))
        .ok_or_else(|| {
            invalid_input(format!("{url:?} is not a loopback URL like http://127.0.0.1:8080"))
        })
}

/// Writes the least that git accepts, so that neither git nor the user's templates are involved.
fn init_repository(dir: &Path) -> io::Result<()> {
    let git = dir.join(".git");
    fs::create_dir_all(git.join("objects"))?;
    fs::create_dir_all(git.join("refs/heads"))?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(git.join("config"), "[user]\n\tname = Test\n\temail = test@example.invalid\n")
}

fn invalid_input(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
