//! The console scripts of Python packages that every sandbox has, such as `pip`.
#![allow(clippy::disallowed_methods)]

use std::path::PathBuf;

use hermitsh_kernel::{BoxFuture, Command, Error, Metering, Process, Result, Spec, Status};

/// A script of the host as a command. It needs leave to run its interpreter, as a script with a `#!` line does.
pub struct ScriptCommand {
    /// The command's name.
    pub name: String,
    /// The script.
    pub file: PathBuf,
    /// Where Python sees that file.
    pub at: String,
}

impl Command for ScriptCommand {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        "a command of a Python package".into()
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            let unreadable = |error: std::io::Error| Error::new(error.kind().to_string()).with_status(126);
            let text = std::fs::read(&self.file).map_err(unreadable)?;
            let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let mut argv = if first_line.starts_with(b"#!") && first_line.ends_with(b"sh") {
                vec![b"/usr/bin/bash".into(), b"-c".into(), text, p.name().into()]
            } else {
                vec![b"/usr/bin/python3".into(), self.at.clone().into()]
            };
            argv.extend(words);
            let interpreter = argv[0].clone();
            let command = p.load(&interpreter, argv).await;
            let command = command.map_err(|errno| Error::about(&interpreter, errno).with_status(126))?;
            p.meter().descend()?;
            Ok(p.exec(command).await)
        })
    }
}
