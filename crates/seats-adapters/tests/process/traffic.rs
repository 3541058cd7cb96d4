//! A tool's TCP bytes are work. `send` and `recv` leave no other trace.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::evidence::{Cases, agent, is_awaited_in_the_background, running};
use crate::harness::shell;
use crate::host;

const PACE: Duration = Duration::from_millis(200);

/// At that pace, this many steps last over three windows.
const STEPS: usize = 36;

const NAP: &str = "select undef, undef, undef, 0.2";

/// Serves each connection on a port of its own, until the test ends.
async fn server<F>(host: &str, serve: fn(TcpStream) -> F) -> SocketAddr
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind((host, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    address
}

async fn drips(mut stream: TcpStream) -> std::io::Result<()> {
    for _ in 0..STEPS {
        tokio::time::sleep(PACE).await;
        stream.write_all(&[0; 300]).await?;
    }
    Ok(())
}

async fn echoes(mut stream: TcpStream) -> std::io::Result<()> {
    let (mut reader, mut writer) = stream.split();
    tokio::io::copy(&mut reader, &mut writer).await.map(drop)
}

async fn only_reads(mut stream: TcpStream) -> std::io::Result<()> {
    stream.read_to_end(&mut Vec::new()).await.map(drop)
}

/// Is told a port, and connects to it.
async fn visits(mut stream: TcpStream) -> std::io::Result<()> {
    let port = stream.read_u16().await?;
    only_reads(TcpStream::connect(("127.0.0.1", port)).await?).await
}

/// A command that runs `program`, in which `dial` connects to `address`.
fn client(address: SocketAddr, program: &str) -> String {
    let dial = format!(r#"sub dial {{ IO::Socket::IP->new("{address}") or die }}"#);
    format!("perl -MIO::Socket::IP -e '{dial} {program}'")
}

fn download(address: SocketAddr) -> String {
    client(address, "$s = dial; do { recv $s, $_, 999, 0 } while length")
}

/// Asks and is answered, `times` times, on the connection that `socket` gives.
fn exchanges(address: SocketAddr, socket: &str, times: usize) -> String {
    let step = format!("$s {socket}; send $s, 1 x 200, 0; recv $s, $_, 999, 0; {NAP}");
    client(address, &format!("for $n (1..{times}) {{ {step} }}"))
}

#[tokio::test]
async fn a_silent_transfer_is_work_and_an_idle_connection_is_not() {
    host::unprivileged(async {
        let mut cases = Cases::default();
        for host in ["127.0.0.1", "::1"] {
            cases.survives(host, shell(&download(server(host, drips).await)));
        }
        let (sink, echo) =
            (server("127.0.0.1", only_reads).await, server("127.0.0.1", echoes).await);
        let upload = format!("$s = dial; for (1..{STEPS}) {{ send $s, 1 x 300, 0; {NAP} }}");
        cases.survives("an upload", shell(&client(sink, &upload)));
        cases.survives("short connections", shell(&exchanges(echo, "= dial", STEPS)));

        // SO_KEEPALIVE, and then TCP_KEEPIDLE and TCP_KEEPINTVL of one second.
        let keep_alive = "setsockopt $s, 1, 9, 1; setsockopt $s, 6, $_, 1 for 4, 5";
        let idle = format!("$s = dial; {keep_alive}; send $s, 1, 0; {NAP} for 1..600");
        cases.is_stuck("TCP's keep-alives", shell(&client(sink, &idle)));
        let deaf = format!("$s = dial; {NAP} for 1..{STEPS}");
        let dripping = server("127.0.0.1", drips).await;
        cases.is_stuck("what is never read", shell(&client(dripping, &deaf)));
        cases.check().await;
    })
    .await;
}

#[tokio::test]
async fn only_the_calls_own_transfer_counts() {
    let download = download(server("127.0.0.1", drips).await);
    let mut cases = Cases::default();
    cases.survives("the call's", running(&download));
    let beside = r#"tool "$WORK" & sleep 0.5; call Bash; tool 'sleep 6'"#;
    cases.is_stuck("an earlier call's", agent(beside, &download));
    cases.check().await;
}

#[tokio::test]
async fn a_background_download_is_awaited_but_not_a_poll_or_a_server() {
    let download = download(server("127.0.0.1", drips).await);
    let poll = exchanges(server("127.0.0.1", echoes).await, "||= dial", 600);
    // It tells the test its port, and then pushes to whoever connects, as to a browser.
    let browser = server("127.0.0.1", visits);
    let serves = format!(
        r#"$l = IO::Socket::IP->new(LocalHost => "127.0.0.1", Listen => 1);
        send dial(), pack("n", $l->sockport), 0; $s = $l->accept;
        for (1..600) {{ send $s, 1 x 300, 0; {NAP} }}"#
    );
    let serves = client(browser.await, &serves);
    let is_awaited = is_awaited_in_the_background;
    let found = tokio::join!(is_awaited(&download), is_awaited(&poll), is_awaited(&serves));
    assert_eq!(found, (true, false, false));
}

#[tokio::test]
#[ignore = "needs ip: run scripts/test"]
async fn a_transfer_in_another_network_namespace_is_work() {
    let both_ends = format!(
        r#"$l = IO::Socket::IP->new(LocalHost => "127.0.0.1", Listen => 1) or die;
        $s = IO::Socket::IP->new("127.0.0.1:" . $l->sockport) or die;
        for (1..{STEPS}) {{ send $s, 1 x 300, 0; {NAP} }}"#
    );
    let inside = r#"ip link set lo up && exec perl -MIO::Socket::IP -e "$PROGRAM""#;
    let sandbox = shell(&format!("unshare --map-root-user --net sh -c '{inside}'"));
    let mut cases = Cases::default();
    cases.survives("in a sandbox", sandbox.env("PROGRAM", both_ends));
    cases.check().await;
}
