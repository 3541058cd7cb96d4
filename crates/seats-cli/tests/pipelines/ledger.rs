//! What `worker.sh` says happened, which owes nothing to the journal.

use std::fs;

use crate::process::Process;
use crate::rig::Rig;

/// Lines of `PHASE EVENT`.
pub(crate) struct Ledger(String);

/// The processes of the latest worker or gate.
pub(crate) struct Family {
    pub(crate) leader: Process,
    pub(crate) keeper: Process,
    /// A `run`, or a detached runner.
    pub(crate) supervisor: Process,
}

impl Rig {
    pub(crate) fn ledger(&self) -> Ledger {
        Ledger(fs::read_to_string(self.path("ledger")).unwrap_or_default())
    }

    pub(crate) fn family(&self) -> Option<Family> {
        let stats = fs::read_to_string(self.path("family")).ok()?;
        let mut next = stats.lines().map(Process::parse);
        let (leader, keeper, supervisor) = (next.next()??, next.next()??, next.next()??);
        // A keeper whose supervisor had just died names whoever adopted it, which is not ours.
        let is_ours = supervisor.command_line().contains(self.path("pipeline.toml").to_str()?);
        is_ours.then_some(Family { leader, keeper, supervisor })
    }
}

impl Ledger {
    pub(crate) fn len(&self) -> usize {
        self.entries().count()
    }

    pub(crate) fn of(&self, phase: &str) -> Vec<&str> {
        self.entries().filter(|(id, _)| *id == phase).map(|(_, event)| event).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(' '))
    }

    /// Checks the promises that hold however often the supervisor was killed.
    #[track_caller]
    pub(crate) fn audit(&self, phases: &[impl AsRef<str>]) {
        let promise = |is_kept: bool, promise: &str| assert!(is_kept, "{promise}:\n{}", self.0);
        promise(!self.0.contains("overlap"), "two jobs never run at once");

        let mut order: Vec<_> = self.entries().map(|(phase, _)| phase).collect();
        order.dedup();
        promise(
            order.into_iter().eq(phases.iter().map(AsRef::as_ref)),
            "phases run once, in order",
        );

        for events in phases.iter().map(|phase| self.of(phase.as_ref())) {
            let count = |wanted| events.iter().filter(|event| **event == wanted).count();
            let is_start = |event: &&str| event.starts_with("start");
            let mut finished =
                events.iter().copied().skip_while(|e| !["receipt", "gate"].contains(e));
            promise(!finished.any(|e| is_start(&e)), "a worker that finished never runs again");
            promise(!events[1..].contains(&"start"), "a restarted worker is told so");
            promise(count("start-after-stall") <= 1, "a stall gets one restart");
            promise(count("nudged") <= 1, "a nudge is sent at most once");
            promise(events.ends_with(&["gate", "gate"]), "both gates run after the worker");
        }
    }
}
