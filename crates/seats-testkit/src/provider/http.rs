//! Just enough HTTP/1.1, written by hand so that a response can stop at any byte.

use std::io::{self, Read};

use ruzstd::decoding::StreamingDecoder;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};

const MAX_HEAD_BYTES: usize = 256 * 1024;
const MAX_HEADERS: usize = 128;

/// The Gemini API's methods that give a model's response.
pub(super) const GENERATE: &str = "generateContent";
pub(super) const STREAM: &str = "streamGenerateContent";

pub(super) type Header = (String, String);

pub(super) fn header(name: &str, value: impl ToString) -> Header {
    (name.to_owned(), value.to_string())
}

pub(super) struct HttpRequest {
    pub(super) method: String,
    /// Without the query string.
    pub(super) path: String,
    pub(super) headers: Vec<Header>,
    pub(super) body: Vec<u8>,
}

impl HttpRequest {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    pub(super) fn without_body(&self) -> Self {
        let Self { method, path, headers, .. } = self;
        Self {
            method: method.clone(),
            path: path.clone(),
            headers: headers.clone(),
            body: Vec::new(),
        }
    }

    pub(super) fn is_websocket_upgrade(&self) -> bool {
        self.header("upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"))
    }

    /// The model and the method, which the Gemini API has in the path.
    pub(super) fn gemini_call(&self) -> Option<(&str, &str)> {
        self.path.strip_prefix("/v1beta/models/")?.rsplit_once(':')
    }

    /// `codex` compresses what it sends for a ChatGPT account.
    pub(super) fn json(&self) -> io::Result<Value> {
        if self.header("content-encoding") != Some("zstd") {
            return Ok(serde_json::from_slice(&self.body)?);
        }
        let mut plain = Vec::new();
        StreamingDecoder::new(&self.body[..]).map_err(io::Error::other)?.read_to_end(&mut plain)?;
        Ok(serde_json::from_slice(&plain)?)
    }

    /// Parses the head in `bytes`, if it is complete. What follows it is the start of the body.
    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes).map_err(io::Error::other)?
        else {
            return Ok(None);
        };
        let target = head.path.unwrap_or_default();
        let headers = head.headers.iter().map(|header| {
            (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
        });
        Ok(Some(Self {
            method: head.method.unwrap_or_default().to_owned(),
            path: target.split_once('?').map_or(target, |(path, _)| path).to_owned(),
            headers: headers.collect(),
            body: bytes[length..].to_vec(),
        }))
    }
}

pub(super) async fn read_request(reader: &mut ReadHalf<'_>) -> io::Result<HttpRequest> {
    let mut bytes = Vec::with_capacity(8 * 1024);
    let mut request = loop {
        if reader.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(request) = HttpRequest::parse(&bytes)? {
            break request;
        }
        if bytes.len() > MAX_HEAD_BYTES {
            return Err(io::Error::other("the request's head is too long"));
        }
    };
    if request.header("transfer-encoding").is_some() {
        return Err(io::Error::other("the fake provider needs a content-length"));
    }
    let length = request.header("content-length").unwrap_or("0");
    let length: usize = length.parse().map_err(io::Error::other)?;
    let missing = length.saturating_sub(request.body.len());
    if reader.take(missing as u64).read_to_end(&mut request.body).await? < missing {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    request.body.truncate(length);
    Ok(request)
}

/// Writes the one response of a connection.
pub(super) struct Responder<'a>(WriteHalf<'a>);

impl<'a> Responder<'a> {
    pub(super) fn new(writer: WriteHalf<'a>) -> Self {
        Self(writer)
    }

    pub(super) async fn head(&mut self, status: u16, headers: &[Header]) -> io::Result<()> {
        let lines: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.write(&format!("HTTP/1.1 {status} \r\nconnection: close\r\n{lines}\r\n")).await
    }

    pub(super) async fn json(
        &mut self,
        status: u16,
        headers: &[Header],
        body: &Value,
    ) -> io::Result<()> {
        let body = body.to_string();
        let framing =
            [header("content-type", "application/json"), header("content-length", body.len())];
        self.head(status, &[&framing, headers].concat()).await?;
        self.write(&body).await
    }

    /// Answers a request that no wire has a meaning for.
    pub(super) async fn reject(&mut self, status: u16, reason: &str) -> io::Result<()> {
        self.json(status, &[], &json!({"error": {"message": reason}})).await
    }

    pub(super) async fn accept_websocket(&mut self, accept_key: &str) -> io::Result<()> {
        let upgrade = "HTTP/1.1 101 \r\nconnection: upgrade\r\nupgrade: websocket";
        self.write(&format!("{upgrade}\r\nsec-websocket-accept: {accept_key}\r\n\r\n")).await
    }

    pub(super) async fn chunk(&mut self, data: &str) -> io::Result<()> {
        self.write(&format!("{:x}\r\n{data}\r\n", data.len())).await
    }

    async fn write(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes()).await
    }
}
