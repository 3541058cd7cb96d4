//! Asks a quiet worker what it is waiting for, and stops the commands that hold up its turn.

use std::time::Duration;

use tokio::time::timeout;

use super::events::RunEvent;
use super::handle::Urgency;
use super::watch::Watch;
use crate::contract::adapter::Control;
use crate::contract::diagnosis::{Cause, Diagnosis, WaitingProcess};
use crate::contract::evidence::{Inspection, QuietCommand};
use crate::contract::failure::Failure;
use crate::contract::observation::Wait;
use crate::contract::secrets::Secrets;
use crate::decide::recovery::notice_of_stop;
use crate::support::panics;
use crate::support::text::{one_line, tail};

/// A read of `/proc` can hang with its process, and must not hold up a stop.
const LONGEST_INSPECTION: Duration = Duration::from_secs(2);

const LINE_CHARS: usize = 500;
const NAME_CHARS: usize = 100;
const OUTPUT_BYTES: usize = 2000;
const MOST_PROCESSES: usize = 32;

impl Watch<'_> {
    /// Empty if the worker cannot say in time, or the run is cancelled meanwhile.
    pub(super) async fn inspect(&mut self) -> Inspection {
        let (calls, quiet_for) = self.watchdog.what_to_inspect(self.started.elapsed());
        let inspection =
            panics::catch_async(async { self.worker.inspect(&calls, quiet_for).await });
        tokio::select! {
            biased;
            () = self.host.asked_to(Urgency::Cancel) => Inspection::default(),
            seen = timeout(LONGEST_INSPECTION, inspection) => {
                seen.ok().and_then(Result::ok).unwrap_or_default()
            }
        }
    }

    pub(super) async fn diagnose(&mut self) -> Diagnosis {
        let inspection = self.inspect().await;
        made_safe(self.watchdog.diagnose(inspection), &Secrets::of(self.adapter, self.task))
    }

    /// Puts the diagnosis in the record. The failure gets only the cause, since it is logged.
    pub(super) async fn explain(&mut self, failure: Failure) -> Failure {
        if !failure.needs_diagnosis() {
            return failure;
        }
        let diagnosis = self.diagnose().await;
        match self.record.diagnosis.insert(diagnosis).cause {
            Cause::Unknown => failure,
            cause => failure.and(format_args!("cause: {cause}")),
        }
    }

    pub(super) fn stop_tools(&mut self, commands: Vec<QuietCommand>, quiet_for: Duration) {
        let secrets = Secrets::of(self.adapter, self.task);
        let ids: Vec<_> = commands.iter().filter_map(|command| command.stop_id).collect();
        let diagnose = |command| made_safe(self.watchdog.diagnose_command(command), &secrets);
        let stopped: Vec<_> = commands.into_iter().map(diagnose).collect();
        for diagnosis in &stopped {
            self.host.publish(&RunEvent::ToolStopped(Box::new(diagnosis.clone())));
        }
        // The message goes first, so that the model reads it with the calls' results. After a
        // result, the calls are a subagent's, and a message would begin another turn.
        if self.watchdog.current_wait().wait != Wait::Background {
            self.tell(Control::Nudge(notice_of_stop(&stopped, quiet_for)));
        }
        let grace = self.watchdog.grace_period();
        for (id, diagnosis) in ids.into_iter().zip(&stopped) {
            let notice = notice_of_stop(std::slice::from_ref(diagnosis), quiet_for);
            self.worker.control(Control::StopCommand { id, notice, grace });
        }
        self.record.stopped_tools.extend(stopped);
    }
}

/// Within the limits, and with these credentials concealed.
pub(crate) fn made_safe(diagnosis: Diagnosis, secrets: &Secrets) -> Diagnosis {
    let Diagnosis { cause, summary, call, last_output, processes } = diagnosis;
    let line = |text: &str, chars| one_line(&secrets.conceal(text), chars);
    let end = |output: String| tail(&secrets.conceal(&output), OUTPUT_BYTES).to_owned();
    let process = |WaitingProcess { pid, name, waits_for }| {
        WaitingProcess::new(pid, line(&name, NAME_CHARS), line(&waits_for, LINE_CHARS))
    };
    Diagnosis {
        cause,
        summary: line(&summary, LINE_CHARS),
        call: call.map(|call| line(&call, LINE_CHARS)),
        last_output: last_output.map(end),
        processes: processes.into_iter().take(MOST_PROCESSES).map(process).collect(),
    }
}
