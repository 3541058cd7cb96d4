//! What a host, an adapter and the supervisor say to each other.

pub(crate) mod adapter;
pub(crate) mod approval;
pub(crate) mod change;
pub(crate) mod diagnosis;
pub(crate) mod ending;
pub(crate) mod event;
pub(crate) mod evidence;
pub(crate) mod failure;
pub(crate) mod grant;
pub(crate) mod host_tool;
pub(crate) mod image;
pub(crate) mod inquiry;
pub(crate) mod observation;
pub(crate) mod options;
pub(crate) mod record;
pub(crate) mod secrets;
pub(crate) mod state;
pub(crate) mod task;
pub(crate) mod task_check;
pub(crate) mod transcript;
pub(crate) mod usage;
pub(crate) mod warning;
