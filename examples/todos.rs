//! Counts the TODOs of a real directory, which stays untouched: `cargo run -p hermitsh --example todos DIR`.
#![allow(clippy::disallowed_methods, clippy::print_stdout)]

fn main() -> Result<(), hermitsh::Error> {
    let dir = std::env::args_os().nth(1).unwrap_or(".".into());
    let sandbox = hermitsh::Sandbox::builder().root(dir).build()?;
    let output = sandbox.exec("grep -rn TODO . | cut -d: -f1 | sort | uniq -c | sort -rn | head").blocking();
    print!("{}", output.stdout_text());
    Ok(())
}
