//! Reports failed writes and notices, which must not fail the turn.

use std::fmt::Display;
use std::sync::Arc;

use crate::support::panics;

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Troubles(pub(super) Option<Listener>);

impl Troubles {
    pub(super) fn check(&self, attempt: &str, result: Result<(), impl Display>) {
        let Err(error) = result else { return };
        let trouble = format!("could not {attempt}: {error}");
        tracing::warn!("{trouble}");
        if let Some(listener) = &self.0 {
            panics::catch(|| listener(&trouble)).ok();
        }
    }
}
