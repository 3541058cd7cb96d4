//! Which account a host's run is on, if its input and its adapter name none.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use seats_core::Account;

use crate::request::RunRequest;

/// An input names the model, so past this many the runs of a new one share nothing.
const MOST_DEFAULTS: usize = 256;

type AgentAndModel = (String, Option<String>);

#[derive(Clone, Default)]
pub(crate) struct Accounts {
    by_agent: BTreeMap<String, Account>,
    /// A model may have a quota of its own, which must not turn another's runs away.
    defaults: Arc<Mutex<BTreeMap<AgentAndModel, Account>>>,
}

impl Accounts {
    pub(crate) fn set(&mut self, agent: String, account: Account) {
        self.by_agent.insert(agent, account);
    }

    pub(crate) fn chosen_for(&self, request: &RunRequest) -> Option<Account> {
        self.by_agent.get(&request.agent).cloned()
    }

    pub(crate) fn default_for(&self, request: &RunRequest) -> Option<Account> {
        let mut defaults = self.defaults.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (request.agent.clone(), request.model.clone());
        let has_room = defaults.len() < MOST_DEFAULTS || defaults.contains_key(&key);
        has_room.then(|| defaults.entry(key).or_default().clone())
    }
}
