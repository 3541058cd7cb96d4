//! What a host, an adapter and the supervisor say to each other.

pub(crate) mod adapter;
pub(crate) mod approval;
pub(crate) mod event;
pub(crate) mod failure;
pub(crate) mod grant;
pub(crate) mod observation;
pub(crate) mod record;
pub(crate) mod secrets;
pub(crate) mod task;
pub(crate) mod usage;
pub(crate) mod warning;
