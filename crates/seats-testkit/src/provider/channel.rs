//! What a response is played onto.

use std::io;

use serde_json::Value;

use super::http::{Header, Responder, header};

/// Where a response goes: an HTTP connection or a WebSocket.
pub(super) trait Channel {
    async fn open_stream(&mut self, headers: &[Header]) -> io::Result<()>;
    async fn event(&mut self, event: &Value) -> io::Result<()>;
    async fn close_stream(&mut self) -> io::Result<()>;
    /// Answers in one piece, in place of a stream.
    async fn whole(&mut self, status: u16, headers: &[Header], body: &Value) -> io::Result<()>;
}

impl Channel for Responder<'_> {
    /// Chunked, so that the client can tell a cut stream from one that ended.
    async fn open_stream(&mut self, headers: &[Header]) -> io::Result<()> {
        let framing =
            [header("content-type", "text/event-stream"), header("transfer-encoding", "chunked")];
        self.head(200, &[&framing, headers].concat()).await
    }

    /// Sends a server-sent event. Both wires name an event after its `type` field.
    async fn event(&mut self, event: &Value) -> io::Result<()> {
        let name = event["type"].as_str().unwrap_or_default();
        self.chunk(&format!("event: {name}\ndata: {event}\n\n")).await
    }

    async fn close_stream(&mut self) -> io::Result<()> {
        self.chunk("").await
    }

    async fn whole(&mut self, status: u16, headers: &[Header], body: &Value) -> io::Result<()> {
        self.json(status, headers, body).await
    }
}
