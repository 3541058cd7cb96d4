//! Parses the small part of the shell's grammar in which every word is literal.
//!
//! Any syntax that is not listed here is refused. A general shell splitter would not do, because it
//! reads `$(x)` and `>x` as ordinary words.

use std::iter::Peekable;
use std::str::Chars;

const LONGEST_LINE: usize = 128 * 1024;

/// The grammar below means the same to each of these. It does not to fish, csh or PowerShell.
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

/// A shell anywhere else could be a file that the worker wrote.
const SHELL_FOLDERS: [&str; 6] = [
    "",
    "/bin/",
    "/usr/bin/",
    "/usr/local/bin/",
    "/opt/homebrew/bin/",
    "/run/current-system/sw/bin/",
];

pub(super) type Words = Vec<String>;

/// The commands in the script, if these are one wrapping shell and all of its script is literal.
pub(super) fn inside_wrapper(commands: &[Words]) -> Option<Vec<Words>> {
    let [only] = commands else { return None };
    split(wrapped_script(only)?)
}

/// The words of a single literal command.
pub(super) fn words(line: &str) -> Option<Words> {
    <[Words; 1]>::try_from(split(line)?).ok().map(|[words]| words)
}

/// The script in `bash -lc SCRIPT` and the like.
pub(super) fn wrapped_script(words: &[String]) -> Option<&str> {
    let [shell, flag, script] = words else { return None };
    let is_known = |folder| shell.strip_prefix(folder).is_some_and(|name| SHELLS.contains(&name));
    (SHELL_FOLDERS.into_iter().any(is_known) && matches!(flag.as_str(), "-c" | "-lc"))
        .then_some(script)
}

/// The commands of a line. `None` unless all are literal.
pub(super) fn split(line: &str) -> Option<Vec<Words>> {
    if line.len() > LONGEST_LINE || line.chars().any(|c| c.is_control() && c != '\t') {
        return None;
    }
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut chars = line.chars().peekable();
    while let Some(&next) = chars.peek() {
        if !ends_word(next) {
            words.push(word(&mut chars)?);
            continue;
        }
        chars.next();
        if next == '&' {
            chars.next_if_eq(&'&')?;
        }
        if !matches!(next, ' ' | '\t') {
            commands.push(std::mem::take(&mut words));
        }
    }
    commands.push(words);
    // An empty command is what `||`, `;;` and a dangling operator leave.
    commands.iter().all(|words| !words.is_empty()).then_some(commands)
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | ';' | '|' | '&')
}

fn word(chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut word = String::new();
    while let Some(c) = chars.next_if(|c| !ends_word(*c)) {
        match c {
            '\'' => single_quoted(chars, &mut word)?,
            '"' => double_quoted(chars, &mut word)?,
            '\\' => word.push(chars.next()?),
            // Literal inside a word, as in `HEAD~1` and `--jobs=2`; some shells expand a leading
            // one.
            '~' if word.ends_with(char::is_alphanumeric) => word.push(c),
            '=' if !word.is_empty() => word.push(c),
            _ if c.is_alphanumeric() || "_-./:,+@%".contains(c) => word.push(c),
            _ => return None,
        }
    }
    Some(word)
}

fn single_quoted(chars: &mut Peekable<Chars<'_>>, word: &mut String) -> Option<()> {
    word.extend(std::iter::from_fn(|| chars.next_if(|c| *c != '\'')));
    chars.next().map(drop)
}

fn double_quoted(chars: &mut Peekable<Chars<'_>>, word: &mut String) -> Option<()> {
    loop {
        match chars.next()? {
            '"' => return Some(()),
            '$' | '`' | '!' => return None,
            '\\' => word.push(chars.next_if(|c| "\"\\$`".contains(*c)).unwrap_or('\\')),
            c => word.push(c),
        }
    }
}
