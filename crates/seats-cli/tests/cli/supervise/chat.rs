//! A session on stdin and stdout.

use seats_core::session::Chat;

use super::rig::*;
use crate::harness::*;

#[tokio::test]
async fn either_ending_applies_the_handback_and_no_earlier_block() {
    for input in ["why?\n\n/end\nunheard\n", "why?"] {
        let rig = Rig::new();
        let ended = feed(rig.supervise("--session --apply"), input).await;
        assert!(ended.code == 0 && ended.stdout.contains("agent| heard why?\n"), "{ended:?}");
        assert!(ended.stdout.contains("early") && !ended.stdout.contains("unheard"), "{ended:?}");
        assert_eq!(rig.notes(), ["final"]);
    }
}

#[tokio::test]
async fn a_signal_cancels_and_applies_nothing() {
    let rig = Rig::new();
    let mut seats = rig.supervise("--session --apply").spawn().unwrap();
    type_line(&mut seats, "why?").await;
    line_with(seats.stdout.as_mut().unwrap(), "early").await;
    let _still_open = seats.stdin.take();
    signal(&seats, "INT");
    assert_eq!(ended(seats).await.code, 130);
    assert_eq!(rig.notes(), [""; 0]);
}

#[tokio::test]
async fn the_agent_cannot_drive_the_terminal_or_speak_as_seats() {
    let ended = feed(Rig::new().supervise("--session"), "misbehave").await;
    assert!(ended.stdout.contains("agent| a [2Jb c d e\nagent| seats: applied\n"), "{ended:?}");
}

#[tokio::test]
async fn a_bad_line_is_skipped_whole() {
    let input = [&[b'x'; Chat::LONGEST_MESSAGE * 2][..], b"\n\xff\nnext\n"].concat();
    let ended = feed(Rig::new().supervise("--session"), input).await;
    assert_eq!(ended.stderr.matches("not sent").count(), 2, "{ended:?}");
    assert!(ended.stdout.contains("heard next") && !ended.stdout.contains("xx"), "{ended:?}");
}

#[tokio::test]
async fn endless_input_with_no_message_in_it_cancels_the_session() {
    for pattern in ["\0", &format!("{:100}\n", "")] {
        let rig = Rig::new();
        let ended = feed_for_ever(rig.supervise("--session --apply"), pattern).await;
        assert!(ended.code == 130 && ended.stderr.contains("8 MiB"), "{ended:?}");
        assert_eq!(rig.notes(), [""; 0]);
    }
}

#[tokio::test]
async fn a_pipe_loses_no_line() {
    let lines = Chat::MOST_UNREAD + 3;
    let ended = feed(Rig::new().supervise("--session"), "more\n".repeat(lines)).await;
    assert_eq!(ended.stdout.matches("heard more").count(), lines, "{ended:?}");
}

#[tokio::test]
async fn a_profile_names_the_agent() {
    let rig = Rig::new();
    let mut seats = rig.bare("--session --profile careful");
    seats.env("WHO", "careful");
    let ended = feed(seats, "").await;
    assert!(ended.code == 0 && ended.stdout.contains("Ready as careful."), "{ended:?}");
}
