//! What seats makes of each name that codex sends.
//!
//! A name that is not here gives `None`, and is reported as unknown. A test compares these tables
//! with the schema that the pinned codex prints.

use seats_core::{DeltaKind, FailureKind};

/// A notification from app-server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notification {
    TurnStarted,
    TurnCompleted,
    ThreadClosed,
    ItemStarted,
    ItemCompleted,
    RawItem,
    Delta(DeltaKind),
    /// The model has written more of a call.
    CallProgress,
    ToolOutput,
    PollReturned,
    Checklist,
    Rerouted,
    HookStarted,
    HookCompleted,
    /// The provider holds the response back while it checks it.
    SafetyCheck,
    SignInStarted,
    SignInCompleted,
    GoalUpdated,
    GoalCleared,
    ReviewStarted,
    ReviewCompleted,
    ReviewWarning,
    RequestResolved,
    Usage,
    RateLimits,
    Error,
    /// For a person to read.
    Notice,
    /// Says nothing about progress or the ending.
    Ignored,
}

pub(super) fn notification(method: &str) -> Option<Notification> {
    use Notification::*;

    Some(match method {
        "turn/started" => TurnStarted,
        "turn/completed" => TurnCompleted,
        "thread/closed" => ThreadClosed,
        "item/started" => ItemStarted,
        "item/completed" => ItemCompleted,
        "rawResponseItem/completed" => RawItem,
        "item/agentMessage/delta" | "item/plan/delta" => Delta(DeltaKind::Text),
        "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
            Delta(DeltaKind::Reasoning)
        }
        "item/fileChange/patchUpdated" => CallProgress,
        "item/commandExecution/outputDelta"
        | "item/fileChange/outputDelta"
        | "item/mcpToolCall/progress" => ToolOutput,
        "item/commandExecution/terminalInteraction" => PollReturned,
        "turn/plan/updated" => Checklist,
        "model/rerouted" => Rerouted,
        "hook/started" => HookStarted,
        "hook/completed" => HookCompleted,
        "model/safetyBuffering/updated" => SafetyCheck,
        "modelProvider/authRecoveryStarted" => SignInStarted,
        "modelProvider/authRecoveryCompleted" => SignInCompleted,
        "thread/goal/updated" => GoalUpdated,
        "thread/goal/cleared" => GoalCleared,
        "item/autoApprovalReview/started" => ReviewStarted,
        "item/autoApprovalReview/completed" => ReviewCompleted,
        "guardianWarning" => ReviewWarning,
        "serverRequest/resolved" => RequestResolved,
        "thread/tokenUsage/updated" => Usage,
        "account/rateLimits/updated" => RateLimits,
        "error" => Error,

        "warning"
        | "configWarning"
        | "deprecationNotice"
        | "model/verification"
        | "thread/environment/disconnected"
        | "windows/worldWritableWarning" => Notice,

        // An item, a request or the turn's end says the same.
        "thread/started"
        | "thread/status/changed"
        | "thread/compacted"
        | "turn/diff/updated"
        | "turn/moderationMetadata"
        | "item/reasoning/summaryPartAdded"
        | "autoApprovalReview/strictReviewRequired"
        | "rawResponse/completed" => Ignored,

        // What a client lists and shows: threads, projects, accounts and servers.
        "thread/readState/changed"
        | "thread/archived"
        | "thread/unarchived"
        | "thread/deleted"
        | "thread/reverted"
        | "thread/name/updated"
        | "thread/section/changed"
        | "thread/attachment/updated"
        | "thread/prediction/updated"
        | "thread/queue/changed"
        | "thread/project/updated"
        | "thread/settings/updated"
        | "thread/environment/connected"
        | "project/changed"
        | "skills/changed"
        | "app/list/updated"
        | "account/updated"
        | "account/login/completed"
        | "account/gatewayOAuth/changed"
        | "mcpServer/startupStatus/updated"
        | "remoteControl/status/changed" => Ignored,

        // These follow requests that seats never makes.
        "command/exec/outputDelta"
        | "process/outputDelta"
        | "process/exited"
        | "fs/changed"
        | "thread/sample/textDelta"
        | "thread/search/partial"
        | "fuzzyFileSearch/sessionUpdated"
        | "fuzzyFileSearch/sessionCompleted"
        | "externalAgentConfig/import/progress"
        | "externalAgentConfig/import/completed"
        | "mcpServer/oauthLogin/completed"
        | "mcpServer/event/stream/notification"
        | "windowsSandbox/setupCompleted"
        | "thread/realtime/started"
        | "thread/realtime/itemAdded"
        | "thread/realtime/item/started"
        | "thread/realtime/item/transcript/delta"
        | "thread/realtime/item/completed"
        | "thread/realtime/transcript/delta"
        | "thread/realtime/transcript/done"
        | "thread/realtime/outputAudio/delta"
        | "thread/realtime/sdp"
        | "thread/realtime/error"
        | "thread/realtime/closed" => Ignored,

        // Old versions send everything a second time, in their first protocol.
        "sessionConfigured" | "authStatusChange" | "loginChatGptComplete" => Ignored,
        _ if method.starts_with("codex/event/") => Ignored,
        _ => return None,
    })
}

