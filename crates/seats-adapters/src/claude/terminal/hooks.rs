//! Hooks that exist for one run, given by a flag and kept in a private folder.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::file::read_up_to;
use crate::codec::Output;
use crate::containment::is_shortage;
use crate::json;
use crate::tmux::client::quote;
use crate::tmux::tail::Tail;

const EVENTS: [&str; 12] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "Stop",
    "StopFailure",
];

const LARGEST_INPUT: u64 = 16 << 20;

/// A person may take any time, and claude's default is ten minutes.
const TIMEOUT_SECONDS: u32 = 14 * 24 * 60 * 60;

/// Hooks run at once, so each writes a file of its own, and then one short line to keep the order.
/// It never exits 2, which claude would take for a veto. One that waits for an answer blocks on a
/// FIFO, and polls only if it could not make one.
const SCRIPT: &str = r#"cd "${0%/*}" && file=$(mktemp hook.XXXXXXXX) && cat >"$file" || exit 0
[ "$1" = PermissionRequest ] && mkfifo "$file.wake" && command exec 3<>"$file.wake"
echo "$file" >>order
[ "$1" = PermissionRequest ] || exit 0
until [ -e "$file.answer" ] || [ ! -e order ]; do
    { [ -p "$file.wake" ] && read -r _ <&3; } || sleep 0.2
done
cat "$file.answer" && rm -f "$file.answer" "$file.wake"
exit 0
"#;

pub(super) struct Hooks {
    folder: PathBuf,
    order: Tail,
}

#[derive(Deserialize)]
pub(super) struct Hook {
    /// Names this call of the hook, for [`Hooks::answer`].
    #[serde(skip)]
    pub(super) id: String,
    pub(super) hook_event_name: String,
    pub(super) session_id: Option<String>,
    pub(super) transcript_path: Option<PathBuf>,
    pub(super) agent_id: Option<String>,
    pub(super) prompt: Option<String>,
    pub(super) tool_use_id: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) tool_input: Option<Box<RawValue>>,
    pub(super) tool_response: Option<Box<RawValue>>,
    pub(super) error: Option<String>,
    pub(super) last_assistant_message: Option<String>,
    pub(super) background_tasks: Option<Vec<BackgroundTask>>,
}

#[derive(Deserialize)]
pub(super) struct BackgroundTask {
    pub(super) id: String,
}

impl Hooks {
    /// Writes the script, and the settings that name it beside any others.
    pub(super) fn install(folder: &Path, settings: Option<Value>) -> io::Result<Self> {
        let script = folder.join("hook.sh");
        fs::write(&script, SCRIPT)?;
        let entry = |event: &str| {
            let command = format!("sh {} {event}", quote(&script));
            let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
            (event.to_owned(), json!([{"hooks": [hook]}]))
        };
        let hooks: Map<_, _> = EVENTS.into_iter().map(entry).collect();
        let this =
            Self { folder: folder.to_owned(), order: Tail::from_start(folder.join("order")) };
        let mut settings = settings.unwrap_or_default();
        settings["hooks"] = hooks.into();
        fs::write(this.settings(), settings.to_string())?;
        Ok(this)
    }

    pub(super) fn settings(&self) -> PathBuf {
        self.folder.join("settings.json")
    }

    pub(super) fn have_fired(&self) -> bool {
        self.order.has_more()
    }

    /// The hooks that have fired since the last call.
    pub(super) fn take(&mut self, out: &mut Output) -> Vec<Hook> {
        let read = |id: String| {
            let path = self.folder.join(Path::new(&id).file_name()?);
            let input = read_up_to(&path, LARGEST_INPUT);
            fs::remove_file(path).ok();
            let Some(input) = input.ok()? else {
                out.notice("skipped a hook's input of more than 16 MiB");
                return None;
            };
            Some(Hook { id, ..json::read("hook", &json::replace_lone_surrogates(&input), out)? })
        };
        self.order.lines().into_iter().filter_map(read).collect()
    }

