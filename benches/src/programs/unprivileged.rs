//! Runs this benchmark again as a user without privileges, since root can read more of `/proc`.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use tokio::process::Command;

use crate::Outcome;

const USER: &str = "nobody";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What the programs run, with the Debian package of each.
const NEEDED: [(&str, &str); 13] = [
    ("bash", "bash"),
    ("cc", "gcc"),
    ("chrt", "util-linux"),
    ("curl", "curl"),
    ("flock", "util-linux"),
    ("git", "git"),
    ("javac", "default-jdk-headless"),
    ("less", "less"),
    ("node", "nodejs"),
    ("npm", "npm"),
    ("python3", "python3"),
    ("taskset", "util-linux"),
    ("vi", "vim-tiny"),
];

/// Runs this program with these arguments, and returns what it prints.
///
/// Root's home is closed to others, so the CLIs, the Rust toolchain and this program are linked
/// into a temporary folder.
pub(super) async fn run(arguments: &[&str]) -> Outcome<String> {
    check_installed()?;
    let folder = tempfile::Builder::new().prefix("seats-programs-").tempdir()?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
    let within = |name| folder.path().join(name);

    let toolchain = PathBuf::from(printed("rustc", &["--print", "sysroot"]).await?);
    link(&toolchain.join("bin"), &within("bin")).await?;
    link(&toolchain.join("lib"), &within("lib")).await?;
    link(&env::current_exe()?, &within("seats-benches")).await?;
    let mut again = Command::new(within("seats-benches"));
    again.args(arguments).current_dir(&folder).env_clear().kill_on_drop(true);
    again.env("PATH", format!("{}:{SYSTEM_PATH}", within("bin").display()));
    for variable in ["SEATS_TEST_CODEX", "SEATS_TEST_CLAUDE"] {
        let cli =
            env::var_os(variable).ok_or(format!("{variable} is not set: use scripts/bench"))?;
        again.env(variable, link_cli(&fs::canonicalize(cli)?, &within(variable)).await?);
    }
    if is_root() {
        again.uid(printed("id", &["-u", USER]).await?.parse()?);
        again.gid(printed("id", &["-g", USER]).await?.parse()?);
    }
    let output = again.stdout(Stdio::piped()).spawn()?.wait_with_output().await?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err("the real programs could not be measured; the reason is above".into()),
    }
}

/// The root of a namespace that has one user, as `scripts/with-agents` makes, is that user.
fn is_root() -> bool {
    let users = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    rustix::process::geteuid().is_root() && users.split_whitespace().nth(2) != Some("1")
}

fn check_installed() -> Outcome<()> {
    let is_found =
        |name| SYSTEM_PATH.split(':').any(|folder| Path::new(folder).join(name).exists());
    let missing = NEEDED.iter().filter(|(name, _)| !is_found(name));
    let missing: Vec<_> = missing.map(|(name, package)| format!("{name} ({package})")).collect();
    match missing.is_empty() {
        true => Ok(()),
        false => Err(format!("install these under {SYSTEM_PATH}: {}", missing.join(", ")).into()),
    }
}

/// A CLI from npm needs the packages beside it. Returns its new path.
async fn link_cli(cli: &Path, folder: &Path) -> Outcome<PathBuf> {
    let is_packages = |path: &&Path| path.file_name() == Some(OsStr::new("node_modules"));
    let whole = cli.ancestors().filter(is_packages).last().unwrap_or(cli);
    let moved = |path: &Path| path.strip_prefix(whole.parent()?).ok().map(|it| folder.join(it));
    let (new_whole, new_cli) = moved(whole).zip(moved(cli)).ok_or("a CLI's path has no folder")?;
    fs::create_dir(folder)?;
    link(whole, &new_whole).await?;
    Ok(new_cli)
}

/// With hard links, or as a copy where those are not possible.
async fn link(from: &Path, to: &Path) -> Outcome<()> {
    for way in ["--link", "--remove-destination"] {
        let mut copy = Command::new("cp");
        if copy.args(["-RT", way]).args([from, to]).output().await?.status.success() {
            return Ok(());
        }
    }
    Err(format!("cannot copy {} to {}", from.display(), to.display()).into())
}

async fn printed(program: &str, arguments: &[&str]) -> Outcome<String> {
    let output = Command::new(program).args(arguments).output().await;
    let output = output.ok().filter(|output| output.status.success());
    let output = output.ok_or(format!("`{program} {}` failed", arguments.join(" ")))?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
