//! The network, whose rules the library keeps and whose requests JavaScript carries.

use std::io;
use std::net::IpAddr;

use hermitsh::net::{Body, Request, Response, Transport};
use hermitsh::{BoxFuture, Network};
use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::port::Port;
use crate::value::{array, bytes, object, pairs, to_bytes};

/// A request's body is sent whole, since browsers cannot stream one over HTTP/1.
const LARGEST_UPLOAD: usize = 256 << 20;

#[wasm_bindgen]
extern "C" {
    /// What a shell may reach.
    pub type Grants;
    #[wasm_bindgen(method, getter)]
    fn prefixes(this: &Grants) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn methods(this: &Grants) -> Vec<String>;
    /// A flat list with three strings for each secret: the URL prefix, the header's name and its value.
    #[wasm_bindgen(method, getter)]
    fn secrets(this: &Grants) -> Vec<String>;
    #[wasm_bindgen(method, getter, js_name = privateAddresses)]
    fn private_addresses(this: &Grants) -> bool;
    #[wasm_bindgen(method, getter)]
    fn transport(this: &Grants) -> Port;

    type Head;
    #[wasm_bindgen(method, getter)]
    fn status(this: &Head) -> u16;
    #[wasm_bindgen(method, getter)]
    fn reason(this: &Head) -> String;
    #[wasm_bindgen(method, getter)]
    fn headers(this: &Head) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn body(this: &Head) -> Port;
}

impl Grants {
    pub fn network(&self) -> Network {
        let network =
            Network::new().methods(self.methods()).allow_private_addresses(self.private_addresses());
        let network = self.prefixes().iter().fold(network, Network::allow);
        (self.secrets().as_chunks().0.iter())
            .fold(network, |network, [prefix, name, value]| network.secret_header(prefix, name, value))
            .transport(JsTransport(self.transport()))
    }
}

struct JsTransport(Port);

/// A guard that closes a response's body, whether or not it was read.
struct Download(Port);

impl Drop for Download {
    fn drop(&mut self) {
        self.0.ask("close", []);
    }
}

async fn collect(body: Option<Body>) -> io::Result<JsValue> {
    let Some(mut body) = body else { return Ok(JsValue::UNDEFINED) };
    let mut whole = Vec::new();
    while let Some(chunk) = body.chunk().await? {
        if whole.len() + chunk.len() > LARGEST_UPLOAD {
            return Err(io::Error::other("a request's body cannot pass 256 MiB"));
        }
        whole.extend(chunk);
    }
    Ok(bytes(&whole))
}

impl Transport for JsTransport {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Option<Vec<IpAddr>>>> {
        Box::pin(async move {
            let found = self.0.ask("resolve", [name.into()]).await?.dyn_into::<Array>().ok();
            Ok(found.map(|found| found.iter().filter_map(|it| it.as_string()?.parse().ok()).collect()))
        })
    }

    fn send(&self, request: Request) -> BoxFuture<'_, io::Result<Response>> {
        Box::pin(async move {
            // In JavaScript, each character of a header stands for one byte.
            let headers = request
                .headers
                .iter()
                .map(|(name, value)| array([name.clone(), value.iter().copied().map(char::from).collect()]));
            let request = object([
                ("headers", array(headers)),
                ("method", request.method.into()),
                ("url", request.url.into()),
                ("addresses", array(request.addresses.iter().map(IpAddr::to_string))),
                ("body", collect(request.body).await?),
            ]);
            let head: Head = self.0.ask("send", [request]).await?.unchecked_into();
            let download = Download(head.body());
            let body = Body::from_fn(move || {
                let download = &download;
                let chunk = download.0.ask("next", []);
                async { Ok(Some(chunk.await?).filter(|chunk| !chunk.is_undefined()).map(to_bytes)) }
            });
            let headers =
                pairs(head.headers()).map(|(name, value)| (name, value.chars().map(|c| c as u8).collect()));
            let mut response = Response::new(head.status(), headers.collect(), body);
            response.reason = head.reason();
            Ok(response)
        })
    }
}
