//! Noticing writes to the terminal of a pane that is somebody else's. Only Linux tells of them.

#[cfg(target_os = "linux")]
pub(super) use self::linux::TtyWatch;

#[cfg(not(target_os = "linux"))]
pub(super) enum TtyWatch {}

#[cfg(not(target_os = "linux"))]
impl TtyWatch {
    pub(super) fn of(_: &super::pane::Pane, _: u32) -> Option<Self> {
        None
    }

    pub(super) fn was_written(&mut self) -> Option<bool> {
        match *self {}
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use crate::tmux::pane::Pane;

    /// The kernel merges a run of writes into one event.
    const EVENTS_PER_CHECK: usize = 16;

    pub(in crate::tmux) struct TtyWatch {
        inotify: OwnedFd,
        path: PathBuf,
        was_written: bool,
        is_gone: bool,
    }

    impl TtyWatch {
        /// `None` if inotify has run out, or the pane's first process is out of sight.
        pub(in crate::tmux) fn of(pane: &Pane, pid: u32) -> Option<Self> {
            let path = pane.tty().ok()?;
            // For a server in a container, the same path is another terminal.
            fs::read_link(format!("/proc/{pid}/fd/0")).ok().filter(|input| *input == path)?;
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            inotify::add_watch(&inotify, &path, WatchFlags::MODIFY).ok()?;
            Some(Self { inotify, path, was_written: true, is_gone: false })
        }

        /// `None` once the terminal is gone. A write counts twice, since tmux reads it only later.
        pub(in crate::tmux) fn was_written(&mut self) -> Option<bool> {
            let mut buffer = [MaybeUninit::uninit(); 512];
            let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
            let earlier = std::mem::take(&mut self.was_written);
            for _ in 0..EVENTS_PER_CHECK {
                let Ok(event) = events.next() else { break };
                self.was_written = true;
                self.is_gone |= event.events().contains(ReadFlags::IGNORED);
            }
            self.is_gone |= !self.path.exists();
            (!self.is_gone).then_some(self.was_written || earlier)
        }
    }
}
