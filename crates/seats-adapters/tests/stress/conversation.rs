//! Several turns with a worker that stays warm, each with a seeded fault.

use std::fs;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use seats_adapters::Keeper;
use seats_core::{Containment, Conversation, FailureKind, Record, StallPolicy, Task};
use tokio::time::{sleep, timeout};

use crate::Ending;
use crate::plan::{HostAction, Intervention};
use crate::resources::PATIENCE;
use crate::shell_agent::ShellAgent;
use crate::trial::{living, supervise};

/// Short enough to run out in some of the pauses between turns.
const IDLE_LIMIT: Duration = Duration::from_millis(40);

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    turns: Vec<Turn>,
    has_keeper: bool,
    has_idle_limit: bool,
    /// Whether the host closes it, and does not leave that to the idle limit or to a drop.
    is_closed: bool,
}

#[derive(Debug, Clone)]
struct Turn {
    pause: Duration,
    fault: Fault,
    window: Duration,
    intervention: Option<Intervention>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    Crash,
    Hang {
        hears_cancel: bool,
    },
    /// A command hangs, and is to be stopped while the turn goes on.
    HungTool {
        ignores_term: bool,
    },
}

impl Plan {
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        let turns: Vec<_> = (0..rng.u8(1..=5)).map(|_| Turn::draw(rng)).collect();
        let has_tools = turns.iter().any(|turn| matches!(turn.fault, Fault::HungTool { .. }));
        // Without a keeper, a tool that outlives its worker is another process's to reap.
        let has_keeper = has_tools || rng.u8(..4) > 0;
        Self { turns, has_keeper, has_idle_limit: rng.bool(), is_closed: rng.bool() }
    }

    pub(crate) async fn carry_out(&self, ledger: &Path) -> Vec<Ending> {
        let keeper = if self.has_keeper { Keeper::Required } else { Keeper::Off };
        let mut chat = Conversation::new(ShellAgent::new(keeper));
        if self.has_idle_limit {
            chat = chat.idle_limit(IDLE_LIMIT);
        }
        let left = || living(&fs::read_to_string(ledger).unwrap_or_default());
        // False once a worker may have been dropped, and so be ending in the background.
        let mut is_all_accounted_for = true;
        let mut endings = Vec::new();
        for (number, turn) in self.turns.iter().enumerate() {
            sleep(turn.pause).await;
            let task = Task::new(turn.script(number)).with_env("LEDGER", ledger);
            let settled = supervise(chat.turn(task).policy(turn.policy()), turn.intervention);
            let record = timeout(PATIENCE, settled).await.expect("a turn never settled");
            is_all_accounted_for &=
                record.as_ref().is_some_and(|record| record.containment != Containment::None);
            if let Some(record) = record.as_ref().filter(|_| is_all_accounted_for) {
                let left = left();
                assert!(left.len() <= usize::from(record.stays_warm), "{left:?} after {record:?}");
            }
            let ending = record.map_or("dropped", |record| turn.check(number, &record));
            endings.push((turn.fault.name(), ending));
        }
        if self.is_closed {
            timeout(PATIENCE, chat.close()).await.expect("it never closed");
            assert!(!is_all_accounted_for || left().is_empty(), "{:?} outlived it", left());
        } else if self.has_idle_limit {
            let gone = async {
                while !left().is_empty() {
                    sleep(IDLE_LIMIT).await;
                }
            };
            timeout(PATIENCE, gone).await.expect("a worker outlived the idle limit");
        }
        endings
    }
}

impl Turn {
    fn draw(rng: &mut Rng) -> Self {
        let fault = match rng.u8(..10) {
            0..5 => Fault::None,
            5 => Fault::Crash,
            6..8 => Fault::Hang { hears_cancel: rng.bool() },
            _ => Fault::HungTool { ignores_term: rng.u8(..4) == 0 },
        };
        Self {
            pause: IDLE_LIMIT.mul_f64(2.0 * rng.f64()),
            fault,
            window: Duration::from_millis(rng.u64(200..400)),
            intervention: (rng.u8(..3) == 0).then(|| Intervention::draw(rng)),
        }
    }

    fn script(&self, number: usize) -> String {
        match self.fault {
            Fault::None => format!("echo DONE {number}"),
            Fault::Crash => "exit 3".to_owned(),
            Fault::Hang { hears_cancel: true } => "read -r _; echo IDLE".to_owned(),
            Fault::Hang { hears_cancel: false } => "exec sleep 600".to_owned(),
            Fault::HungTool { ignores_term } => {
                let deafness = if ignores_term { "trap '' TERM;" } else { "" };
                let tool = format!("({deafness} exec setsid sleep 600) </dev/null >/dev/null 2>&1");
                let call = format!(r#"echo TOOL; read -r _; {tool} & echo $! >>"$LEDGER"; wait"#);
                format!("{call}; echo RESULT; echo DONE {number}")
            }
        }
    }

    fn policy(&self) -> StallPolicy {
        let policy = StallPolicy::default().grace(Duration::from_millis(200));
        match self.fault {
            Fault::None | Fault::Crash => policy,
            Fault::Hang { .. } => policy.stall(self.window),
            Fault::HungTool { .. } => policy.tool_stall(self.window).stop_tools(true),
        }
    }

    /// Returns the name of the ending.
    fn check(&self, number: usize, record: &Record) -> &'static str {
        let fits = match (self.fault, record.failure_kind()) {
            (_, Some(FailureKind::Cancelled)) => {
                self.intervention.is_some_and(|it| it.action != HostAction::Drop)
            }
            (Fault::None, None) => record.stopped_tools.is_empty(),
            (Fault::HungTool { .. }, None) => !record.stopped_tools.is_empty(),
            (Fault::Crash, Some(FailureKind::Exited)) => true,
            // On a busy machine, the window may end before there is a tool to stop.
            (Fault::Hang { .. } | Fault::HungTool { .. }, Some(FailureKind::Stuck)) => true,
            _ => false,
        };
        assert!(fits && record.attempts <= 1, "turn {number} does not fit its fault: {record:?}");
        if record.failure.is_none() {
            assert_eq!(record.reply, Some(number.to_string()), "it is another turn's reply");
            assert!(record.stays_warm || self.intervention.is_some(), "not warm: {record:?}");
        }
        record.failure_kind().map_or("ok", FailureKind::name)
    }
}

impl Fault {
    fn name(self) -> &'static str {
        match self {
            Self::None => "turn: healthy",
            Self::Crash => "turn: crash",
            Self::Hang { .. } => "turn: hang",
            Self::HungTool { .. } => HUNG_TOOL,
        }
    }
}

pub(crate) const HUNG_TOOL: &str = "turn: hung tool";
