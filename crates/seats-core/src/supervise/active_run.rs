//! What all the attempts of a run share.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::account_place::AccountPlace;
use super::allowances::Allowances;
use super::approvals::Approver;
use super::continuity::CurrentTurn;
use super::handle::HostChannels;
use super::status::{CurrentPhase, RunPhase};
use crate::contract::adapter::{Adapter, Capability};
use crate::contract::failure::Failure;
use crate::contract::record::Record;
use crate::decide::classifier::Classifier;
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{HostRecovery, Recovery, Spent};
use crate::support::panics;

pub(super) struct ActiveRun {
    pub(super) policy: StallPolicy,
    pub(super) classifier: Arc<dyn Classifier>,
    pub(super) approver: Option<Approver>,
    pub(super) allowances: Allowances,
    /// Set for a turn of a conversation.
    pub(super) turn: Option<CurrentTurn>,
    pub(super) wants_raw_lines: bool,
    pub(super) host: HostChannels,
    pub(super) record: Record,
    pub(super) recovery: Recovery,
    pub(super) host_recovery: HostRecovery,
    /// Set during an attempt whose agent is on an account.
    pub(super) place: Option<Box<AccountPlace>>,
    pub(super) times_stood_down: u32,
    /// Whether the present attempt did.
    pub(super) has_waited_for_quota: bool,
    pub(super) reports_stalls: bool,
    pub(super) began: Instant,
    /// How long the wall clock has stood still for approvals.
    pub(super) paused: Duration,
}

/// How far an attempt got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Refused,
    Spawned,
    TurnStarted,
    ModelSpoke,
    /// The model finished a message or a call.
    StepTaken,
}

impl ActiveRun {
    /// The run's recovery, told what has been spent by now.
    pub(super) fn recovery(&mut self) -> &mut Recovery {
        let duration = self.began.elapsed().saturating_sub(self.paused);
        self.recovery.set_spent(Spent { duration, ..Spent::by(&self.record) });
        &mut self.recovery
    }

    /// Shows a phase that begins now, and returns that time.
    pub(super) fn enter(
        &self,
        phase: RunPhase,
        limit: Option<Duration>,
        failure: Option<&Failure>,
    ) -> Instant {
        let failure = failure.map(Failure::kind);
        let phase =
            CurrentPhase { limit, failure, ..CurrentPhase::new(phase, self.record.attempts) };
        let since = phase.since;
        self.host.show_phase(phase);
        since
    }
}

pub(super) fn supports(adapter: &dyn Adapter, capability: Capability) -> bool {
    panics::catch(|| adapter.supports(capability)) == Ok(true)
}

pub(crate) fn name_of(adapter: &dyn Adapter) -> String {
    panics::catch(|| adapter.name().to_owned()).unwrap_or_else(|_| "unknown".to_owned())
}
