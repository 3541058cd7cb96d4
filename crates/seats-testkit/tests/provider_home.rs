//! What an `AgentHome` accepts and writes, with no CLI involved.

use std::fs;
use std::io::ErrorKind;

use seats_testkit::{AgentHome, Credential};
use serde_json::json;

const URL: &str = "http://127.0.0.1:1";

#[test]
fn only_loopback_urls_are_accepted() {
    for url in [URL, "http://127.0.0.1:1/", "http://[::1]:1"] {
        assert!(AgentHome::codex(url).is_ok(), "{url}");
    }
    for url in [
        "",
        "https://api.example.invalid",
        "http://192.0.2.1:80",
        "http://127.0.0.1.example.invalid:80",
        "http://127.0.0.1:80@example.invalid",
    ] {
        assert_eq!(AgentHome::claude(url).unwrap_err().kind(), ErrorKind::InvalidInput, "{url}");
    }
}

#[test]
fn a_patch_wins_over_builders_called_after_it() {
    let patch = json!({"model": null, "approval_policy": "never", "x": [{"a.b": "\"\n"}]});
    let home = AgentHome::codex(URL).unwrap().with_config(patch).unwrap();
    let home = home.asking_for_approval().unwrap();

    let config = fs::read_to_string(home.home_dir().join(".codex/config.toml")).unwrap();
    assert!(!config.contains(r#""model" ="#), "{config}");
    assert!(config.contains(r#""approval_policy" = "never""#), "{config}");
    assert!(config.contains(r#""x" = [{ "a.b" = "\"\n" }]"#), "{config}");
    assert_eq!(home.with_config(json!("text")).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_variable_replaces_the_default() {
    let mut env = AgentHome::claude(URL).unwrap().with_env("LANG", "C").env();
    env.retain(|(name, _)| name == "LANG");
    assert_eq!(env, [("LANG".into(), "C".into())]);
}

#[test]
fn dropping_a_home_deletes_it() {
    let home = AgentHome::claude(URL).unwrap();
    let dirs = [home.home_dir().to_owned(), home.work_dir().to_owned()];
    assert!(dirs.iter().all(|dir| dir.is_dir()));
    drop(home);
    assert!(dirs.iter().all(|dir| !dir.exists()));
}

#[test]
fn what_a_cli_does_not_have_is_refused() {
    let (gemini, opencode) =
        (|| AgentHome::gemini(URL).unwrap(), || AgentHome::opencode(URL).unwrap());
    for refused in [
        gemini().sandboxed(),
        gemini().with_credential(Credential::Subscription),
        opencode().sandboxed(),
        opencode().with_hook("Stop", "true"),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn gemini_never_looks_for_a_metadata_server() {
    let plain = || AgentHome::gemini(URL).unwrap();
    for home in [plain(), plain().with_defaults().unwrap()] {
        assert!(home.env().contains(&("METADATA_SERVER_DETECTION".into(), "none".into())));
    }
}
