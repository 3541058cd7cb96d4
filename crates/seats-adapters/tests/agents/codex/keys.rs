//! A key that is only in a variable.

use std::fs;
use std::path::Path;

use seats_adapters::{Codex, SignIn};
use seats_core::{Adapter, FailureKind};
use seats_testkit::{AgentHome, Credential, Response};

use crate::rig::{Cli, DONE, Rig};

test_on!([codex, codex_exec]: is_used_in_place_of_any_sign_in_and_never_stored);
test_on!([codex]: that_codex_ignores_is_no_credential);

const KEY: &str = "sk-only-in-a-variable";

async fn rig(cli: Cli, credential: Credential) -> Rig {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    rig.with_home(|home| home.with_defaults()?.with_credential(credential))
}

fn holds_key(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds_key(&entry.path())),
        Err(_) if path.is_symlink() => false,
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(KEY),
    }
}

async fn is_used_in_place_of_any_sign_in_and_never_stored(cli: Cli) {
    for credential in [Credential::SignedOut, Credential::Subscription] {
        let mut rig = rig(cli, credential).await;
        rig = rig.with_home(|home| Ok(home.with_env("CODEX_API_KEY", KEY)));
        // A snapshot of the shell is codex's own copy of its environment.
        rig.options.args =
            vec!["-c", "cli_auth_credentials_store='file'", "-c", "features.shell_snapshot=false"];
        let stored = || fs::read(rig.home.home_dir().join(".codex/auth.json")).ok();
        let before = stored();

        rig.run().await.assert_reply(DONE);
        assert_eq!(rig.last_request().header("authorization"), Some(&*format!("Bearer {KEY}")));
        assert_eq!(stored(), before);
        assert!(!holds_key(rig.home.home_dir()));
    }
}

async fn that_codex_ignores_is_no_credential(cli: Cli) {
    let rig = rig(cli, Credential::SignedOut).await;
    let with = |name| {
        let codex = Codex::new().bin(rig.home.bin()).env_clear().envs(rig.home.env());
        codex.env(name, AgentHome::API_KEY)
    };

    let ignored = with("OPENAI_API_KEY");
    assert_eq!(ignored.inspect().await.unwrap().sign_in, SignIn::SignedOut);
    let failure = ignored.check_version().await.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::NotAuthenticated);
    assert!(failure.detail().contains("set CODEX_API_KEY"), "{failure}");

    let provider = "model_providers.own={name='own',env_key='OPENAI_API_KEY'}";
    let own = ignored.args(["-c", provider, "-c", "model_provider='own'"]);
    own.check_version().await.unwrap();
    with("CODEX_API_KEY").check_version().await.unwrap();
}
