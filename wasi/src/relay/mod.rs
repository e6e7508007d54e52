//! What a socket is connected to when a program names another machine: an HTTP server inside the host, which makes
//! each request with [`Process::fetch`]. So no byte of the program's reaches the network except as a checked request.
//!
//! A relay runs in its program's process, and ends with the socket or the program. A request that fails closes the
//! connection, and leaves an error number for the C layer. It never becomes a response.
//!
//! TLS is the transport's job. A client asks for it by starting with [`HELLO`], the server's name and a newline, and
//! is answered with `HELLO`. If TLS then fails for the first request, it is sent [`ALERT`], `c` for a certificate or
//! `t` for anything else, and the reason.

mod request;
mod response;

use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};

use futures_lite::future::or;
use hermitsh_kernel::net::{FetchError, Host};
use hermitsh_kernel::{
    BoxFuture, Descriptor, Errno, Input, Notice, NoticeKind, Obstacle, Process, Socket, Stop, lock, path,
};

use crate::abi::{Answer, Fault};

/// These two are also the first bytes of TLS's own handshake and alert records.
const HELLO: u8 = 0x16;
const ALERT: u8 = 0x15;

/// The relays of one program.
#[derive(Default)]
pub struct Relays {
    all: Mutex<Vec<Arc<Relay>>>,
    /// The work that `run` has not picked up yet.
    starting: Mutex<Vec<BoxFuture<'static, ()>>>,
}

/// What the program can learn of one relay.
pub struct Relay {
    client: Weak<Socket>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stage: Stage,
    is_greeting_expected: bool,
    waiters: Vec<Waker>,
}

#[derive(Default)]
enum Stage {
    /// It is reading a request, or waiting for the head of the response.
    #[default]
    Asking,
    /// It is waiting for input from this descriptor.
    Idle(Descriptor),
    Answering,
    Ended(Answer),
}

/// What a socket was connected to.
pub struct Destination {
    /// The host, as [`names_of`] gives it.
    pub names: Vec<Host>,
    pub port: u16,
}

/// Why a connection cannot go on.
enum Failure {
    /// The client has closed its side.
    Closed,
    /// The client needs the thing that this names.
    Unsupported(&'static str),
    Fetch(FetchError),
}

/// The relay's side of a connection.
struct Connection {
    p: Process,
    input: Input,
    relay: Arc<Relay>,
    to: Destination,
    is_secure: bool,
    has_answered: bool,
}

/// `host`, and any other name that the program may have meant. Looking up `localhost` gives its real address, so a
/// connection cannot tell the two apart. Every other name has an address of its own.
pub fn names_of(host: Host) -> Vec<Host> {
    let mut names = vec![Host::Ipv4(Ipv4Addr::LOCALHOST), Host::Domain("localhost".into())];
    match names.iter().position(|name| *name == host) {
        Some(index) => names.swap(0, index),
        None => names = vec![host],
    }
    names
}

impl Relays {
    /// Starts to serve `far`, which is the other end of `client`. `name` is the program's.
    pub fn start(&self, p: &Process, name: &[u8], client: &Arc<Socket>, far: Descriptor, to: Destination) {
        let relay = Arc::new(Relay { client: Arc::downgrade(client), state: Mutex::default() });
        let mut all = lock(&self.all);
        all.retain(|relay| relay.client.strong_count() > 0);
        all.push(relay.clone());
        let (p, input) = (p.placeholder(), Input::new(p, far));
        let connection = Connection { p, input, relay, to, is_secure: false, has_answered: false };
        let name = String::from_utf8_lossy(path::basename(name)).into_owned();
        lock(&self.starting).push(Box::pin(connection.run(name)));
    }

    pub fn find(&self, client: &Arc<Socket>) -> Option<Arc<Relay>> {
        lock(&self.all).iter().find(|relay| relay.client.as_ptr() == Arc::as_ptr(client)).cloned()
    }

    /// Runs the relays, for ever. It must be polled after the program's threads, each time that they are.
    pub async fn run<T>(&self) -> T {
        let mut running = Vec::new();
        poll_fn(|cx| {
            running.append(&mut lock(&self.starting));
            running.retain_mut(|relay| relay.as_mut().poll(cx).is_pending());
            Poll::Pending
        })
        .await
    }
}

impl Relay {
    fn enter(&self, stage: Stage) {
        let mut state = lock(&self.state);
        state.stage = stage;
        state.waiters.drain(..).for_each(Waker::wake);
    }

