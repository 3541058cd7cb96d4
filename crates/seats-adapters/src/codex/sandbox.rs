//! Telling a sandbox that cannot start from commands that merely fail.
//!
//! codex passes the sandbox's complaint to the model as if the command had printed it.

use seats_core::{Failure, FailureKind};

use crate::json;

/// The programs that make the sandbox, on Linux and on macOS.
const PROGRAMS: [&str; 2] = ["bwrap", "sandbox-exec"];

/// These complaints are about one command, in a sandbox that works.
const ABOUT_THE_COMMAND: [&str; 2] = ["execvp", "Can't chdir"];

const LONGEST_COMPLAINT: usize = 1000;

#[derive(Default)]
pub(super) struct Sandbox {
    complaint: Option<String>,
    has_run_a_command: bool,
}

impl Sandbox {
    /// Whether the text names the sandbox's program, as its complaints do.
    pub(super) fn is_named_in(input: &str) -> bool {
        PROGRAMS.iter().any(|program| input.contains(program))
    }

    pub(super) fn command_ran(&mut self) {
        self.has_run_a_command = true;
    }

    pub(super) fn command_failed(&mut self, output: &str) {
        match complaint(output) {
            Some(complaint) => self.complaint = Some(complaint),
            None => self.command_ran(),
        }
    }

    /// A command that the sandbox stops has no item, so only what its script prints can show it.
    pub(super) fn script_printed(&mut self, text: &str) {
        let output = json::find_string(text, "output");
        self.complaint = complaint(output.as_deref().unwrap_or(text)).or(self.complaint.take());
    }

    /// Asked only at the end, since the model may yet get leave to run outside the sandbox.
    pub(super) fn failure(&self) -> Option<Failure> {
        let complaint = self.complaint.as_ref().filter(|_| !self.has_run_a_command)?;
        let detail = format!(
            "codex's sandbox cannot start here, so no command ran: {complaint}; \
             let it make namespaces, or choose another `sandbox_mode`"
        );
        Some(Failure::new(FailureKind::Setup, detail))
    }
}

/// The output, if the sandbox's program wrote all of it.
fn complaint(output: &str) -> Option<String> {
    let output =
        Some(output.trim()).filter(|text| (1..=LONGEST_COMPLAINT).contains(&text.len()))?;
    let is_its_line =
        |line: &str| line.split_once(": ").is_some_and(|(name, _)| PROGRAMS.contains(&name));
    let is_about_the_command = ABOUT_THE_COMMAND.iter().any(|words| output.contains(words));
    (output.lines().all(is_its_line) && !is_about_the_command).then(|| output.to_owned())
}
