//! Requests that the grant names, that it does not, and that the host decides.

use std::sync::mpsc;

use seats_core::{Decision, Grant, Request};
use seats_testkit::{AgentHome, Response};
use serde_json::json;

use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_on!([codex, claude]: a_command, a_file_write, an_mcp_tool, the_hosts_approver);
test_on!([codex, claude]: configuration_needs_a_rule_that_names_it);
test_on!([codex]: a_command_in_another_shell);

async fn asking(cli: Cli, calls: Response) -> Rig {
    Rig::calling(cli, calls).await.with_home(AgentHome::asking_for_approval)
}

/// Runs under a rule that just misses, and then under one that names the request.
async fn denied_then_granted(rig: &Rig, [miss, hit]: [&str; 2], happened: impl Fn() -> bool) {
    for (rule, is_granted) in [(miss, false), (hit, true)] {
        let ran = rig.run_task(rig.task(PROMPT).with_grant(Grant::new([rule]).unwrap())).await;
        ran.assert_reply(DONE);
        assert_eq!(happened(), is_granted, "under `{rule}`: {ran:#?}");
        assert_eq!(ran.record.denied.len(), usize::from(!is_granted), "under `{rule}`: {ran:#?}");
        assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
    }
}

async fn a_command(cli: Cli) {
    let rig = asking(cli, Response::new().shell_needing_approval("touch made")).await;
    denied_then_granted(&rig, ["touch other", "touch made"], || rig.path("made").exists()).await;
}

async fn a_file_write(cli: Cli) {
    let rig = asking(cli, Response::new().write_file("../home/notes.txt", "text\n")).await;
    let file = rig.home.home_dir().join("notes.txt");
    let rule = format!("write:{}", file.display());
    denied_then_granted(&rig, ["write:**", &rule], || file.exists()).await;
}

async fn configuration_needs_a_rule_that_names_it(cli: Cli) {
    let file = "src/.claude/settings.local.json";
    let rig = asking(cli, Response::new().write_file(file, "{}\n")).await;
    let read_only = json!({"sandbox_mode": "read-only"});
    let rig =
        if cli == Cli::Codex { rig.with_home(|home| home.with_config(read_only)) } else { rig };
    std::fs::create_dir_all(rig.path("src/.claude")).unwrap();
    let rules = ["write:src/**", "write:src/.claude/*.json"];
    denied_then_granted(&rig, rules, || rig.path(file).exists()).await;
}

async fn a_command_in_another_shell(cli: Cli) {
    for (shell, login) in [("bash", false), ("zsh", true), ("sh", true)] {
        let call = json!({
            "cmd": "touch made", "shell": shell, "login": login,
            "sandbox_permissions": "require_escalated", "justification": "It writes.",
        });
        let rig = asking(cli, Response::new().tool("exec_command", call)).await;
        denied_then_granted(&rig, ["touch other", "touch made"], || rig.path("made").exists())
            .await;
    }
}

async fn an_mcp_tool(cli: Cli) {
    let ask_first = match cli {
        Cli::Claude => json!({"permissions": {"allow": []}}),
        _ => json!({"mcp_servers": {"tiny": {"default_tools_approval_mode": "prompt"}}}),
    };
    let rig = asking(cli, mcp::call()).await;
    let rig = rig.with_home(|home| mcp::install(home)?.with_config(ask_first));
    let rules = ["tool:mcp__tiny__other", &format!("tool:{}", mcp::TOOL)];
    denied_then_granted(&rig, rules, || rig.last_request().mentions(mcp::GREETING)).await;
}

async fn the_hosts_approver(cli: Cli) {
    let files = ["granted", "allowed", "refused"];
    let touch = |calls: Response, file| calls.shell_needing_approval(format!("touch {file}"));
    let rig = asking(cli, files.into_iter().fold(Response::new(), touch)).await;
    let task = rig.task(PROMPT).with_grant(Grant::new(["touch granted"]).unwrap());
    let (tell, asked) = mpsc::channel();
    let run = rig.prepare(task).approver(move |approval| {
        let is_fine = approval.request.to_string().contains("allowed");
        tell.send(approval.request).unwrap();
        async move { if is_fine { Decision::Allow } else { Decision::Deny } }
    });

    Ran::of(run).await.assert_reply(DONE);
    assert_eq!(files.map(|file| rig.path(file).exists()), [true, true, false]);
    let asked: Vec<_> = asked.try_iter().collect();
    assert!(matches!(asked[..], [Request::Command { .. }, Request::Command { .. }]), "{asked:?}");
}
