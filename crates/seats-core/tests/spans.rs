//! What a `tracing` subscriber sees. It has a process to itself, since `tracing` caches globally.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use seats_core::{Event, Failure, FailureKind, Run, StallPolicy, Task, ToolCall, ToolKind, Usage};
use seats_testkit::{Script, Scripted};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Metadata, Subscriber};

#[derive(Default)]
struct Seen {
    /// Each span's name, after those of its ancestors.
    paths: Vec<String>,
    entered: Vec<usize>,
    fields: String,
}

impl Seen {
    fn visitor(&mut self) -> impl FnMut(&Field, &dyn Debug) {
        |field, value| writeln!(self.fields, "{field}={value:?}").unwrap()
    }
}

struct Collector(Arc<Mutex<Seen>>);

impl Subscriber for Collector {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let seen = &mut *self.0.lock().unwrap();
        let parent = seen.entered.last().map_or("", |index| &seen.paths[*index]);
        seen.paths.push(format!("{parent}/{}", span.metadata().name()));
        span.record(&mut seen.visitor());
        Id::from_u64(seen.paths.len() as u64)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut self.0.lock().unwrap().visitor());
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut self.0.lock().unwrap().visitor());
    }

    fn enter(&self, span: &Id) {
        self.0.lock().unwrap().entered.push(span.into_u64() as usize - 1);
    }

    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().entered.pop();
    }
}

#[tokio::test(start_paused = true)]
async fn runs_attempts_and_tools_are_spans_of_names_and_numbers() {
    let seen = Arc::<Mutex<Seen>>::default();
    tracing::subscriber::set_global_default(Collector(Arc::clone(&seen))).unwrap();
    let first = Script::new().events([
        Event::TurnStarted,
        Event::ToolStarted(
            ToolCall::new("1", ToolKind::Command, "make").with_input("private input"),
        ),
        Event::ToolFinished { id: "1".into(), output: "private output".into() },
        Event::Usage(Usage::default().with_tokens(100, 10)),
        Event::Failed(Failure::new(FailureKind::Exited, "private detail")),
    ]);
    let agent = Scripted::new(first).then(Script::new().reply("private reply"));
    let task = Task::new("private prompt").with_env("API_KEY", "private key");
    let run = Run::new(agent, task).policy(StallPolicy::default().retries(1));
    run.supervise().await.into_result().unwrap();

    let Seen { paths, fields, .. } = &*seen.lock().unwrap();
    assert_eq!(paths, &["/run", "/run/attempt", "/run/attempt/tool", "/run/attempt"]);
    for field in [r#"tool.name="make""#, r#"error.type="exited""#, "input_tokens=100"] {
        assert!(fields.contains(field), "{field}: {fields}");
    }
    assert!(!fields.contains("private"), "{fields}");
}
