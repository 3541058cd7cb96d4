//! Whether claude has a credential.

use serde_json::Value;

use crate::installation::{SignIn, probe};
use crate::program::Program;

/// `auth status` also counts the credential variables and the cloud providers.
pub(super) async fn ask(program: &Program) -> SignIn {
    // A release without this command would take its words for a prompt, but refuses `--json`.
    let answer = probe::ask(program, &["auth", "status", "--json"], &[0, 1]).await;
    let status = answer.ok().and_then(|answer| serde_json::from_str::<Value>(&answer.stdout).ok());
    match status.and_then(|status| status["loggedIn"].as_bool()) {
        Some(true) => SignIn::SignedIn,
        Some(false) => SignIn::SignedOut,
        None => SignIn::Unknown,
    }
}
