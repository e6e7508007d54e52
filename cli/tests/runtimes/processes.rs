//! Python as a process among the sandbox's: children, signals and threads. The answers are those of CPython 3.13.

use hermitsh::{Limit, Limits, NoticeKind, Permissions};

use crate::{builder, check};

/// Runs each program with the usual modules imported, and compares all that it prints.
fn check_python(cases: &[(&str, &str)]) {
    for (program, expected) in cases {
        let script =
            format!("python3 - <<'E'\nimport os, signal, subprocess, sys, threading, time\n{program}\nE");
        check(&[(&script, expected)]);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn subprocess_runs_the_sandboxs_commands() {
    check_python(&[
        (
            "r = subprocess.run('pwd; echo $A >&2; umask; exit 3', shell=True, cwd='/tmp', env={'A': 'é'}, umask=0o27,
    capture_output=True, text=True)
print(r.returncode, r.stdout.split(), r.stderr.split(), os.getcwd())",
            "3 ['/tmp', '0027'] ['é'] /home/user\n",
        ),
        ("print(len(subprocess.run(['cat'], input=b'x' * 999999, capture_output=True).stdout))", "999999\n"),
        (
            "a = subprocess.Popen(['yes'], stdout=subprocess.PIPE)
b = subprocess.Popen(['head', '-1'], stdin=a.stdout)
a.stdout.close(); print(b.wait(), a.wait())",
            "y\n0 -13\n",
        ),
        (
            "r, w = os.pipe()
subprocess.run([sys.executable, '-c', f'import os; os.write({w}, str(os.getppid()).encode())'], pass_fds=[w])
print(int(os.read(r, 9)) == os.getpid(), subprocess.call(['test', '-e', f'/dev/fd/{w}']))",
            "True 1\n",
        ),
        ("print(os.system('exit 3'), os.popen('echo a | tr a b').read(), end='')", "768 b\n"),
        ("os.execvp('echo', ['echo', 'replaced'])", "replaced\n"),
        (
            "open('f', 'w')
for words, cwd in ('./f', None), ('./none', None), ('ls', 'none'):
    try: subprocess.run(words, cwd=cwd)
    except OSError as error: print(error)",
            "[Errno 13] Permission denied: './f'\n[Errno 2] No such file or directory: './none'\n\
             [Errno 2] No such file or directory: 'none'\n",
        ),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn children_time_out_and_are_killed() {
    check_python(&[
        (
            "try: subprocess.run(['sleep', '99'], timeout=0.05)\nexcept subprocess.TimeoutExpired: print('late')",
            "late\n",
        ),
        (
            "p = subprocess.Popen('sleep 99 & echo; wait', shell=True, stdout=subprocess.PIPE, preexec_fn=os.setsid)
p.stdout.readline(); os.killpg(p.pid, signal.SIGTERM); print(p.communicate(), p.returncode)",
            "(b'', None) -15\n",
        ),
        (
            "import asyncio
async def main(): return await (await asyncio.create_subprocess_exec('false', stdin=subprocess.PIPE)).wait()
print(asyncio.run(main()))",
            "1\n",
        ),
        ("p = subprocess.Popen(['true'])\nwhile p.poll() is None: pass\nprint(p.returncode)", "0\n"),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_child_has_the_calls_permissions() {
    let sandbox = builder()
        .permissions(
            ["touch", "python3", "ls"].into_iter().fold(Permissions::default(), Permissions::allow_command),
        )
        .build()
        .unwrap();
    let output = sandbox
        .exec("touch f; python3 -c 'import subprocess; subprocess.run([\"rm\", \"f\"])'; ls")
        .blocking();
    assert!(
        output.stderr_text().ends_with("PermissionError: [Errno 13] Permission denied: 'rm'\n"),
        "{output:?}"
    );
    assert_eq!((&*output.stdout_text(), output.notices[0].kind), ("f\n", NoticeKind::Denied));
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_signal_reaches_a_program_that_waits_or_is_busy() {
    for work in ["time.sleep(99)", "while True: pass", "os.read(os.pipe()[0], 1)", "threading.Event().wait()"]
    {
        let program = format!(
            "signal.signal(signal.SIGALRM, lambda *_: sys.exit('rang')); signal.setitimer(0, 0.02)\n{work}"
        );
        check_python(&[(&program, "rang\n")]);
    }
    check_python(&[(
        "signal.signal(signal.SIGUSR1, lambda *_: print('caught'))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]); os.system(f'kill -USR1 {os.getpid()}')
print(len(signal.sigpending())); signal.pthread_sigmask(signal.SIG_SETMASK, []); print('after')",
        "1\ncaught\nafter\n",
    )]);
    check(&[(
        "mkfifo up; python3 -c 'import time; open(\"up\", \"w\"); time.sleep(99)' & : < up; kill $!; wait $!; echo $?",
        "143\n",
    )]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn threads_take_turns() {
    check_python(&[
        (
            "done = []\nthreading.Timer(0.01, done.append, [1]).start()\nwhile not done: pass\nprint(done)",
            "[1]\n",
        ),
        (
            "import queue
from concurrent.futures import ThreadPoolExecutor
jobs, own = queue.Queue(1), threading.local()
def drain():
    own.total = 0
    for job in iter(jobs.get, None): own.total += job
    return own.total
with ThreadPoolExecutor(4) as pool:
    sums = [pool.submit(drain) for _ in range(4)]
    for job in [*range(500), *[None] * 4]: jobs.put(job)
print(sum(one.result() for one in sums))",
            "124750\n",
        ),
        (
            "from multiprocessing.pool import ThreadPool
print(ThreadPool(3).map(lambda word: subprocess.check_output(['echo', word]), 'ab'))",
            "[b'a\\n', b'b\\n']\n",
        ),
        (
            "os.mkfifo('p'); threading.Thread(target=lambda: open('p', 'w').write('x')).start(); print(open('p').read())",
            "x\n",
        ),
        (
            "lock, got = threading.Lock(), []
def hog():
    while not got:
        with lock: time.sleep(0.001)
threading.Thread(target=hog).start(); time.sleep(0.01)
with lock: got.append(print('not starved'))",
            "not starved\n",
        ),
        ("import asyncio; print(asyncio.run(asyncio.to_thread(abs, -2)))", "2\n"),
        (
            "threading.Thread(target=lambda: any(False for _ in iter(int, 1)), daemon=True).start(); print(1)",
            "1\n",
        ),
        ("start = time.process_time(); time.sleep(2); print(time.process_time() - start < 1)", "True\n"),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn deep_recursion_raises_in_every_thread() {
    check_python(&[(
        "import functools, json
sys.setrecursionlimit(10 ** 6)
class Endless:
    def __getattr__(self, name): return self.other
def sort(_=0): return sorted([1, 2], key=sort)
cached = functools.cache(lambda n: cached(n + 1))
def attempt():
    for work in lambda: Endless().x, sort, lambda: cached(0), lambda: json.loads('[' * 99999):
        try: work()
        except RecursionError: print(end='.')
attempt(); threading.Thread(target=attempt).start()",
        "........",
    )]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn endless_children_and_threads_end_in_a_named_limit() {
    let mut limits = Limits::default();
    (limits.memory, limits.processes) = (128 << 20, 64);
    for (program, limit) in [
        ("subprocess.run([sys.executable, *sys.orig_argv[1:]])", Limit::Memory),
        ("while True: os.posix_spawn('/bin/true', ['true'], {})", Limit::Processes),
        ("while True: threading.Thread(target=threading.Event().wait).start()", Limit::Memory),
    ] {
        let sandbox = builder().limits(limits.clone()).build().unwrap();
        let program = format!("import os, subprocess, sys, threading\n{program}");
        assert_eq!(
            sandbox.exec("python3 -c \"$1\"").args([&*program]).blocking().limit,
            Some(limit),
            "{program}"
        );
        assert!(sandbox.memory_used() < 1 << 20, "{program}");
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn what_cannot_work_fails_at_once_with_a_notice() {
    for (program, words) in [
        ("import multiprocessing; multiprocessing.Pool(2)", "fork is not supported"),
        ("import multiprocessing as m; m.get_context('spawn').Pool(2)", "_posixshmem is native code"),
        ("import pty; pty.openpty()", "a pseudo-terminal is not supported"),
        ("import ctypes; ctypes.CDLL('libm.so.6')", "libm.so.6 is native code"),
    ] {
        let output = builder().build().unwrap().exec("python3 -c \"$1\"").args([program]).blocking();
        let notice = output.notices.iter().find(|notice| notice.message.contains(words));
        assert!(notice.is_some_and(|notice| notice.hint.as_ref().unwrap().contains("jail")), "{output:?}");
        assert_eq!(output.exit_code, 1);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_run_from_the_image_has_its_own_settings() {
    check(&[
        (
            "A=1 python3 -uI -Werror -c 'import os, sys; print(os.environ[\"A\"], sys.flags.isolated, sys.warnoptions)'",
            "1 1 ['error']\n",
        ),
        (
            "python3 -O -c 'assert 0; print(__debug__)'; LC_ALL=C python3 -c 'import sys; print(sys.flags.utf8_mode)'",
            "False\n1\n",
        ),
        (
            "python3 -c 'import os\nclass A: pass\na = A(); a.a = a; a.f, os.f = open(\"a\", \"w\"), open(\"b\", \"w\")
a.f.write(\"flushed \"); os.f.write(\"at exit\")'; cat a b",
            "flushed at exit",
        ),
        (
            "for seed in 1 1 2; do PYTHONHASHSEED=$seed python3 -c 'print(hash(\"a\"))'; done | uniq | wc -l",
            "2\n",
        ),
        ("for i in 1 2; do python3 -c 'import random; print(random.random())'; done | uniq | wc -l", "2\n"),
        (
            "python3 -c 'import ctypes as c; print(c.sizeof(c.c_int), c.string_at(c.create_string_buffer(b\"a\")))'",
            "4 b'a'\n",
        ),
    ]);
}
