//! One line of the turn log.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::label::Label;
use crate::contract::observation::Wait;
use crate::contract::record::{Outcome, QuietGaps, Record, millis};
use crate::contract::usage::Usage;

const FORMAT_VERSION: u32 = 1;

/// What became of a turn. It is about delivery: an agent's success is not enough.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnOutcome {
    /// The reply arrived.
    Delivered,
    /// The agent chose to say nothing.
    Silent,
    /// There was a reply, but it did not arrive.
    ReplyLost,
    /// The host had lost its claim on the event, so the reply was not sent.
    ClaimLost,
    /// The host's server took the reply, and chose not to pass it on.
    ServerSkipped,
    /// The host's server refused the reply.
    ServerRefused,
    /// The service behind that server refused it.
    UpstreamRefused,
    /// The run was cancelled.
    Cancelled,
    /// The run failed.
    Failed,
    /// An outcome that this release does not know. It is not ok.
    #[serde(untagged)]
    Other(Label),
}

impl TurnOutcome {
    /// The outcome of the run behind this record, if its reply is delivered.
    pub fn of(record: &Record) -> Self {
        let is_silent = record.reply.as_deref().unwrap_or_default().trim().is_empty();
        match record.outcome {
            Outcome::Ok if is_silent => Self::Silent,
            Outcome::Ok => Self::Delivered,
            Outcome::Failed => Self::Failed,
            Outcome::Cancelled => Self::Cancelled,
        }
    }

    /// Only [`Delivered`](Self::Delivered) and [`Silent`](Self::Silent) are ok.
    pub fn is_ok(&self) -> bool {
        matches!(self, Self::Delivered | Self::Silent)
    }
}

impl fmt::Display for TurnOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A turn in numbers, fixed words and [`Label`]s. No field can hold free text.
///
/// Reading one needs only `ts` and `outcome`. A null counts as a missing field, and unknown fields
/// are ignored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnLine {
    /// The version of this format.
    #[serde(default, deserialize_with = "count")]
    pub v: u32,
    /// The turn's end.
    #[serde(with = "timestamp")]
    pub ts: SystemTime,
    /// The record's id.
    #[serde(default = "unknown", deserialize_with = "or_unknown")]
    pub run_id: Label,
    /// Whose turn it was.
    #[serde(default = "unknown", deserialize_with = "or_unknown")]
    pub seat: Label,
    /// The last attempt's agent.
    #[serde(default = "unknown", deserialize_with = "or_unknown")]
    pub agent: Label,
    /// What kind of thing started it.
    pub trigger: Option<Label>,
    /// What became of it.
    pub outcome: TurnOutcome,
    /// Written for readers that do not know every outcome. In Rust, use [`TurnOutcome::is_ok`].
    #[serde(skip_deserializing)]
    ok: bool,
    /// The [name](crate::FailureKind::name) of the run's failure.
    pub failure: Option<Label>,
    /// The run's [warnings](crate::Warning).
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Label>,
    /// What the run was waiting for when it failed.
    #[serde(default, deserialize_with = "if_known")]
    pub waiting_for: Option<Wait>,
    /// How long the run took.
    #[serde(default, rename = "duration_ms", with = "millis::optional")]
    pub duration: Option<Duration>,
    /// How many workers were started.
    #[serde(default, deserialize_with = "count")]
    pub attempts: u32,
    /// How often a worker was nudged.
    #[serde(default, deserialize_with = "count")]
    pub nudges: u32,
    /// Tokens sent to the model.
    #[serde(default, deserialize_with = "optional_count")]
    pub input_tokens: Option<u64>,
    /// Tokens that the model wrote.
    #[serde(default, deserialize_with = "optional_count")]
    pub output_tokens: Option<u64>,
    /// The agent's own estimate, in US dollars.
    pub cost_usd: Option<f64>,
    /// The longest time without progress, for each kind of wait.
    #[serde(default, rename = "quiet_ms", deserialize_with = "or_default")]
    pub quiet: QuietGaps,
    /// The [cause](crate::Cause) in the run's diagnosis. A run that did not fail has that of the
    /// last tool that was stopped, if any was.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub cause: Option<Label>,
}

impl TurnLine {
    /// The line as it would be if the turn ended now.
    pub(super) fn of(record: &Record, seat: &Seat, outcome: TurnOutcome) -> Self {
        let Usage { input_tokens, output_tokens, cost_usd, .. } = record.usage;
        let diagnosis = match record.failure {
            Some(_) => record.diagnosis.as_ref(),
            None => record.stopped_tools.last(),
        };
        Self {
            v: FORMAT_VERSION,
            ts: SystemTime::now(),
            run_id: Label::new(&record.run_id),
            seat: seat.name.clone(),
            agent: Label::new(&record.agent),
            trigger: seat.trigger.clone(),
            ok: outcome.is_ok(),
            outcome,
            failure: record.failure_kind().map(|kind| Label::new(kind.name())),
            warnings: record.warnings.iter().map(|word| Label::new(&word.to_string())).collect(),
            waiting_for: record.waiting_for,
            duration: Some(record.duration),
            attempts: record.attempts,
            nudges: record.nudges,
            input_tokens,
            output_tokens,
            cost_usd,
            quiet: record.quiet,
            cause: diagnosis.map(|diagnosis| Label::new(&diagnosis.cause.to_string())),
        }
    }

    /// Sets `ok` from the outcome, since that field is not deserialised.
    pub(super) fn settled(self) -> Self {
        Self { ok: self.outcome.is_ok(), ..self }
    }

    pub(super) fn ending_now(self, outcome: TurnOutcome) -> Self {
        Self { ts: SystemTime::now(), ok: outcome.is_ok(), outcome, ..self }
    }
}

/// Whose turn it is, and what kind of thing started it. A `&str` is a seat with no trigger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seat {
    pub(super) name: Label,
    pub(super) trigger: Option<Label>,
}

impl Seat {
    /// A seat is a role that an agent fills, such as `reviewer`. It has a log file of its own.
    pub fn new(name: &str) -> Self {
        Self { name: Label::new(name), trigger: None }
    }

    /// Sets the kind of trigger, such as `schedule` or `issue_comment`.
    #[must_use]
    pub fn triggered_by(self, kind: &str) -> Self {
        Self { trigger: Some(Label::new(kind)), ..self }
    }
}

impl From<&str> for Seat {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

pub(super) fn unknown() -> Label {
    Label::new("unknown")
}

fn or_unknown<'de, D: Deserializer<'de>>(from: D) -> Result<Label, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_else(unknown))
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn count<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    Ok(optional_count(from)?.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)))
}

/// Some writers spell 1 as `1.0`.
fn optional_count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    Ok(Option::<f64>::deserialize(from)?.filter(|count| *count >= 0.0).map(|count| count as u64))
}

fn if_known<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(from)?).ok())
}

/// RFC 3339, to the millisecond.
mod timestamp {
    use std::time::SystemTime;

    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, ser};

    pub(super) fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        let time = Timestamp::try_from(*time).map_err(ser::Error::custom)?;
        to.collect_str(&format_args!("{time:.3}"))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        Timestamp::deserialize(from).map(SystemTime::from)
    }
}
