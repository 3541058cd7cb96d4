//! Puts a launcher's words and a program's together.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path};

/// These take a package where other launchers take a program.
const PACKAGE_RUNNERS: [&str; 3] = ["npx", "bunx", "pnpx"];

/// The launcher, then the program, then its arguments.
pub(crate) fn local_words(via: &[OsString], bin: &OsStr, args: Vec<OsString>) -> Vec<OsString> {
    // The launcher runs in the task's folder, but a relative path starts from the host's.
    let text = bin.to_string_lossy();
    let is_path = !via.is_empty() && text.contains('/') && !text.starts_with('@');
    let absolute = is_path.then(|| path::absolute(bin).ok()).flatten();
    words(via, absolute.as_deref().map_or(bin, Path::as_os_str), args)
}

/// The words that open a shell elsewhere, and the words for that shell to run.
pub(crate) fn remote_words(
    via: &[OsString],
    bin: &OsStr,
    args: Vec<OsString>,
) -> (Vec<OsString>, Vec<OsString>) {
    let (here, there) = via.split_at(via.iter().rposition(is_package_runner).unwrap_or(via.len()));
    (here.iter().cloned().chain(["sh".into()]).collect(), words(there, bin, args))
}

pub(crate) fn is_package_runner(word: impl AsRef<Path>) -> bool {
    let name = word.as_ref().file_name().unwrap_or_default();
    PACKAGE_RUNNERS.iter().any(|runner| name == *runner)
}

/// What the launcher is asked to run.
pub(crate) fn target<'a>(via: &'a [OsString], bin: &'a OsStr) -> &'a OsStr {
    package(via, bin).unwrap_or(bin)
}

fn words(via: &[OsString], bin: &OsStr, args: Vec<OsString>) -> Vec<OsString> {
    let bin = package(via, bin).is_none().then(|| bin.to_owned());
    via.iter().cloned().chain(bin).chain(args).collect()
}

/// The launcher's last word, if that is the program's own package, as in `npx @openai/codex`.
fn package<'a>(via: &'a [OsString], bin: &OsStr) -> Option<&'a OsStr> {
    let [.., before, last] = via else { return None };
    let (_scope, name) = last.to_str()?.strip_prefix('@')?.split_once('/')?;
    let rest = name.strip_prefix(bin.to_str()?)?;
    let is_its_own = rest.is_empty() || rest.starts_with(['@', '-']);
    (is_its_own && before != "-p" && before != "--package").then_some(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    #[test]
    fn a_package_stands_for_its_program() {
        for (via, bin, whole) in [
            ("npx -y @openai/codex@0.177.3", "codex", "npx -y @openai/codex@0.177.3 x"),
            ("bunx @anthropic-ai/claude-code", "claude", "bunx @anthropic-ai/claude-code x"),
            ("npx", "@openai/codex", "npx @openai/codex x"),
            ("npx -p @openai/codex", "codex", "npx -p @openai/codex codex x"),
            ("npx @some/codexwrap", "codex", "npx @some/codexwrap codex x"),
            ("bwrap --chdir /srv/codex", "codex", "bwrap --chdir /srv/codex codex x"),
        ] {
            assert_eq!(local_words(&split(via), bin.as_ref(), split("x")), split(whole));
        }
    }

    #[test]
    fn a_package_runner_goes_to_the_remote_shell() {
        let words = |via| remote_words(&split(via), "codex".as_ref(), split("x"));
        let (here, there) = words("ssh box npx -y @openai/codex");
        assert_eq!((here, there), (split("ssh box sh"), split("npx -y @openai/codex x")));
        assert_eq!(words("ssh codex nice"), (split("ssh codex nice sh"), split("codex x")));
    }
}
