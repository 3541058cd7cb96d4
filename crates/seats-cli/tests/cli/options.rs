//! A task's options and a launcher as arguments, and the files that they name.

use std::fs;

use crate::account::Rig;
use crate::harness::*;

#[tokio::test]
async fn a_wrong_option_or_file_exits_2_and_names_the_cause() {
    const SECRET: &str = "sk-0123456789";
    let rig = Rig::new();
    let server = |entry: &str| format!(r#"{{"mcpServers": {{"docs": {{{entry}}}}}}}"#).into_bytes();
    for (name, bytes) in [
        ("empty", b" \r\n".to_vec()),
        ("utf16", b"\xff\xfe{\0}\0".to_vec()),
        ("list", b"[]".to_vec()),
        ("comma", b"{\n\"a\": 1,}".to_vec()),
        ("comment", b"// A note.\n{}".to_vec()),
        ("bare", b"{}".to_vec()),
        ("mistyped", server(&format!(r#""url": "u", "headers": "{SECRET}""#))),
        ("foreign", server(&format!(r#""command": "c", "token": "{SECRET}""#))),
        ("unset", server(r#""command": "${NO_SUCH_VARIABLE}""#)),
    ] {
        fs::write(rig.path(name), bytes).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(rig.path("fifo")).status().unwrap().success());
    for (words, cause) in [
        ("--schema missing", "--schema cannot use `missing`: it cannot be read: No such file"),
        ("--schema .", "Is a directory"),
        ("--schema empty", "it is empty"),
        ("--schema utf16", "it is UTF-16"),
        ("--schema list", "must hold a JSON object"),
        ("--schema comma", "trailing comma at line 2"),
        ("--schema comment", "remove comments"),
        ("--schema /dev/zero", "larger than 4 MiB"),
        ("--schema fifo", "it is a pipe, and nothing was written"),
        ("--image fifo", "it is a pipe, and nothing was written"),
        ("--image bare", "not a PNG"),
        ("--mcp bare", "needs the key `mcpServers`"),
        ("--mcp mistyped", "in the server `docs`, `headers` must be an object of strings"),
        ("--mcp foreign", "`token` is not a key"),
        ("--mcp unset", "the variable `NO_SUCH_VARIABLE` is not set"),
        ("--effort hard", "expected one of `minimal`"),
        ("--instructions=", "--instructions is empty"),
        ("--instructions --json", "give the text before the next option"),
        ("--fork", "--fork needs a conversation to resume"),
        ("--via=", "name a launcher"),
        ("--via='env", "has an open quote"),
        ("--via npx --fallback codex", "--fallback cannot share a launcher"),
        ("--via dlx --bin @scope/cli --fallback codex", "--fallback cannot share a launcher"),
        ("--transcript missing/file", "--transcript cannot use `missing/file`"),
        ("--raw", "--raw has no effect without"),
        ("--events --json", "--json has no effect with --events"),
    ] {
        let mut seats = rig.at(seats(&format!("run claude hi {words}")));
        seats.env("PATH", "/nowhere");
        let ended = finish(seats).await;
        assert!(ended.code == 2 && ended.stderr.contains(cause), "{words}: {ended:?}");
        assert!(ended.stdout.is_empty() && !ended.stderr.contains(SECRET), "{ended:?}");
    }
    for (words, cause) in [
        ("run command --ask -- true", "--ask has no effect on a plain command"),
        ("run codex hi --ask --exec", "--ask has no effect with --exec"),
        ("pair codex hi --observer claude --events", "only for `seats run`"),
        ("supervise policy.toml codex --access full", "--access is not for a supervising agent"),
        ("supervise policy.toml codex --schema bare", "--schema is not for a supervising agent"),
    ] {
        let ended = finish(rig.at(seats(words))).await;
        assert!(ended.code == 2 && ended.stderr.contains(cause), "{words}: {ended:?}");
    }
}

#[tokio::test]
async fn an_option_that_the_agent_lacks_is_unsupported_and_starts_nothing() {
    let rig = Rig::new();
    fs::write(rig.path("schema"), "\u{feff}{\r\n}\r\n").unwrap();
    fs::write(rig.path("image"), "GIF89a").unwrap();
    fs::write(rig.path("mcp"), r#"{"mcpServers": {"docs": {"command": "docs"}}}"#).unwrap();
    for (words, what) in [
        ("--instructions short", "instructions"),
        ("--effort low", "effort"),
        ("--schema schema", "schema"),
        ("--schema /dev/stdin", "schema"),
        ("--image image", "images"),
        ("--mcp mcp", "MCP servers"),
        ("--access read-only", "access"),
        ("--plan", "plan"),
    ] {
        let ended = feed(rig.at(shell(&format!("--json {words}"), "touch started")), "{}").await;
        assert!(ended.code == 21 && ended.last_words().contains(what), "{words}: {ended:?}");
        assert_eq!(ended.record()["attempts"], 0);
    }
    assert!(!rig.path("started").exists());
}

#[tokio::test]
async fn a_launcher_gets_its_words_and_holds_through_a_hand_off() {
    let via = r#"--via=env 'WHERE=in $a box'"#;
    let mut plain = seats("run command --json --remote");
    plain.args([via, "--", "printenv", "WHERE"]);
    let record = finish(plain).await.record();
    assert_eq!((&record["reply"], &record["containment"]), (&"in $a box\n".into(), &"none".into()));

    let rig = Rig::new();
    std::os::unix::fs::symlink(CLAUDE, rig.path("claude")).unwrap();
    let quota = r#"echo '{"type":"result","is_error":true,"api_error_status":402}'"#;
    let script = format!(r#"if [ -e once ]; then reply "$WHERE"; else touch once; {quota}; fi"#);
    let mut handed_off = rig.at(claude("hi --fallback claude", &script));
    handed_off.arg(via).env("PATH", format!("{}:{}", rig.path("").display(), env!("PATH")));
    let ended = finish(handed_off).await;
    assert!(ended.stdout == "in $a box\n" && ended.stderr.contains("handing off"), "{ended:?}");
}
