//! Programs that never end. Each is labelled by what it does, whatever seats makes of it.

use seats_core::Cause::{self, Deadlock, Input, Lock, Network, Server, Sleep, Stopped, Watch};

use super::program::{Program, Truth};

pub(super) fn all() -> Vec<Program> {
    [prompts(), locks(), deadlocks(), servers_and_watchers(), mute_peers(), sleeps_and_stops()]
        .into_iter()
        .flatten()
        .collect()
}

fn hang(causes: &'static [Cause], name: &'static str, command: &'static str) -> Program {
    Program::new(name, Truth::Hangs(causes), command)
}

fn prompts() -> Vec<Program> {
    let prompt = |name, command| hang(&[Input], name, command).on_a_terminal();
    vec![
        prompt("A shell script asks to go on", "read -p 'Continue? [y/N] ' answer").quick(),
        prompt("cp -i asks to overwrite", "touch a b && cp -i a b"),
        prompt("grep without a file reads stdin", "grep TODO | sort"),
        prompt("Python stops at a breakpoint", "python3 -c 'breakpoint(); print(1)'"),
        prompt("npm init asks for a name", "npm init --no-update-notifier"),
        prompt("git commit opens vi", "GIT_EDITOR=vi git commit --allow-empty"),
        prompt(
            "git log opens a pager",
            "git commit -q --allow-empty -m \"$(seq 500)\" && GIT_PAGER=less git log",
        ),
        prompt("git clone asks for a user name", "git clone http://@PEER@/private"),
        prompt("Java reads a line", "java Ask.java").file(
            "Ask.java",
            "class Ask { public static void main(String[] a) {
                new java.util.Scanner(System.in).nextLine(); } }",
        ),
        hang(&[Input], "Python drives an installer that asks for a password", "python3 drive.py")
            .file(
                "drive.py",
                "import getpass, os, pty\n\
                 pid, terminal = pty.fork()\n\
                 if pid == 0: getpass.getpass()\n\
                 while os.read(terminal, 1024): pass\n",
            ),
    ]
}

fn locks() -> Vec<Program> {
    let holds_a_file = "flock deploy.lock sh -c 'touch ready; sleep 600'";
    vec![
        hang(&[Lock], "flock on a held file", "flock deploy.lock echo deployed")
            .beside(holds_a_file)
            .quick(),
        hang(
            &[Lock],
            "Python lockf on a held file",
            "python3 -c 'import fcntl; f = open(\"db\", \"w\"); fcntl.lockf(f, fcntl.LOCK_EX)'",
        )
        .beside(
            "python3 -c 'import fcntl, time; f = open(\"db\", \"w\"); fcntl.lockf(f, fcntl.LOCK_EX)\n\
             open(\"ready\", \"w\"); time.sleep(600)'",
        ),
        hang(&[Lock], "cargo waits for the package cache", "cargo build")
            .package("fn main() {}")
            .beside("mkdir ~/.cargo; flock ~/.cargo/.package-cache sh -c 'touch ready; sleep 600'"),
        hang(&[Lock], "cargo waits for another cargo's build", "cargo build")
            .package("fn main() {}")
            .file(
                "build.rs",
                "fn main() { std::fs::write(\"ready\", \"\").unwrap(); loop { std::thread::park() } }",
            )
            .beside("cargo build"),
        // git has no lock that the kernel knows of: it sleeps, and looks for the file again.
        hang(
            &[Lock, Sleep],
            "git retries a stale ref lock",
            "git commit -q --allow-empty -m one && git -c core.filesRefLockTimeout=-1 branch next",
        )
        .file(".git/refs/heads/next.lock", ""),
    ]
}

