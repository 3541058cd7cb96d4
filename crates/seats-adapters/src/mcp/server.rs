//! Streamable HTTP on loopback, for whoever holds the secret.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use http_body_util::combinators::BoxBody;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use seats_core::pairing::Post;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::secret::Secret;
use super::tools::Tools;

/// Holds the longest steer, even if each character is escaped as a surrogate pair.
const LONGEST_BODY: usize = 128 << 10;
const LONGEST_HEAD: usize = 16 << 10;
const MOST_CONNECTIONS: usize = 64;

/// Accepting fails over and over while the host is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves one [`Post`] as the MCP tools `watch` and `steer`, over streamable HTTP on loopback.
///
/// A client that sends the server's [`secret`](Self::secret) acts as that post's observer, and any
/// other client is refused. Dropping the server closes the port and every connection.
///
/// [`AgentObserver`](super::AgentObserver) starts a server for its agent. Use this type directly
/// for any other MCP client.
///
/// ```
/// # use seats_adapters::{Command, McpServer};
/// # async fn observe(post: seats_core::pairing::Post) -> std::io::Result<()> {
/// let server = McpServer::start(post).await?;
/// let client = Command::new("critic").arg(server.url()).env("CRITIC_TOKEN", server.secret());
/// # Ok(())
/// # }
/// ```
pub struct McpServer {
    url: String,
    secret: Secret,
    accepting: JoinHandle<()>,
}

impl McpServer {
    /// Listens on a free port, with a new secret.
    pub async fn start(post: Post) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        // Answers are streams with keep-alives, so that no client takes a long watch for a hang.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_allowed_hosts([address.to_string()])
            .enforce_origin_validation()
            .with_max_request_body_bytes(LONGEST_BODY);
        let calls_end_with_server = config.cancellation_token.clone().drop_guard();
        let mcp =
            StreamableHttpService::new(move || Ok(Tools(post.clone())), Arc::default(), config);
        let secret = Secret::random()?;
        let service = Arc::new(AuthenticatedService { secret: secret.clone(), mcp });
        let accepting = tokio::spawn(async move {
            let _guard = calls_end_with_server;
            service.accept(listener).await;
        });
        Ok(Self { url: format!("http://{address}/mcp"), secret, accepting })
    }

    /// Where it listens, as `http://127.0.0.1:PORT/mcp`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// What each request must carry, as `Authorization: Bearer SECRET`. Keep it out of a program's
    /// arguments, which any user can read.
    pub fn secret(&self) -> &str {
        self.secret.as_str()
    }
}

impl Drop for McpServer {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

/// Leaves out the secret.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("url", &self.url).finish_non_exhaustive()
    }
}

struct AuthenticatedService {
    secret: Secret,
    mcp: StreamableHttpService<Tools, NeverSessionManager>,
}

impl AuthenticatedService {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => {
                    match accepted {
                        Ok((stream, _)) => drop(connections.spawn(Arc::clone(&self).serve(stream))),
                        Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                    }
                }
            }
        }
    }

    /// A connection has one request, and hyper's 30 seconds to begin it.
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request| self.answer(request));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).keep_alive(false).max_buf_size(LONGEST_HEAD);
        if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!(%error, "an MCP connection broke");
        }
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<BoxBody<Bytes, Infallible>>, Infallible> {
        if self.secret.is_in(request.headers()) {
            return Ok(self.mcp.handle(request).await);
        }
        let mut refusal = Response::default();
        *refusal.status_mut() = StatusCode::UNAUTHORIZED;
        Ok(refusal)
    }
}
