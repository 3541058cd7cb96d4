//! Made-up connections, looked at often and seldom.

use super::*;

/// The milliseconds between looks.
const PACES: [u64; 5] = [50, 200, 1_000, 15_000, 45_000];

/// The bytes that are sent and received in each millisecond.
type Script = fn(u64) -> (u64, u64);

/// What each look finds in three minutes. A request and an opening come first.
fn looks(pace: u64, script: Script) -> Vec<Option<Traffic>> {
    let (began, mut response) = (Instant::now(), Response::default());
    let (mut it, mut found) = (Counters::default(), Vec::new());
    for time in 1..=180_000 {
        let (sent, received) = match time {
            1 => (40_000, 0),
            40 | 60 => (0, 3_000),
            _ => script(time),
        };
        let flows = [&mut it.sent, &mut it.received].into_iter().zip([sent, received]);
        for ((flow, bytes), ago) in flows.zip([&mut it.sent_ago, &mut it.received_ago]) {
            *ago += Duration::from_millis(1);
            if bytes > 0 {
                *flow = Flow { bytes: flow.bytes + bytes, segments: flow.segments + 1 };
                *ago = Duration::ZERO;
            }
        }
        if time % pace == 0 {
            found.push(response.follow(it, began + Duration::from_millis(time)));
        }
    }
    found
}

fn every(gap: u64, time: u64, bytes: u64) -> u64 {
    if time.is_multiple_of(gap) { bytes } else { 0 }
}

/// The most that any look finds must be `expected`, and so must at least half of what they find.
#[track_caller]
fn assert_all(expected: Option<Traffic>, scripts: &[Script]) {
    for (index, script) in scripts.iter().enumerate() {
        for pace in PACES {
            let found: Vec<_> = looks(pace, *script).into_iter().flatten().collect();
            let right = found.iter().filter(|it| Some(*it) == expected.as_ref()).count();
            assert!(right >= found.len().div_ceil(2), "script {index} at {pace} ms: {found:?}");
            assert_eq!(found.is_empty(), expected.is_none(), "script {index} at {pace} ms");
            let is_stream = expected == Some(Traffic::Stream);
            assert_eq!(found.contains(&Traffic::Stream), is_stream, "script {index} at {pace} ms");
        }
    }
}

#[test]
fn deltas_are_a_stream() {
    let slow: Script = |time| (0, every(1_000, time, 122));
    let fast: Script = |time| (0, every(20, time, 200));
    let compressed: Script = |time| (0, every(20, time, 40 + time * time / 400 % 13));
    let with_pongs: Script = |time| (every(700, time, 32), every(100, time, 200));
    assert_all(Some(Traffic::Stream), &[slow, fast, compressed, with_pongs]);
}

#[test]
fn keep_alives_are_a_trickle() {
    let comments: Script = |time| (0, every(1_000, time, 19));
    let under_tls: Script = |time| (0, every(50, time, 103));
    let answered: Script = |time| (every(200, time - 1, 32), every(200, time, 28));
    let padded: Script = |time| (0, every(10_000, time, 2_048));
    assert_all(Some(Traffic::Trickle), &[comments, under_tls, answered, padded]);
}

#[test]
fn exchanges_are_neither() {
    let nothing: Script = |_| (0, 0);
    let reports: Script = |time| (every(500, time, 9_000), every(500, time + 400, 300));
    let polls: Script = |time| (every(1_000, time - 1, 300), every(1_000, time + 970, 5_000));
    let retries: Script = |time| {
        let error = every(3_000, time + 1_500, 400) + every(3_000, time + 1_400, 2_000);
        (every(3_000, time, 40_000), if time > 3_000 { error } else { 0 })
    };
    assert_all(None, &[nothing, reports, polls, retries]);
}

#[test]
fn a_look_that_finds_nothing_new_says_nothing() {
    let stops: Script = |time| (0, if time < 100_000 { every(20, time, 200) } else { 0 });
    let found = looks(1_000, stops);
    assert_eq!(found[99], Some(Traffic::Stream));
    assert!(found[100..].iter().all(Option::is_none));
}
