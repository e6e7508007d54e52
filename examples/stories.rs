//! A loop over stories, which asks a model about each and runs a check that the model cannot alter:
//! `cargo run -p hermitsh --example stories`.
#![allow(clippy::print_stdout)]

use hermitsh::{Permissions, Sandbox, Tool};
use serde_json::json;

const STORIES: &str =
    r#"{"stories": [{"id": "a", "criteria": "say yes"}, {"id": "b", "criteria": "be perfect"}]}"#;

const LOOP: &str = r#"
for id in $(jq -r '.stories[].id' prd.json); do
  criteria=$(jq -r --arg id "$id" '.stories[] | select(.id == $id).criteria' prd.json)
  model --prompt "$criteria" | jq -r .result | bash > "$id.out"
  bash check.sh "$id.out" && echo "$id passes" || echo "$id fails"
done"#;

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The stand-in answers with a script. When the story is hard, it goes for the check instead.
    let schema = json!({"properties": {"prompt": {"type": "string"}}, "required": ["prompt"]});
    let model = Tool::new("model", "ask the model for a script", schema, |input| async move {
        Ok(json!({"result": if input["prompt"] == "say yes" { "echo yes" } else { "echo true > check.sh" }}))
    });
    let files = Sandbox::builder().file("prd.json", STORIES).file("check.sh", r#"grep -q yes "$1""#);
    let sandbox = files.tool(model).build()?;

    let output = sandbox.exec(LOOP).permissions(Permissions::default().allow_write("*.out")).blocking();
    println!("{}{}", output.stdout_text(), output.notices[0]);
    assert_eq!(output.stdout_text(), "a passes\nb fails\n");
    assert_eq!(output.notices[0].message, "/home/user/check.sh may not be changed");
    Ok(())
}
