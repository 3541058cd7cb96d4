//! What a response is played onto.

use std::io;

use serde_json::Value;

use super::Wire;
use super::http::{Header, Responder, header};

/// Where a response goes: an HTTP connection or a WebSocket.
pub(super) trait Channel {
    async fn open_stream(&mut self, headers: &[Header]) -> io::Result<()>;
    async fn event(&mut self, event: &Value) -> io::Result<()>;
    async fn close_stream(&mut self) -> io::Result<()>;
    /// Answers in one piece, in place of a stream.
    async fn whole(&mut self, status: u16, headers: &[Header], body: &Value) -> io::Result<()>;
}

pub(super) struct HttpChannel<'a> {
    pub(super) wire: Wire,
    pub(super) responder: Responder<'a>,
}

impl Channel for HttpChannel<'_> {
    /// Chunked, so that the client can tell a cut stream from one that ended.
    async fn open_stream(&mut self, headers: &[Header]) -> io::Result<()> {
        let framing =
            [header("content-type", "text/event-stream"), header("transfer-encoding", "chunked")];
        self.responder.head(200, &[&framing, headers].concat()).await
    }

    async fn event(&mut self, event: &Value) -> io::Result<()> {
        self.responder.chunk(&self.wire.frame(event)).await
    }

    async fn close_stream(&mut self) -> io::Result<()> {
        self.responder.chunk("").await
    }

    async fn whole(&mut self, status: u16, headers: &[Header], body: &Value) -> io::Result<()> {
        self.responder.json(status, headers, body).await
    }
}
