//! How the list of live runs keeps up with a run.

use std::fmt;

use futures_util::future::BoxFuture;

use super::events::RunEvent;
use crate::contract::record::Record;

/// Is told of a run from within its loop, so unlike a subscriber it misses nothing and copies no
/// text. No method may block. It is dropped without `end` if the run is.
pub(crate) trait Follower: fmt::Debug + Send + Sync {
    fn attempt_began(&self, record: &Record);

    fn phase_changed(&self);

    fn note(&self, event: &RunEvent);

    /// The run returns its record once this completes.
    fn end(self: Box<Self>) -> BoxFuture<'static, ()>;
}
