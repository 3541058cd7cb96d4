//! What each name on claude's wire means to seats.
//!
//! Every name is listed, and `None` is a name that nobody has decided on. The names come from the
//! Agent SDK's `sdk.d.ts`, with which a test compares them, and from what the CLI prints besides.

use seats_core::FailureKind;

/// The `type` of a line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum LineType {
    System,
    Assistant,
    User,
    Stream,
    Result,
    Request,
    RequestWithdrawn,
    Response,
    /// A message that was sent to claude is queued, taken up or done with.
    Lifecycle,
    RateLimit,
    /// A copy of the entries just added to the transcript.
    Transcript,
    /// Worth passing on, but no sign of work.
    Notice,
}

pub(super) fn line_type(name: &str) -> Option<LineType> {
    Some(match name {
        "system" => LineType::System,
        "assistant" => LineType::Assistant,
        "user" => LineType::User,
        "stream_event" => LineType::Stream,
        "result" => LineType::Result,
        "control_request" => LineType::Request,
        "control_cancel_request" => LineType::RequestWithdrawn,
        "control_response" => LineType::Response,
        "command_lifecycle" => LineType::Lifecycle,
        "rate_limit_event" => LineType::RateLimit,
        "transcript_mirror" => LineType::Transcript,
        // Heartbeats, which go on through a hang.
        "keep_alive" | "tool_progress" => LineType::Notice,
        // It does not say how a goal ended. The transcript does.
        "active_goal" => LineType::Notice,
        "auth_status" | "autocompact_state" | "conversation_reset" | "prompt_suggestion"
        | "tool_use_summary" => LineType::Notice,
        _ => return None,
    })
}

/// The `subtype` of a `system` line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SystemType {
    TurnStarted,
    Status,
    Compacted,
    Retry,
    Reasoning,
    HookStarted,
    HookOutput,
    HookEnded,
    PluginInstall,
    TaskStarted,
    TaskProgress,
    TaskEnded,
    TaskList,
    Denied,
    /// A notice that another model has taken over.
    ModelChanged,
    /// A notice, which may say that a hook has stopped the turn.
    Banner,
    /// Worth passing on, but no sign of work.
    Notice,
    /// Another line says the same.
    Redundant,
}

pub(super) fn system_type(name: &str) -> Option<SystemType> {
    Some(match name {
        "init" => SystemType::TurnStarted,
        "status" => SystemType::Status,
        "compact_boundary" => SystemType::Compacted,
        "api_retry" => SystemType::Retry,
        "thinking_tokens" => SystemType::Reasoning,
        "hook_started" => SystemType::HookStarted,
        "hook_progress" => SystemType::HookOutput,
        "hook_response" => SystemType::HookEnded,
        "plugin_install" => SystemType::PluginInstall,
        "task_started" => SystemType::TaskStarted,
        "task_progress" => SystemType::TaskProgress,
        "task_notification" => SystemType::TaskEnded,
        "background_tasks_changed" => SystemType::TaskList,
        "permission_denied" => SystemType::Denied,
        "informational" => SystemType::Banner,
        "model_consent_fallback" | "model_fallback" | "model_refusal_fallback" => {
            SystemType::ModelChanged
        }
        "task_updated" => SystemType::Redundant,
        // The result tells how these turned out.
        "api_error"
        | "local_command_output"
        | "model_refusal_no_fallback"
        | "permission_retry"
        | "turn_preempted"
        | "worker_shutting_down" => SystemType::Notice,
        // Something could not be saved or loaded, and the turn goes on.
        "file_attachments_missing"
        | "instruction_size_warning"
        | "mirror_error"
        | "session_writes_lost" => SystemType::Notice,
        // For a host that draws an interface.
        "agents_killed"
        | "away_summary"
        | "code_change_published"
        | "commands_changed"
        | "control_request_progress"
        | "dev_intent"
        | "elicitation_complete"
        | "feedback_draft_queued"
        | "file_snapshot"
        | "files_persisted"
        | "memory_recall"
        | "memory_saved"
        | "notification"
        | "peer_message_hold"
        | "per_turn_effort_changed"
        | "post_turn_summary"
        | "scheduled_task_fire"
        | "session_metadata"
        | "session_state_changed"
        | "session_title_changed"
        | "stop_hook_summary"
        | "task_summary"
        | "turn_duration"
        | "ui_invalidate"
        | "vcs_state_changed" => SystemType::Notice,
        _ => return None,
    })
}

