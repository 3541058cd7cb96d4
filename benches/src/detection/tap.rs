//! Notes when each line of stdout arrives, whether or not the real codec makes an event of it.

use std::ffi::OsString;
use std::sync::mpsc::Sender;
use std::time::Instant;

use seats_adapters::{Codec, Output};
use seats_core::{Control, Exit};

pub(super) struct Tap {
    pub(super) codec: Box<dyn Codec>,
    pub(super) arrivals: Sender<Instant>,
}

impl Codec for Tap {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        self.codec.arguments(users)
    }

    fn open(&mut self, out: &mut Output) {
        self.codec.open(out);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        self.arrivals.send(Instant::now()).ok();
        self.codec.line(line, out);
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        self.codec.control(control, out);
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        self.codec.exited_early(exit, stderr, out);
    }
}
