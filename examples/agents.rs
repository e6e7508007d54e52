//! Several agents at work in one sandbox under multi-threaded tokio, with a lazy file and a command of the
//! host's: `cargo run -p hermitsh --example agents`.
#![allow(clippy::print_stdout)]

use std::time::Duration;

use hermitsh::Sandbox;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Sandbox::builder()
        .lazy_file("orders.json", || async {
            println!("loading orders.json, once");
            tokio::time::sleep(Duration::from_millis(100)).await;
            Ok(r#"[{"team": "red", "total": 3}, {"team": "blue", "total": 5}, {"team": "red", "total": 4}]"#)
        })
        .command("notify", |mut cx| async move {
            let message = cx.read_to_end().await?;
            print!("to the host: {}", String::from_utf8_lossy(&message));
            Ok(0)
        })
        .build()?;

    let script =
        r#"jq -c --arg t "$1" '{($t): map(select(.team == $t).total) | add}' orders.json > "$1.out""#;
    let agents = ["red", "blue"].map(|team| tokio::spawn(sandbox.exec(script).args([team]).into_future()));
    for agent in agents {
        println!("changed {}", agent.await?.changes[0].path);
    }
    let output = sandbox.exec("jq -sc add *.out | notify").await;
    assert!(output.success(), "{output:?}");
    Ok(())
}
