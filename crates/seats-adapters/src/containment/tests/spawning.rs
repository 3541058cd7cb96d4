//! What a worker starts with, and why it may not start.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use super::*;

fn write_file(path: &Path, contents: impl AsRef<[u8]>, mode: u32) {
    // Copied by a child, since a descriptor of ours could leak into another test's fork and make the
    // file too busy to execute.
    let draft = path.with_extension("draft");
    fs::write(&draft, contents).unwrap();
    assert!(std::process::Command::new("cp").arg(draft).arg(path).status().unwrap().success());
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_worker_gets_its_pipes_arguments_folder_and_environment() {
    let script = r#"cat; echo "[$1][$2] $(pwd) $A ${HOME-unset} $$"; echo oops >&2; exit 3"#;
    for keeper in &BOTH_LEVELS {
        let mut launch = launch(keeper, "sh", &["-c", script, "sh", "", "a b"]);
        launch.cwd = Some("/".into());
        launch.env.extend([("A".into(), "old".into()), ("A".into(), "x=y".into())]);
        let Spawned { mut stdin, mut stdout, mut stderr, mut tree } = spawn(launch).await.unwrap();
        assert!(tokio::time::timeout(Duration::ZERO, tree.leader_exit()).await.is_err());
        stdin.write_all(b"in ").await.unwrap();
        drop(stdin);
        let expected = format!("in [][a b] / x=y unset {}\n", tree.leader());
        assert_eq!(read_all(&mut stdout).await, expected);
        assert_eq!(read_all(&mut stderr).await, "oops\n");
        for _ in 0..2 {
            assert_eq!(soon(tree.leader_exit()).await.unwrap().code(), Some(3));
        }
    }
}

#[tokio::test]
async fn the_keeper_does_not_see_the_workers_environment() {
    let mut launch = launch(&Keeper::Required, "cat", &[]);
    launch.env.push(("LD_PRELOAD".into(), "missing.so".into()));
    let worker = spawn(launch).await.unwrap();
    let keeper = worker.tree.keeper().unwrap();
    assert_eq!(fs::read(format!("/proc/{keeper}/environ")).unwrap(), b"");
}

#[tokio::test]
async fn failures_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let (plain, orphan) = (folder.path().join("plain"), folder.path().join("orphan"));
    write_file(&plain, "", 0o644);
    write_file(&orphan, "#!/no/such/interpreter\n", 0o755);
    let huge = "x".repeat(4 << 20);

    for keeper in &BOTH_LEVELS {
        for (launch, expected) in [
            (launch(keeper, "no-such-program", &[]), io::ErrorKind::NotFound),
            (launch(keeper, "", &[]), io::ErrorKind::NotFound),
            (launch(keeper, &plain, &[]), io::ErrorKind::PermissionDenied),
            (launch(keeper, folder.path(), &[]), io::ErrorKind::PermissionDenied),
            (launch(keeper, &orphan, &[]), io::ErrorKind::NotFound),
            (launch(keeper, "true", &["a\0b"]), io::ErrorKind::InvalidInput),
            (launch(keeper, "true", &[&huge]), io::ErrorKind::ArgumentListTooLong),
        ] {
            let error = spawn(launch).await.unwrap_err();
            assert!(matches!(&error, SpawnError::Program(e) if e.kind() == expected), "{error}");
        }
        for cwd in [folder.path().join("missing"), plain.clone()] {
            let launch = Launch { cwd: Some(cwd), ..launch(keeper, "true", &[]) };
            assert!(matches!(spawn(launch).await, Err(SpawnError::Folder(_))));
        }
    }
}

#[test]
fn a_search_passes_over_what_cannot_be_executed() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [first, second] = folders.each_ref().map(|folder| folder.path().join("tool"));
    let path = std::env::join_paths(folders.iter().map(|folder| folder.path())).unwrap();
    let find = || find_program("tool".as_ref(), Some(&path));
    write_file(&first, "", 0o644);
    assert_eq!(find().unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    write_file(&second, "", 0o755);
    assert_eq!(find().unwrap(), second);
}

#[tokio::test]
async fn an_installed_keeper_is_used_and_required() {
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("keeper");
    write_file(&installed, Keeper::program().unwrap(), 0o755);
    let parent = output(shell(&Keeper::At(installed.clone()), "readlink /proc/$PPID/exe")).await;
    assert_eq!(Path::new(parent.trim()), installed.canonicalize().unwrap());

    for wrong in [folder.path().join("missing"), "/bin/true".into()] {
        let outcome = spawn(launch(&Keeper::At(wrong), "true", &[])).await;
        assert!(matches!(outcome, Err(SpawnError::NoKeeper(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_worker_has_its_own_session_and_default_signals() {
    // Rust ignores SIGPIPE. The mask is this thread's, and passes to the threads that it starts.
    // SAFETY: the set is plain data.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::sigaddset(&mut blocked, libc::SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, std::ptr::null_mut());
    }
    for keeper in &BOTH_LEVELS {
        let status = output(launch(keeper, "cat", &["/proc/self/status"])).await;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        // Above these lie the C library's own signals, which it will not let a program reset.
        let standard = |name| u64::from_str_radix(field(name), 16).unwrap() & 0x7fff_ffff;
        assert_eq!([standard("SigBlk:"), standard("SigIgn:")], [0, 0], "{keeper:?}");
        assert_eq!([field("NSsid:"), field("NSpgid:")], [field("NSpid:"); 2]);
    }
}

pub(super) async fn check_that_no_descriptor_is_inherited() {
    let file = fs::File::open("/dev/null").unwrap();
    // This descriptor lacks close-on-exec, as one from a C library might.
    let stray = fcntl_dupfd_cloexec(&file, 50).unwrap();
    fcntl_setfd(&stray, FdFlags::empty()).unwrap();
    for keeper in &BOTH_LEVELS {
        assert_eq!(output(shell(keeper, "ls /proc/$$/fd; true")).await, "0\n1\n2\n");
    }
}

#[tokio::test]
async fn a_worker_inherits_no_descriptor() {
    check_that_no_descriptor_is_inherited().await;
}

pub(super) fn check_that_a_worker_outlives_its_thread() {
    for keeper in &BOTH_LEVELS {
        // Dropping the runtime joins the thread that started the worker.
        let (escape, worker) = runtime().block_on(start(keeper, EscapeArtist::GRANDCHILD, false));
        std::thread::sleep(2 * BRIEF);
        assert_eq!(escape.survivors().len(), 3);
        assert!(worker.tree.keeper().is_none_or(|pid| Stat::of(pid as i32).unwrap().alive));
    }
}

#[test]
fn a_worker_outlives_the_thread_that_started_it() {
    check_that_a_worker_outlives_its_thread();
}
