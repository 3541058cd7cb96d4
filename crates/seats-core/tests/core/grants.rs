//! Nothing is carried past a rule.

use seats_core::{Grant, Request};

use crate::support::command;

fn grant(rules: &[&str]) -> Grant {
    Grant::new(rules).unwrap()
}

fn names(line: &str) -> bool {
    grant(&["cargo test", "tail", "npm run test:unit"]).allows(&command(line), ".")
}

#[test]
fn literal_commands_are_named_by_their_leading_words() {
    let lines = [
        "cargo test",
        " cargo\ttest  --jobs=2 HEAD~1 é",
        r#"'cargo' "te"st a\ b '$(x); >y' "\$x""#,
        "cargo test && tail x; tail y | tail",
        "npm run test:unit",
        "bash -lc 'cargo test | tail'",
        r#"/bin/bash -lc "cargo test 'a b'""#,
    ];
    for line in lines {
        assert!(names(line), "{line}");
    }
}

#[test]
fn anything_else_is_not() {
    let other_words =
        ["", "cargo", "cargo tests", "'cargo test'", "./cargo test", "cargo test; ls"];
    let operators =
        ["tail || tail", "tail & tail", "tail &", "tail |& tail", "tail;", "tail;;tail"];
    let line_ends = ["tail\nls", "tail\rls", "tail \\\nx", "tail 'a\nb'", "tail \0", "tail #x"];
    let redirections = ["tail >x", "tail <x", "tail 2>&1", "tail &>x", "tail <<<x", "tail <(ls)"];
    let substitutions =
        ["tail $(ls)", "tail `ls`", "tail $X", "tail \"$X\"", "tail \"`ls`\"", "tail $'a'"];
    let expansions =
        ["tail *", "tail ?", "tail [a]", "tail {a,b}", "tail ~", "tail a=~", "tail =ls", "tail !!"];
    let open_quotes = ["tail 'a", "tail \"a", "tail a\\", r#"tail "a\""#, r"tail 'a\'; ls"];
    let prefixes = ["X=1 tail", "PATH=. tail", "env tail", "! tail", "(tail)", "{ tail; }"];
    let shells = [
        "bash -lc ls",
        "bash -lc 'tail; ls'",
        "bash -lc 'tail $X'",
        "bash -lc 'bash -lc tail'",
        "bash -lc tail; tail",
        "bash -lc tail x",
        "./bash -lc tail",
        "X=1 bash -lc tail",
    ];
    let groups: [&[&str]; 9] = [
        &other_words,
        &operators,
        &line_ends,
        &redirections,
        &substitutions,
        &expansions,
        &open_quotes,
        &prefixes,
        &shells,
    ];
    for line in groups.concat() {
        assert!(!names(line), "{line:?}");
    }
}

#[test]
fn a_line_a_rule_and_a_path_each_have_a_longest_length() {
    let line = |bytes: usize| format!("tail {}", "x".repeat(bytes - 5));
    assert!(names(&line(128 << 10)) && !names(&line((128 << 10) + 1)));
    assert!(Grant::new([line(4096)]).is_ok() && Grant::new([line(4097)]).is_err());

    let writes = |bytes: usize| {
        let path = format!("a{}b", "/".repeat(bytes - 2));
        grant(&["write:**"]).allows(&Request::Write { paths: vec![path.into()] }, ".")
    };
    assert!(writes(4096) && !writes(4097));
}

#[test]
fn a_tool_is_named_exactly_and_other_requests_never() {
    let grant = grant(&["tool:Fetch", "ls", "write:**"]);
    let tool = |name: &str| Request::Tool { name: name.into(), input: String::new() };
    assert!(grant.allows(&tool("Fetch"), "."));
    let other = Request::Other { description: "ls".into() };
    for request in [tool("FetchAll"), tool("ls"), command("Fetch"), other] {
        assert!(!grant.allows(&request, "."), "{request:?}");
    }
}

#[test]
fn a_malformed_rule_is_refused() {
    let commands = ["", " ", "ls; ls", "ls *", "ls >x", "'ls", "read:x", "Write:x", "tool:"];
    let globs = ["write:", "write:../x", "write:a/../x", "write:~/x", "write:src/", "write:[a"];
    for rule in [&commands[..], &globs, &[&"x".repeat(5000)]].concat() {
        assert!(Grant::new(["ls", rule]).is_err(), "{rule}");
    }
    assert_eq!(
        Grant::new(["write:src/"]).unwrap_err().to_string(),
        "cannot use the rule `write:src/`: a glob names files; for a whole folder write `src/**`"
    );
}

#[cfg(unix)]
mod paths {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::{Path, PathBuf};

    use tempfile::TempDir;

    use super::*;

    /// A task's folder, whose `src` holds links that lead out of it.
    fn project() -> (TempDir, PathBuf) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap().join("project");
        fs::create_dir_all(folder.join("src")).unwrap();
        let links = [("out", "../.."), ("up", ".."), ("dangling", "../../new"), ("cycle", "cycle")];
        for (link, target) in links {
            symlink(target, folder.join("src").join(link)).unwrap();
        }
        (root, folder)
    }

    fn may_write(rule: &str, paths: &[&str], folder: &Path) -> bool {
        let paths = paths.iter().map(PathBuf::from).collect();
        grant(&[rule]).allows(&Request::Write { paths }, folder)
    }

    #[test]
    fn a_write_is_judged_by_where_it_leads() {
        let (_root, folder) = project();
        let absolute = format!("{}/src/a", folder.display());
        for path in ["src/a", "./src/new/deep/a", "src/up/src/a", &absolute] {
            assert!(may_write("write:src/**", &[path], &folder), "{path}");
        }
        let elsewhere = ["a", "srcs/a", "/src/a", "~/src/a", "src/../a", "src/new/../../a"];
        let linked = ["src/out/a", "src/up/a", "src/cycle", "src/dangling", "src/dangling/a"];
        let disguised = ["src/dangling/", "src/dangling/.", "src/dangling/./a"];
        for path in [&elsewhere[..], &linked, &disguised].concat() {
            assert!(!may_write("write:src/**", &[path], &folder), "{path}");
        }
    }

    #[test]
    fn a_glob_must_cover_every_path_and_only_an_absolute_one_leaves_the_folder() {
        let (_root, folder) = project();
        let beside = format!("write:{}/*", folder.parent().unwrap().display());
        assert!(may_write(&beside, &["src/out/a"], &folder));
        assert!(!may_write("write:**", &["src/out/a"], &folder));
        assert!(!may_write("write:**", &["~/a"], &folder));
        assert!(!may_write("write:src/*", &["src/new/a"], &folder));
        assert!(!may_write("write:src/*", &["src/a", "b"], &folder));
        assert!(!may_write("write:**", &[], &folder));
    }

    #[test]
    fn a_command_must_run_within_the_folder() {
        let (_root, folder) = project();
        for (cwd, is_named) in [(".", true), ("src", true), ("..", false), ("src/out", false)] {
            let request = Request::Command { line: "ls".into(), cwd: Some(cwd.into()) };
            assert_eq!(grant(&["ls"]).allows(&request, &folder), is_named, "{cwd}");
        }
    }
}

