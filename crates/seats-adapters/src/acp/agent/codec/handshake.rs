//! From the program's start to a conversation that is ready for a prompt.

use seats_core::transcript::{ConversationInfo, Item};
use seats_core::{Attempt, Event, Failure, FailureKind, McpServerSpec, Task};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Awaited, Client};
use crate::acp::agent::{Acp, Preset, failure, gemini, opencode, quirks};
use crate::acp::wire::{
    self, Block, Capabilities, ConfigOption, Implementation, Initialize, Initialized, McpServer,
    NamedValue, OpenSession, PROTOCOL_VERSION, Prompt, RpcError, SessionOpened, SystemPrompt,
};
use crate::codec::Output;
use crate::installation::Version;
use crate::provider::unsupported;

/// A request that the handshake waits on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Initialize,
    Open,
    Mode,
    Model,
    Effort,
    /// Learns what a resumed conversation has cost already.
    EarlierCost,
}

/// What the conversation is to be, and what is known of it. Each setting is taken as it is sent.
#[derive(Default)]
pub(super) struct Handshake {
    task: Task,
    has_answerer: bool,
    mode: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    asks_earlier_cost: bool,
    pub(super) agent: Implementation,
    offered: Capabilities,
    options: Vec<ConfigOption>,
    /// Where agents named their model before there were config options.
    plain_model: Option<String>,
}

impl Handshake {
    pub(super) fn new(agent: &Acp, attempt: &Attempt) -> Self {
        let task = attempt.task.clone();
        let mode = match (agent.preset, task.access()) {
            (Some(Preset::Gemini), Some(access)) => Some(gemini::mode(access).to_owned()),
            (Some(Preset::Opencode), Some(_)) => Some(opencode::new_mode()),
            _ => agent.mode.clone(),
        };
        Self {
            mode,
            // gemini takes its model as a flag.
            model: agent.model.clone().filter(|_| agent.preset != Some(Preset::Gemini)),
            effort: task.effort().map(ToString::to_string),
            has_answerer: attempt.has_answerer,
            task,
            ..Self::default()
        }
    }

    pub(super) fn require(&self, capability: &str, deed: &str) -> Result<(), Failure> {
        let refusal = || unsupported(format!("this agent cannot {deed}"));
        self.offered.offers(capability).then_some(()).ok_or_else(refusal)
    }

    fn can_resume(&self) -> bool {
        ["/loadSession", "/sessionCapabilities/resume"].iter().any(|it| self.offered.offers(it))
    }

    /// The method that opens the conversation.
    fn opening(&self) -> Result<&'static str, Failure> {
        if self.task.conversation_id().is_none() {
            Ok(wire::NEW)
        } else if self.task.forks() {
            self.require("/sessionCapabilities/fork", "fork a conversation").map(|()| wire::FORK)
        } else if self.offered.offers("/sessionCapabilities/resume") {
            Ok(wire::RESUME)
        } else {
            self.require("/loadSession", "resume a conversation").map(|()| wire::LOAD)
        }
    }

    fn mcp_server(&self, name: &str, spec: &McpServerSpec) -> Result<McpServer, Failure> {
        let pairs = |all: &std::collections::BTreeMap<String, String>| {
            all.clone().into_iter().map(|(name, value)| NamedValue { name, value }).collect()
        };
        let name = name.to_owned();
        let Some(url) = spec.url.clone() else {
            let (command, args) = (spec.command.clone().unwrap_or_default(), spec.args.clone());
            return Ok(McpServer::Stdio { name, command, args, env: pairs(&spec.env) });
        };
        let transport = spec.transport.as_deref().unwrap_or("http").to_owned();
        let deed = format!("reach an MCP server over {transport}");
        self.require(&format!("/mcpCapabilities/{transport}"), &deed)?;
        Ok(McpServer::Remote { transport, name, url, headers: pairs(&spec.headers) })
    }

    fn option(&self, category: &str) -> Option<&ConfigOption> {
        self.options.iter().find(|option| option.category.as_deref() == Some(category))
    }

    fn model_in_use(&self) -> Option<String> {
        let chosen = self.option("model").and_then(|option| option.current_value.as_str());
        chosen.map(str::to_owned).or_else(|| self.plain_model.clone())
    }
}

