//! What a module sees, and what it is told when it asks for something wrong.

use std::time::Duration;

use hermitsh::{BoxFuture, Host, NativeHost, NoticeKind, Permissions, Timestamp};

use crate::with;

/// Prints the file that `path` names from the preopened directory `dir`.
fn reader(dir: u32, path: &str) -> hermitsh::Builder {
    let len = path.len();
    with(
        path,
        &format!("(call $cat (call $open (i32.const {dir}) (i32.const {len}) (i32.const 0) (i64.const 2)))"),
    )
}

#[test]
fn arguments_and_variables_are_the_processs_own() {
    let body = ["args", "environ"].map(|what| {
        format!(
            "(drop (call ${what}_sizes_get (i32.const 16) (i32.const 20)))
             (drop (call ${what}_get (i32.const 1024) (i32.const 4096)))
             (call $print (i32.const 4096) (i32.load (i32.const 20)))"
        )
    });
    let output = with("", &body.concat()).build().unwrap().exec(r"env -i A=1 m 'b c' $'\xff' ''").blocking();
    assert_eq!(output.stdout, b"m\0b c\0\xff\0\0A=1\0");
}

#[test]
fn relative_paths_start_at_the_working_directory() {
    let sandbox = reader(3, "../a").lazy_file("/d/a", || async { Ok("lazy\n") }).build().unwrap();
    let output = sandbox.exec("mkdir /d/e; cd /d/e; m; cd /; m; echo $?").blocking();
    assert_eq!(output.stdout_text(), "lazy\n44\n");
}

#[test]
fn no_path_leads_to_the_host() {
    let path = format!("../../../../..{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(reader(3, &path).build().unwrap().exec("m").blocking().exit_code, 44);
}

#[test]
fn a_name_that_is_both_here_and_in_the_root_leaves_a_notice() {
    let sandbox = reader(4, "x").file("/a/x", "top\n").build().unwrap();
    assert!(sandbox.exec("m").blocking().notices.is_empty());
    let output = sandbox.exec("mkdir a; m").blocking();
    assert_eq!((&*output.stdout_text(), output.notices[0].kind), ("top\n", NoticeKind::Inexact));
}

#[test]
fn writes_are_listed_and_obey_permissions() {
    let body = "(call $write (call $open (i32.const 3) (i32.const 3) (i32.const 9) (i64.const 64))
                (i32.const 1024) (i32.const 3))";
    let sandbox = with("new", body).build().unwrap();
    let refused = sandbox.exec("m").permissions(Permissions::read_only()).blocking();
    assert_eq!((refused.exit_code, refused.notices[0].kind), (2, NoticeKind::Denied));
    let output = sandbox.exec("m; cat new").blocking();
    assert_eq!((&*output.stdout_text(), &*output.changes[0].path), ("new", "/home/user/new"));
}

struct Fixed(NativeHost);

impl Host for Fixed {
    fn now(&self) -> Timestamp {
        Timestamp { seconds: 7, nanos: 9 }
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep(duration)
    }

    fn random(&self, bytes: &mut [u8]) {
        bytes.fill(b'r');
    }
}

#[test]
fn time_and_randomness_come_from_the_sandboxs_host() {
    let body = "(drop (call $clock_time_get (i32.const 0) (i64.const 0) (i32.const 1024)))
                (drop (call $random_get (i32.const 1032) (i32.const 2)))
                (call $print (i32.const 1024) (i32.const 10))";
    let output = with("", body).host(Fixed(NativeHost::default())).build().unwrap().exec("m").blocking();
    assert_eq!(output.stdout, [&7_000_000_009_u64.to_le_bytes()[..], b"rr"].concat());
}

#[test]
fn bad_calls_get_error_numbers() {
    let (bad_fd, fault, invalid, too_long, not_socket, pipe) = (8, 21, 28, 37, 57, 70);
    let cases = [
        ("$fd_write (i32.const 1) (i32.const -4) (i32.const 1) (i32.const 0)", fault),
        ("$fd_write (i32.const 1) (i32.const 1024) (i32.const 1) (i32.const 0)", fault),
        ("$fd_write (i32.const 1) (i32.const 0) (i32.const -1) (i32.const 0)", invalid),
        ("$fd_write (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 0)", bad_fd),
        ("$fd_close (i32.const -1)", bad_fd),
        ("$args_get (i32.const -1) (i32.const -1)", fault),
        ("$random_get (i32.const 1) (i32.const -1)", fault),
        ("$clock_time_get (i32.const 9) (i64.const 0) (i32.const 0)", invalid),
        ("$fd_seek (i32.const 0) (i64.const 1) (i32.const 0) (i32.const 0)", pipe),
        ("$fd_readdir (i32.const 3) (i32.const 0) (i32.const 99) (i64.const -1) (i32.const 0)", 0),
        ("$fd_prestat_dir_name (i32.const 3) (i32.const 0) (i32.const 0)", too_long),
        ("$poll_oneoff (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)", invalid),
        ("$poll_oneoff (i32.const 0) (i32.const -8) (i32.const 1) (i32.const 0)", fault),
        ("$sock_accept (i32.const 1) (i32.const 0) (i32.const 0)", not_socket),
    ];
    for (call, errno) in cases {
        let sandbox = with(&"\\ff".repeat(8), &format!("(call $check (call {call}))")).build().unwrap();
        let output = sandbox.exec("m").blocking();
        assert_eq!((output.exit_code, output.notices), (errno, vec![]), "{call}");
    }
}

#[test]
fn descriptors_run_out() {
    let body = "(loop (drop (call $open (i32.const 3) (i32.const 1) (i32.const 0) (i64.const 2))) (br 0))";
    assert_eq!(with(".", body).build().unwrap().exec("m").blocking().exit_code, 33);
}
