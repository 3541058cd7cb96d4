//! What the runs on one provider account share: its outages and limits, and a cap on live runs.
//!
//! Put each agent [on its account](crate::Adapter::on_account). Once one run meets an outage, a
//! rate limit or a spent quota, the others start no agent. They wait, go to their fallback, or fail
//! at once if they cannot wait that long. One run tries the provider, and once it has an answer the
//! rest start over a few seconds.
//!
//! ```
//! # use seats_core::{Account, Adapter, Event, Failure, FailureKind, Run, Task};
//! # use seats_testkit::{Script, Scripted};
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! # let spent = Event::Failed(Failure::new(FailureKind::Quota, "out of credit"));
//! # let codex = Scripted::new(Script::new().event(spent));
//! let account = Account::new();
//! let agent = codex.on_account(&account);
//!
//! let first = Run::new(&agent, Task::new("fix the test")).supervise().await;
//! let second = Run::new(&agent, Task::new("fix the docs")).supervise().await;
//! assert_eq!((first.failure_kind(), first.attempts), (Some(FailureKind::Quota), 1));
//! assert_eq!((second.failure_kind(), second.attempts), (Some(FailureKind::Quota), 0));
//! # }
//! ```

mod folder;
mod ledger;
mod member;
mod name;
mod store;
mod trouble;

use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

pub(crate) use self::ledger::{Admission, Applicant};
pub(crate) use self::member::{Member, News};
pub use self::name::{AccountName, ParseAccountNameError};
pub use self::store::AccountError;
use self::store::Store;
pub use self::trouble::Trouble;
pub(crate) use self::trouble::{Obstacle, Setback};
use crate::support::blocking::unblock;
use crate::support::rfc3339;
use crate::support::state_folder::state_folder;

/// A provider account that runs share. Clones are the same account. See the [module](self).
#[derive(Clone)]
pub struct Account {
    store: Arc<Store>,
    limit: Option<NonZeroU32>,
}

impl Account {
    /// An account for the runs of this process. It writes no file.
    pub fn new() -> Self {
        Self { store: Arc::new(Store::in_memory()), limit: None }
    }

    /// The account that this user's processes share under this name, through the
    /// [state folder](crate::state_folder). If that cannot be used, its runs fail as `setup`.
    pub fn named(name: &AccountName) -> Self {
        Self::kept_in(state_folder().as_deref(), name)
    }

    /// Like [`named`](Self::named), with another state folder.
    pub fn named_in(state_folder: impl AsRef<Path>, name: &AccountName) -> Self {
        Self::kept_in(Some(state_folder.as_ref()), name)
    }

    fn kept_in(state_folder: Option<&Path>, name: &AccountName) -> Self {
        let path = state_folder.map(|state| folder::of_all(state).join(name.as_str()));
        Self { store: Arc::new(Store::in_folder(name.clone(), path)), limit: None }
    }

    /// The named accounts that have been used with this state folder, in the order of their names.
    pub async fn all_in(state_folder: impl AsRef<Path>) -> Result<Vec<Self>, AccountError> {
        let folder = folder::of_all(state_folder.as_ref());
        let listed = folder.clone();
        let names = unblock(move || folder::names_in(&listed)).await.flatten();
        let names = names.map_err(|source| AccountError::Files { folder, source })?;
        Ok(names.iter().map(|name| Self::named_in(&state_folder, name)).collect())
    }

    /// Lets at most this many of the account's runs have a worker at once. The others wait, oldest
    /// first, and their wall clocks run meanwhile. If runs ask for different limits, the lowest
    /// among those that are live or waiting applies to all.
    #[must_use]
    pub fn limit(self, live_runs: NonZeroU32) -> Self {
        Self { limit: Some(live_runs), ..self }
    }

    /// Its name, if it is shared between processes.
    pub fn name(&self) -> Option<&AccountName> {
        self.store.name()
    }

    /// What the account knows, and how many runs it has.
    pub async fn status(&self) -> Result<AccountStatus, AccountError> {
        let ledger = self.store.read().await?;
        let retry_at = ledger.known_trouble().and_then(|known| known.retry_at);
        Ok(AccountStatus {
            name: self.name().cloned(),
            trouble: ledger.known_trouble().map(|known| known.trouble.clone()),
            retry_at: retry_at.filter(|time| *time > SystemTime::now()),
            probe: ledger.known_trouble().and_then(|known| known.probe.clone()),
            live: ledger.live_runs(),
            waiting: ledger.waiting_runs(),
            limit: ledger.limit(),
        })
    }

    /// Forgets an outage, a rate limit or a spent quota, as after buying more credit. The runs that
    /// were waiting start. It returns what was forgotten.
    pub async fn clear(&self) -> Result<Option<Trouble>, AccountError> {
        self.store.update(None, |ledger, now| ledger.clear(now)).await
    }

    /// The account's dealings with one attempt of a run.
    pub(crate) fn member(&self, run_id: &str) -> Member {
        Member::new(Arc::clone(&self.store), run_id, self.limit)
    }
}

impl Default for Account {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account")
            .field("name", &self.name())
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}

/// Where an account stands at one moment. As JSON it is an element of `seats account list --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AccountStatus {
    /// Its name, if it is shared between processes.
    pub name: Option<AccountName>,
    /// What a run last met, unless the provider has answered since.
    pub trouble: Option<Trouble>,
    /// When that ends, where the provider said and that is still to come.
    #[serde(with = "rfc3339::optional")]
    pub retry_at: Option<SystemTime>,
    /// The id of the run that is trying the provider for the others.
    pub probe: Option<String>,
    /// How many runs have a worker.
    pub live: usize,
    /// How many runs wait to start one.
    pub waiting: usize,
    /// The lowest [limit](Account::limit) among those runs.
    pub limit: Option<NonZeroU32>,
}
