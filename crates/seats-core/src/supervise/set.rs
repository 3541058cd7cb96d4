//! Runs that are still waited for after the future that began them is dropped.

use std::fmt;
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};

use super::active_run::name_of;
use super::handle::Handle;
use super::run::Run;
use crate::contract::failure::Failure;
use crate::contract::record::Record;
use crate::support::panics::lock;

type Started = (Handle, Shared<BoxFuture<'static, Record>>);

/// The runs that a host's code has started, for whoever may have to drop that code. Clones share
/// them.
#[derive(Clone, Default)]
pub(crate) struct RunSet(Arc<Mutex<Vec<Started>>>);

struct CancelOnDrop(Handle);

impl RunSet {
    /// Supervises the run in a task of its own. Dropping the future cancels the run.
    pub(crate) async fn supervise(&self, run: Run<'static>) -> Record {
        let (handle, agent) = (run.handle(), name_of(&*run.adapter));
        let lost = Record::of_failure(handle.run_id(), agent, Failure::cancelled());
        let record = tokio::spawn(run.supervise()).map(|ended| ended.unwrap_or(lost));
        let record = record.boxed().shared();
        lock(&self.0).push((handle.clone(), record.clone()));
        let _cancel = CancelOnDrop(handle);
        record.await
    }

    /// Cancels the runs that are going on, and returns every record once their workers are gone.
    pub(crate) async fn stop(&self) -> Vec<Record> {
        let runs = lock(&self.0).clone();
        runs.iter().for_each(|(handle, _)| handle.cancel());
        join_all(runs.into_iter().map(|(_, record)| record)).await
    }

    /// Cuts short the grace period of each run.
    #[cfg(feature = "pairing")]
    pub(crate) fn kill(&self) {
        lock(&self.0).iter().for_each(|(handle, _)| handle.kill());
    }
}

impl fmt::Debug for RunSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunSet").finish_non_exhaustive()
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