/// A request from app-server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ServerRequest {
    CommandApproval,
    FileApproval,
    PermissionsApproval,
    /// An approval for an MCP tool, or a server's own question.
    Elicitation,
    /// The model's question for the user.
    UserInput,
    HostTool,
    /// Only for a client that offers the service, or speaks the first protocol.
    NotOffered,
}

pub(super) fn server_request(method: &str) -> Option<ServerRequest> {
    use ServerRequest::*;

    Some(match method {
        "item/commandExecution/requestApproval" => CommandApproval,
        "item/fileChange/requestApproval" => FileApproval,
        "item/permissions/requestApproval" => PermissionsApproval,
        "mcpServer/elicitation/request" => Elicitation,
        "item/tool/requestUserInput" => UserInput,
        "item/tool/call" => HostTool,
        "account/chatgptAuthTokens/refresh"
        | "attestation/generate"
        | "currentTime/read"
        | "applyPatchApproval"
        | "execCommandApproval" => NotOffered,
        _ => return None,
    })
}

/// An item of a turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ItemKind {
    Command,
    Patch,
    /// A call that the provider runs, within its response.
    Search,
    Collaboration,
    Compaction,
    Timer,
    OtherCall,
    Message,
    /// Work by the model that is over once it shows.
    Step,
    UserMessage,
    Notice,
    Ignored,
}

/// app-server writes these in camel case, `exec` in snake case, and the rollout with a capital.
pub(super) fn item(kind: &str) -> Option<ItemKind> {
    use ItemKind::*;

    Some(match kind {
        "commandExecution" | "command_execution" | "CommandExecution" => Command,
        "fileChange" | "file_change" | "FileChange" => Patch,
        "webSearch" | "web_search" | "WebSearch" => Search,
        "collabAgentToolCall" | "collab_tool_call" | "CollabAgentToolCall" => Collaboration,
        "contextCompaction" | "ContextCompaction" => Compaction,
        "sleep" | "Sleep" => Timer,
        "mcpToolCall" | "mcp_tool_call" | "McpToolCall" => OtherCall,
        "dynamicToolCall" | "DynamicToolCall" => OtherCall,
        "imageGeneration" | "ImageGeneration" | "Extension" => OtherCall,
        "agentMessage" | "agent_message" | "AgentMessage" | "plan" | "Plan" => Message,
        "reasoning" | "Reasoning" | "imageView" | "ImageView" | "todo_list" => Step,
        "userMessage" | "UserMessage" => UserMessage,
        "error" => Notice,
        // Any item may name a new subagent, so this one needs no meaning of its own.
        "subAgentActivity" | "SubAgentActivity" => Ignored,
        "hookPrompt" | "HookPrompt" | "functionCallOutput" | "FunctionCallOutput" => Ignored,
        "enteredReviewMode" | "EnteredReviewMode" => Ignored,
        "exitedReviewMode" | "ExitedReviewMode" => Ignored,
        _ => return None,
    })
}

/// What a message adds to the reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Nothing,
    Part,
    End,
}

pub(super) fn phase(phase: &str) -> Option<Phase> {
    Some(match phase {
        "commentary" => Phase::Nothing,
        "partial_answer" => Phase::Part,
        "final_answer" => Phase::End,
        _ => return None,
    })
}

/// An error's `codexErrorInfo`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ErrorType {
    Named(FailureKind),
    ByStatusOrMessage,
}

pub(super) fn error_type(name: &str) -> Option<ErrorType> {
    use FailureKind::*;

    Some(ErrorType::Named(match name {
        "contextWindowExceeded" => MaxTokens,
        "sessionBudgetExceeded" => Budget,
        "usageLimitExceeded"
        | "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => Quota,
        "rateLimitExceeded" => RateLimited,
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable" => ProviderUnavailable,
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" => Refusal,
        "tooManyDenials" | "inferenceHookDenied" => Blocked,
        "unauthorized" => NotAuthenticated,
        "modelNotFound" => Rejected,
        "sandboxError" => Setup,
        "httpConnectionFailed"
        | "responseStreamConnectionFailed"
        | "responseStreamDisconnected"
        | "responseTooManyFailedAttempts"
        | "badRequest"
        | "threadRollbackFailed"
        | "activeTurnNotSteerable"
        | "other" => return Some(ErrorType::ByStatusOrMessage),
        _ => return None,
    }))
}

/// The status with which a turn ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TurnStatus {
    Completed,
    Interrupted,
    Failed,
    NotOver,
}

pub(super) fn turn_status(status: &str) -> Option<TurnStatus> {
    Some(match status {
        "completed" => TurnStatus::Completed,
        "interrupted" => TurnStatus::Interrupted,
        "failed" => TurnStatus::Failed,
        "inProgress" => TurnStatus::NotOver,
        _ => return None,
    })
}

