//! The real agents, supervised, against a fake provider.

/// Makes a test of each scenario on each CLI, named like `turns::a_reply::claude`.
///
/// A scenario is an `async fn(Cli)`.
macro_rules! test_on {
    (all: $($scenario:ident),+ $(,)?) => {
        test_on!([codex, codex_exec, claude]: $($scenario),+);
    };
    ($clis:tt: $($scenario:ident),+ $(,)?) => {
        $(test_on!(@scenario $scenario $clis);)+
    };
    (@scenario $scenario:ident [$($cli:ident),+]) => {
        mod $scenario {$(
            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn $cli() {
                super::$scenario(test_on!(@cli $cli)).await;
            }
        )+}
    };
    (@cli codex) => { crate::rig::Cli::Codex };
    (@cli codex_exec) => { crate::rig::Cli::CodexExec };
    (@cli claude) => { crate::rig::Cli::Claude };
    (@cli gemini) => { crate::rig::Cli::Gemini };
    (@cli opencode) => { crate::rig::Cli::Opencode };
}

mod acp;
mod approvals;
mod caps;
mod claude;
mod codex;
mod compaction;
mod conformance;
mod environment;
mod evidence;
mod failures;
mod leftovers;
mod literal;
mod loops;
mod mcp;
#[cfg(feature = "mcp")]
mod observers;
mod own_retries;
mod polling;
mod read_only;
mod recovery;
mod rig;
mod session;
mod steering;
mod subagents;
mod turns;
mod versions;
mod waits;
