//! One request of a transfer: its method and headers, and what becomes of them at a redirect.

use bstr::ByteSlice;
use hermitsh_kernel::net::{Header, Upload, Url, remove, values};

use super::config::Config;
use super::cookies::Jar;
use crate::net::web;

#[derive(Clone, Copy, PartialEq)]
pub enum Sends<'a> {
    Nothing,
    Data(&'a [u8]),
    /// The path of `-T`.
    File(&'a [u8]),
}

#[derive(Clone)]
pub struct Request<'a> {
    config: &'a Config,
    pub url: Url,
    pub sends: Sends<'a>,
    pub referer: Option<Vec<u8>>,
    /// Credentials are for the origin of this.
    first_url: Url,
    /// How much of the body is here already.
    pub offset: u64,
    /// Whether a large body waits for `100 Continue`, until a server objects to that.
    pub may_expect: bool,
}

impl<'a> Request<'a> {
    pub fn new(config: &'a Config, url: Url, upload: Option<&'a [u8]>) -> Self {
        let sends = upload.map(Sends::File).or(config.payload.body.as_deref().map(Sends::Data));
        let referer =
            config.args.value("referer").map(|text| text.strip_suffix(b";auto").unwrap_or(text).into());
        Self {
            config,
            first_url: url.clone(),
            url,
            sends: sends.unwrap_or(Sends::Nothing),
            referer,
            offset: 0,
            may_expect: true,
        }
    }

    pub fn method(&self) -> String {
        let implied = match self.sends {
            Sends::Nothing if self.config.args.has("head") => "HEAD",
            Sends::Nothing => "GET",
            Sends::Data(_) => "POST",
            Sends::File(_) => "PUT",
        };
        self.config.args.value("request").map_or(implied.into(), |method| method.to_str_lossy().into())
    }

    fn authorization(&self) -> Option<Vec<u8>> {
        let args = &self.config.args;
        let bearer = args.value("oauth2-bearer").map(|token| [b"Bearer ", token].concat());
        let user =
            args.value("user").map(|user| [user, if user.contains(&b':') { b"" } else { b":" }].concat());
        bearer.or(user.or(web::credentials(&self.first_url)).map(|user| web::basic(&user)))
    }

    fn range(&self) -> Option<Vec<u8>> {
        let given = self
            .config
            .args
            .value("range")
            .map(|range| [range, if range.contains(&b'-') { b"" } else { b"-" }].concat());
        let range = (self.offset > 0).then(|| format!("{}-", self.offset).into_bytes()).or(given)?;
        Some([b"bytes=", &range[..]].concat())
    }

    /// Whether to ask before sending `upload`, so that a refusal does not cost all of it.
    fn expects(&self, upload: &Upload) -> bool {
        /// The most that curl posts without asking.
        const SMALL_POST: u64 = 1 << 20;
        let small = if matches!(self.sends, Sends::File(_)) { 0 } else { SMALL_POST };
        self.may_expect && upload.length().is_none_or(|length| length > small)
    }

    pub fn headers(&self, jar: &Jar, upload: Option<&Upload>) -> Vec<Header> {
        let Config { args, payload, .. } = self.config;
        let is_home = self.url.origin() == self.first_url.origin();
        let is_trusted = is_home || args.has("location-trusted");
        let mut cookies = jar.pairs(&self.url);
        let given: Vec<_> = args.values("cookie").filter(|text| text.contains(&b'=')).collect();
        if !given.is_empty() && (is_trusted || self.url.host() == self.first_url.host()) {
            cookies.push(given.join(&b';'));
        }
        let has_type = args.has("json") || matches!(self.sends, Sends::Data(_));
        let own: [(&str, Option<Vec<u8>>); 8] = [
            ("Authorization", self.authorization()),
            ("Range", self.range()),
            ("User-Agent", Some(args.value("user-agent").unwrap_or(b"curl/7.88.1").into())),
            ("Accept", Some(if args.has("json") { "application/json" } else { "*/*" }.into())),
            ("Accept-Encoding", args.has("compressed").then(|| "deflate, gzip".into())),
            ("Referer", self.referer.clone()),
            ("Content-Type", has_type.then(|| payload.content_type.clone().into())),
            ("Expect", upload.is_some_and(|upload| self.expects(upload)).then(|| "100-continue".into())),
        ];
        let own = own
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value.filter(|value| !value.is_empty())?)));
        let mut headers: Vec<Header> = own.collect();
        self.config.override_headers(&mut headers);
        if let Some((_, boundary)) = payload.content_type.split_once("; ") {
            let given = headers.iter_mut().filter(|header| header.0.eq_ignore_ascii_case("Content-Type"));
            for (_, kind) in given.filter(|header| !header.1.contains_str("boundary=")) {
                kind.extend(format!("; {boundary}").bytes());
            }
        }
        if !is_home {
            remove(&mut headers, "Host");
        }
        if !is_trusted {
            remove(&mut headers, "Authorization");
            remove(&mut headers, "Cookie");
        }
        if let Some(user) = web::credentials(&self.url).filter(|_| !is_trusted) {
            headers.push(("Authorization".into(), web::basic(&user)));
        }
        if !cookies.is_empty() && values(&headers, "Cookie").next().is_none() {
            headers.push(("Cookie".into(), cookies.join(&b"; "[..])));
        }
        headers
    }

    pub fn redirect(&mut self, status: u16, url: Url) {
        let args = &self.config.args;
        let drops_body = match (status, self.sends) {
            (301, Sends::Data(_)) => !args.has("post301"),
            (302, Sends::Data(_)) => !args.has("post302"),
            (303, Sends::Data(_)) => !args.has("post303"),
            _ => status == 303,
        };
        if drops_body {
            self.sends = Sends::Nothing;
        }
        let mut from = std::mem::replace(&mut self.url, url);
        if args.value("referer").is_some_and(|text| text.ends_with(b";auto")) {
            from.set_fragment(None);
            let _ = from.set_username("").and(from.set_password(None));
            self.referer = Some(from.as_str().into());
        }
    }
}
