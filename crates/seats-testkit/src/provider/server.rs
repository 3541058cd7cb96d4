//! Accepts connections and decides who answers each request.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::channel::HttpChannel;
use super::http::{self, GENERATE, HttpRequest, Responder, STREAM};
use super::playback::play;
use super::purpose::{Purpose, side_answer};
use super::{ProviderRequest, Response, Wire, side_routes, websocket};

/// Keeps a lack of file descriptors from turning the accept loop into a spin.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(20);

pub(super) struct Server {
    pub(super) script: Box<dyn Fn(&ProviderRequest) -> Response + Send + Sync>,
    pub(super) requests: watch::Sender<Vec<ProviderRequest>>,
    /// The status with which to refuse an upgrade to a WebSocket.
    pub(super) websocket_refusal: Arc<OnceLock<u16>>,
}

impl Server {
    /// Serves until dropped, which also drops every connection.
    pub(super) async fn run(self, listener: TcpListener) {
        let server = Arc::new(self);
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        connections.spawn(Arc::clone(&server).serve(socket));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
                },
                // Tests kill their clients at any moment, so a failed connection is no news.
                Some(_) = connections.join_next() => {}
            }
        }
    }

    /// Answers one request, or those of a WebSocket, then closes the connection.
    async fn serve(self: Arc<Self>, mut socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (mut reader, writer) = socket.split();
        let mut responder = Responder::new(writer);
        let request = match http::read_request(&mut reader).await {
            Ok(request) => request,
            Err(error) => return responder.reject(400, &error.to_string()).await,
        };
        if request.path == "/v1/responses" && request.is_websocket_upgrade() {
            return match self.websocket_refusal.get() {
                Some(status) => responder.reject(*status, "no WebSockets here").await,
                None => websocket::serve(&|asked| self.respond(asked), &request, socket).await,
            };
        }
        let hang_up = async { while let Ok(1..) = reader.read(&mut [0; 64]).await {} };
        tokio::select! {
            biased;
            result = self.route(request, responder) => result,
            () = hang_up => Ok(()),
        }
    }

    async fn route(&self, http: HttpRequest, mut responder: Responder<'_>) -> io::Result<()> {
        let wire = match (http.method.as_str(), http.path.as_str()) {
            ("POST", "/v1/responses") => Wire::OpenAi,
            ("POST", "/v1/messages") => Wire::Anthropic,
            ("POST", "/v1/chat/completions") => Wire::ChatCompletions,
            ("POST", _) if matches!(http.gemini_call(), Some((_, GENERATE | STREAM))) => {
                Wire::Gemini
            }
            ("HEAD", _) => return responder.head(200, &[]).await,
            _ => {
                return match side_routes::answer(&http) {
                    Some((status, body)) => responder.json(status, &[], &body).await,
                    None => responder.reject(404, "the fake provider has no such route").await,
                };
            }
        };
        let body = match http.json() {
            Ok(body) => body,
            Err(error) => return responder.reject(400, &error.to_string()).await,
        };
        let mut request = ProviderRequest::new(wire, body, &http);
        play(&self.respond(&mut request), &request, &mut HttpChannel { wire, responder }).await
    }

    /// Numbers and records the request, if it is one for the script.
    fn respond(&self, request: &mut ProviderRequest) -> Response {
        match request.purpose {
            Purpose::SideQuestion => side_answer(request),
            Purpose::Label => Response::reply("Working"),
            Purpose::WarmUp => Response::new().usage(0, 0),
            Purpose::Turn | Purpose::Compaction | Purpose::StopCheck => {
                self.requests.send_modify(|requests| {
                    request.number = requests.len();
                    requests.push(request.clone());
                });
                (self.script)(request)
            }
        }
    }
}