/// The `subtype` of a `control_request` from claude.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum RequestType {
    Approval,
    /// An MCP server's question.
    Question,
    /// A message for the MCP server that has the host's tools.
    HostTools,
    /// It is answered with an error.
    Unsupported,
}

pub(super) fn request_type(name: &str) -> Option<RequestType> {
    Some(match name {
        "can_use_tool" => RequestType::Approval,
        "elicitation" => RequestType::Question,
        "mcp_message" => RequestType::HostTools,
        // Only for a host that has asked for them.
        "hook_callback" | "request_user_dialog" => RequestType::Unsupported,
        // A host sends these, and claude answers.
        "apply_flag_settings"
        | "background_tasks"
        | "cancel_async_message"
        | "file_suggestions"
        | "get_binary_version"
        | "get_context_usage"
        | "get_hooks_listing"
        | "get_session_cost"
        | "get_settings"
        | "get_task_output"
        | "get_usage"
        | "initialize"
        | "interrupt"
        | "list_models"
        | "list_permission_rules"
        | "mcp_call"
        | "mcp_read_resource"
        | "mcp_reconnect"
        | "mcp_set_servers"
        | "mcp_status"
        | "mcp_toggle"
        | "read_file"
        | "register_repo_root"
        | "reload_output_styles"
        | "reload_plugins"
        | "reload_skills"
        | "rename_session"
        | "rewind_files"
        | "seed_read_state"
        | "set_color"
        | "set_has_subscribers"
        | "set_max_thinking_tokens"
        | "set_model"
        | "set_permission_mode"
        | "stop_task"
        | "update_settings" => RequestType::Unsupported,
        _ => return None,
    })
}

/// The `type` of an event of the provider's stream.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum StreamType {
    Delta,
    Ping,
    Began,
    /// It has the response's usage.
    Ending,
    Ended,
    /// Another line says the same.
    Redundant,
}

pub(super) fn stream_type(name: &str) -> Option<StreamType> {
    Some(match name {
        "content_block_delta" => StreamType::Delta,
        "ping" => StreamType::Ping,
        "message_start" => StreamType::Began,
        "message_delta" => StreamType::Ending,
        "message_stop" => StreamType::Ended,
        "content_block_start" | "content_block_stop" | "error" => StreamType::Redundant,
        _ => return None,
    })
}

/// The `type` of a block of a message.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum BlockType {
    Text,
    Call,
    CallResult,
    /// It is progress if the model wrote it.
    Other,
}

pub(super) fn block_type(name: &str) -> Option<BlockType> {
    Some(match name {
        "text" => BlockType::Text,
        "tool_use" => BlockType::Call,
        "tool_result" => BlockType::CallResult,
        "compaction" | "fallback" | "redacted_thinking" | "thinking" => BlockType::Other,
        // The provider runs these tools itself, within one response.
        "advisor_tool_result"
        | "bash_code_execution_tool_result"
        | "code_execution_tool_result"
        | "mcp_tool_listing"
        | "mcp_tool_result"
        | "mcp_tool_use"
        | "server_tool_use"
        | "text_editor_code_execution_tool_result"
        | "tool_search_tool_result"
        | "web_fetch_tool_result"
        | "web_search_tool_result" => BlockType::Other,
        "container_upload" | "document" | "image" | "search_result" | "tool_addition"
        | "tool_reference" | "tool_removal" => BlockType::Other,
        _ => return None,
    })
}

/// What a result's `subtype` or `terminal_reason` says of the turn.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// A success, unless something else says otherwise.
    Completed,
    Interrupted,
    /// A request failed, and its error names the failure.
    ProviderError,
    /// A failure that only other fields can name.
    Error,
    Failed(FailureKind),
}