impl Client {
    /// The mode that the conversation will be put in.
    pub(in crate::acp::agent) fn mode(&self) -> Option<&str> {
        self.handshake.mode.as_deref()
    }

    pub(super) fn initialize(&mut self, out: &mut Output) {
        let mut offered = json!({"session": {"notices": {}, "compaction": {}}});
        if self.handshake.has_answerer {
            offered["elicitation"] = json!({"form": {}, "url": {}});
        }
        let params = Initialize {
            protocol_version: PROTOCOL_VERSION,
            client_capabilities: Capabilities(offered),
            client_info: Implementation::seats(),
        };
        self.request(Awaited::Handshake(Step::Initialize), wire::INITIALIZE, params, out);
    }

    pub(super) fn step_answered(
        &mut self,
        step: Step,
        outcome: Result<Value, RpcError>,
        out: &mut Output,
    ) -> Result<(), Failure> {
        let result = match outcome {
            Err(_) if step == Step::EarlierCost => Value::Null,
            outcome => outcome.map_err(|error| self.refused(step, &error))?,
        };
        match step {
            Step::Initialize => return self.open_conversation(read(result)?, out),
            Step::Open => self.opened(result)?,
            Step::Model | Step::Effort => {
                self.handshake.options = read::<SessionOpened>(result)?.config_options;
            }
            Step::Mode | Step::EarlierCost => {}
        }
        self.next_setting(out)
    }

    fn refused(&self, step: Step, error: &RpcError) -> Failure {
        use FailureKind::{Setup, Unsupported};
        let resumes = self.handshake.task.conversation_id().is_some();
        let (deed, kind) = match step {
            Step::Open if resumes => ("resume the conversation", Setup),
            Step::Initialize | Step::Open | Step::EarlierCost => ("begin a conversation", Setup),
            Step::Mode => ("set the mode", Unsupported),
            Step::Model => ("set the model", Setup),
            Step::Effort => ("set the effort", Unsupported),
        };
        let failure = failure::of_handshake(error, deed, kind);
        if (step, self.preset) != (Step::Mode, Some(Preset::Gemini)) {
            return failure;
        }
        Failure::new(failure.kind(), format!("{} ({})", failure.detail(), gemini::TRUST_ADVICE))
    }

    fn open_conversation(&mut self, hello: Initialized, out: &mut Output) -> Result<(), Failure> {
        let Initialized { protocol_version, agent_capabilities, agent_info } = hello;
        if protocol_version != PROTOCOL_VERSION {
            let detail = format!("the agent speaks version {protocol_version} of ACP, and not 1");
            return Err(unsupported(detail));
        }
        match self.preset {
            Some(preset) => {
                preset
                    .releases()
                    .warning(&agent_info.version)
                    .into_iter()
                    .for_each(|it| out.emit(it));
            }
            None => self.calls.quirks = quirks::of(&agent_info.name),
        }
        out.hints.may_be_a_bridge = self.calls.quirks.may_be_a_bridge;
        let handshake = &mut self.handshake;
        // Another version might pass the command on to its model.
        handshake.asks_earlier_cost = self.preset == Some(Preset::Opencode)
            && handshake.task.conversation_id().is_some()
            && Version::named_in(&agent_info.version) == Some(Acp::TESTED_OPENCODE);
        (handshake.offered, handshake.agent) = (agent_capabilities, agent_info);

        let servers = handshake.task.mcp_servers().iter();
        let servers = servers.map(|(name, spec)| handshake.mcp_server(name, spec));
        let takes_system_prompt = handshake.offered.offers("/sessionCapabilities/systemPrompt");
        let instructions = self.prompts.instructions.take_if(|_| takes_system_prompt);
        let params = OpenSession {
            session_id: handshake.task.conversation_id().map(str::to_owned),
            cwd: self.calls.folder.to_string_lossy().into_owned(),
            mcp_servers: servers.collect::<Result<_, _>>()?,
            system_prompt: instructions.map(|text| SystemPrompt {
                mode: "append".to_owned(),
                content: vec![Block::text(text)],
            }),
        };
        let method = handshake.opening()?;
        self.request(Awaited::Handshake(Step::Open), method, params, out);
        Ok(())
    }

