//! Explains an ending that a launcher may have caused.

use seats_core::{Control, Exit, Failure, FailureKind};

use super::Protocol;
use crate::codec::{Output, output_suffix};

/// How launchers go on after the name of a program that they cannot run.
const REFUSALS: [&str; 4] =
    [": No such file or directory", ": not found", ": command not found", ": Permission denied"];

/// A cgroup kills, and a program whose allocation is refused aborts, traps or crashes.
const OUT_OF_MEMORY: [i32; 5] =
    [libc::SIGKILL, libc::SIGABRT, libc::SIGTRAP, libc::SIGILL, libc::SIGSEGV];

/// The protocol of a program that runs behind a launcher.
pub(crate) struct Launched {
    inner: Box<dyn Protocol>,
    /// What the launcher was asked to run.
    target: String,
    has_printed: bool,
}

impl Launched {
    pub(crate) fn new(inner: Box<dyn Protocol>, target: String) -> Self {
        Self { inner, target, has_printed: false }
    }

    /// The status alone will not do: `bwrap` and `systemd-run` give 1, and a script may give 127.
    fn is_refused_in(&self, line: &str) -> bool {
        let line = line.replace(['\'', '"', '‘', '’'], "");
        let name = self.target.trim_start_matches("./");
        let follows_name = |refusal| [' ', '/'].map(|start| format!("{start}{name}{refusal}"));
        let is_its_own = line.starts_with(&format!("{name}: "));
        let is_unknown_package = line.starts_with("npm ") && line.contains(" 404 ");
        is_unknown_package && line.contains(&format!(" {name}")) && name.starts_with('@')
            || !is_its_own
                && REFUSALS.map(follows_name).iter().flatten().any(|it| line.contains(it))
    }
}

impl Protocol for Launched {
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
        if let Some(line) = stderr.lines().find(|line| may_be_missing && self.is_refused_in(line)) {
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

/// The signal that a shell, or a launcher that waits as one does, reports with this status.
pub(super) fn signal_in(exit: Exit) -> Option<i32> {
    exit.code.map(|code| code - 128).filter(|signal| (1..=64).contains(signal))
}

/// Adds a remark to the failure that was just reported.
pub(super) fn add_to_failure(remark: &str, out: &mut Output) {
    if let Some(failure) = out.last_failure() {
        *failure = Failure::new(failure.kind(), format!("{}; {remark}", failure.detail()));
    }
}
