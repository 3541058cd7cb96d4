//! What the page's server lets in.

use std::time::Instant;

use seats_core::session::Chat;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::rig::*;
use crate::harness::*;

impl Served {
    /// What ada's page would send.
    fn request(&self, path: &str, body: &str) -> String {
        let Self { host, token, .. } = self;
        format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\
             Authorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    async fn begin(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).await.unwrap();
        // The server need not read past what it refuses.
        stream.write_all(request.as_bytes()).await.ok();
        stream
    }

    async fn ask(&self, request: &str) -> String {
        let mut answer = Vec::new();
        soon(self.begin(request).await.read_to_end(&mut answer)).await.ok();
        String::from_utf8(answer).unwrap()
    }

    async fn status(&self, request: &str) -> u16 {
        self.ask(request).await.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

#[tokio::test]
async fn it_admits_only_a_listed_operator_with_the_secret_origin_and_host() {
    let (rig, other_rig) = (Rig::new(), Rig::new());
    let (served, other) = (rig.on_the_web("").await, other_rig.on_the_web("").await);
    let Served { host, token, .. } = &served;
    let changes = [
        (token.as_str(), other.token.as_str(), 401),
        (token, &token[..token.len() - 1], 401),
        (token, "ada:", 401),
        ("Bearer ada:", "Bearer bob:", 401),
        ("Bearer ada:", "Bearer eve:", 401),
        ("Authorization:", "Other:", 401),
        ("Origin: http:", "Origin: https:", 403),
        (&format!("http://{host}"), &format!("http://{}", other.host), 403),
        (&format!("http://{host}"), "null", 403),
        ("Origin:", "Other:", 403),
        ("Host: 127.0.0.1", "Host: unlisted.test", 421),
        ("Host:", "Other:", 421),
    ];
    for path in ["/say", "/end", "/cancel", "/typing", "/transcript/0", "/follow/1/0/0", "/leave/1"]
    {
        for (right, wrong, status) in changes {
            let request = served.request(path, "").replace(right, wrong);
            assert_eq!(served.status(&request).await, status, "{request}");
        }
    }
    assert_eq!(served.status("GET / HTTP/1.1\r\nHost: unlisted.test\r\n\r\n").await, 421);
    assert_eq!(served.status(&served.request("/say", "hello")).await, 200);
    assert_eq!(served.status(&served.request("/end", "")).await, 200);
    assert!(ended(served.seats).await.stdout.contains("heard ada: hello"));
}

#[tokio::test]
async fn the_session_outlasts_the_end_of_stdin() {
    let rig = Rig::new();
    let mut served = rig.on_the_web("").await;
    type_line(&mut served.seats, "last line").await;
    served.seats.stdin = None;
    line_with(served.seats.stdout.as_mut().unwrap(), "heard last line").await;
    assert_eq!(served.status(&served.request("/say", "hello")).await, 200);
    assert_eq!(rig.notes(), [""; 0]);
}

#[tokio::test]
async fn a_resend_with_the_same_key_is_accepted_and_not_repeated() {
    let rig = Rig::new();
    let served = rig.on_the_web("").await;
    let say = |key| {
        let request = served.request("/say", "hello");
        request.replace("Origin:", &format!("Idempotency-Key: {key}\r\nOrigin:"))
    };
    let hang = served.request("/say", "hang");
    for request in [say(1), say(1), say(2), hang, served.request("/end", ""), say(2)] {
        assert_eq!(served.status(&request).await, 200, "{request}");
    }
    assert_eq!(served.status(&say(3)).await, 409);
    let transcript = served.ask(&served.request("/transcript/0", "")).await;
    assert_eq!(transcript.matches(r#""text":"ada: hello""#).count(), 2, "{transcript}");
}

#[tokio::test]
async fn a_signal_after_the_outcome_skips_the_wait_for_a_tab_and_keeps_the_exit_code() {
    let rig = Rig::new();
    let mut served = rig.on_the_web("").await;
    for path in ["/follow/1/0/0", "/end"] {
        assert_eq!(served.status(&served.request(path, "")).await, 200);
    }
    line_with(served.seats.stderr.as_mut().unwrap(), "a page lacks the outcome").await;
    assert_eq!(served.status(&served.request("/cancel", "")).await, 409);
    let signalled = Instant::now();
    signal(&served.seats, "INT");
    assert_eq!(ended(served.seats).await.code, 0);
    assert!(signalled.elapsed().as_secs() < 40);
}

#[tokio::test]
async fn a_listed_origin_is_admitted() {
    let rig = Rig::new();
    let served = rig.on_the_web("--origin http://Tunnel.test:80/").await;
    let request = served.request("/say", "hello").replace(&served.host, "tunnel.test");
    assert_eq!(served.status(&request).await, 200);
}

#[tokio::test]
async fn the_page_has_a_strict_policy_and_no_secret() {
    let rig = Rig::new();
    let served = rig.on_the_web("").await;
    assert!(served.host.starts_with("127.0.0.1:"));
    let page = served.ask(&format!("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", served.host)).await;
    assert!(page.contains("content-security-policy: default-src 'none';"), "{page}");
    assert!(!page.contains("unsafe-") && !page.contains(&served.token[4..]), "{page}");
}

#[tokio::test]
async fn a_taken_port_is_not_announced() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = taken.local_addr().unwrap().port();
    let words = format!("--session --web --operator ada --port {port}");
    let ended = finish(Rig::new().supervise(&words)).await;
    assert!(ended.code == 2 && !ended.stderr.contains("http://"), "{ended:?}");
}

#[tokio::test]
async fn messages_and_requests_have_a_size_limit() {
    let rig = Rig::new();
    let served = rig.on_the_web("").await;
    let large = "x".repeat(Chat::LONGEST_MESSAGE + 1);
    let refused = served.ask(&served.request("/say", &large)).await;
    assert!(refused.contains(" 413 ") && refused.ends_with("at most 16384 bytes"), "{refused}");
    assert_eq!(served.status(&served.request("/say", &large[1..])).await, 200);
    assert_eq!(served.status(&served.request("/say", " \n")).await, 400);
    let head = format!("GET / HTTP/1.1\r\nOther: {}", large.repeat(4));
    assert_eq!(served.status(&head).await, 431);
}

#[tokio::test]
async fn slow_clients_are_dropped_and_never_hold_up_the_agent() {
    let rig = Rig::new();
    let mut served = rig.on_the_web("").await;
    let mut slow = Vec::new();
    for _ in 0..80 {
        slow.push(served.begin("GET / HT").await);
    }
    type_line(&mut served.seats, "hello").await;
    line_with(served.seats.stdout.as_mut().unwrap(), "heard hello").await;

    // There is room for this one only once some of those have been dropped.
    assert_eq!(served.status(&served.request("/end", "")).await, 200);
    assert_eq!(ended(served.seats).await.code, 0);
    assert_eq!(rig.notes(), ["final"]);
}
