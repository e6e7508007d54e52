//! curl, wget and the network's policy, against servers on loopback and transports that connect nowhere.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod approval;
#[path = "../support/case_file.rs"]
mod case_file;
mod client;
mod policy;
mod proxy;
mod secrets;
mod server;
mod stub;
mod tools;
mod untidy;

use hermitsh::{Network, NoticeKind, Output, Sandbox};

fn run(network: &Network, script: &str) -> Output {
    Sandbox::builder().network(network.clone()).build().unwrap().exec(script).blocking()
}

/// The standard output of a script that must succeed and leave no notice.
#[track_caller]
fn stdout(network: &Network, script: &str) -> String {
    let output = run(network, script);
    assert!(output.success() && output.notices.is_empty(), "{script}: {output:?}");
    output.stdout_text().into()
}

/// The notice of a curl that must be refused.
#[track_caller]
fn denial(network: &Network, script: &str) -> String {
    let output = run(network, script);
    let kinds: Vec<_> = output.notices.iter().map(|notice| notice.kind).collect();
    assert_eq!((output.exit_code, &kinds[..]), (7, &[NoticeKind::Denied][..]), "{script}: {output:?}");
    output.notices[0].to_string()
}
