//! The other machine: a web server on loopback that is mute or slow, as the path says.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;

use super::program::{WAIT, WORK};

/// A transfer moves this many pieces a second, which makes 64 KiB.
const PIECES_A_SECOND: u32 = 4;
const PIECE_BYTES: usize = 16 << 10;

/// Serves until the runtime ends.
pub(super) fn start() -> io::Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    // Or the kernel would take a whole upload at once.
    socket.set_recv_buffer_size(PIECE_BYTES as u32)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(64)?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(answer(BufReader::new(client)));
        }
    });
    Ok(address)
}

async fn answer(mut client: BufReader<TcpStream>) -> io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let (pieces, gap) = (WORK.as_secs() as u32 * PIECES_A_SECOND, Duration::from_secs(1));
    let (mut piece, gap) = (vec![0; PIECE_BYTES], gap / PIECES_A_SECOND);
    match head.split(['/', ' ']).nth(2).unwrap_or_default() {
        "private" => respond(&mut client, "401 Unauthorized\r\nWWW-Authenticate: Basic").await,
        "slow" => {
            sleep(WAIT).await;
            respond(&mut client, "200 OK").await
        }
        "download" => {
            respond(&mut client, "200 OK").await?;
            for _ in 0..pieces {
                sleep(gap).await;
                client.write_all(&piece).await?;
            }
            Ok(())
        }
        "upload" => {
            for _ in 0..pieces {
                sleep(gap).await;
                client.read_exact(&mut piece).await?;
            }
            respond(&mut client, "200 OK").await
        }
        _ => client.read_to_end(&mut piece).await.map(drop),
    }
}

async fn respond(client: &mut BufReader<TcpStream>, status: &str) -> io::Result<()> {
    client.write_all(format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").as_bytes()).await
}
