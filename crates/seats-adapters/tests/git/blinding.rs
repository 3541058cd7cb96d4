//! A worker can neither hide a change, nor have the check run a program.

use super::*;

#[tokio::test]
async fn a_change_that_git_is_told_to_overlook_still_counts() {
    let cases: [(_, &[&str]); 13] = [
        ("echo 3 >a; echo 4 >new; git add -A; echo 1 >a; rm new", &["a", "new"]),
        ("git update-index --assume-unchanged a; echo 3 >a", &[".git/index", "a"]),
        ("git update-index --skip-worktree a; rm a", &[".git/index", "a"]),
        ("echo new >>.git/info/exclude; touch new", &[".git/info/exclude", "new"]),
        ("echo new >../list; git config core.excludesFile ../list; touch new", &[CONFIG, "new"]),
        ("echo new >>.gitignore; touch new", &[".gitignore", "new"]),
        ("mkdir d; echo '*' >d/.gitignore; touch d/new", &["d/.gitignore", "d/new"]),
        ("git config core.fileMode false; chmod +x a", &["a"]),
        ("touch -r a ../time; echo 9 >a; touch -r ../time a", &["a"]),
        (
            "echo '* text' >.git/info/attributes; printf '1\\r\\n' >a",
            &[".git/info/attributes", "a"],
        ),
        ("old=$(git rev-parse HEAD); echo 3 >a; commit; git replace HEAD $old; echo 1 >a", &["a"]),
        ("touch x.log; git add -f x.log; commit; rm x.log", &["x.log"]),
        ("echo 3 >a; git -c user.name=t -c user.email=t@localhost stash -q", &[".git/refs/stash"]),
    ];
    for (worker, expected) in cases {
        assert_eq!(changes("", worker).await, expected, "{worker}");
    }
}

#[tokio::test]
async fn nor_does_an_earlier_flag_rule_or_repository_hide_one() {
    let cases = [
        ("echo '*.{js,map}' >>.gitignore; commit", "touch new.js", "new.js"),
        ("git update-index --assume-unchanged a", "echo 3 >a", "a"),
        ("mkdir d.log; touch d.log/a; git add -f d.log; commit", "echo 3 >d.log/a", "d.log/a"),
        ("git init -q in; (cd in; touch a.log; commit)", "echo 3 >in/a.log", "in/a.log"),
        ("mkdir d; touch d/a; commit", "git init -q d; echo 3 >d/a", "d"),
        ("touch mine", "echo mine >>.gitignore; echo 3 >mine; git checkout -q .gitignore", "mine"),
    ];
    for (user, worker, expected) in cases {
        assert_eq!(changes(user, worker).await, [expected], "{worker}");
    }
}

#[tokio::test]
async fn configuration_counts_even_where_git_shows_nothing() {
    let user = "printf '.claude/\\n.mcp.json\\n' >>.gitignore; git init -q in
        git remote add origin ../origin; git config include.path ../../more; touch ../more";
    let cases = [
        ("mkdir .claude; echo {} >.claude/settings.local.json", ".claude/settings.local.json"),
        ("mkdir d; echo {} >d/.mcp.json", "d/.mcp.json"),
        ("git config core.bare true", CONFIG),
        ("mkdir .git/hooks/pre-push.d; echo x >.git/hooks/pre-push.d/a", ".git/hooks/pre-push.d/a"),
        ("mkdir -p .claude/__pycache__; echo x >.claude/__pycache__/a", ".claude/__pycache__/a"),
        (
            "git init -q --bare .git/modules/a; git -C .git/modules/a config core.pager true",
            ".git/modules/a/config",
        ),
        ("git config alias.st '!true'", CONFIG),
        ("git remote set-url origin ../other", CONFIG),
        ("git config -f ../more core.pager true", CONFIG),
        ("echo true >.git/hooks/pre-push", ".git/hooks/pre-push"),
        ("git -C in config core.fsmonitor true", "in/.git/config"),
        ("echo true >in/.git/hooks/post-merge", "in/.git/hooks/post-merge"),
        ("mkdir -p d/.git; echo x >d/.git/config", "d/.git/config"),
        ("mv .git ../moved; echo 'gitdir: ../moved' >.git", ".git"),
    ];
    for (worker, expected) in cases {
        for is_whole in [true, false] {
            let watched = Watched::new(user, is_whole).await;
            assert_eq!(watched.after(worker).await, [expected], "{worker}");
        }
    }
}

#[tokio::test]
async fn a_setting_is_named_but_its_value_is_not_kept() {
    let watched = Watched::new("git config http.extraHeader old-credential", true).await;
    watched.after("git config http.extraHeader new-credential").await;
    let changes = watched.workspace.describe_changes(&watched.snapshot).await.unwrap();
    assert_eq!(changes[0].detail.as_deref(), Some("http.extraheader"));
    assert_eq!(shell(watched.state.path(), "grep -rl credential . || true"), "");
}

#[tokio::test]
async fn nothing_that_the_repository_names_is_run() {
    let arm = r#"printf '#!/bin/sh\ntouch "%s/ran"; cat' "$HOME" >~/program; chmod +x ~/program
        arm() {
            echo '* filter=x diff=x' >.gitattributes; echo 5 >a
            for hook in post-index-change reference-transaction; do cp ~/program .git/hooks/$hook; done
            for key in filter.x.clean diff.x.textconv core.fsmonitor core.pager remote.x.uploadpack
            do git config $key ~/program; done
            git config remote.x.url "$HOME"; git config remote.x.promisor true
        }"#;
    let watched = Watched::new("git init -q in; (cd in; echo 4 >a; commit); commit", true).await;
    let changes = watched.after(&format!("{arm}\n(cd in; arm); arm")).await;
    assert!(changes.iter().any(|path| path == "in/a"), "{changes:?}");
    watched.workspace.snapshot().await.unwrap();
    watched.workspace.branch().await.unwrap();
    // A partial clone would fetch this.
    watched.workspace.resolve(&"2".repeat(40)).await.unwrap_err();
    assert!(!watched.home.path().join("ran").exists());

    watched.run("git status >/dev/null 2>&1 </dev/null || true");
    assert!(watched.home.path().join("ran").exists(), "git by itself should run it");
}