#[cfg(unix)]
mod beside_bash {
    use std::process::Command;

    use super::*;

    /// `say` prints its words. With no `PATH` and no other letters, a line can run nothing else.
    const PRELUDE: &str =
        "PATH=/dev/null; a=expanded; say() { printf '%s\\0' say \"$@\" $'\\n' >&3; }; exec 3>&1";
    const PLAIN: [&str; 14] =
        ["a", "é", "1", " ", " ", "\t", "'", "'", "\"", "\"", "\\", "; say ", "&&say ", "=a"];
    const SPECIAL: &str = "~=:,+@%-$`!#*?[]{}()<>&;|^\n";

    fn random_line(random: &mut fastrand::Rng) -> String {
        (0..random.usize(1..10)).fold("say ".to_owned(), |line, _| match random.u8(..4) {
            0 => format!("{line}{}", random.choice(SPECIAL.chars().collect::<Vec<_>>()).unwrap()),
            _ => line + random.choice(PLAIN).unwrap(),
        })
    }

    /// The words of each command that bash runs for this line.
    fn run_by_bash(line: &str) -> Vec<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{PRELUDE}\n{line}")]).env_remove("BASH_ENV");
        let ran = bash.current_dir(&folder).output().unwrap();
        assert!(ran.status.success(), "{line:?}: {ran:?}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{line:?} wrote a file");
        let words = |command: &str| command.split('\0').map(str::to_owned).collect();
        String::from_utf8(ran.stdout).unwrap().split_terminator("\0\n\0").map(words).collect()
    }

    fn rule_for(words: &[String]) -> String {
        words.iter().map(|word| format!("'{}' ", word.replace('\'', r"'\''"))).collect()
    }

    #[test]
    fn an_accepted_line_has_the_words_that_bash_finds_in_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines = std::iter::repeat_with(|| random_line(&mut random));
        for line in lines.filter(|line| grant(&["say"]).allows(&command(line), ".")).take(300) {
            // Rules match leading words, so a last one pins down where the line ends.
            let line = format!("{line} end");
            let commands = run_by_bash(&line);
            let exact = Grant::new(commands.iter().map(|words| rule_for(words))).unwrap();
            assert!(exact.allows(&command(&line), "."), "{line:?} ran {commands:?}");
            assert_eq!(commands.last().unwrap().last().unwrap(), "end", "{line:?}");
        }
    }
}

#[test]
fn an_exception_takes_back_what_it_names() {
    let wide = grant(&["git", "write:**", "tool:Read"]).except(["git push"]).unwrap();
    let grant = wide.except(["write:ci/**"]).unwrap();
    for line in ["git push", "git -C app push -f", "git status && git push", "bash -lc 'git push'"]
    {
        assert!(!grant.allows(&command(line), "."), "{line}");
    }
    assert!(grant.allows(&command("git commit -m 'git push'"), "."));

    let writes = |path: &str| grant.allows(&Request::Write { paths: vec![path.into()] }, ".");
    assert_eq!((writes("src/lib.rs"), writes("ci/deploy")), (true, false));
    assert!(grant.except(["write:"]).is_err());
}
