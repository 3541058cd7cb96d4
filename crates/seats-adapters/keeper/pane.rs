//! Leaving a pane without losing the last of its output.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::thread;
use std::time::{Duration, Instant};

use super::sys;

/// Less than the host allows a keeper to be late.
const PATIENCE: Duration = Duration::from_secs(1);

/// Closes the terminal, and waits until tmux has read it to the end and closed it too.
///
/// If the keeper's exit came first, tmux would drop whatever the kernel had yet to pass on.
pub(super) fn leave(terminal: OwnedFd) {
    // This names the device without holding it open. It is unlinked once tmux lets go.
    let path = format!("/proc/self/fd/{}", terminal.as_raw_fd());
    let Ok(device) = File::options().read(true).custom_flags(sys::O_PATH).open(path) else {
        return;
    };
    drop(terminal);
    let began = Instant::now();
    while device.metadata().is_ok_and(|device| device.nlink() > 0) && began.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}