pub(super) fn result_subtype(name: &str) -> Option<Ending> {
    Some(match name {
        "success" => Ending::Completed,
        "error_during_execution" => Ending::Error,
        "error_max_turns" | "error_max_budget_usd" => Ending::Failed(FailureKind::Budget),
        "error_max_structured_output_retries" => Ending::Failed(FailureKind::BadOutput),
        _ => return None,
    })
}

pub(super) fn terminal_reason(name: &str) -> Option<Ending> {
    Some(Ending::Failed(match name {
        "completed" => return Some(Ending::Completed),
        "aborted_streaming" | "aborted_tools" => return Some(Ending::Interrupted),
        "api_error" | "model_error" => return Some(Ending::ProviderError),
        "hook_stopped" | "stop_hook_prevented" | "tool_deferred" => FailureKind::Blocked,
        "budget_exhausted" | "max_turns" => FailureKind::Budget,
        // The context is full, or fills again as soon as it is compacted.
        "blocking_limit" | "prompt_too_long" | "rapid_refill_breaker" => FailureKind::MaxTokens,
        "five_hour_line_reached" => FailureKind::Quota,
        "image_error" => FailureKind::Rejected,
        // The model has closed the conversation.
        "conversation_ended" => FailureKind::Refusal,
        // claude has already asked again, and the model's output never had the required form.
        "malformed_tool_use_exhausted" => FailureKind::Protocol,
        "structured_output_retry_exhausted" => FailureKind::BadOutput,
        "tool_deferred_unavailable" | "turn_setup_failed" => FailureKind::Setup,
        // The turn was left unfinished, for another process to take up.
        "background_requested" => FailureKind::Exited,
        _ => return None,
    }))
}

/// The `error` of an `assistant` line, a retry notice or a `StopFailure` hook.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ApiError {
    Named(FailureKind),
    /// Only its status or its text can name it.
    Unnamed,
}

pub(super) fn api_error(name: &str) -> Option<ApiError> {
    Some(ApiError::Named(match name {
        "unknown" => return Some(ApiError::Unnamed),
        "account_on_hold"
        | "authentication_failed"
        | "cloud_credential_error"
        | "oauth_org_not_allowed"
        | "verification_required" => FailureKind::NotAuthenticated,
        "billing_error" => FailureKind::Quota,
        "rate_limit" => FailureKind::RateLimited,
        "overloaded" | "server_error" => FailureKind::ProviderUnavailable,
        "max_output_tokens" => FailureKind::MaxTokens,
        "invalid_request" | "model_not_found" => FailureKind::Rejected,
        _ => return None,
    }))
}

/// Whether claude waits for the hooks of an event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum HookEvent {
    /// Unless the hook itself is asynchronous.
    Awaited,
    Detached,
}

pub(super) fn hook_event(name: &str) -> Option<HookEvent> {
    Some(match name {
        "ConfigChange"
        | "Elicitation"
        | "ElicitationResult"
        | "MessageDisplay"
        | "PermissionDenied"
        | "PermissionRequest"
        | "PostCompact"
        | "PostToolBatch"
        | "PostToolUse"
        | "PostToolUseFailure"
        | "PreCompact"
        | "PreModelSwitch"
        | "PreSkillShellCommand"
        | "PreToolUse"
        | "SessionEnd"
        | "SessionStart"
        | "Setup"
        | "Stop"
        | "SubagentStart"
        | "SubagentStop"
        | "TaskCompleted"
        | "TaskCreated"
        | "TeammateIdle"
        | "UserPromptExpansion"
        | "UserPromptSubmit"
        | "WorktreeCreate"
        | "WorktreeRemove" => HookEvent::Awaited,
        "CwdChanged" | "DirectoryAdded" | "FileChanged" | "InstructionsLoaded" | "Interrupt"
        | "Notification" | "PostModelSwitch" | "StopFailure" => HookEvent::Detached,
        _ => return None,
    })
}
