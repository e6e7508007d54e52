//! A `Bash`: its settings and its sessions.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hermitsh::{Builder, Error, Limits, Sandbox};
use wasm_bindgen::prelude::*;

use crate::call::Request;
use crate::network::Grants;
use crate::policy::Rights;
use crate::port::Port;
use crate::snapshot::Snapshot;
use crate::task::Task;
use crate::tool::Offer;
use crate::value::{outcome, pairs};
use crate::volume::Volume;

#[wasm_bindgen]
extern "C" {
    /// How a shell is set up.
    pub type Settings;
    #[wasm_bindgen(method, getter)]
    fn cwd(this: &Settings) -> String;
    #[wasm_bindgen(method, getter)]
    fn env(this: &Settings) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn allowed(this: &Settings) -> Option<Vec<String>>;
    #[wasm_bindgen(method, getter)]
    fn custom(this: &Settings) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn commands(this: &Settings) -> Port;
    #[wasm_bindgen(method, getter)]
    fn tools(this: &Settings) -> Vec<Offer>;
    #[wasm_bindgen(method, getter)]
    fn permissions(this: &Settings) -> Option<Rights>;
    #[wasm_bindgen(method, getter)]
    fn time(this: &Settings) -> f64;
    #[wasm_bindgen(method, getter)]
    fn output(this: &Settings) -> f64;
    #[wasm_bindgen(method, getter)]
    fn depth(this: &Settings) -> f64;
    #[wasm_bindgen(method, getter)]
    fn network(this: &Settings) -> Option<Grants>;
    #[wasm_bindgen(method, getter, js_name = allowGitSettings)]
    fn allow_git_settings(this: &Settings) -> bool;
}

/// A shell that lives from call to call.
#[wasm_bindgen]
pub struct Session(hermitsh::Session);

#[wasm_bindgen]
impl Session {
    pub fn cwd(&self) -> String {
        self.0.cwd()
    }

    #[wasm_bindgen(js_name = commandNames)]
    pub fn command_names(&self) -> Vec<String> {
        self.0.command_names()
    }
}

/// Commands, environment and limits, on a volume.
#[wasm_bindgen]
pub struct Shell {
    pub(crate) sandbox: Sandbox,
    pub(crate) custom: Arc<[String]>,
}

fn build(volume: &Volume, settings: &Settings) -> io::Result<Shell> {
    let mut limits = Limits::default();
    limits.time = Duration::try_from_secs_f64(settings.time() / 1e3).unwrap_or(Duration::MAX);
    (limits.output, limits.depth) = (settings.output() as usize, settings.depth() as usize);
    let mut builder =
        Sandbox::builder().volume(&volume.own).host(volume.host.clone()).cwd(settings.cwd()).limits(limits);
    builder = builder.allow_git_settings(settings.allow_git_settings());
    for (name, value) in pairs(settings.env()) {
        builder = builder.env(name, value);
    }
    let custom: Arc<[String]> = settings.custom().into();
    for name in custom.iter() {
        let (commands, own, custom) = (settings.commands(), JsValue::from(name), custom.clone());
        builder = builder
            .command(name, move |cx| crate::command::run(cx, commands.clone(), own.clone(), custom.clone()));
    }
    for offer in settings.tools() {
        builder = builder.tool(offer.tool()?);
    }
    if let Some(rights) = settings.permissions() {
        builder = builder.permissions(rights.permissions());
    }
    if let Some(grants) = settings.network() {
        builder = builder.network(grants.network());
    }
    builder = settings.allowed().into_iter().fold(builder, Builder::standard_commands);
    let sandbox = builder.build().map_err(|error| match error {
        // JavaScript tells a full volume by its error code.
        Error::Path { source, .. } => source,
        other => io::Error::other(other),
    })?;
    Ok(Shell { sandbox, custom })
}

#[wasm_bindgen]
impl Shell {
    /// Builds a shell. Returns `{value}` with the shell, or `{code, message}`.
    pub fn create(volume: &Volume, settings: &Settings) -> JsValue {
        outcome(build(volume, settings))
    }

    pub fn exec(&self, request: Request) -> Task {
        let exec = self.sandbox.exec(request.script());
        request.start(exec, &self.custom)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.sandbox.snapshot())
    }

    pub fn schema(&self, name: String) -> Task {
        let sandbox = self.sandbox.clone();
        Task::new(async move { Ok(sandbox.schema_text(&name).await) })
    }

    pub fn session(&self) -> Session {
        Session(self.sandbox.session())
    }

    /// Runs a script in a session, which may be from before the last command was registered.
    pub fn resume(&self, session: &mut Session, request: Request) -> Task {
        session.0 = session.0.in_sandbox(&self.sandbox).unwrap_or_else(|| self.sandbox.session());
        let exec = session.0.exec(request.script());
        request.start(exec, &self.custom)
    }
}
