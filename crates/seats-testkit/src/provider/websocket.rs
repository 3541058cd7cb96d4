//! The Responses API over a WebSocket, which `codex`'s built-in provider tries first.

use std::io;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use serde_json::{Map, Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::channel::Channel;
use super::http::{Header, HttpRequest, Responder};
use super::playback::play;
use super::{ProviderRequest, Response, Wire};

type Socket = WebSocketStream<TcpStream>;

/// Answers requests one after another, until the client leaves or a response is cut. A message
/// from the client stops the response that is being played.
pub(super) async fn serve(
    respond: &impl Fn(&mut ProviderRequest) -> Response,
    upgrade: &HttpRequest,
    mut socket: TcpStream,
) -> io::Result<()> {
    let key = upgrade.header("sec-websocket-key").unwrap_or_default();
    Responder::new(socket.split().1).accept_websocket(&derive_accept_key(key.as_bytes())).await?;
    let (sink, mut incoming) = Socket::from_raw_socket(socket, Role::Server, None).await.split();
    let mut connection =
        Connection { sink, conversation: Vec::new(), last_id: None, is_answered: true };

    let mut next = next_message(&mut incoming).await;
    while let Some(message) = next {
        let mut reading = std::pin::pin!(next_message(&mut incoming));
        next = tokio::select! {
            biased;
            answered = connection.answer(respond, upgrade, message) => {
                answered?;
                if !connection.is_answered {
                    return Ok(());
                }
                reading.await
            }
            message = &mut reading => message,
        };
    }
    Ok(())
}

/// Reading is also what answers the client's pings.
async fn next_message(incoming: &mut SplitStream<Socket>) -> Option<Value> {
    loop {
        if let Message::Text(text) = incoming.next().await?.ok()? {
            return serde_json::from_str(&text).ok().filter(Value::is_object);
        }
    }
}

struct Connection {
    sink: SplitSink<Socket, Message>,
    /// The last request's input, and then the output of its response.
    conversation: Vec<Value>,
    /// The response that the next request may continue from.
    last_id: Option<Value>,
    is_answered: bool,
}

impl Connection {
    async fn answer(
        &mut self,
        respond: &impl Fn(&mut ProviderRequest) -> Response,
        upgrade: &HttpRequest,
        mut body: Value,
    ) -> io::Result<()> {
        if body["type"] == "response.interrupt" {
            return self.interrupt().await;
        }
        self.is_answered = false;
        // A request that continues a response holds only what is new. Scripts see all of it.
        let (previous, last) = (&body["previous_response_id"], self.last_id.take());
        if previous.is_null() {
            self.conversation.clear();
        } else if last.as_ref() != Some(previous) {
            let error =
                json!({"code": "previous_response_not_found", "message": "No such response."});
            return self.whole(400, &[], &json!({"error": error})).await;
        }
        self.conversation.extend(body["input"].as_array().into_iter().flatten().cloned());
        body["input"] = json!(self.conversation);

        let mut request = ProviderRequest::new(Wire::OpenAi, body, upgrade);
        let response = respond(&mut request);
        play(&response, &request, self).await
    }

    /// Ends the response that was being played, as `codex` asks when it is steered.
    async fn interrupt(&mut self) -> io::Result<()> {
        if self.is_answered {
            return Ok(());
        }
        let response = json!({
            "id": self.last_id,
            "status": "incomplete",
            "incomplete_details": {"reason": "interrupted"},
        });
        self.event(&json!({"type": "response.incomplete", "response": response})).await?;
        self.close_stream().await
    }
}

impl Channel for Connection {
    async fn open_stream(&mut self, headers: &[Header]) -> io::Result<()> {
        if headers.is_empty() {
            return Ok(());
        }
        self.event(&json!({"type": "response.metadata", "headers": as_object(headers)})).await
    }

    async fn event(&mut self, event: &Value) -> io::Result<()> {
        match event["type"].as_str() {
            Some("response.created") => self.last_id = Some(event["response"]["id"].clone()),
            Some("response.output_item.done") => self.conversation.push(event["item"].clone()),
            _ => {}
        }
        self.sink.send(Message::text(event.to_string())).await.map_err(io::Error::other)
    }

    async fn close_stream(&mut self) -> io::Result<()> {
        self.is_answered = true;
        Ok(())
    }

    /// What would be an HTTP error is one event here.
    async fn whole(&mut self, status: u16, headers: &[Header], body: &Value) -> io::Result<()> {
        let (error, headers) = (body.get("error").unwrap_or(body), as_object(headers));
        let event = json!({"type": "error", "status": status, "error": error, "headers": headers});
        self.event(&event).await?;
        self.close_stream().await
    }
}

fn as_object(headers: &[Header]) -> Map<String, Value> {
    headers.iter().map(|(name, value)| (name.clone(), json!(value))).collect()
}
