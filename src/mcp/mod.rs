//! An MCP server as a command, whose subcommands are its tools.

mod connection;
mod http;
mod outcome;
mod secrets;
mod transport;
mod wire;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use connection::Connection;
use hermitsh_kernel::net::Mask;
use hermitsh_kernel::{Process, Result, Status, lock};
use secrets::{masked, masked_error};
use serde_json::Value;
use transport::Endpoint;

use crate::tool::{Group, report};
use crate::{BoxFuture, Builder, Error, Program, Spec, Tool, ToolError};

/// An MCP server that scripts use as one command, with each of its tools as a subcommand.
///
/// Nothing starts until a script first uses it, and a server that dies is started again by the next use. A tool
/// is an external effect unless its `readOnlyHint` is true.
///
/// Clones share one connection, across sandboxes too. Dropping the last ends the server and waits for that, for
/// two seconds at worst. The caller needs no runtime, since each connection has its own.
///
/// ```
/// use hermitsh::{McpServer, Program, Sandbox};
///
/// let memory = McpServer::stdio("memory", Program::new("mcp-server-memory"));
/// let token = [("Authorization", "Bearer s3cret")];
/// let tracker = McpServer::http("tracker", "https://mcp.example.com/mcp", token)?;
/// let sandbox = Sandbox::builder().mcp(memory).mcp(tracker).build()?;
/// assert!(sandbox.exec("command -v memory tracker").blocking().success());
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct McpServer(Arc<Server>);

impl McpServer {
    /// The command `name`, for a server that `program` runs on its standard streams.
    pub fn stdio(name: impl Into<String>, program: Program) -> Self {
        Self::new(name.into(), Endpoint::Stdio(program))
    }

    /// The command `name`, for a streamable HTTP server. Each request has `headers`.
    ///
    /// Their values are secrets, and so are credentials in `url`: they become `*`s in all that any server or real
    /// program sends to a script.
    pub fn http(
        name: impl Into<String>,
        url: impl AsRef<str>,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, Error> {
        let name = name.into();
        let endpoint = Endpoint::http(url.as_ref(), headers)
            .map_err(|reason| Error::Network(format!("the MCP server {name} has {reason}")))?;
        Ok(Self::new(name, endpoint))
    }

    /// Adds a header that is no secret, such as the version of an API, so that its value is not masked.
    pub fn plain_header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Result<Self, Error> {
        let (server, mut endpoint) = (self.0.name.clone(), self.0.endpoint.clone());
        let refusal = |reason| Error::Network(format!("the MCP server {server} has {reason}"));
        let Endpoint::Http { headers, .. } = &mut endpoint else { return Err(refusal("no URL".into())) };
        headers.extend([transport::header(name.as_ref(), value.as_ref()).map_err(refusal)?]);
        Ok(Self::new(server, endpoint))
    }

    fn new(name: String, endpoint: Endpoint) -> Self {
        Self(Arc::new(Server { name, endpoint, session: None.into(), threads: Mutex::default() }))
    }
}

impl Builder {
    /// Grants the tools of an MCP server. It needs the feature `mcp`.
    pub fn mcp(mut self, server: McpServer) -> Self {
        if let Endpoint::Http { secrets, .. } = &server.0.endpoint {
            self.secrets.merge(secrets);
        }
        self.register_outside(server.0)
    }
}

struct Server {
    name: String,
    endpoint: Endpoint,
    session: async_lock::Mutex<Option<Session>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct Session {
    connection: Arc<Connection>,
    /// As the server listed them. Each sandbox masks its own secrets in them.
    tools: Vec<rmcp::model::Tool>,
}

impl Drop for Server {
    fn drop(&mut self) {
        *self.session.get_mut() = None;
        lock(&self.threads).drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Server {
    /// A group with just the tool `wanted`, or with all the server's tools if it has no such tool. Errors are masked.
    async fn tools(&self, wanted: &str, mask: &Arc<Mask>) -> Result<Group, ToolError> {
        self.find_tools(wanted, mask).await.map_err(|error| masked_error(mask, error))
    }

    /// Connects if need be and finds the tools. The cached list is used if it has `wanted` and the server has announced
    /// no change.
    async fn find_tools(&self, wanted: &str, mask: &Arc<Mask>) -> Result<Group, ToolError> {
        let mut slot = self.session.lock().await;
        slot.take_if(|session| session.connection.is_lost());
        let session = match &mut *slot {
            Some(session) => session,
            None => {
                let connection = Connection::open(self.endpoint.clone(), &self.threads).await?;
                slot.insert(Session { connection: Arc::new(connection), tools: Vec::new() })
            }
        };
        if session.connection.watch.tools_changed.swap(false, Relaxed) {
            session.tools.clear();
        }
        let is_wanted = |tool: &rmcp::model::Tool| mask.text(&tool.name) == wanted;
        if !session.tools.iter().any(is_wanted) {
            session.tools = session.connection.list().await?;
        }
        let chosen = session.tools.iter().rfind(|tool| !wanted.is_empty() && is_wanted(tool));
        let chosen = chosen.map_or(&session.tools[..], std::slice::from_ref);
        let tools =
            chosen.iter().map(|tool| (mask.text(&tool.name), self.tool(tool, &session.connection, mask)));
        Ok(Group { name: self.name.clone(), tools: tools.collect() })
    }

    fn tool(&self, listed: &rmcp::model::Tool, connection: &Arc<Connection>, mask: &Arc<Mask>) -> Tool {
        let name = format!("{} {}", self.name, mask.text(&listed.name));
        let schema = masked(mask, listed.schema_as_json_value());
        let about = mask.text(listed.description.as_deref().or(listed.title.as_deref()).unwrap_or_default());
        let read_only = listed.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
        let shared = (connection.clone(), listed.name.clone(), mask.clone());
        let call = move |input: Value| {
            let (connection, name, mask) = shared.clone();
            async move {
                let result = connection.call(name, input).await;
                let document = result.and_then(|result| outcome::document(result, &mask));
                document.map_err(|error| masked_error(&mask, error))
            }
        };
        Tool::new(name, about, schema, call).read_only(read_only).taking_marked()
    }
}

impl hermitsh_kernel::Command for Server {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        "the tools of an MCP server".into()
    }

    fn catalogue<'a>(
        &'a self,
        member: Option<&'a str>,
        mask: &'a Arc<Mask>,
    ) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            match self.tools(member.unwrap_or_default(), mask).await {
                Ok(tools) => tools.catalogue(member, mask).await,
                Err(error) => Some(error.document(&self.name).0.to_string()),
            }
        })
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            let wanted = words.first().map(|word| String::from_utf8_lossy(word).into_owned());
            let mask = p.system().secrets.clone();
            match self.tools(&wanted.unwrap_or_default(), &mask).await {
                Ok(tools) => tools.run(p, words).await,
                Err(error) => {
                    let message = format!("{}: the MCP server could not be used", self.name);
                    p.notice(crate::Notice::new(crate::NoticeKind::Host, message));
                    Ok(report(p, &self.name, error).await)
                }
            }
        })
    }
}
