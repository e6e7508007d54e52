//! A filter of jq's pauses on a fiber: to read, to write and to give others their turn.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use hermitsh::{BoxFuture, Cancel, Host, Limit, Limits, Sandbox, Timestamp};

use crate::{FakeClock, stdout};

/// A fake clock whose time slices last a few readings, so that a busy call hands back often.
#[derive(Default)]
struct ShortSlices(FakeClock);

impl Host for ShortSlices {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep(duration)
    }

    fn random(&self, bytes: &mut [u8]) {
        self.0.random(bytes);
    }

    fn time_slice(&self) -> Duration {
        Duration::from_micros(5)
    }
}

fn with_memory(bytes: usize) -> Sandbox {
    let mut limits = Limits::default();
    limits.memory = bytes;
    Sandbox::builder().limits(limits).host(ShortSlices::default()).build().unwrap()
}

#[test]
fn any_filter_over_inputs_streams() {
    // The input is 5 MB, which is more than twice the memory limit.
    let sandbox = with_memory(2 << 20);
    let lines = format!(r#"yes '{{"input": 2, "padding": "{}"}}' | head -5000"#, "x".repeat(1000));
    for filter in [
        "reduce inputs as $x (0; . + $x.input)",
        "last(foreach inputs as $x (0; . + $x.input))",
        "add(limit(5000; inputs).input)",
        "def total(f): reduce f as $n (0; . + $n); total(inputs.input)",
        "def go($sum): if $sum < 10000 then go($sum + input.input) else $sum end; go(0)",
        "last(0 | while(. < 10000; . + input.input)) + 2",
        "0 | until(. == 10000; . + input.input)",
        "add(limit(5000; repeat(input.input)))",
        "input as $first | reduce inputs as $x ($first; .input += $x.input) | .input",
    ] {
        assert_eq!(stdout(&sandbox, &format!("{lines} | jq -n '{filter}'")), "10000\n", "{filter}");
    }
}

#[test]
fn output_streams() {
    let sandbox = with_memory(1 << 20);
    assert_eq!(stdout(&sandbox, "jq -n 'range(1e12)' | head -1; echo ${PIPESTATUS[0]}"), "0\n141\n");
    assert_eq!(
        stdout(&sandbox, r#"jq -nr '("x" * 999) as $line | range(5000) | $line' | wc -c"#),
        "5000000\n"
    );
}

#[test]
fn a_filter_can_answer_each_line_before_the_next_is_sent() {
    let script = "mkfifo questions answers
        jq -n --unbuffered 'foreach inputs as $n (0; . + $n)' < questions > answers &
        exec 3> questions 4< answers
        for n in 1 2 3; do echo $n >&3; read -u 4 sum; echo $sum; done; exec 3>&-; wait";
    assert_eq!(stdout(&with_memory(1 << 30), script), "1\n3\n6\n");
}

/// The fake clock moves only when it is read, which the meter does once in so many steps.
#[test]
fn nothing_is_evaluated_twice() {
    let clock_readings = |filter: &str| {
        let clock = FakeClock::default();
        let sandbox = Sandbox::builder().host(clock.clone()).build().unwrap();
        let script = format!("for n in {{1..6}}; do sleep 0.000001; echo $n; done | jq -n '{filter}'");
        assert_eq!(stdout(&sandbox, &script), "21\n");
        clock.0.load(std::sync::atomic::Ordering::Relaxed)
    };
    let work_first = clock_readings("last(range(200000)) | add(inputs)");
    let work_last = clock_readings("add(inputs) | last(range(200000)) as $_ | .");
    assert!(work_first > 200 && work_first < work_last * 3 / 2, "{work_first} against {work_last}");
}

#[test]
fn several_filters_pause_in_one_pipeline() {
    let script = "jq -n 'range(30000)' | jq -nc 'foreach inputs as $n (0; . + 1; {n: $n, count: .})' |
        jq -n 'inputs | .count - .n' | jq -n 'add(inputs)'";
    assert_eq!(stdout(&with_memory(4 << 20), script), "30000\n");
}

#[test]
fn a_paused_filter_moves_between_threads() {
    let sandbox = with_memory(8 << 20);
    let at_rest = sandbox.memory_used();
    let script = r#"seq 20000 | jq -n 'reduce inputs as $n ({}; .["\($n % 50)"] += $n | .latest = [$n]) | add(.[] | numbers)'
        echo 'a: 1' > file; yq -n 'reduce range(20000) as $n (load("file"); .a += 1) | .a'"#;
    let mut call = Box::pin(sandbox.exec(script).into_future());
    let mut threads = 0;
    // Each poll is on a new thread, which has ended before the next starts.
    let output = loop {
        threads += 1;
        let poll = || call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if let Poll::Ready(output) = std::thread::scope(|scope| scope.spawn(poll).join().unwrap()) {
            break output;
        }
    };
    drop(call);
    assert_eq!((&*output.stdout_text(), &*output.stderr_text()), ("200010000\n20001\n", ""));
    assert!(threads > 50, "{threads}");
    stdout(&sandbox, "rm file");
    assert_eq!(sandbox.memory_used(), at_rest);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_calls_each_pause_their_own_filter() {
    let sandbox = Sandbox::new();
    let script = |step| format!("seq 20000 | jq -n 'reduce inputs as $n (0; . + {step})'");
    let calls: Vec<_> = (1..=8).map(|step| tokio::spawn(sandbox.exec(script(step)).into_future())).collect();
    for (step, call) in (1..).zip(calls) {
        assert_eq!(call.await.unwrap().stdout_text(), format!("{}\n", 20000 * step));
    }
}

#[test]
fn a_killed_filter_gives_back_its_memory() {
    let sandbox = with_memory(64 << 20);
    let at_rest = sandbox.memory_used();
    let deep = "def f($n): if $n > 0 then [f($n - 1)] else try input catch f(0) end; [range(9999)] | f(100)";
    for paused in [
        format!("while :; do :; done | jq -n '{deep}'"),
        "jq -n '[range(9999)] | repeat(try last(repeat(1)) catch 1)'".into(),
        "jq -n '[range(9999)] | repeat(.)' | while :; do :; done".into(),
        "yq -n '[range(9999)] | last(repeat(1))'".into(),
    ] {
        let mut call = Box::pin(sandbox.exec(paused.as_str()).into_future());
        for _ in 0..200 {
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending(), "{paused}");
        }
        assert!(sandbox.memory_used() > at_rest + 9999 * 16, "{paused}");
        drop(call);
        assert_eq!(sandbox.memory_used(), at_rest, "{paused}");
    }
}

#[test]
fn a_cancelled_filter_keeps_its_output() {
    let (token, messages) = (Cancel::new(), Arc::new(Mutex::new(Vec::new())));
    let (trigger, heard) = (token.clone(), messages.clone());
    let exec = Sandbox::new().exec("jq -n '1, (2 | stderr | last(repeat(1)))'").cancel(&token);
    let cancel = move |message: &[u8]| {
        heard.lock().unwrap().extend_from_slice(message);
        trigger.cancel();
    };
    let output = exec.on_stderr(cancel).blocking();
    assert_eq!((output.exit_code, &*output.stdout_text()), (130, "1\n"));
    assert!(messages.lock().unwrap().starts_with(b"2"));
}

#[test]
fn a_filter_cannot_catch_a_failure_to_write() {
    let output = Sandbox::new().exec("jq -n 'try range(1e12) catch 1' > /dev/full").blocking();
    assert_eq!((output.exit_code, &*output.stderr_text()), (2, "jq: write error: No space left on device\n"));
}

#[test]
fn endless_recursion_ends_in_the_depth_limit() {
    let output = with_memory(32 << 20).exec("jq -n 'def f: 1 + f; f'").blocking();
    assert_eq!(output.limit, Some(Limit::Depth));
}

#[test]
fn the_stacks_of_paused_filters_count_against_the_memory_limit() {
    // The nesting takes stack, and allocates next to nothing.
    let filter = format!(
        "def f($n): if $n > 0 then {} f($n - 1) {} else input end; f(40)",
        "first(".repeat(20),
        ")".repeat(20)
    );
    let limit = |filter: &str| {
        let script = format!("for i in {{1..200}}; do (sleep 1; echo 1) | jq -n '{filter}' & done; wait");
        with_memory(48 << 20).exec(script).blocking().limit
    };
    assert_eq!((limit("input"), limit(&filter)), (None, Some(Limit::Memory)));
}
