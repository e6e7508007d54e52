//! One connection to a server. rmcp needs tokio, so it lives on a thread of its own and any executor can wait for it.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_lite::future::or;
use hermitsh_kernel::lock;
use rmcp::model::{CallToolRequestParams, CallToolResult, ClientConfig, Implementation, Tool};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::outcome;
use super::transport::Endpoint;
use crate::ToolError;
use crate::program::Running;

/// How long a server has to exit by itself after the connection is closed.
const FAREWELL: Duration = Duration::from_millis(500);

pub type Service = RunningService<RoleClient, Client>;

/// The state that the connection's thread observes and shares with its callers.
#[derive(Default)]
pub struct Watch {
    pub tools_changed: AtomicBool,
    lost: AtomicBool,
    /// The end of the server's standard error, which usually says why it died.
    pub last_words: Mutex<Vec<u8>>,
}

/// The MCP client. It offers the server no capabilities: no roots, sampling or elicitation.
pub struct Client(pub Arc<Watch>);

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("hermitsh", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.tools_changed.store(true, Relaxed);
    }
}

/// Dropping this ends the server and the thread.
pub struct Connection {
    pub watch: Arc<Watch>,
    /// Dropped before `_open`, so that the thread has the last reference and can close it.
    service: Arc<Service>,
    endpoint: Endpoint,
    runtime: Handle,
    _open: oneshot::Sender<()>,
}

impl Connection {
    /// Connects on a new thread. That is added to `threads` at once, so it can be joined even if this future is
    /// dropped.
    #[allow(clippy::disallowed_types, reason = "tokio runs on a thread of its own")]
    pub async fn open(endpoint: Endpoint, threads: &Mutex<Vec<JoinHandle<()>>>) -> Result<Self, ToolError> {
        let failed = |error: std::io::Error| ToolError::Retry(format!("the server could not start: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let (handle, watch) = (runtime.handle().clone(), Arc::<Watch>::default());
        let ((open, closed), (ready, started)) = (oneshot::channel(), oneshot::channel());
        let life = live(endpoint.clone(), watch.clone(), ready, closed);
        let thread = std::thread::Builder::new().name("hermitsh-mcp".into()).spawn(move || {
            runtime.block_on(life);
            // A name lookup cannot be interrupted, and is not worth waiting for.
            runtime.shutdown_background();
        });
        lock(threads).retain(|thread| !thread.is_finished());
        lock(threads).push(thread.map_err(failed)?);
        let service = started.await.map_err(|error| failed(std::io::Error::other(error)))??;
        Ok(Self { watch, service, endpoint, runtime: handle, _open: open })
    }

    pub fn is_lost(&self) -> bool {
        self.watch.lost.load(Relaxed) || self.service.is_transport_closed()
    }

    /// Runs a request on the connection's runtime. Dropping the future makes rmcp tell the server that it is cancelled.
    async fn ask<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>> + Send + 'static,
    ) -> Result<T, ToolError> {
        let answer = AbortOnDropHandle::new(self.runtime.spawn(request)).await;
        answer.unwrap_or(Err(ServiceError::TransportClosed)).map_err(|error| {
            if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
                self.watch.lost.store(true, Relaxed);
            }
            outcome::failure(&error, |what| self.endpoint.explain(what, &self.watch))
        })
    }

    pub async fn list(&self) -> Result<Vec<Tool>, ToolError> {
        let service = self.service.clone();
        self.ask(async move { service.list_all_tools().await }).await
    }

    pub async fn call(&self, name: Cow<'static, str>, input: Value) -> Result<CallToolResult, ToolError> {
        let arguments = if let Value::Object(arguments) = input { arguments } else { Default::default() };
        let (service, params) =
            (self.service.clone(), CallToolRequestParams::new(name).with_arguments(arguments));
        self.ask(async move { service.call_tool(params).await }).await
    }
}

/// Connects, reports the result on `ready`, serves until `closed` fires, and then shuts the server down.
async fn live(
    endpoint: Endpoint,
    watch: Arc<Watch>,
    ready: oneshot::Sender<Result<Arc<Service>, ToolError>>,
    mut closed: oneshot::Receiver<()>,
) {
    let mut process = None;
    let given_up = async {
        let _ = (&mut closed).await;
        None
    };
    // Poll `given_up` first, since reading a flood of junk can use up tokio's budget for one poll of this task.
    match or(given_up, async { Some(endpoint.connect(&watch, &mut process).await) }).await {
        Some(Ok(service)) => {
            let service = Arc::new(service);
            let _ = ready.send(Ok(service.clone()));
            // Killing what a dead server left behind closes its output, which fails the calls that are waiting.
            let clean_up = async {
                ended(&mut process).await;
                std::future::pending().await
            };
            let _ = or(closed, clean_up).await;
            let farewell = async {
                // Requests that were just given up still hold the service, and have cancellations to send.
                while Arc::strong_count(&service) > 1 {
                    tokio::task::yield_now().await;
                }
                if let Some(mut service) = Arc::into_inner(service) {
                    let _ = service.close().await;
                }
                ended(&mut process).await;
            };
            let _ = timeout(FAREWELL, farewell).await;
        }
        Some(Err(error)) => drop(ready.send(Err(error))),
        None => {}
    }
    if let Some(process) = process {
        process.stop().await;
    }
}

async fn ended(process: &mut Option<Running>) {
    if let Some(process) = process {
        let _ = process.wait().await;
    }
}