    /// Waits until all that the client has sent has had its effect, and gives the failure if there was one.
    pub async fn outcome(&self, p: &Process) -> Answer {
        poll_fn(|cx| {
            let mut state = lock(&self.state);
            match &state.stage {
                Stage::Ended(outcome) => return Poll::Ready(*outcome),
                Stage::Answering => return Poll::Ready(Ok(())),
                Stage::Idle(input) if !input.is_ready(p) => return Poll::Ready(Ok(())),
                Stage::Idle(_) | Stage::Asking => {}
            }
            if !state.waiters.iter().any(|known| known.will_wake(cx.waker())) {
                state.waiters.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// Makes the relay fail if it has still been sent nothing.
    pub fn expect_greeting(&self) {
        lock(&self.state).is_greeting_expected = true;
    }
}

impl From<Errno> for Failure {
    fn from(_: Errno) -> Self {
        Self::Closed
    }
}

impl From<Stop> for Failure {
    fn from(_: Stop) -> Self {
        Self::Closed
    }
}

impl Connection {
    async fn run(mut self, program: String) {
        let Some(socket) = self.input.descriptor().socket().cloned() else { return };
        // This is looked at first, so no write finds the client gone and raises SIGPIPE in the program.
        let abandoned = async {
            socket.abandoned().await;
            Ok(())
        };
        let serving = async {
            match self.serve().await {
                Ok(()) => Ok(()),
                Err(failure) => self.explain(failure, &program).await,
            }
        };
        let outcome = or(abandoned, serving).await;
        self.relay.enter(Stage::Ended(outcome));
    }

    async fn serve(&mut self) -> Result<(), Failure> {
        self.await_first_bytes().await?;
        if self.input.buffered().starts_with(&[HELLO]) {
            self.start_tls().await?;
            self.await_first_bytes().await?;
        }
        loop {
            let request = self.read_request().await?;
            let download = self.p.fetch(request.to_fetch()).await.map_err(Failure::Fetch)?;
            self.relay.enter(Stage::Answering);
            self.has_answered = true;
            if !self.write_response(request.into_terms(), download).await? {
                return Ok(());
            }
        }
    }

    async fn await_first_bytes(&mut self) -> Result<(), Failure> {
        let (relay, input, p) = (self.relay.clone(), self.input.descriptor().clone(), self.p.placeholder());
        // The thread that sets the flag goes on to wait, and then this is polled.
        let deadlock = poll_fn(|_| {
            if std::mem::take(&mut lock(&relay.state).is_greeting_expected) && !input.is_ready(&p) {
                Poll::Ready(Err(Failure::Unsupported("a protocol in which the server speaks first")))
            } else {
                Poll::Pending
            }
        });
        if self.input.buffered().is_empty() { or(deadlock, self.fill()).await } else { Ok(()) }
    }

    async fn start_tls(&mut self) -> Result<(), Failure> {
        // A real handshake goes on with its version.
        if self.input.buffered().get(1).is_some_and(u8::is_ascii_control) && self.input.buffered()[1] != b'\n'
        {
            return Err(Failure::Unsupported("TLS other than through Python's ssl module"));
        }
        let line = self.read_line().await?;
        let name = String::from_utf8_lossy(line[1..].trim_ascii());
        let bare = |host: &Host| host.to_string().trim_matches(['[', ']', '.']).to_owned();
        if !name.is_empty() {
            self.to.names.retain(|host| bare(host).eq_ignore_ascii_case(name.trim_end_matches('.')));
        }
        if self.to.names.is_empty() {
            return Err(Failure::Unsupported("TLS with a server name other than the host's"));
        }
        self.is_secure = true;
        self.write(&[HELLO]).await?;
        lock(&self.relay.state).is_greeting_expected = false;
        Ok(())
    }

    /// Reads more input.
    async fn fill(&mut self) -> Result<(), Failure> {
        self.relay.enter(Stage::Idle(self.input.descriptor().clone()));
        let has_more = self.input.fill(&mut self.p).await?;
        self.relay.enter(Stage::Asking);
        if has_more { Ok(()) } else { Err(Failure::Closed) }
    }

    async fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        Ok(self.input.descriptor().write(&self.p, bytes).await?)
    }

    /// Leaves any notice that `fetch` has not, and chooses the error that the client gets.
    async fn explain(&self, failure: Failure, program: &str) -> Answer {
        let (kind, reason) = match failure {
            // To the client, a server that closes without answering has done just that.
            Failure::Fetch(FetchError::Closed) if !self.has_answered => return Ok(()),
            Failure::Closed => return Ok(()),
            Failure::Unsupported(what) => {
                let message =
                    format!("{program}: {what} is not supported; only HTTP requests leave the sandbox");
                let notice = Notice::new(NoticeKind::Unsupported, message);
                self.p.notice(self.p.system().advised(notice, Obstacle::NeedsHostProgram));
                return Err(Fault::REFUSED);
            }
            Failure::Fetch(FetchError::Denied(_) | FetchError::Unapproved | FetchError::Connect) => {
                return Err(Fault::REFUSED);
            }
            Failure::Fetch(FetchError::Resolve | FetchError::ProxyConnect) => return Err(Fault::UNREACHABLE),
            Failure::Fetch(FetchError::TimedOut) => return Err(Fault::TIMED_OUT),
            Failure::Fetch(FetchError::Closed | FetchError::Upload(_)) => return Err(Fault::RESET),
            Failure::Fetch(FetchError::Invalid(reason)) => {
                let message = format!("{program}: a request was not sent: {reason}");
                self.p.notice(Notice::new(NoticeKind::Unsupported, message));
                return Err(Fault::REFUSED);
            }
            Failure::Fetch(
                FetchError::Malformed(reason) | FetchError::Encoding(reason) | FetchError::Other(reason),
            ) => {
                self.p
                    .notice(Notice::new(NoticeKind::Host, format!("{program}: a request failed: {reason}")));
                return Err(Fault::RESET);
            }
            Failure::Fetch(FetchError::Certificate(reason)) => (b'c', reason),
            Failure::Fetch(FetchError::Tls(reason)) => (b't', reason),
        };
        if self.is_secure && !self.has_answered {
            let _ = self.write(&[&[ALERT, kind], reason.as_bytes()].concat()).await;
        }
        Err(Fault::PROTOCOL)
    }
}
