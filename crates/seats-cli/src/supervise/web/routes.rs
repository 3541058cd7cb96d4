//! What the page may ask for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use seats_core::session::{Chat, SessionError};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::timeout;

use super::access::{Access, Refusal};
use crate::supervise::Verdict;

const LONGEST_POLL: Duration = Duration::from_secs(20);

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const ON_EVERY_ANSWER: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(super) struct SessionState {
    pub(super) access: Access,
    pub(super) chat: Chat,
    pub(super) applies: bool,
    pub(super) ending: watch::Sender<Ending>,
}

#[derive(Default)]
pub(super) struct Ending {
    pub(super) outcome: Option<Verdict>,
    /// The operators who have read the transcript, but not the outcome.
    pub(super) yet_to_hear: BTreeSet<Operator>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Operator(String);

type Shared = State<Arc<SessionState>>;

pub(super) fn of(session: SessionState) -> Router {
    let session = Arc::new(session);
    let file = |kind, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let for_operators = Router::new()
        .route("/transcript/{cursor}", post(transcript))
        .route("/say", post(say))
        .route("/end", post(async |State(session): Shared| session.chat.end()))
        .route_layer(from_fn_with_state(Arc::clone(&session), admit));
    Router::new()
        .route("/", file("text/html", include_str!("page.html")))
        .route("/page.css", file("text/css", include_str!("page.css")))
        .route("/page.js", file("text/javascript", include_str!("page.js")))
        .merge(for_operators)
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
    let operator = Operator(session.access.admit(request.headers())?.to_owned());
    request.extensions_mut().insert(operator);
    Ok(next.run(request).await)
}

async fn say(
    State(session): Shared,
    Extension(Operator(name)): Extension<Operator>,
    text: String,
) -> Result<(), (StatusCode, String)> {
    let said = match text.trim() {
        "" => Err(SessionError::BadMessage),
        text => session.chat.say(format!("{name}: {text}")),
    };
    said.map_err(|error| match error {
        SessionError::BadMessage => (StatusCode::BAD_REQUEST, error.to_string()),
        SessionError::TooManyMessages => (StatusCode::TOO_MANY_REQUESTS, error.to_string()),
        _ => (StatusCode::CONFLICT, error.to_string()),
    })
}

/// Waits for what follows the cursor. `page` is null if nothing has, and the last has an `outcome`.
async fn transcript(
    State(session): Shared,
    Extension(operator): Extension<Operator>,
    Path(cursor): Path<u64>,
) -> impl IntoResponse {
    session.ending.send_if_modified(|ending| ending.yet_to_hear.insert(operator.clone()));
    let page = timeout(LONGEST_POLL, session.chat.read(cursor)).await.ok();
    let mut outcome = None;
    if page.as_ref().is_some_and(|page| page.is_over) {
        drop(session.ending.subscribe().wait_for(|ending| ending.outcome.is_some()).await);
        session.ending.send_modify(|ending| {
            ending.yet_to_hear.remove(&operator);
            outcome.clone_from(&ending.outcome);
        });
    }
    let news = json!({ "page": page, "outcome": outcome, "applies": session.applies });
    ([(header::CONTENT_TYPE, "application/json")], news.to_string())
}
