//! Plan, then execute: a read-only call may write only its plan, and a second call with wider rights carries the
//! plan out. The two scripts stand in for a model: `cargo run -p hermitsh --example plan`.
#![allow(clippy::print_stdout)]

use hermitsh::{NoticeKind, Permissions, Sandbox};

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox =
        Sandbox::builder().file("src/a.rs", "old_name();\n").file("src/b.rs", "other();\n").build()?;

    let eager = r#"for file in $(grep -rl old_name src); do echo "sed -i s/old_name/new_name/ $file"; done > plan.sh
                   bash plan.sh"#;
    let planned = sandbox.exec(eager).permissions(Permissions::read_only().allow_write("plan.sh")).blocking();
    println!("planning changed {}, and was told: {}", planned.changes[0].path, planned.notices[0]);
    assert_eq!((planned.changes.len(), planned.notices[0].kind), (1, NoticeKind::Denied));

    let before = sandbox.snapshot();
    let done =
        sandbox.exec("bash plan.sh").permissions(Permissions::default().allow_write("src/**")).blocking();
    let patch = String::from_utf8(hermitsh::block_on(sandbox.snapshot().patch(&before, "."))?)?;
    print!("{patch}");
    assert!(done.success() && done.changes.len() == 1 && patch.ends_with("-old_name();\n+new_name();\n"));
    Ok(())
}
