//! Every parser of this module, on what the kernel says of real waits and on damaged copies.

use std::cell::Cell;

use seats_fuzz::Fuzzer;

use super::call::Direction;
use super::descriptors::Open;
use super::memory::Mapping;
use super::sockets::{Socket, Sockets};
use super::*;

const STAT: &str =
    "7 (a) b) T 5 6 6 34816 9 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0 0 0 0 0 0 0 0 0 0 0 8192";
const TITLE: &str = "npm run dev\0\0\0";
const SCRIPT: &str = "/bin/sh\0/bin/a-rather-long-name\0go\0";
const EPOLL: &str = "tfd:  5 events:  19 data: 5  pos:0 ino:61\ntfd:  6 events:  18 data: 6\n";
const TIMER: &str = "ticks: 0\nit_value: (1, 500000000)\nit_interval: (90, 0)\n";
const LOCKS: &str = "1: POSIX  ADVISORY  READ 5 fe:00:8 0 EOF\n\
                     2: FLOCK  ADVISORY  WRITE 6 fe:00:9 0 EOF\n\
                     2: -> FLOCK  ADVISORY  WRITE 8 fe:00:9 0 EOF\n\
                     2:  -> FLOCK  ADVISORY  WRITE 7 fe:00:9 0 EOF\n";
const MAPS: &str = "1000-2000 rw-p 00000000 00:00 0\n\
                    2000-3000 rw-s 00000000 00:1a 12   /dev/shm/sem.x (deleted)\n";
const TCP: &str = "0: 0100007F:0050 00000000:0000 0A 0:0 00:0 0 0 0 11 1\n\
                   1: 0100007F:0050 0100007F:9000 01 0:0 00:0 0 0 0 12 1\n\
                   2: 0100007F:9000 0100007F:0050 01 0:0 00:0 0 0 0 13 1\n";
const UNIX: &str = "0: 00000002 00000000 00010000 0001 01 21 /run/s\n\
                    0: 00000003 00000000 00000000 0001 03 22\n";

/// Above any 32-bit address.
const STACK: &str = "0x7ffc00000000";

fn line(number: libc::c_long, arguments: [u64; 6]) -> String {
    format!("{number} {} {STACK} 0x1\n", arguments.map(|it| format!("{it:#x}")).join(" "))
}

/// At address 8 is a `timespec` of 90 s, at 24 a `pollfd` for descriptor 3, and at 32 a set with
/// descriptor 9. Every clock reads 30 s.
fn decode(line: &str) -> Option<Call> {
    let memory = [0, 90, 0, 1 << 32 | 3, 1 << 9].map(u64::to_ne_bytes).concat();
    let read = |at: u64, bytes: &mut [u8]| {
        bytes.copy_from_slice(memory.get(usize::try_from(at).ok()?..)?.get(..bytes.len())?);
        Some(())
    };
    Call::parse(line, &read, &|_| Some(Duration::from_secs(30)))
}

fn calls() -> Vec<(String, Call)> {
    let read = |number| vec![Target::Descriptor(number, Direction::Read)];
    let private_until = (libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG) as u64;
    let calls = [
        (libc::SYS_read, [4, 0, 0, 0, 0, 0], read(4), None),
        (libc::SYS_ppoll, [24, 1, 8, 0, 0, 0], read(3), Some(90)),
        (libc::SYS_ppoll, [0; 6], vec![Target::Signal], None),
        (libc::SYS_pselect6, [10, 32, 0, 0, 0, 0], read(9), None),
        (libc::SYS_epoll_pwait, [5, 0, 0, u32::MAX.into(), 0, 0], read(5), None),
        (libc::SYS_epoll_pwait, [5, 0, 0, 2000, 0, 0], read(5), Some(2)),
        (libc::SYS_clock_nanosleep, [1, 1, 8, 0, 0, 0], vec![], Some(60)),
        (libc::SYS_futex, [64, 0, 0, 8, 0, 0], vec![Target::Futex(64)], Some(90)),
        (libc::SYS_futex, [64, private_until, 0, 8, 0, 0], vec![Target::PrivateFutex], Some(60)),
    ];
    let case = |(number, arguments, targets, seconds): (_, _, _, Option<u64>)| {
        (line(number, arguments), Call { targets, timeout: seconds.map(Duration::from_secs) })
    };
    calls.into_iter().map(case).collect()
}

