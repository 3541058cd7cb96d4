//! A scripted model provider on a loopback socket.

mod channel;
mod conversation;
mod error;
mod http;
mod playback;
mod purpose;
mod request;
mod response;
mod server;
mod side_routes;
mod websocket;
mod wire;

use std::io;
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, OnceLock};

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use error::ProviderError;
pub use request::ProviderRequest;
pub use response::Response;
use server::Server;
pub(crate) use wire::RETRY_AT_ONCE;
pub use wire::Wire;

/// A model provider that answers as the test says, for a real agent's CLI to talk to.
///
/// It serves four APIs (see [`Wire`]) on one port, so one script works for every CLI. The script
/// sees the requests of the conversation, including retries and compactions. The provider itself
/// answers a CLI's other requests (titles, token counts, model lists, progress labels, warm-ups,
/// routing, loop checks), and does not record them.
///
/// The Responses API is also served over a WebSocket, which `codex` uses in a home
/// [`with_defaults`](crate::AgentHome::with_defaults). There an HTTP error is sent as an event.
///
/// The server runs on the current tokio runtime. Dropping it closes the port and every connection.
///
/// ```
/// use seats_testkit::{FakeProvider, Response};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let provider = FakeProvider::start(|request| match request.tool_results().last() {
///     None => Response::new().shell("cargo test"),
///     Some(output) if output.contains("FAILED") => Response::reply("A test fails."),
///     Some(_) => Response::reply("All green."),
/// })
/// .await?;
///
/// assert!(provider.url().starts_with("http://127.0.0.1:"));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct FakeProvider {
    url: String,
    requests: watch::Sender<Vec<ProviderRequest>>,
    websocket_refusal: Arc<OnceLock<u16>>,
    server: JoinHandle<()>,
}

impl FakeProvider {
    /// Starts a provider that answers each request with what `script` returns for it.
    ///
    /// If the script panics, that request's connection is closed without an answer.
    pub async fn start(
        script: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let requests = watch::Sender::new(Vec::new());
        let websocket_refusal = Arc::default();
        let server = Server {
            script: Box::new(script),
            requests: requests.clone(),
            websocket_refusal: Arc::clone(&websocket_refusal),
        };
        Ok(Self { url, requests, websocket_refusal, server: tokio::spawn(server.run(listener)) })
    }

    /// Starts a provider that gives `responses` in order, then repeats the last.
    ///
    /// Fails with [`io::ErrorKind::InvalidInput`] if there are none.
    ///
    /// ```
    /// use seats_testkit::{FakeProvider, ProviderError, Response};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> std::io::Result<()> {
    /// let flaky = FakeProvider::sequence([
    ///     Response::error(ProviderError::Internal),
    ///     Response::reply("Second time lucky."),
    /// ])
    /// .await?;
    /// # Ok(()) }
    /// ```
    pub async fn sequence(responses: impl IntoIterator<Item = Response>) -> io::Result<Self> {
        let mut responses = Vec::from_iter(responses);
        let last = responses.pop().ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidInput, "a sequence needs at least one response")
        })?;
        Self::start(move |request| responses.get(request.number()).unwrap_or(&last).clone()).await
    }

    /// Answers every later upgrade to a WebSocket with this HTTP status, as a proxy may. Only the
    /// first call has an effect.
    pub fn refuse_websockets(&self, status: u16) {
        self.websocket_refusal.get_or_init(|| status);
    }

    /// A loopback URL that refuses connections for as long as this process lives.
    pub fn unreachable_url() -> io::Result<String> {
        // A connection that outlives its listener keeps the port from being handed out again.
        static HELD: OnceLock<[TcpStream; 2]> = OnceLock::new();
        let [accepted, _] = match HELD.get() {
            Some(held) => held,
            None => {
                let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                let client = TcpStream::connect(listener.local_addr()?)?;
                let (accepted, _) = listener.accept()?;
                drop(listener);
                HELD.get_or_init(|| [accepted, client])
            }
        };
        Ok(format!("http://{}", accepted.local_addr()?))
    }

    /// The server's address, as `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests that have reached the script, oldest first.
    pub fn requests(&self) -> Vec<ProviderRequest> {
        self.requests.borrow().clone()
    }

    /// Waits until at least `count` requests have arrived, answered or not, and returns them all.
    ///
    /// It has no time limit of its own.
    pub async fn wait_for_requests(&self, count: usize) -> Vec<ProviderRequest> {
        // The channel cannot close while `self` holds a sender.
        let _ = self.requests.subscribe().wait_for(|requests| requests.len() >= count).await;
        self.requests()
    }
}

impl Drop for FakeProvider {
    fn drop(&mut self) {
        self.server.abort();
    }
}
