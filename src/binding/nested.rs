//! What a command that is written in JavaScript needs of its process.

use std::io;
use std::sync::Arc;

use futures_lite::future::zip;
use hermitsh_kernel::{Contents, Descriptor, Env, Errno, Input, Process, Stop};
use hermitsh_shell::{Extras, Script, ScriptText};

use crate::Context;

fn interrupted(_: Stop) -> io::Error {
    io::ErrorKind::Interrupted.into()
}

/// Whether the call has permissions, an approver or an audit.
pub fn has_policy(cx: &Context) -> bool {
    cx.p.has_policy()
}

/// Puts back standard input that a command was given and did not look at.
pub async fn unread(cx: &Context, bytes: Vec<u8>) -> io::Result<()> {
    let Ok(stdin) = cx.p.fd(0) else { return Ok(()) };
    stdin.unread(&cx.p, bytes).await.map_err(interrupted)
}

/// A script that a command runs within its own call.
pub struct Nested {
    /// Its text.
    pub script: Vec<u8>,
    /// Where it starts.
    pub cwd: Vec<u8>,
    /// Its whole environment.
    pub env: Vec<(String, String)>,
    /// Its standard input.
    pub stdin: Vec<u8>,
    /// The rest.
    pub extras: Arc<Extras>,
}

/// Runs a nested script, and gives its status, standard output and standard error.
///
/// It is killed if `stop` completes first.
pub async fn capture(
    cx: &mut Context,
    nested: Nested,
    stop: impl Future<Output = ()>,
) -> io::Result<(u8, Contents, Contents)> {
    let Nested { script, cwd, env, stdin, extras } = nested;
    let mut child = cx.p.fork().map_err(interrupted)?;
    *child.env_mut() = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    child.set_fd(0, Some(Descriptor::from_bytes(stdin, cx.p.meter()).map_err(interrupted)?));
    child.lead_group();
    let [stdout, stderr] = [1, 2].map(|fd| {
        let (reader, writer) = Descriptor::pipe(cx.p.meter());
        child.set_fd(fd, Some(writer));
        drain(cx.p.duplicate(), reader)
    });
    let script = Script {
        text: ScriptText::Inline(script),
        name: b"bash".to_vec(),
        arguments: Vec::new(),
        home: cwd,
        cwd: None,
        env: Env::default(),
        errexit: false,
        session: None,
        extras: Some(extras),
    };
    let child = child.start(|p| Box::pin(script.run(p)));
    let kill = async {
        stop.await;
        // It may have ended already.
        let _ = cx.p.kill_group(child.pid(), Some(hermitsh_kernel::Signal::KILL)).await;
        std::future::pending().await
    };
    let (stdout, stderr) = futures_lite::future::or(zip(stdout, stderr), kill).await;
    Ok((cx.p.wait(&child).await.status().0, stdout?, stderr?))
}

async fn drain(mut p: Process, reader: Descriptor) -> Result<Contents, Errno> {
    Input::new(&p, reader).read_to_end(&mut p).await
}
