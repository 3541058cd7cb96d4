//! A worker in a pane needs a keeper, and this system has none.

use std::ffi::OsString;

use super::{Launch, SpawnError, Tree, needs_linux};

pub(crate) enum PaneLaunch {}

impl PaneLaunch {
    pub(crate) async fn prepare(_: Launch) -> Result<Self, SpawnError> {
        Err(needs_linux())
    }

    pub(crate) fn command(&self) -> Vec<OsString> {
        match *self {}
    }

    pub(crate) async fn connect(self) -> Result<Tree, SpawnError> {
        match self {}
    }
}
