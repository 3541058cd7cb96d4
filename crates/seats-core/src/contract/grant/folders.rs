//! Follows the `cd`s of a command line, so that no later part runs outside the task's folder.

use std::path::{Path, PathBuf};

use super::paths;
use super::shell::Words;

const CHANGES_FOLDER: [&str; 4] = ["cd", "chdir", "pushd", "popd"];
const RUNS_A_BUILTIN: [&str; 4] = ["builtin", "command", "time", "eval"];

/// Any of these could put a link where the check has just seen a folder.
const PLACES_LINKS: [&str; 3] = ["ln", "mv", "cp"];

const MOST_FOLDERS: usize = 64;

/// Whether every part surely runs within `folder`, or where a `cd` that `is_named` leads.
pub(super) fn stay_inside(
    parts: &[Words],
    start: Option<&Path>,
    folder: &Path,
    is_named: impl Fn(&Words) -> bool,
) -> bool {
    let inside = |path: &Path| paths::locate(path, folder).filter(|at| at.inside.is_some());
    // A `cd` may fail, be skipped or run in a subshell, so each earlier folder stays possible.
    let mut possible = match start.map(inside) {
        Some(Some(start)) => vec![start.absolute],
        Some(None) => return false,
        None => vec![PathBuf::new()],
    };
    for (index, words) in parts.iter().enumerate() {
        if !changes_folder(words) {
            continue;
        }
        let Some(target) = target(words) else { return false };
        if target.is_absolute() && is_named(words) {
            possible.push(target.to_owned());
            continue;
        }
        let earlier =
            |programs: &[&str]| parts[..index].iter().any(|it| programs.contains(&&*it[0]));
        let reached = possible.iter().map(|from| Some(inside(&from.join(target))?.absolute));
        let Some(mut reached) = reached.collect::<Option<Vec<_>>>() else { return false };
        // A shell finds a folder that is not here along `CDPATH`, or from where it last was.
        reached.retain(|folder| folder.is_dir() || earlier(&["mkdir"]));
        if reached.is_empty() || earlier(&PLACES_LINKS) || possible.len() > MOST_FOLDERS {
            return false;
        }
        possible.extend(reached);
        possible.sort();
        possible.dedup();
    }
    true
}

/// Whether every part runs in `folder` itself, which can be told without a look at the disk.
pub(super) fn stay_put(parts: &[Words], start: Option<&Path>, folder: &Path) -> bool {
    start.is_none_or(|start| start == folder) && !parts.iter().any(changes_folder)
}

fn changes_folder(words: &Words) -> bool {
    let program = words.iter().find(|word| !is_prefix(word));
    program.is_some_and(|program| CHANGES_FOLDER.contains(&program.as_str()))
}

fn is_prefix(word: &str) -> bool {
    RUNS_A_BUILTIN.contains(&word) || word.starts_with('-')
}

/// `None` for every form whose destination is not written out, such as `cd`, `cd -` and `popd`.
fn target(words: &Words) -> Option<&Path> {
    match words.as_slice() {
        [program, target] if program != "popd" && !target.starts_with(['-', '+']) => {
            Some(Path::new(target))
        }
        _ => None,
    }
}
