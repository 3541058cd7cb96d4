//! Made-up credentials, in the forms in which the CLIs store them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::AgentHome;

const ACCOUNT: &str = "00000000-0000-4000-8000-000000000001";
const EMAIL: &str = "test@example.invalid";

/// A time that no test reaches, so that no token is due for a refresh. In both forms.
const EXPIRY_SECONDS: u64 = 4_102_444_800;
const EXPIRY_DATE: &str = "2100-01-01T00:00:00Z";

/// How the CLI in an [`AgentHome`] is signed in. No real provider accepts any of these.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Credential {
    /// A stored ChatGPT Plus or Claude Max sign-in.
    Subscription,
    /// [`AgentHome::API_KEY`], stored as the CLI's login command would store it.
    StoredKey,
    /// [`AgentHome::API_KEY`] in `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.
    KeyVariable,
    /// No credential.
    SignedOut,
}

/// The content of `codex`'s `auth.json`, if it has one.
pub(super) fn codex_auth(credential: &Credential) -> Option<Value> {
    match credential {
        Credential::Subscription => {
            let token = chatgpt_token();
            Some(json!({
                "auth_mode": "chatgpt",
                "last_refresh": EXPIRY_DATE,
                "tokens": {
                    "account_id": ACCOUNT,
                    "id_token": token,
                    "access_token": token,
                    "refresh_token": "dummy-refresh-token",
                },
            }))
        }
        Credential::StoredKey => {
            Some(json!({"auth_mode": "apikey", "OPENAI_API_KEY": AgentHome::API_KEY}))
        }
        Credential::KeyVariable | Credential::SignedOut => None,
    }
}

/// A JWT with no real signature. `codex` reads the claims and leaves the checking to its server.
fn chatgpt_token() -> String {
    let claims = json!({
        "email": EMAIL,
        "exp": EXPIRY_SECONDS,
        "https://api.openai.com/auth": {
            "chatgpt_account_id": ACCOUNT,
            "chatgpt_user_id": "dummy-user",
            "chatgpt_plan_type": "plus",
        },
    });
    let parts = [r#"{"alg":"none"}"#, &claims.to_string(), "dummy"];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

/// The content of `claude`'s `.credentials.json`.
pub(super) fn claude_tokens() -> Value {
    json!({"claudeAiOauth": {
        "accessToken": "dummy-access-token",
        "refreshToken": "dummy-refresh-token",
        "expiresAt": EXPIRY_SECONDS * 1000,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }})
}

pub(super) fn claude_account() -> Value {
    json!({"accountUuid": ACCOUNT, "organizationUuid": ACCOUNT, "emailAddress": EMAIL})
}
