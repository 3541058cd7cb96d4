//! A tool that would work if it were given a core is not hung.

use std::fs;
use std::process::{Child, Command};

use crate::evidence::{Cases, WINDOW};
use crate::harness::{policy, shell};

/// A busy loop on one core, outside any run.
struct Hog(Child);

impl Hog {
    fn on(core: &str) -> Self {
        let spin = ["perl", "-e", "1 while time < $^T + 60"];
        Self(Command::new("setsid").args(["taskset", "-c", core]).args(spin).spawn().unwrap())
    }
}

impl Drop for Hog {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn a_core() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    cores.trim().rsplit([',', '-']).next().unwrap().to_owned()
}

/// Runs `program` last in line for that core. Where the kernel shares time among sessions first,
/// its session is last in line too.
fn last_in_line(core: &str, program: &str) -> seats_adapters::Command {
    let lower = format!(
        "open $group, q(>), q(/proc/self/autogroup); \
         select undef, undef, undef, 0.1 until !fileno $group or syswrite $group, 19; \
         system qq(chrt --idle -p 0 $$; taskset -pc {core} $$ > /dev/null);"
    );
    shell(r#"setsid --wait perl -e "$PROGRAM""#).env("PROGRAM", format!("{lower} {program}"))
}

#[tokio::test]
async fn a_starved_tool_survives_and_an_idle_poller_beside_it_does_not() {
    let core = a_core();
    let _hogs = [Hog::on(&core), Hog::on(&core)];
    // It fails if it got the 2% of a core that would have been enough.
    let computes =
        "1 while time < $^T + 14; ($user, $system) = times; exit($user + $system > 0.21)";
    let polls = "select undef, undef, undef, 0.25 while time < $^T + 120";
    // The kernel counts a wait for a core only once it has ended, so a verdict may take a few looks.
    let mut cases = Cases::under(policy().tool_stall(2 * WINDOW));
    cases.survives("a starved tool", last_in_line(&core, computes));
    cases.is_stuck("an idle poller", last_in_line(&core, polls));
    cases.check().await;
}
