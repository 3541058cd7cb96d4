//! The lines of a protocol, for a host that asks for them.

use seats_adapters::{Codec, Output, Program};
use seats_core::transcript::Item;
use seats_core::{Attempt, Event};

use crate::harness::*;

/// Sends a line for the first that it gets.
struct Rally;

impl Codec for Rally {
    fn open(&mut self, out: &mut Output) {
        out.send_line("one");
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        if line == "ONE" {
            out.send("two\nthree");
            out.close_input();
            out.send_line("never sent");
        }
        out.emit(Event::Message { text: line.into() });
    }
}

async fn reported(program: &Program, wants_raw_lines: bool) -> Vec<String> {
    let mut attempt = Attempt::new(task());
    attempt.wants_raw_lines = wants_raw_lines;
    let mut worker = program.start(&attempt, Box::new(Rally)).await.unwrap();
    let mut reported = Vec::new();
    while let Some(event) = soon(worker.next_event()).await {
        match event {
            Event::Item(item) => match *item {
                Item::Raw(raw) => {
                    reported.push(["< ", "> "][usize::from(raw.is_input)].to_owned() + &raw.text)
                }
                other => panic!("{other:?}"),
            },
            Event::Message { text } => reported.push(text),
            _ => {}
        }
    }
    reported
}

#[tokio::test]
async fn both_directions_come_in_order_and_only_on_request() {
    let local = Program::new("sh").args(["-c", "read line; echo ONE; exec tr a-z A-Z"]);
    // What its shell is told is no part of the protocol, and may hold a credential.
    let remote = local.clone().via(["env"]).remote(true);
    for program in [local, remote] {
        let raw = ["> one", "< ONE", "> two", "> three", "ONE", "< TWO", "TWO", "< THREE", "THREE"];
        assert_eq!(reported(&program, true).await, raw);
        assert_eq!(reported(&program, false).await, ["ONE", "TWO", "THREE"]);
    }
}
