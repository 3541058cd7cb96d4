//! The kernel's replies, damaged.

use seats_fuzz::Fuzzer;

use super::*;

fn socket_message(inode: u32, info_bytes: u16) -> Vec<u8> {
    let mut body = vec![7; SOCKET_BYTES - 4];
    body.extend(inode.to_ne_bytes());
    for (kind, length) in [(8_u16, 5_u16), (INFO_ATTRIBUTE, 4 + info_bytes)] {
        body.extend([length, kind].map(u16::to_ne_bytes).concat());
        body.extend(vec![1; usize::from(length.next_multiple_of(4)) - 4]);
    }
    message(BY_FAMILY, 0, &body)
}

#[test]
fn any_datagram_ends_and_a_cut_one_invents_nothing() {
    let list = [socket_message(1, 232), socket_message(2, 104), message(DONE, 0, &[0; 4])].concat();
    assert!(matches!(
        replies(&list).collect::<Vec<_>>()[..],
        [
            Reply::Socket { inode: 1, counters: Some(_), .. },
            Reply::Socket { inode: 2, counters: None, .. },
            Reply::Done
        ]
    ));
    let refusal = message(ERROR, 0, &(-libc::ENOENT).to_ne_bytes());
    Fuzzer::new("TCP counters", [list, refusal]).run(4000, |bytes, rng| {
        let whole: Vec<_> = replies(bytes).collect();
        assert!(whole.len() <= bytes.len() / HEADER_BYTES);
        let cut: Vec<_> = replies(&bytes[..rng.usize(..=bytes.len())]).collect();
        assert!(whole.starts_with(&cut));
        assert_eq!(counters(bytes, 0).is_some(), bytes.len() >= 160);
        !whole.is_empty()
    });
}
