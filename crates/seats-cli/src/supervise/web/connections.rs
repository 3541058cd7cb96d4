//! Serves HTTP within limits, so that no client can use up memory, sockets or time.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Further connections wait in the kernel's queue.
const MOST_CONNECTIONS: usize = 64;
const LARGEST_HEAD: usize = 16 << 10;
const TIME_FOR_HEAD: Duration = Duration::from_secs(5);
const TIME_FOR_EXCHANGE: Duration = Duration::from_secs(30);
const TIME_TO_FINISH: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves until `closing`, and then lets the answers that are on their way finish.
pub(super) async fn serve(listener: TcpListener, routes: Router, closing: impl Future) {
    let mut open = JoinSet::new();
    let mut closing = std::pin::pin!(closing);
    loop {
        tokio::select! {
            accepted = listener.accept(), if open.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(open.spawn(exchange(stream, routes.clone()))),
                Err(_) => sleep(PAUSE_AFTER_ERROR).await,
            },
            Some(_) = open.join_next() => {}
            _ = &mut closing => break,
        }
    }
    drop(listener);
    timeout(TIME_TO_FINISH, open.join_all()).await.ok();
}

/// One request a connection, so that one deadline covers reading, waiting and writing.
async fn exchange(stream: TcpStream, routes: Router) {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(LARGEST_HEAD)
        .timer(TokioTimer::new())
        .header_read_timeout(TIME_FOR_HEAD)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    timeout(TIME_FOR_EXCHANGE, connection).await.ok();
}
