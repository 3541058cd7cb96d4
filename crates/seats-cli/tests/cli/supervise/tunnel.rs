//! A port that forwards to the session's server, over a network that the test can break.

use tokio::io::{self, AsyncReadExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    Up,
    /// Requests arrive, and their answers do not.
    LosesAnswers,
    Down,
}

pub(super) struct Tunnel {
    pub(super) origin: String,
    listener: Option<TcpListener>,
    network: watch::Sender<Network>,
}

impl Tunnel {
    pub(super) async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        Self { origin, listener: Some(listener), network: watch::Sender::new(Network::Up) }
    }

    pub(super) fn forward_to(&mut self, host: &str) {
        let listener = self.listener.take().unwrap();
        let (host, network) = (host.to_owned(), self.network.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, host.clone(), network.subscribe()));
            }
        });
    }

    /// It also cuts the connections that are open.
    pub(super) fn set(&self, network: Network) {
        self.network.send_replace(network);
    }
}

async fn forward(
    mut client: TcpStream,
    host: String,
    mut network: watch::Receiver<Network>,
) -> io::Result<()> {
    let state = *network.borrow_and_update();
    if state == Network::Down {
        return Ok(());
    }
    let mut server = TcpStream::connect(host).await?;
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    let answer = async {
        match state {
            Network::Up => io::copy(&mut answers, &mut to_client).await.map(drop),
            _ => answers.read_u8().await.map(drop),
        }
    };
    tokio::select! {
        asked = io::copy(&mut requests, &mut to_server) => asked.map(drop),
        answered = answer => answered,
        _ = network.changed() => Ok(()),
    }
}
