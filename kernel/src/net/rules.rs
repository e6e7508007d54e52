//! The network's rules: which requests are granted, and the notice for each refusal.

use std::sync::Arc;

use bstr::ByteSlice;
use url::{Host, Position, Url};

use super::mask::Mask;
use super::prefix::Prefix;
use super::{Header, is_field_value, is_token, remove, values};
use crate::{Notice, NoticeKind, Obstacle, System};

/// Headers that many servers treat as overriding the method.
const METHOD_HEADERS: [&str; 3] = ["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"];
/// Headers that some servers treat as overriding the path.
const PATH_HEADERS: [&str; 2] = ["X-Original-URL", "X-Rewrite-URL"];
const RANGE_HEADERS: [&str; 2] = ["Range", "Request-Range"];

/// A sandbox's grants and secrets.
#[derive(Clone)]
pub struct Rules {
    prefixes: Vec<Prefix>,
    any_url: bool,
    methods: Vec<String>,
    secrets: Vec<(Prefix, Header)>,
    /// The values of the secret headers.
    pub mask: Arc<Mask>,
    /// Whether any allowed URL may lead to a private address.
    pub private_addresses: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            prefixes: Vec::new(),
            any_url: false,
            methods: vec!["GET".into(), "HEAD".into()],
            secrets: Vec::new(),
            mask: Arc::default(),
            private_addresses: false,
        }
    }
}

fn denied(message: impl Into<String>, hint: impl Into<String>) -> Notice {
    Notice::new(NoticeKind::Denied, message).with_hint(hint)
}

impl Rules {
    /// Allows a URL prefix, or with `*` any URL.
    pub fn allow(&mut self, prefix: &str) -> Result<(), String> {
        match prefix {
            "*" => self.any_url = true,
            _ => self.prefixes.push(Prefix::parse(prefix)?),
        }
        Ok(())
    }

    /// Replaces the methods that are allowed.
    pub fn set_methods(&mut self, methods: Vec<String>) -> Result<(), String> {
        // A tunnel would lead past every other check.
        match methods.iter().find(|method| !is_token(method) || method.eq_ignore_ascii_case("CONNECT")) {
            Some(method) => return Err(format!("{method:?} is not a method that can be allowed")),
            None => self.methods = methods,
        }
        Ok(())
    }

    /// Adds a header to every request beneath `prefix`, and masks its value in every response.
    pub fn add_secret(&mut self, prefix: &str, name: &str, value: &str) -> Result<(), String> {
        let value = value.trim();
        if !is_token(name) || value.is_empty() || !is_field_value(value.as_bytes()) {
            return Err("a secret header needs a valid name, and a value of one line".into());
        }
        self.secrets.push((Prefix::parse(prefix)?, (name.into(), value.into())));
        Arc::make_mut(&mut self.mask).add(value);
        Ok(())
    }

    fn covers(&self, url: &Url) -> bool {
        self.any_url || self.prefixes.iter().any(|prefix| prefix.covers(url))
    }

    pub(super) fn covers_any_at(&self, host: &Host, port: Option<u16>) -> bool {
        self.any_url || self.prefixes.iter().any(|prefix| prefix.is_at(host, port))
    }

    pub(super) fn has_secret_for_host(&self, url: &Url) -> bool {
        self.secrets.iter().any(|(prefix, _)| prefix.has_host_of(url))
    }

    pub(super) fn allows_private(&self, url: &Url) -> bool {
        self.private_addresses
            || self.prefixes.iter().any(|prefix| prefix.names_address() && prefix.covers(url))
    }

    /// Whether a proxy may look up the name of `url`, which no check here can follow. Under `*` alone the script
    /// chooses the name, and could choose one that leads the proxy to a private address.
    pub(super) fn lets_proxy_resolve(&self, url: &Url) -> bool {
        self.private_addresses || self.prefixes.iter().any(|prefix| prefix.covers(url))
    }

    /// Checks a request's URL, method and headers. Its address is checked separately, after resolution.
    pub(super) fn check(
        &self,
        system: &System,
        method: &str,
        url: &Url,
        headers: &[Header],
    ) -> Result<(), Notice> {
        self.check_url(system, url)?;
        self.check_method(system, method)?;
        for method in METHOD_HEADERS.iter().flat_map(|name| values(headers, name)) {
            self.check_method(system, &method.to_str_lossy())?;
        }
        for path in PATH_HEADERS.iter().flat_map(|name| values(headers, name)) {
            self.check_alias(system, url, url.join(&path.to_str_lossy()).ok(), path)?;
        }
        for host in values(headers, "Host") {
            let alias = format!("{}://{}{}", url.scheme(), host.as_bstr(), &url[Position::BeforePath..]);
            let alias = Url::parse(&alias).ok().filter(|_| host.find_byteset(b"/\\?#@").is_none());
            self.check_alias(system, url, alias, host)?;
        }
        if self.has_secret_for_host(url)
            && RANGE_HEADERS.iter().any(|name| values(headers, name).next().is_some())
        {
            let message = format!("a range of {url} could hold part of a secret, which cannot be masked");
            return Err(denied(message, "fetch all of it, and cut it with head -c or tail -c"));
        }
        Ok(())
    }

    fn check_url(&self, system: &System, url: &Url) -> Result<(), Notice> {
        let place = &url[..Position::AfterPath];
        if self.covers(url) {
            Ok(())
        } else {
            Err(system.refused(format!("{place} is not granted"), Obstacle::Url(place)))
        }
    }

    fn check_method(&self, system: &System, method: &str) -> Result<(), Notice> {
        if self.methods.iter().any(|allowed| allowed.eq_ignore_ascii_case(method)) {
            return Ok(());
        }
        Err(system.refused(format!("the method {method} is not granted"), Obstacle::Method(method)))
    }

    /// Checks a header that could steer the request, and its secrets, to another site on the same server. `alias` is
    /// the URL that the header amounts to.
    fn check_alias(
        &self,
        system: &System,
        url: &Url,
        alias: Option<Url>,
        written: &[u8],
    ) -> Result<(), Notice> {
        match alias {
            Some(alias) if alias == *url => Ok(()),
            Some(alias) if !self.has_secret_for_host(url) && !self.has_secret_for_host(&alias) => {
                self.check_url(system, &alias)
            }
            _ => {
                let message = format!("a header may not send a request for {url} to {}", written.as_bstr());
                Err(denied(message, "name the place in the URL"))
            }
        }
    }

    /// Adds the secrets for `url`, each in place of any earlier header of its name.
    pub(super) fn attach_secrets(&self, url: &Url, headers: &mut Vec<Header>) {
        for (_, header) in self.secrets.iter().filter(|(prefix, _)| prefix.covers(url)) {
            remove(headers, &header.0);
            headers.push(header.clone());
        }
    }
}
