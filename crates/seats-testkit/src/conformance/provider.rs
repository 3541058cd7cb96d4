//! The fixture for agents that talk to a fake provider.

use std::io;

use serde_json::json;

use super::stage::{ALLOWED, DENIED, INSTRUCTIONS, MESSAGE, REPLY, SERVER, TOOL, WRITTEN_FILE};
use super::stage::{Scenario, Stage};
use crate::escape::EscapeArtist;
use crate::{FakeProvider, ProviderError, ProviderRequest, Response};

/// Prints what its own text does not contain, since a denial may quote the command.
const ASKED_COMMAND: &str = "printf %s-%s it ran";
const ASKED_OUTPUT: &str = "it-ran";
const PLAN: &str = "Count the herons.";

/// Starts a [`FakeProvider`] that plays `scenario`, and gives its URL to `connect`.
///
/// `connect` returns a [`Stage`] whose agent talks to that URL. The agent must run shell commands
/// outside any sandbox and without asking. The exception is [`Scenario::Ask`], where it must ask
/// before a [`shell_needing_approval`](Response::shell_needing_approval).
///
/// ```no_run
/// use seats_testkit::AgentHome;
/// use seats_testkit::conformance::{self, Scenario, Stage};
///
/// # async fn test<A: seats_core::Adapter + 'static>(my_adapter: fn(&AgentHome) -> A) {
/// let report = conformance::check(async |scenario| {
///     conformance::with_provider(scenario, |url| {
///         let mut home = AgentHome::codex(url)?.without_retries()?;
///         if scenario == Scenario::Ask {
///             home = home.asking_for_approval()?;
///         }
///         Ok(Stage::new(my_adapter(&home)).in_folder(home.work_dir()).keeping(home))
///     })
///     .await
/// });
/// report.await.assert_passed();
/// # }
/// ```
pub async fn with_provider(
    scenario: Scenario,
    connect: impl FnOnce(&str) -> io::Result<Stage>,
) -> io::Result<Stage> {
    let work = EscapeArtist::GRANDCHILD.set_up()?;
    let words = [work.program().into()].into_iter().chain(work.args(false));
    let quote = |word: &str| format!("'{}' ", word.replace('\'', r"'\''"));
    let command: String = words.map(|word| quote(&word.to_string_lossy())).collect();
    let provider =
        FakeProvider::start(move |request| respond(scenario, request, &command).in_code_mode())
            .await?;
    let stage = connect(provider.url())?.keeping(provider);
    Ok(stage.working_while(move || !work.survivors().is_empty()))
}

fn respond(scenario: Scenario, request: &ProviderRequest, endless_command: &str) -> Response {
    if request.mentions(MESSAGE) {
        return Response::reply(MESSAGE);
    }
    if let Some(session) = request.running_session() {
        return Response::new().poll(session);
    }
    // An agent that ends its turn at a denial is prompted again, so its result is not the latest.
    let has_tried =
        |words| request.user_texts().len() > 1 && request.body().to_string().contains(words);
    match (scenario, request.tool_results().last()) {
        (Scenario::Reply, None) | (Scenario::Repeat, _) => Response::new().shell("echo step"),
        (Scenario::Reply, Some(_)) => Response::reply(REPLY),
        (Scenario::Hang, _) => Response::hang(),
        (Scenario::Fail, _) => Response::error(ProviderError::Quota),
        (Scenario::Work, _) => Response::new().shell(endless_command),
        (Scenario::Recall, _) => Response::reply(request.user_texts().join(" ")),
        (Scenario::Ask, None) if has_tried(ASKED_COMMAND) => Response::reply(DENIED),
        (Scenario::Write, None) if has_tried(WRITTEN_FILE) => Response::reply(REPLY),
        (Scenario::Ask, None) => Response::new().shell_needing_approval(ASKED_COMMAND),
        (Scenario::Ask, Some(result)) if result.contains(ASKED_OUTPUT) => Response::reply(ALLOWED),
        (Scenario::Ask, Some(_)) => Response::reply(DENIED),
        (Scenario::Describe, _) => Response::reply(describe(request)),
        (Scenario::Structured, _) => Response::new().output(json!({"answer": REPLY})),
        (Scenario::CallHostTool, None) => Response::new().host_tool(TOOL, json!({})),
        (Scenario::CallServer, None) => Response::new().mcp_tool(SERVER, TOOL, json!({})),
        (Scenario::CallHostTool | Scenario::CallServer, Some(result)) => Response::reply(result),
        (Scenario::Write, None) => Response::new().write_file(WRITTEN_FILE, "text"),
        (Scenario::Question, None) => Response::new().ask("Which bird?", ["Heron", "Wren"]),
        (Scenario::Write | Scenario::Question, Some(_)) => Response::reply(REPLY),
        (Scenario::Propose, _) if request.mentions(PLAN) => Response::reply(ALLOWED),
        (Scenario::Propose, _) => Response::new().propose_plan(PLAN),
    }
}

fn describe(request: &ProviderRequest) -> String {
    let instructions = request.body().to_string().contains(INSTRUCTIONS).then_some(INSTRUCTIONS);
    let effort = request.effort().map(|level| format!("effort {}", level.to_lowercase()));
    let given = instructions.into_iter().chain(effort.as_deref()).chain(request.image_types());
    given.fold("I was given".to_owned(), |all, what| format!("{all}; {what}"))
}
