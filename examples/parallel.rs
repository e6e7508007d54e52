//! Three model calls of a second each, side by side, take about a second: `cargo run -p hermitsh --example parallel`.
#![allow(clippy::print_stdout)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hermitsh::{Sandbox, Tool};
use serde_json::json;

const SCRIPT: &str = r#"
time {
  for topic in a b c; do model --prompt $topic > $topic.json & done
  wait
}
jq -sc 'map(.result), map(.started)' *.json"#;

static STARTED: AtomicU32 = AtomicU32::new(0);

#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = json!({"properties": {"prompt": {"type": "string"}}});
    let model = Tool::new("model", "a stand-in for a model", schema, |input| async move {
        STARTED.fetch_add(1, Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(
            json!({"result": input["prompt"].as_str().map(str::to_uppercase), "started": STARTED.load(Relaxed)}),
        )
    });
    let output = Sandbox::builder().tool(model).build()?.exec(SCRIPT).await;
    print!("{}{}", output.stdout_text(), output.stderr_text());
    // Each call found, as it ended, that all three had started.
    assert_eq!(output.stdout_text(), "[\"A\",\"B\",\"C\"]\n[3,3,3]\n");
    Ok(())
}
