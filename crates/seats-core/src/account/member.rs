//! One attempt's dealings with its account, from the queue until its worker is gone.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::ledger::{Admission, Applicant, Ledger, Now};
use super::name::AccountName;
use super::store::{AccountError, Presence, Store};
use super::trouble::{Obstacle, Setback};

/// What a live run has learnt of the provider. `asked_ago` is the age of the request.
#[derive(Debug, Clone)]
pub(crate) enum News {
    Answered { asked_ago: Duration },
    Retrying { setback: Setback, asked_ago: Duration },
}

/// Dropping it gives up the run's place, and its part as the probe.
pub(crate) struct Member {
    store: Arc<Store>,
    presence: Arc<Presence>,
    limit: Option<NonZeroU32>,
}

impl Member {
    pub(super) fn new(store: Arc<Store>, run_id: &str, limit: Option<NonZeroU32>) -> Self {
        Self { presence: store.arrive(run_id), store, limit }
    }

    pub(crate) fn account_name(&self) -> Option<&AccountName> {
        self.store.name()
    }

    pub(crate) async fn ask(&self, applicant: Applicant) -> Result<Admission, AccountError> {
        let limit = self.limit;
        self.update(move |ledger, run, now| ledger.ask(run, applicant, limit, now)).await
    }

    /// Completes when it is worth asking again, or after `longest`.
    pub(crate) async fn until_changed(&self, longest: Option<Duration>) {
        let longest = longest.unwrap_or(Duration::MAX).min(self.store.longest_sleep());
        tokio::time::timeout(longest, self.presence.woken.notified()).await.ok();
    }

    /// The result is an obstacle if the run should stand down, because another is the probe.
    pub(crate) fn tell(
        &self,
        news: News,
    ) -> impl Future<Output = Result<Option<Obstacle>, AccountError>> + Send + use<> {
        let told_at = self.store.now().time;
        self.update(move |ledger, run, now| match news {
            News::Answered { asked_ago } => {
                ledger.answered(run, told_at.saturating_sub(asked_ago), now);
                None
            }
            News::Retrying { setback, asked_ago } => {
                ledger.retrying(run, &setback, told_at.saturating_sub(asked_ago), now)
            }
        })
    }

    pub(crate) async fn leave(self, setback: Option<Setback>) -> Result<(), AccountError> {
        self.update(move |ledger, run, now| ledger.leave(run, setback.as_ref(), now)).await
    }

    fn update<T, F>(&self, change: F) -> impl Future<Output = Result<T, AccountError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Ledger, &str, Now) -> T + Send + 'static,
    {
        let (store, presence) = (Arc::clone(&self.store), Arc::clone(&self.presence));
        let run = presence.run.clone();
        async move { store.update(Some(presence), move |ledger, now| change(ledger, &run, now)).await }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.store.depart(&self.presence.run);
    }
}
