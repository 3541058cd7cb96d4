//! Explains an ending that a launcher may have caused.

use seats_core::{Control, Exit, FailureKind};

use super::protocol::{Protocol, add_to_failure, signal_in};
use crate::codec::{Output, output_suffix};

/// How launchers go on after the name of a program that they cannot run.
const REFUSALS: [&str; 4] =
    [": No such file or directory", ": not found", ": command not found", ": Permission denied"];

/// A cgroup kills, and a program whose allocation is refused aborts, traps or crashes.
const OUT_OF_MEMORY: [i32; 5] =
    [libc::SIGKILL, libc::SIGABRT, libc::SIGTRAP, libc::SIGILL, libc::SIGSEGV];

/// The protocol of a program that runs behind a launcher.
pub(crate) struct BehindLauncher {
    inner: Box<dyn Protocol>,
    /// What the launcher was asked to run.
    target: String,
    has_printed: bool,
}

impl BehindLauncher {
    pub(crate) fn new(inner: Box<dyn Protocol>, target: String) -> Self {
        Self { inner, target, has_printed: false }
    }
}

impl Protocol for BehindLauncher {
    fn is_agent(&self) -> bool {
        self.inner.is_agent()
    }

    fn reports_hooks(&self) -> bool {
        self.inner.reports_hooks()
    }

    fn open(&mut self, out: &mut Output) {
        self.inner.open(out);
    }

    fn stdout(&mut self, bytes: &[u8], out: &mut Output) {
        self.has_printed = true;
        self.inner.stdout(bytes, out);
    }

    fn stderr(&mut self, bytes: &[u8], out: &mut Output) {
        self.inner.stderr(bytes, out);
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        self.inner.control(control, out);
    }

    fn wind_down(&mut self, out: &mut Output) -> bool {
        self.inner.wind_down(out)
    }

    fn exited(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        let may_be_missing = !self.has_printed && matches!(exit.code, Some(1 | 126 | 127));
        if let Some(line) =
            stderr.lines().find(|line| may_be_missing && refuses(line, &self.target))
        {
            let detail = format!("the launcher cannot run `{}`", self.target);
            return out.fail(FailureKind::NotInstalled, detail + &output_suffix(line));
        }
        let had_result = out.has_final_event();
        self.inner.exited(exit, stderr, out);
        if !had_result
            && exit.signal.or(signal_in(exit)).is_some_and(|it| OUT_OF_MEMORY.contains(&it))
        {
            add_to_failure("if the launcher caps memory, the cap may be too low", out);
        }
    }
}

/// Whether this line says that `target` cannot be run. The status alone will not do: `bwrap` gives
/// 1, and a script may give 127.
fn refuses(line: &str, target: &str) -> bool {
    let line = line.replace(['\'', '"', '‘', '’'], "");
    let name = target.trim_start_matches("./");
    if name.starts_with('@') && line.starts_with("npm ") {
        return line.contains(" 404 ") && line.contains(&format!(" {name}"));
    }
    let is_named_before = |refusal: &&str| {
        [' ', '/'].iter().any(|start| line.contains(&format!("{start}{name}{refusal}")))
    };
    let is_its_own_complaint = line.starts_with(&format!("{name}: "));
    !is_its_own_complaint && REFUSALS.iter().any(is_named_before)
}

#[test]
fn a_refusal_is_known_in_each_launchers_words() {
    for (target, line, is_refusal) in [
        ("codex", "bwrap: execvp codex: No such file or directory", true),
        ("codex", "env: ‘codex’: No such file or directory", true),
        ("codex", "sh: 1: codex: not found", true),
        ("./run", "prlimit: failed to execute /srv/run: Permission denied", true),
        ("@a/b", "npm error 404  The requested resource '@a/b@1.0.0' could not be found", true),
        ("@a/b", "npm error 404  The requested resource '@a/c@1.0.0' could not be found", false),
        ("make", "sh: 1: cmake: not found", false),
    ] {
        assert_eq!(refuses(line, target), is_refusal, "{line}");
    }
}