#[test]
fn the_samples_are_understood() {
    for (line, call) in calls() {
        assert_eq!(decode(&line), Some(call), "{line}");
        assert_eq!(decode(&line.replace(STACK, "0xffc00000")), None, "a 32-bit {line}");
    }
    let unreadable = line(libc::SYS_ppoll, [24, 1, 4096, 0, 0, 0]);
    for line in ["running", "-1 0x7ffc00000000 0x1", &line(libc::SYS_openat, [0; 6]), &unreadable] {
        assert_eq!(decode(line), None, "{line}");
    }

    let stat = ThreadStat::parse(STAT).unwrap();
    assert_eq!((stat.name.as_str(), stat.state, stat.is_in_background), ("a) b", 'T', true));
    assert!(stat.caught.has(libc::SIGALRM));
    let named = |thread, line| {
        let (name, arguments) = status::name_and_arguments(thread, "node", line);
        format!("{name} {arguments:?}")
    };
    assert_eq!(named("npm run dev", TITLE), r#"npm ["run", "dev"]"#);
    assert_eq!(named("a-rather-long-n", SCRIPT), r#"a-rather-long-name ["go"]"#);
    assert_eq!(named("MainThread", "node\0a b\0"), r#"node ["a b"]"#);

    assert_eq!(sources::epoll_entries(EPOLL), Some(vec![(5, Direction::Read)]));
    assert_eq!(sources::timer(TIMER), Some(Some(Duration::from_secs(90))));
    assert_eq!([7, 8, 6].map(|waiter| locks::taker(waiter, LOCKS)), [Some(6), Some(6), None]);
    let mappings = [Some(Mapping::Private), Some(Mapping::Semaphore { inode: 12 }), None];
    assert_eq!([0x1fff, 0x2000, 0x3000].map(|address| Mapping::at(address, MAPS)), mappings);
    let sockets = Sockets::parse(TCP, "", UNIX);
    let expected = [
        Socket::Listener(Some(80)),
        Socket::Accepted,
        Socket::Outbound(80),
        Socket::Listener(None),
        Socket::Local { is_named: false },
    ];
    assert_eq!([11, 12, 13, 21, 22].map(|inode| sockets.get(inode)), expected.map(Some));
}

#[test]
fn a_call_reads_little_of_any_memory() {
    let lines = calls().into_iter().map(|(line, _)| line);
    let fuzzer = Fuzzer::new("system calls", lines).words(["0xffffffffffffffff", "0x1000", "0x0"]);
    fuzzer.run_text(3000, |line, rng| {
        let (seed, total) = (rng.u64(..), Cell::new(0));
        let read = |at: u64, bytes: &mut [u8]| {
            total.set(total.get() + bytes.len());
            seats_fuzz::Rng::with_seed(seed ^ at).fill(bytes);
            Some(())
        };
        let call = Call::parse(line, &read, &|_| Some(Duration::from_secs(seed)));
        assert!(total.get() <= 33 << 10);
        call.inspect(|call| assert!(call.timeout.is_some() || !call.targets.is_empty())).is_some()
    });
}

#[test]
fn any_file_of_proc_can_be_parsed() {
    let peer =
        [&[0, 0, 0, 0, 20, 0][..], &[0; 26], &[5, 0, 6, 0, 0, 0, 0, 0, 8, 0, 2, 0, 7, 0, 0, 0]];
    assert_eq!(peer::parse(&peer.concat()), Some(7));
    let texts = [STAT, TITLE, SCRIPT, EPOLL, TIMER, LOCKS, MAPS, TCP, UNIX, "pipe:[7]"];
    let corpus = texts.map(Vec::from).into_iter().chain([peer.concat()]);
    Fuzzer::new("files of /proc", corpus).run(3000, |bytes, _| {
        let text = &String::from_utf8_lossy(bytes);
        let thread: String = text.chars().take(15).collect();
        assert!(!status::name_and_arguments(&thread, "program", text).0.is_empty());
        let is_understood = [
            ThreadStat::parse(text).is_some(),
            sources::epoll_entries(text).is_some_and(|entries| !entries.is_empty()),
            sources::timer(text).is_some(),
            locks::taker(7, text).is_some(),
            Mapping::at(0x2000, text).is_some(),
            Sockets::parse(text, text, text).get(12).is_some(),
            matches!(Open::parse(text, || true), Open::Pipe(..)),
            peer::parse(bytes).is_some(),
        ];
        is_understood.contains(&true)
    });
}
