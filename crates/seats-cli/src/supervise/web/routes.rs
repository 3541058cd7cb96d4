//! What the page may ask for.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::StringRejection;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use seats_core::session::{Chat, Page, SessionError};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::access::{Access, Refusal};
use super::readers::{Reader, Readers};
use super::sent::Sent;
use crate::supervise::Verdict;

const LONGEST_POLL: Duration = Duration::from_secs(20);

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types offline";

const ON_EVERY_ANSWER: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// The path, type and text of each of the page's files.
const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html", include_str!("page/page.html")),
    ("/page.css", "text/css", include_str!("page/page.css")),
    ("/page.js", "text/javascript", include_str!("page/page.js")),
    ("/composer.js", "text/javascript", include_str!("page/composer.js")),
    ("/offline.js", "text/javascript", include_str!("page/offline.js")),
    ("/server.js", "text/javascript", include_str!("page/server.js")),
    ("/storage.js", "text/javascript", include_str!("page/storage.js")),
    ("/view.js", "text/javascript", include_str!("page/view.js")),
];

pub(super) struct SessionState {
    access: Access,
    chat: Chat,
    applies: bool,
    sent: Sent,
    pub(super) readers: Readers,
    pub(super) outcome: watch::Sender<Option<Verdict>>,
}

impl SessionState {
    pub(super) fn new(access: Access, chat: Chat, applies: bool) -> Self {
        let (sent, readers, outcome) = Default::default();
        Self { access, chat, applies, sent, readers, outcome }
    }

    /// Only the last page has an outcome.
    async fn outcome_with(&self, page: Option<&Page>) -> Option<Verdict> {
        page.filter(|page| page.is_over)?;
        self.outcome.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }
}

#[derive(Clone)]
struct Operator {
    name: String,
    chat: Chat,
}

type Shared = State<Arc<SessionState>>;
type Admitted = Extension<Operator>;

pub(super) fn of(session: Arc<SessionState>) -> Router {
    let mut router = Router::new()
        .route("/transcript/{cursor}", post(transcript))
        .route("/follow/{tab}/{cursor}/{revision}", post(follow))
        .route("/leave/{tab}", post(leave))
        .route("/say", post(say))
        .route("/typing", post(async |operator: Admitted| operator.chat.keep_open()))
        .route("/end", post(async |operator: Admitted| operator.chat.end()))
        .route("/cancel", post(cancel))
        .route_layer(from_fn_with_state(Arc::clone(&session), admit));
    for (path, kind, text) in FILES {
        router = router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)));
    }
    router
        .layer(DefaultBodyLimit::max(Chat::LONGEST_MESSAGE))
        .layer(from_fn_with_state(Arc::clone(&session), guard))
        .with_state(session)
}

async fn guard(State(session): Shared, request: Request, next: Next) -> impl IntoResponse {
    let answer = match session.access.check_host(request.headers()) {
        Ok(()) => Ok(next.run(request).await),
        Err(refusal) => Err(refusal),
    };
    (ON_EVERY_ANSWER, answer)
}

async fn admit(
    State(session): Shared,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let name = session.access.admit(request.headers())?.to_owned();
    request.extensions_mut().insert(Operator { chat: session.chat.named(&name), name });
    Ok(next.run(request).await)
}

async fn say(
    State(session): Shared,
    operator: Admitted,
    headers: HeaderMap,
    text: Result<String, StringRejection>,
) -> Result<(), (StatusCode, String)> {
    let text = text.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => (status, SessionError::BadMessage.to_string()),
        status => (status, "the message did not arrive whole, as UTF-8".to_owned()),
    })?;
    let send = || operator.chat.say(text.trim());
    let said = match headers.get("idempotency-key") {
        Some(key) => {
            session.sent.once([operator.name.as_bytes(), key.as_bytes(), text.as_bytes()], send)
        }
        None => send(),
    };
    said.map_err(|error| match error {
        SessionError::BadMessage => (StatusCode::BAD_REQUEST, error.to_string()),
        SessionError::TooManyMessages => (StatusCode::TOO_MANY_REQUESTS, error.to_string()),
        _ => (StatusCode::CONFLICT, error.to_string()),
    })
}

async fn cancel(operator: Admitted) -> Result<(), Refusal> {
    operator.chat.cancel();
    match operator.chat.status().cancelled_by {
        Some(_) => Ok(()),
        None => Err((StatusCode::CONFLICT, "it is too late to cancel")),
    }
}

/// Waits for what follows the cursor. `page` is null if nothing has, and the last has an `outcome`.
async fn transcript(
    State(session): Shared,
    operator: Admitted,
    Path(cursor): Path<u64>,
) -> Response {
    let reader = || Reader::Program(operator.name.clone());
    session.readers.arrive(reader());
    let page = timeout(LONGEST_POLL, session.chat.read(cursor)).await.ok();
    let outcome = session.outcome_with(page.as_ref()).await;
    if outcome.is_some() {
        session.readers.leave(&reader());
    }
    as_json(&json!({ "page": page, "outcome": outcome, "applies": session.applies }))
}

/// Waits for a change to the transcript or the status. It always answers with both.
async fn follow(
    State(session): Shared,
    Path((tab, cursor, revision)): Path<(u64, u64, u64)>,
) -> Response {
    session.readers.arrive(Reader::Tab(tab));
    timeout(LONGEST_POLL, session.chat.follow(cursor, revision)).await.ok();
    let (page, status) = session.chat.follow(cursor, 0).await;
    as_json(&json!({
        "outcome": session.outcome_with(Some(&page)).await,
        "page": page,
        "status": status,
        "applies": session.applies,
        "longest_message": Chat::LONGEST_MESSAGE,
    }))
}

async fn leave(State(session): Shared, Path(tab): Path<u64>) {
    session.readers.leave(&Reader::Tab(tab));
}

fn as_json(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}