/// The status with which a hook ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HookStatus {
    Passed,
    /// The hook broke, and codex carries on.
    Failed,
    /// It refused the thing that it was asked about.
    Blocked,
    /// It asked codex to end the turn.
    Stopped,
}

pub(super) fn hook_status(status: &str) -> Option<HookStatus> {
    Some(match status {
        "running" | "completed" => HookStatus::Passed,
        "failed" => HookStatus::Failed,
        "blocked" => HookStatus::Blocked,
        "stopped" => HookStatus::Stopped,
        _ => return None,
    })
}

/// Whether the automatic reviewer kept an action from going ahead.
pub(super) fn is_denial(review_status: &str) -> Option<bool> {
    match review_status {
        "denied" | "timedOut" => Some(true),
        "approved" | "aborted" | "inProgress" => Some(false),
        _ => None,
    }
}

/// Where a thread's goal stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum GoalStatus {
    /// codex starts another turn whenever one ends.
    Active,
    Complete,
    Paused,
    /// The model gave up, or a turn failed.
    Blocked,
    UsageLimited,
    BudgetLimited,
}

pub(super) fn goal_status(status: &str) -> Option<GoalStatus> {
    Some(match status {
        "active" => GoalStatus::Active,
        "complete" => GoalStatus::Complete,
        "paused" => GoalStatus::Paused,
        "blocked" => GoalStatus::Blocked,
        "usageLimited" => GoalStatus::UsageLimited,
        "budgetLimited" => GoalStatus::BudgetLimited,
        _ => return None,
    })
}

/// A line of `exec --json`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExecLine {
    ThreadStarted,
    TurnStarted,
    ItemUnderway,
    ItemCompleted,
    Error,
    TurnCompleted,
    TurnFailed,
}

pub(super) fn exec_line(kind: &str) -> Option<ExecLine> {
    Some(match kind {
        "thread.started" => ExecLine::ThreadStarted,
        "turn.started" => ExecLine::TurnStarted,
        "item.started" | "item.updated" => ExecLine::ItemUnderway,
        "item.completed" => ExecLine::ItemCompleted,
        "error" => ExecLine::Error,
        "turn.completed" => ExecLine::TurnCompleted,
        "turn.failed" => ExecLine::TurnFailed,
        _ => return None,
    })
}

/// A record of the rollout, or the event that an `event_msg` record holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Record {
    TurnContext,
    ModelItem,
    Event,
    TurnStarted,
    TurnCompleted,
    TurnAborted,
    ItemCompleted,
    /// Older versions record these two in place of items.
    UserMessage,
    AgentMessage,
    /// A response that codex asked for itself, as its reviewer does.
    SideResponse,
    Usage,
    RateLimits,
    /// Only the threads that it names matter.
    Settings,
    Ignored,
}

pub(super) fn record(kind: &str) -> Option<Record> {
    use Record::*;

    Some(match kind {
        "turn_context" => TurnContext,
        "response_item" => ModelItem,
        "event_msg" => Event,
        "task_started" => TurnStarted,
        "task_complete" => TurnCompleted,
        "turn_aborted" => TurnAborted,
        "item_completed" => ItemCompleted,
        "user_message" => UserMessage,
        "agent_message" => AgentMessage,
        "raw_response_completed" => SideResponse,
        "token_usage_record" => Usage,
        "token_count" => RateLimits,
        "session_meta" | "thread_settings_applied" => Settings,

        // What codex needs to resume the thread.
        "compacted"
        | "world_state"
        | "retained_context"
        | "dynamic_tools_updated"
        | "inter_agent_communication"
        | "inter_agent_communication_metadata"
        | "security_risk_score"
        | "realtime_item"
        | "thread_goal_updated"
        | "thread_name_updated"
        | "thread_rolled_back" => Ignored,

        // An item, a call's result or the turn's end says the same.
        "agent_reasoning"
        | "agent_reasoning_raw_content"
        | "context_compacted"
        | "entered_review_mode"
        | "exited_review_mode"
        | "exec_command_end"
        | "patch_apply_end"
        | "mcp_tool_call_end"
        | "web_search_end"
        | "image_generation_end"
        | "view_image_tool_call"
        | "sub_agent_activity"
        | "guardian_assessment"
        | "error" => Ignored,
        _ => return None,
    })
}

/// Why the rollout says that a turn was cut short.
#[cfg(feature = "tmux")]
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Abort {
    /// Whoever did that may say how to go on.
    Interrupted,
    OutOfBudget,
}

#[cfg(feature = "tmux")]
pub(super) fn abort(reason: &str) -> Option<Abort> {
    match reason {
        "interrupted" | "replaced" | "review_ended" => Some(Abort::Interrupted),
        "budget_limited" => Some(Abort::OutOfBudget),
        _ => None,
    }
}
