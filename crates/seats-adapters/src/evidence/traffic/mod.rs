//! What TCP's counters show: whether a tool moves data, and what the model's provider sends.
//!
//! Only sizes and times are read, so TLS makes no difference.

mod connection;
mod provider;
mod response;
#[cfg(target_os = "linux")]
mod sockets;
mod tools;

pub(super) use self::provider::Provider;
pub(super) use self::tools::ToolTraffic;

#[cfg(not(target_os = "linux"))]
mod sockets {
    use super::connection::Reading;

    #[derive(Clone, Default)]
    pub(super) struct Sockets {}

    impl Sockets {
        pub(super) fn read(&mut self, _pids: impl IntoIterator<Item = i32>) -> Reading {
            Reading::default()
        }
    }
}
