//! A transport and a resolver that connect nowhere.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use hermitsh::net::{Request, Response, Transport};
use hermitsh::{BoxFuture, Network};

type Answer = dyn Fn(&Request) -> io::Result<Response> + Send + Sync;

#[derive(Clone)]
pub struct Stub {
    answer: Arc<Answer>,
    /// The URL and addresses of each request.
    sent: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    pub fn new(answer: impl Fn(&Request) -> io::Result<Response> + Send + Sync + 'static) -> Self {
        Self { answer: Arc::new(answer), sent: Arc::default() }
    }

    /// Answers with the URL, or redirects to what follows `?to=`.
    pub fn plain() -> Self {
        Self::new(|request| {
            Ok(match request.url.split_once("?to=") {
                Some((_, to)) => Response::new(302, vec![("Location".into(), to.into())], Vec::new()),
                None => Response::new(200, Vec::new(), request.url.clone().into_bytes()),
            })
        })
    }

    pub fn network(&self) -> Network {
        Network::new().transport(self.clone())
    }

    /// A network where every name has these addresses.
    pub fn network_at(&self, addresses: &str) -> Network {
        let addresses: Vec<IpAddr> =
            addresses.split_whitespace().map(|address| address.parse().unwrap()).collect();
        self.network().resolver(move |_| std::future::ready(Ok(addresses.clone())))
    }

    pub fn sent(&self) -> Vec<String> {
        self.sent.lock().unwrap().clone()
    }
}

impl Transport for Stub {
    fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Option<Vec<IpAddr>>>> {
        Box::pin(async { Ok(None) })
    }

    fn send(&self, request: Request) -> BoxFuture<'_, io::Result<Response>> {
        self.sent.lock().unwrap().push(format!("{} {:?}", request.url, request.addresses));
        Box::pin(std::future::ready((self.answer)(&request)))
    }
}