    fn opened(&mut self, result: Value) -> Result<(), Failure> {
        let opened = read::<Option<SessionOpened>>(result)?.unwrap_or_default();
        let task = &self.handshake.task;
        let resumed = task.conversation_id().filter(|_| !task.forks()).map(str::to_owned);
        let missing = || Failure::new(FailureKind::Protocol, "the agent named no conversation");
        self.session_id = resumed.or(opened.session_id).ok_or_else(missing)?;
        self.handshake.options = opened.config_options;
        self.handshake.plain_model = opened.models["currentModelId"].as_str().map(str::to_owned);
        Ok(())
    }

    /// Sends the next setting, or the prompt once there is none. The model comes before the effort,
    /// whose levels are the model's.
    fn next_setting(&mut self, out: &mut Output) -> Result<(), Failure> {
        let session_id = self.session_id.clone();
        if let Some(mode) = self.handshake.mode.take() {
            let params = json!({"sessionId": session_id, "modeId": mode});
            self.request(Awaited::Handshake(Step::Mode), wire::SET_MODE, params, out);
        } else if let Some(model) = self.handshake.model.take() {
            let missing = || unsupported("this agent offers no choice of model; try its own flag");
            let id = self.handshake.option("model").ok_or_else(missing)?.id.clone();
            self.set_option(Step::Model, &id, &model, out);
        } else if let Some(effort) = self.handshake.effort.take() {
            let option = self.handshake.option("thought_level");
            let missing =
                || unsupported(format!("this agent or its model has no effort `{effort}`"));
            let id = option.filter(|it| has_value(&it.options, &effort)).ok_or_else(missing)?;
            self.set_option(Step::Effort, &id.id.clone(), &effort, out);
        } else if std::mem::take(&mut self.handshake.asks_earlier_cost) {
            let params = Prompt { session_id, prompt: vec![Block::text(opencode::EMPTY_COMMAND)] };
            self.request(Awaited::Handshake(Step::EarlierCost), wire::PROMPT, params, out);
        } else {
            self.announce_conversation(out);
            self.send_prompt(out);
        }
        Ok(())
    }

    fn set_option(&mut self, step: Step, id: &str, value: &str, out: &mut Output) {
        let params = json!({"sessionId": self.session_id, "configId": id, "value": value});
        self.request(Awaited::Handshake(step), wire::SET_CONFIG_OPTION, params, out);
    }

    /// A retry resumes whatever conversation is named, so one that cannot be resumed is not.
    pub(super) fn announce_conversation(&self, out: &mut Output) {
        if self.handshake.can_resume() {
            let model = self.handshake.model_in_use();
            out.item(Item::Conversation(ConversationInfo::new(&self.session_id, model)));
            out.emit(Event::Conversation { id: self.session_id.clone() });
        }
    }
}

fn read<T: DeserializeOwned>(result: Value) -> Result<T, Failure> {
    serde_json::from_value(result).map_err(|error| {
        Failure::new(FailureKind::Protocol, format!("could not read the agent's answer: {error}"))
    })
}

/// An entry is a value, or a group of them.
fn has_value(entries: &[Value], wanted: &str) -> bool {
    let grouped = entries.iter().filter_map(|entry| entry["options"].as_array()).flatten();
    entries.iter().chain(grouped).any(|entry| entry["value"] == wanted)
}
