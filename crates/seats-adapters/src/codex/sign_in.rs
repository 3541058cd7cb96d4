//! Whether codex has a credential.

use seats_core::Task;

use crate::installation::{SignIn, probe};
use crate::program::Program;

/// `login status` looks only at what is stored, and says "Not logged in" even with these set.
const VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

pub(super) async fn ask(program: &Program) -> SignIn {
    let otherwise = match probe::ask(program, &["login", "status"], &[0, 1]).await {
        Ok(answer) if answer.is_success => return SignIn::SignedIn,
        Ok(answer) if answer.stderr.contains("Not logged in") => SignIn::SignedOut,
        _ => SignIn::Unknown,
    };
    let environment = program.environment(&Task::new(""));
    let is_set =
        |wanted: &&str| environment.iter().any(|(name, value)| name == wanted && !value.is_empty());
    VARIABLES.into_iter().find(is_set).map_or(otherwise, SignIn::Variable)
}
