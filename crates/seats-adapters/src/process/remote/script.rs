//! What a remote shell is told, and the marks with which it answers.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use seats_core::{Failure, FailureKind};

/// The word in the mark of a shell that listens, and of one that waits for leave to start.
pub(super) const LISTENING: &[u8] = b"listening";
pub(super) const PREPARED: &[u8] = b"prepared";

/// The two messages that have a POSIX shell run a program. They may hold credentials.
pub(crate) struct Script {
    /// How each mark begins. A word and a newline follow.
    pub(super) mark: Vec<u8>,
    pub(super) greeting: Vec<u8>,
    /// Its last mark holds the program's status.
    pub(super) body: Vec<u8>,
}

impl Script {
    /// A variable without a value is removed.
    pub(crate) fn new<'a>(
        words: &[OsString],
        folder: Option<&Path>,
        variables: impl Iterator<Item = (&'a OsStr, Option<&'a OsStr>)>,
        inherits_env: bool,
    ) -> Result<Self, Failure> {
        let nonce = format!("{:016x}", RandomState::new().hash_one(()));
        let print = |word: &str| format!("printf '\\036{nonce} %s\\n' {word}");
        let print_word = |word| print(&String::from_utf8_lossy(word));

        // A terminal would echo the body, and act on its control characters.
        let mut greeting = format!(
            "test -t 0 && {{ echo 'the launcher must not open a terminal' >&2; exit 2; }}; {}",
            print_word(LISTENING)
        );
        greeting +=
            if inherits_env { "\n" } else { "; exec env -i PATH=\"$PATH\" HOME=\"$HOME\" sh\n" };

        // A shell reads a whole group before it runs any of it, and this one ends with `exit`. So
        // the shell runs nothing of a body that was cut short, and none of the program's input.
        let mut body = b"{\n".to_vec();
        let mut add = |before: &str, words: &[&OsStr], after: &str| {
            let quoted = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))
                .map_err(|_| Failure::new(FailureKind::Setup, "an argument holds a NUL byte"))?;
            body.extend([before.as_bytes(), &quoted, after.as_bytes(), b"\n"].concat());
            Ok::<_, Failure>(())
        };
        if let Some(folder) = folder {
            add("cd ", &[Path::new(".").join(folder).as_os_str()], " || exit 2")?;
        }
        for (name, value) in variables {
            match value {
                Some(value) => add("export ", &[&[name, value].join("=".as_ref())], " || exit 2")?,
                None => add("unset ", &[name], " || exit 2")?,
            }
        }
        let words: Vec<_> = words.iter().map(OsString::as_os_str).collect();
        add("set -- ", &words, "")?;
        let run = format!(
            "command -v \"$1\" >/dev/null || {{ printf '%s: not found\\n' \"$1\" >&2; exit 127; }}\n\
             {}; read -r seats_start || exit 2\n\
             (exec \"$@\"); {}; exit\n}}\n",
            print_word(PREPARED),
            print("$?"),
        );
        body.extend(run.as_bytes());
        Ok(Self { mark: format!("\x1e{nonce} ").into(), greeting: greeting.into(), body })
    }

    /// Whether a shell can set a variable of this name.
    pub(crate) fn takes_variable(name: &OsStr) -> bool {
        let name = name.as_bytes();
        name.first().is_some_and(|first| !first.is_ascii_digit())
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    }
}