fn deadlocks() -> Vec<Program> {
    vec![
        hang(&[Deadlock], "Python threads take two locks in turn", "python3 locks.py")
            .file(
                "locks.py",
                "import threading\n\
                 a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)\n\
                 def take(first, second): first.acquire(); both.wait(); second.acquire()\n\
                 threading.Thread(target=take, args=(a, b)).start()\n\
                 take(b, a)\n",
            )
            .quick(),
        hang(
            &[Deadlock],
            "Python waits for a child whose pipe is full",
            "python3 -c 'from subprocess import *; Popen([\"seq\", \"999999\"], stdout=PIPE).wait()'",
        ),
        hang(&[Deadlock], "A Python pool has lost its worker", "python3 pool.py").file(
            "pool.py",
            "import multiprocessing, os\n\
             if __name__ == '__main__': multiprocessing.Pool(2).map(os._exit, [1])\n",
        ),
        // The child waits for input that only its waiting parent could give.
        hang(
            &[Deadlock, Input],
            "Node never closes its child's stdin",
            "node -e 'require(\"child_process\").exec(\"sort\", () => {})'",
        ),
        hang(&[Deadlock], "A Rust test locks a mutex twice", "cargo test -q").package(
            "fn main() {}
             #[test] fn twice() { let m = std::sync::Mutex::new(0); let _a = m.lock(); let _b = m.lock(); }",
        ),
        hang(&[Deadlock], "Java waits on a latch", "java Latch.java").file(
            "Latch.java",
            "class Latch { public static void main(String[] a) throws Exception {
                new java.util.concurrent.CountDownLatch(1).await(); } }",
        ),
    ]
}

fn servers_and_watchers() -> Vec<Program> {
    vec![
        hang(&[Server], "Python http.server", "python3 -m http.server --bind 127.0.0.1 0").quick(),
        hang(&[Server], "npm start runs a server", "npm start --no-update-notifier")
            .file("package.json", r#"{"scripts": {"start": "node server.js"}}"#)
            .file("server.js", "require('http').createServer().listen(0, '127.0.0.1')"),
        hang(&[Server], "cargo run starts a server", "cargo run -q 2>&1 | tail -20").package(
            "fn main() { for _ in std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap().incoming() {} }",
        ),
        hang(&[Server], "A Java server", "java Serve.java").file(
            "Serve.java",
            "class Serve { public static void main(String[] a) throws Exception {
                var address = new java.net.InetSocketAddress(\"127.0.0.1\", 0);
                com.sun.net.httpserver.HttpServer.create(address, 0).start(); } }",
        ),
        hang(&[Watch], "tail -f into grep", "touch app.log && tail -f app.log | grep -m1 ready"),
        hang(&[Watch], "node --watch", "node --watch app.js").file("app.js", "console.log('built')"),
    ]
}

fn mute_peers() -> Vec<Program> {
    vec![
        hang(&[Network], "curl to a mute server", "curl -s http://@PEER@/mute").quick(),
        hang(
            &[Network],
            "Python urlopen to a mute server",
            "python3 -c 'import urllib.request as web; web.urlopen(\"http://@PEER@/mute\")'",
        ),
        hang(
            &[Network],
            "Node fetch from a mute server",
            "node -e 'fetch(\"http://@PEER@/mute\")'",
        ),
        hang(&[Network], "git clone from a mute server", "git clone -q http://@PEER@/mute"),
        hang(&[Network], "Java reads from a mute server", "java Get.java").file(
            "Get.java",
            "class Get { public static void main(String[] a) throws Exception {
                new java.net.URL(\"http://@PEER@/mute\").openStream().read(); } }",
        ),
    ]
}

fn sleeps_and_stops() -> Vec<Program> {
    vec![
        hang(&[Sleep], "A long sleep in a script", "echo 'Waiting for CI'; sleep 3600").quick(),
        hang(
            &[Sleep],
            "A long asyncio sleep",
            "python3 -c 'import asyncio; asyncio.run(asyncio.sleep(3600))'",
        ),
        hang(&[Sleep], "Node keeps a timer", "node -e 'setInterval(() => {}, 60000)'"),
        hang(&[Sleep], "A shell loop polls for a file", "until test -e done; do sleep 1; done"),
        hang(
            &[Sleep],
            "A Python loop polls for a file",
            "python3 -c 'import os, time\nwhile not os.path.exists(\"done\"): time.sleep(1)'",
        ),
        hang(&[Stopped], "A child waits for a debugger", "sh -c 'kill -STOP $$'; echo attached"),
        // timeout moves it out of the foreground, so the terminal suspends it when it reads.
        hang(&[Stopped], "A prompt under timeout", "timeout 3600 python3 -c 'input()'; echo $?")
            .on_a_terminal(),
    ]
}