    /// Lets a `PermissionRequest` hook return, with a verdict or with none.
    pub(super) fn answer(&self, id: &str, verdict: Option<Value>) -> io::Result<()> {
        let output = verdict.map_or(json!({}), |verdict| {
            let output = json!({"hookEventName": "PermissionRequest", "decision": verdict});
            json!({"hookSpecificOutput": output})
        });
        let draft = self.folder.join("answer");
        fs::write(&draft, output.to_string())?;
        fs::rename(draft, self.folder.join(format!("{id}.answer")))?;
        wake(&self.folder.join(format!("{id}.wake")))
    }
}

/// A hook that is still waiting may be spared as a daemon, and must then end by itself.
impl Drop for Hooks {
    fn drop(&mut self) {
        fs::remove_file(self.folder.join("order")).ok();
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        for fifo in
            files.map(|file| file.path()).filter(|it| it.extension() == Some("wake".as_ref()))
        {
            wake(&fifo).ok();
        }
    }
}

fn wake(fifo: &Path) -> io::Result<()> {
    match fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(fifo) {
        Ok(mut fifo) => fifo.write_all(b"\n").or(Ok(())),
        Err(error) if is_shortage(&error) => Err(error),
        // The hook polls, or has ended.
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::thread;
    use std::time::Duration;

    use seats_core::Event;

    use super::*;

    fn take(input: &[u8]) -> (Vec<Hook>, Option<Event>) {
        let (folder, mut out) = (tempfile::tempdir().unwrap(), Output::default());
        fs::write(folder.path().join("hook.1"), input).unwrap();
        fs::write(folder.path().join("order"), "hook.1\n").unwrap();
        (Hooks::install(folder.path(), None).unwrap().take(&mut out), out.next_event())
    }

    #[test]
    fn bad_utf8_does_not_cost_the_hook() {
        let (hooks, _) = take(b"{\"hook_event_name\":\"Stop\",\"prompt\":\"\xff\"}");
        assert_eq!(hooks[0].hook_event_name, "Stop");
    }

    #[test]
    fn a_hook_that_waits_for_its_answer_starts_no_process() {
        let (folder, mut out) = (tempfile::tempdir().unwrap(), Output::default());
        let mut hooks = Hooks::install(folder.path(), None).unwrap();
        let counted = r#"sleep() { : >slept; command sleep "$@"; }; . "$0""#;
        let mut hook = Command::new("sh");
        hook.args(["-c", counted]).arg(folder.path().join("hook.sh")).arg("PermissionRequest");
        let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = br#"{"hook_event_name":"PermissionRequest"}"#;
        hook.stdin.take().unwrap().write_all(input).unwrap();
        while !hooks.have_fired() {
            assert_eq!(hook.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(Duration::from_millis(300));

        let id = hooks.take(&mut out).remove(0).id;
        hooks.answer(&id, None).unwrap();
        assert_eq!(hook.wait_with_output().unwrap().stdout, b"{}");
        assert!(!folder.path().join("slept").exists());
    }

    #[test]
    fn a_hook_that_is_never_answered_ends_with_the_run() {
        let folder = tempfile::tempdir().unwrap();
        let hooks = Hooks::install(folder.path(), None).unwrap();
        let mut hook = Command::new("sh");
        hook.arg(folder.path().join("hook.sh")).arg("PermissionRequest");
        let mut hook = hook.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !hooks.have_fired() {
            assert_eq!(hook.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }
        drop(hooks);
        assert!(hook.wait().unwrap().success());
    }

    #[test]
    fn an_input_past_the_limit_is_skipped_with_a_notice() {
        let (hooks, said) = take(&vec![b'x'; (16 << 20) + 1]);
        let is_noted = matches!(said, Some(Event::Notice { text }) if text.contains("16 MiB"));
        assert!(hooks.is_empty() && is_noted);
    }
}
