//! What goes wrong in one run, drawn from a seed.

use std::time::Duration;

use fastrand::Rng;
use seats_core::{FailureKind, StallPolicy};

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// Whether the worker speaks through a codec, and is not a plain command.
    pub(crate) is_agent: bool,
    pub(crate) has_keeper: bool,
    pub(crate) leaves_daemon: bool,
    pub(crate) ignores_term: bool,
    /// Whether the subscriber reads during the run, and not only afterwards.
    pub(crate) is_watched: bool,
    pub(crate) fault: Fault,
    pub(crate) intervention: Option<Intervention>,
    /// What ends a hang or a flood. Without one, only the intervention can.
    window: Option<Duration>,
    grace: Duration,
}

/// What the worker does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    None,
    Exit(i32),
    Signal(i32),
    Hang(&'static str),
    Flood(&'static str),
}

/// What the host does, after the delay or that many polls of the run, whichever comes first.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Intervention {
    pub(crate) action: HostAction,
    pub(crate) delay: Duration,
    pub(crate) polls: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum HostAction {
    Cancel,
    Kill,
    Drop,
}

const HANGS: [&str; 3] =
    ["exec sleep 600", "kill -STOP $$; exec sleep 600", "exec sleep 600 >&- 2>&-"];
const FLOODS: [&str; 3] = ["exec yes $(seq 300)", "exec yes $(seq 300) >&2", "exec cat /dev/zero"];

impl Plan {
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        let fault = match rng.u8(..20) {
            0..6 => Fault::None,
            6..9 => Fault::Exit(rng.i32(3..126)),
            9..12 => Fault::Signal(rng.choice([libc::SIGKILL, libc::SIGUSR1]).unwrap()),
            12..18 => Fault::Hang(rng.choice(HANGS).unwrap()),
            _ => Fault::Flood(rng.choice(FLOODS).unwrap()),
        };
        let intervention = rng.bool().then(|| Intervention::draw(rng));
        // Without a keeper, a worker's orphans are out of reach, or another process's to reap.
        let has_keeper = matches!(fault, Fault::Flood(_)) || rng.u8(..8) > 0;
        Self {
            is_agent: rng.u8(..3) == 0,
            has_keeper,
            leaves_daemon: has_keeper && rng.u8(..4) == 0,
            ignores_term: rng.u8(..4) == 0,
            is_watched: rng.bool(),
            fault,
            intervention,
            window: (intervention.is_none() || rng.bool())
                .then(|| Duration::from_millis(rng.u64(100..400))),
            grace: Duration::from_millis(rng.choice([0, 20, 200]).unwrap()),
        }
    }

    /// It adds a line to the file `$LEDGER`, with its own pid and its daemon's.
    pub(crate) fn script(&self) -> String {
        let deafness = if self.ignores_term { "trap '' TERM;" } else { "" };
        let daemon = if self.leaves_daemon { "setsid sleep 600 &" } else { "" };
        let ending = match self.fault {
            Fault::None => r#"read -r prompt; echo "DONE $prompt""#.to_owned(),
            Fault::Exit(code) => format!("exit {code}"),
            Fault::Signal(signal) => format!("kill -{signal} $$"),
            Fault::Hang(script) | Fault::Flood(script) => script.to_owned(),
        };
        format!(r#"{deafness} {daemon} echo $$ $! >>"$LEDGER"; {ending}"#)
    }

    /// No short window applies to a worker that ends by itself, so a busy machine changes nothing.
    pub(crate) fn policy(&self) -> StallPolicy {
        let policy = StallPolicy::default().grace(self.grace).exit_wait(Duration::from_secs(600));
        match (self.fault, self.window) {
            (Fault::Hang(_), Some(window)) => policy.stall(window),
            (Fault::Flood(_), Some(window)) => policy.timeout(window),
            _ => policy,
        }
    }

    /// Whether a run may end this way. `None` is success.
    pub(crate) fn allows(&self, ending: Option<FailureKind>) -> bool {
        match (self.fault, ending) {
            (_, Some(FailureKind::Cancelled)) => {
                self.intervention.is_some_and(|it| it.action != HostAction::Drop)
            }
            (Fault::None, None) => true,
            (Fault::Exit(_) | Fault::Signal(_), Some(FailureKind::Exited)) => true,
            (Fault::Hang(_), Some(FailureKind::Stuck))
            | (Fault::Flood(_), Some(FailureKind::Timeout)) => self.window.is_some(),
            _ => false,
        }
    }
}

impl Intervention {
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        use HostAction::{Cancel, Drop, Kill};
        Self {
            action: rng.choice([Cancel, Cancel, Kill, Drop, Drop]).unwrap(),
            delay: Duration::from_millis(rng.u64(..600)),
            // The first few polls are the steps of the start.
            polls: if rng.bool() { rng.u32(..8) } else { u32::MAX },
        }
    }
}

impl Fault {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "healthy",
            Self::Exit(_) | Self::Signal(_) => "crash",
            Self::Hang(_) => "hang",
            Self::Flood(_) => "flood",
        }
    }
}
