//! Where seats keeps its files, unless it is told otherwise.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// `$XDG_STATE_HOME/seats`, or `~/.local/state/seats`. `None` for a user with no home.
///
/// The `seats` command keeps its turn log and journals under it.
pub fn state_folder() -> Option<PathBuf> {
    // A system service may have no `HOME`, and must still find what its user's shell finds.
    choose(env::var_os("XDG_STATE_HOME"), env::home_dir().map(Into::into))
}

pub(crate) fn choose(state_home: Option<OsString>, home: Option<OsString>) -> Option<PathBuf> {
    let absolute = |path: Option<OsString>| path.map(PathBuf::from).filter(|it| it.is_absolute());
    let state_home = absolute(state_home).or_else(|| Some(absolute(home)?.join(".local/state")));
    Some(state_home?.join("seats"))
}
