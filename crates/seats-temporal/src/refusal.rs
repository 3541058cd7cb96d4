//! Why a request starts nothing.

use seats_core::{Failure, FailureKind};

pub(crate) fn setup(detail: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Setup, detail)
}

/// Refuses the first of these keys that was given.
pub(crate) fn refuse_any(keys: &[(&str, bool)], why: &str) -> Result<(), Failure> {
    let given = keys.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(key, _)| Err(setup(format!("`{key}` {why}"))))
}
