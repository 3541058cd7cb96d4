//! Why a request starts nothing.

use seats_core::{Failure, FailureKind, SettingError};
use serde::Serialize;

/// Within the server's default of 2 MiB, past which the SDK would try to schedule it for ever.
const MOST_REQUEST_BYTES: usize = 3 << 19;

pub(crate) fn setup(detail: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Setup, detail)
}

pub(crate) fn bad_setting(error: SettingError) -> Failure {
    setup(error.to_string())
}

pub(crate) fn check_size(request: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_vec(request).map_err(|error| setup(format!("bad input: {error}")))?;
    if json.len() > MOST_REQUEST_BYTES {
        return Err(setup("the input is over 1.5 MiB of JSON; name a file in the prompt instead"));
    }
    Ok(())
}
