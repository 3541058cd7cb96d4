//! This process's own sockets, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use super::*;

fn pair(host: &str) -> (TcpListener, TcpStream, TcpStream) {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = listener.accept().unwrap().0;
    (listener, client, server)
}

fn own_pid() -> i32 {
    std::process::id().cast_signed()
}

fn inode_of(stream: &TcpStream) -> u32 {
    rustix::fs::fstat(stream).unwrap().st_ino.try_into().unwrap()
}

/// Reads until this stream's connection is as the test expects.
#[track_caller]
fn until(sockets: &mut Sockets, stream: &TcpStream, holds: impl Fn(Option<&Connection>) -> bool) {
    let (began, inode) = (Instant::now(), inode_of(stream));
    loop {
        let Reading { connections, .. } = sockets.read([own_pid()]);
        let found = connections.iter().find(|connection| connection.inode == inode);
        if holds(found) {
            return;
        }
        assert!(began.elapsed() < Duration::from_secs(30), "{found:#?}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn both_ends_are_counted_in_both_families_and_through_a_copy() {
    for (host, is_copied) in [("127.0.0.1", false), ("::1", false), ("127.0.0.1", true)] {
        let (_listener, mut client, mut server) = pair(host);
        let mut sockets = Sockets::default();
        if is_copied {
            sockets.places.extend([&client, &server].map(|it| (inode_of(it), Place::Copied)));
        }
        until(&mut sockets, &client, |found| found.is_some_and(|it| it.counters.sent.bytes == 0));

        client.write_all(&[0; 500]).unwrap();
        server.read_exact(&mut [0; 200]).unwrap();
        until(&mut sockets, &server, |found| {
            found.is_some_and(|Connection { is_accepted, counters: it, .. }| {
                *is_accepted
                    && (it.received.bytes, it.received.segments, it.unread) == (500, 1, 300)
            })
        });
        until(&mut sockets, &client, |found| {
            found.is_some_and(|Connection { is_accepted, counters: it, .. }| {
                !is_accepted && (it.sent.bytes, it.sent.segments, it.is_sending) == (501, 1, false)
            })
        });
    }
}

#[test]
fn a_socket_is_found_once_it_connects_and_lost_once_it_is_reset() {
    use rustix::net::{AddressFamily, SocketType};

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    let (client, mut sockets) = (TcpStream::from(client), Sockets::default());
    for _ in 0..3 {
        until(&mut sockets, &client, |found| found.is_none());
    }
    rustix::net::connect(&client, &listener.local_addr().unwrap()).unwrap();
    until(&mut sockets, &client, |found| found.is_some());
    drop(listener);
    until(&mut sockets, &client, |found| found.is_none());
}
