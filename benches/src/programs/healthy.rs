//! Programs that wait or work in silence, and then succeed.

use super::program::{Program, Truth};

pub(super) fn all() -> Vec<Program> {
    [timers(), waits_for_others(), servers_that_end(), work()].into_iter().flatten().collect()
}

fn waits(name: &'static str, command: &'static str) -> Program {
    Program::new(name, Truth::Waits, command)
}

fn works(name: &'static str, command: &'static str) -> Program {
    Program::new(name, Truth::Works, command)
}

fn timers() -> Vec<Program> {
    vec![
        waits("A shell sleeps", "echo 'Waiting for CI'; sleep @WAIT@").quick(),
        waits("A shell waits for its jobs", "sleep @WAIT@ & sleep 1 & wait"),
        waits("read -t on a terminal", "read -t @WAIT@ -p 'Press a key to skip' || true")
            .on_a_terminal(),
        waits("Python sleeps", "python3 -c 'import time; time.sleep(@WAIT@)'"),
        waits("Python joins a thread that waits for a timer", "python3 timer.py").file(
            "timer.py",
            "import threading\n\
             done = threading.Event()\n\
             threading.Timer(@WAIT@, done.set).start()\n\
             done.wait()\n",
        ),
        waits("A Python deadlock that an alarm ends", "python3 alarm.py").file(
            "alarm.py",
            "import signal, sys, threading\n\
             signal.signal(signal.SIGALRM, lambda *_: sys.exit())\n\
             signal.alarm(@WAIT@)\n\
             lock = threading.Lock(); lock.acquire(); lock.acquire()\n",
        ),
        waits("A Node timer", "node -e 'setTimeout(() => {}, @WAIT@ * 1000)'"),
        waits("Java waits for a scheduled task", "java Later.java").file(
            "Later.java",
            "import java.util.concurrent.*;
             class Later { public static void main(String[] a) throws Exception {
                var pool = Executors.newScheduledThreadPool(1);
                pool.schedule(() -> 1, @WAIT@, TimeUnit.SECONDS).get();
                pool.shutdown(); } }",
        ),
        waits("A Rust test waits with a time limit", "cargo test -q").package(
            "fn main() {}
             #[test] fn nothing_arrives() {
                 let (_sender, receiver) = std::sync::mpsc::channel::<()>();
                 receiver.recv_timeout(std::time::Duration::from_secs(@WAIT@)).unwrap_err();
             }",
        ),
    ]
}

fn waits_for_others() -> Vec<Program> {
    vec![
        waits("flock waits its turn", "flock deploy.lock true")
            .beside("flock deploy.lock sh -c 'touch ready; sleep 600'"),
        waits("cargo waits its turn for the package cache", "cargo check -q")
            .package("fn main() {}")
            .beside("mkdir ~/.cargo; flock ~/.cargo/.package-cache sh -c 'touch ready; sleep 600'"),
        waits("curl waits for a slow server", "curl -sf http://@PEER@/slow").quick(),
        waits("Node waits for a slow server", "node -e 'fetch(\"http://@PEER@/slow\")'"),
        waits("cat reads a named pipe until its writer ends", "cat results")
            .beside("mkfifo results; exec 3<>results; touch ready; sleep 600"),
        waits("tail follows a log until its writer ends", "tail -f --pid=$(cat pid) build.log")
            .beside("echo $$ >pid; touch build.log ready; sleep 600"),
    ]
}

fn servers_that_end() -> Vec<Program> {
    vec![
        waits(
            "A server under timeout",
            "timeout @WAIT@ python3 -m http.server --bind 127.0.0.1 0; test $? = 124",
        )
        .quick(),
        waits("tail -f under timeout", "touch log; timeout @WAIT@ tail -f log; test $? = 124"),
        waits(
            "A script starts a server, sleeps and kills it",
            "python3 -m http.server --bind 127.0.0.1 0 & sleep @WAIT@; kill $!",
        ),
        waits("A Node test starts a server and waits for a timer", "node test.js").file(
            "test.js",
            "const server = require('http').createServer().listen(0, '127.0.0.1');
             setTimeout(() => server.close(), @WAIT@ * 1000);",
        ),
        waits("An asyncio test starts a server and sleeps", "python3 test.py").file(
            "test.py",
            "import asyncio\n\
             async def test():\n  \
               async with await asyncio.start_server(print, '127.0.0.1', 0): await asyncio.sleep(@WAIT@)\n\
             asyncio.run(test())\n",
        ),
        waits("Python gives a server a time limit", "python3 smoke.py").file(
            "smoke.py",
            "import subprocess\n\
             server = \"require('net').createServer().listen(0, '127.0.0.1')\"\n\
             try: subprocess.run(['node', '-e', server], capture_output=True, timeout=@WAIT@)\n\
             except subprocess.TimeoutExpired: pass\n",
        ),
    ]
}

fn work() -> Vec<Program> {
    const COMPUTES: &str = "import time\n\
                            end = time.time() + @WORK@\n\
                            while time.time() < end: sum(range(1000))\n";
    vec![
        works("Python computes", "python3 compute.py").file("compute.py", COMPUTES).quick(),
        // Where the kernel shares time among sessions, it is the session that must give way.
        works("A starved job", "sh politely.sh python3 compute.py")
            .file("politely.sh", "echo 19 >/proc/self/autogroup; taskset -c 0 chrt --idle 0 \"$@\"")
            .file("compute.py", COMPUTES)
            .beside("touch ready; taskset -c 0 sh -c 'while :; do :; done'"),
        works(
            "cargo builds again and again",
            "while ((SECONDS < @WORK@)); do touch src/main.rs; cargo build -q || exit; sleep 1; done",
        )
        .package("fn main() {}"),
        works(
            "Python downloads slowly",
            "python3 -c 'import urllib.request as web; web.urlopen(\"http://@PEER@/download\").read()'",
        )
        .quick(),
        works("curl downloads slowly", "curl -sf -o /dev/null http://@PEER@/download"),
        works("Python uploads slowly", "python3 upload.py").file(
            "upload.py",
            "import urllib.request as web\n\
             web.urlopen('http://@PEER@/upload', bytes(@WORK@ * 65536))\n",
        ),
    ]
}
