//! Requests that are not reads go to the approver.

use std::time::Duration;

use hermitsh::{Builder, Effect, NoticeKind, Permissions, Sandbox};

use crate::stub::Stub;

const API: &str = "https://api.test";

fn granted(stub: &Stub) -> Builder {
    let network =
        stub.network().allow(API).methods(["GET", "POST", "PUT"]).secret_header(API, "X-Key", "opensesame");
    Sandbox::builder().network(network)
}

#[test]
fn the_approver_sees_the_exact_request_and_decides() {
    let stub = Stub::plain();
    let is_good = |effect| async move {
        let Effect::Request { headers, body, .. } = effect else { return false };
        body == b"good\n" && headers.contains(&("X-Key".into(), "**********".into()))
    };
    let script =
        "for body in good bad; do echo $body | curl -so /dev/null -T - https://api.test/$body; echo $?; done
                  wget -qO- --post-data=x https://api.test/; echo $?; curl -s https://api.test/read";
    let output = granted(&stub).approver(is_good).build().unwrap().exec(script).blocking();
    assert_eq!((&*output.stdout_text(), stub.sent().len()), ("0\n77\n77\nhttps://api.test/read", 2));
}

#[tokio::test]
async fn the_clock_stops_while_it_thinks() {
    let slow = |_| async {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        true
    };
    let sandbox = granted(&Stub::plain()).approver(slow).build().unwrap();
    let output = sandbox.exec("curl -s -d x https://api.test/").timeout(Duration::from_secs(1)).await;
    assert!(output.success(), "{output:?}");
}

#[test]
fn a_dry_run_and_a_read_only_call_send_nothing() {
    let stub = Stub::plain();
    let sandbox = granted(&stub).build().unwrap();
    let post = || sandbox.exec("curl -s -d a=1 https://api.test/items");
    let notice = post().dry_run(true).blocking().notices.remove(0);
    assert_eq!(notice.kind, NoticeKind::DryRun);
    assert!(
        notice.message.starts_with("POST https://api.test/items\n")
            && notice.message.ends_with("X-Key: **********\n\na=1"),
        "{notice}"
    );
    assert_eq!(
        (post().permissions(Permissions::read_only()).blocking().exit_code, stub.sent().len()),
        (77, 0)
    );
    assert!(post().blocking().success());
}
