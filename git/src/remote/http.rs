//! Fetching over git's smart HTTP protocol. Every request goes through the kernel's network policy.
//!
//! It speaks version 0, which every server has. That lists references in answer to a GET, so the default policy is
//! enough for `ls-remote` and for a fetch that finds nothing new. Objects take one POST.
//!
//! Packets are gix-packetline's. gix-protocol and gix-transport do not fit: their async futures are not `Send`, and
//! their clients bring the host's credential helpers, lock files and processes. gix-negotiate reads commits
//! synchronously from a host's commit graph.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use bstr::ByteSlice;
use gix_packetline::decode::{Stream as Decoded, streaming};
use hermitsh_kernel::net::{Download, Fetch, FetchError, Header, Upload, Url};
use hermitsh_kernel::{Notice, NoticeKind};

use super::peer::{Depth, Link, Offer, Peer};
use super::{Remote, anonymous};
use crate::fail::{Fail, Result, refuse, refuse_with};
use crate::history::walk::{Rules, Walk};
use crate::refs::is_valid;
use crate::repo::Git;
use crate::store::packing::{Stream, each_link};
use crate::store::receive::Survey;
use crate::store::{Id, Kind, parse_id};

const LISTING: &str = "info/refs?service=git-upload-pack";
const MOST_REDIRECTS: usize = 20;
/// How many recent commits the server is told of, besides those of its references that we have.
const MOST_HAVES: usize = 1024;

pub struct Server {
    /// The repository's address, with a final slash.
    base: Url,
    capabilities: Vec<Vec<u8>>,
    /// A redirect has led to another site, which gets none of the configured headers.
    has_left_origin: bool,
}

/// The packets of a response.
struct Packets {
    download: Download,
    buffer: Vec<u8>,
    used: usize,
}

fn put_packet(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    gix_packetline::blocking_io::encode::text_to_write(text, out)
        .map(drop)
        .map_err(|_| fatal!("protocol error: bad line"))
}

fn hang_up() -> Fail {
    fatal!("the remote end hung up unexpectedly")
}

fn reason(error: FetchError) -> String {
    match error {
        FetchError::Denied(notice) => notice.message,
        FetchError::Unapproved => "the request was not approved".into(),
        FetchError::Resolve => "Could not resolve host".into(),
        FetchError::Connect | FetchError::ProxyConnect => "Could not connect to server".into(),
        FetchError::TimedOut => "Operation timed out".into(),
        FetchError::Closed | FetchError::Upload(_) => "Empty reply from server".into(),
        FetchError::Invalid(why)
        | FetchError::Certificate(why)
        | FetchError::Tls(why)
        | FetchError::Malformed(why)
        | FetchError::Encoding(why)
        | FetchError::Other(why) => why,
    }
}

impl Packets {
    /// The next packet, which is empty for a flush.
    async fn next(&mut self, g: &mut Git) -> Result<Vec<u8>> {
        g.p.tick().await;
        loop {
            let decoded = streaming(&self.buffer[self.used..])
                .map_err(|_| fatal!("protocol error: bad line length"))?;
            if let Decoded::Complete { line, bytes_consumed } = decoded {
                self.used += bytes_consumed;
                return match line.as_slice().unwrap_or_default() {
                    [b'E', b'R', b'R', b' ', text @ ..] | [3, text @ ..] => {
                        die!("remote error: ", text.trim_ascii().escape_ascii().to_string())
                    }
                    data => Ok(data.to_vec()),
                };
            }
            self.buffer.drain(..std::mem::take(&mut self.used));
            self.buffer
                .extend(Box::pin(self.download.next(&mut g.p)).await.ok().flatten().ok_or_else(hang_up)?);
        }
    }
}

impl Server {
    fn can(&self, name: &str) -> bool {
        self.capabilities.iter().any(|capability| capability == name.as_bytes())
    }

    fn shown(&self) -> Vec<u8> {
        anonymous(self.base.as_str().as_bytes())
    }

    /// The values of `http.NAME`, and of `http.URL.NAME` for the URLs that this server is under.
    fn settings<'a>(&self, g: &'a Git, name: &str) -> Vec<&'a [u8]> {
        let applies = |key: &[u8]| match key.strip_prefix(b"http")?.strip_suffix(&cat!(".", name)[..])? {
            [] => Some(()),
            [b'.', url @ ..] => hermitsh_kernel::path::strip(&self.shown(), url).map(drop),
            _ => None,
        };
        g.config.0.iter().filter_map(|setting| applies(&setting.key).and(setting.value.as_deref())).collect()
    }

    /// The headers of a request. Credentials that are masked are the host's, and are left to its secret headers.
    fn headers(&self, g: &Git) -> Vec<Header> {
        let agent = g.env("GIT_HTTP_USER_AGENT").or(self.settings(g, "useragent").pop());
        let usual = crate::VERSION.replace(" version ", "/");
        let mut headers = vec![("User-Agent".into(), agent.unwrap_or(usual.as_bytes()).to_vec())];
        let login = format!("{}:{}", self.base.username(), self.base.password().unwrap_or_default());
        if login != ":" && !login.contains("**") {
            let login = Vec::from_iter(percent_encoding::percent_decode_str(&login));
            headers.push((
                "Authorization".into(),
                cat!("Basic ", base64::prelude::BASE64_STANDARD.encode(login)),
            ));
        }
        let extra = self.settings(g, "extraheader");
        let extra = extra.rsplit(|line| line.is_empty()).next().unwrap_or_default().iter();
        let extra = extra.filter(|line| !self.has_left_origin && !line.contains_str("**"));
        for (name, value) in extra.filter_map(|line| line.split_once_str(":")) {
            headers.push((name.to_str_lossy().into(), value.trim_ascii().to_vec()));
        }
        headers
    }

    /// Makes one request. With a body it is a POST.
    async fn request(&self, g: &mut Git, url: &Url, body: Option<&[u8]>) -> Result<Download> {
        let mut headers = self.headers(g);
        for (name, kind) in
            [("Content-Type", "request"), ("Accept", "result")].iter().filter(|_| body.is_some())
        {
            headers.push(((*name).into(), cat!("application/x-git-upload-pack-", kind)));
        }
        let (method, upload) = (if body.is_some() { "POST" } else { "GET" }, body.map(Upload::Bytes));
        let fetch =
            Fetch { method, url, headers, upload, decode: true, connect_timeout: None, deadline: None };
        let failed = |why: String| fatal!("unable to access '", self.shown(), "': ", why);
        let download = Box::pin(g.p.fetch(fetch)).await.map_err(|error| {
            let is_refused =
                body.is_some() && matches!(error, FetchError::Denied(_) | FetchError::Unapproved);
            failed(reason(error) + if is_refused { " (git asks for objects with POST)" } else { "" })
        })?;
        match download.status {
            200 => Ok(download),
            301..=303 | 307 | 308 if body.is_none() => Ok(download),
            401 => {
                let origin = self.base.origin().ascii_serialization();
                let notice = Notice::new(NoticeKind::Denied, format!("git: {origin} asks for credentials"));
                let hint = format!(
                    "no credential helper is run; --secret-header {origin},Authorization,VAR sends them"
                );
                g.p.notice(notice.with_hint(hint));
                die!("Authentication failed for '", self.shown(), "'")
            }
            404 => die!("repository '", self.shown(), "' not found"),
            status => Err(failed(format!("The requested URL returned error: {status}"))),
        }
    }

    /// Asks for the list of references, and follows the repository to wherever it has moved.
    async fn listing(&mut self, g: &mut Git) -> Result<Packets> {
        for hop in 0..=MOST_REDIRECTS {
            let bad = |url: &[u8]| fatal!("unable to update url base from redirection: ", anonymous(url));
            let url = self.base.join(LISTING).map_err(|_| bad(&self.shown()))?;
            let download = self.request(g, &url, None).await?;
            if download.status == 200 {
                let kind = download.header("Content-Type").unwrap_or_default();
                if !kind.starts_with(b"application/x-git-upload-pack-advertisement") {
                    return Err(refuse(format_args!(
                        "{}, which is no smart HTTP server,",
                        self.shown().as_bstr()
                    )));
                } else if hop > 0 {
                    tell!(g, "warning: redirecting to ", self.shown());
                }
                return Ok(Packets { download, buffer: Vec::new(), used: 0 });
            } else if self.settings(g, "followredirects").pop() == Some(b"false") {
                die!(
                    "unable to access '",
                    self.shown(),
                    "': The requested URL returned error: ",
                    u32::from(download.status)
                );
            }
            let place = download.header("Location").unwrap_or_default();
            let next = url.join(&place.to_str_lossy()).ok();
            let next = next.and_then(|next| Url::parse(next.as_str().strip_suffix(LISTING)?).ok());
            let mut next = next.filter(|next| next.path().ends_with('/')).ok_or_else(|| bad(place))?;
            if next.origin() == self.base.origin() {
                let _ = (next.set_username(self.base.username()), next.set_password(self.base.password()));
            } else {
                self.has_left_origin = true;
            }
            self.base = next;
        }
        die!("unable to access '", self.shown(), "': Maximum (20) redirects followed")
    }

    pub async fn connect(g: &mut Git, remote: &Remote, url: &[u8]) -> Result<Peer> {
        let base = Url::parse(&cat!(url.trim_end_with(|sign| sign == '/'), "/").to_str_lossy());
        let base = base.map_err(|_| fatal!("unable to access '", anonymous(url), "': URL rejected"))?;
        let mut server = Self { base, capabilities: Vec::new(), has_left_origin: false };
        let proxy =
            g.config.get(cat!("remote.", remote.name, ".proxy")).or(server.settings(g, "proxy").pop());
        if proxy.is_some_and(|proxy| !proxy.is_empty()) {
            return Err(refuse_with(
                "a proxy in git's settings",
                "only the host chooses one, with --allow-proxy",
            ));
        }
        let (mut packets, mut refs, mut edge) = (server.listing(g).await?, BTreeMap::new(), BTreeSet::new());
        if packets.next(g).await?.trim_ascii() != b"# service=git-upload-pack"
            || !packets.next(g).await?.is_empty()
        {
            die!("invalid server response");
        }
        while let packet @ [_, ..] = &packets.next(g).await?[..] {
            let (line, rest) =
                packet.trim_ascii_end().split_once_str("\0").unwrap_or((packet.trim_ascii_end(), b""));
            g.charge(packet.len() * if rest.is_empty() { 2 } else { 32 })?;
            server
                .capabilities
                .extend(rest.split_str(" ").filter(|word| !word.is_empty()).map(<[u8]>::to_vec));
            let (first, name) = line.split_once_str(" ").unwrap_or_default();
            match (parse_id(first), name.strip_suffix(b"^{}")) {
                _ if server.can("object-format=sha256") => return Err(refuse("a SHA-256 repository")),
                _ if first == b"shallow" => edge.extend(parse_id(name)),
                (None, _) => die!("protocol error: unexpected '", line.escape_ascii().to_string(), "'"),
                (id, Some(tag)) => refs.get_mut(tag).into_iter().for_each(|tag: &mut Offer| tag.peeled = id),
                (Some(id), None) if name == b"HEAD" || name.starts_with(b"refs/") && is_valid(name) => {
                    refs.insert(name.to_vec(), Offer { id, peeled: None, target: None });
                }
                _ => tell!(g, "warning: ignoring ref with broken name ", name.escape_ascii().to_string()),
            }
        }
        let head = server.capabilities.iter().find_map(|word| word.strip_prefix(b"symref=HEAD:"));
        let head = head.filter(|name| name.starts_with(b"refs/heads/") && is_valid(name)).map(<[u8]>::to_vec);
        refs.get_mut(&b"HEAD"[..]).into_iter().for_each(|offer| offer.target.clone_from(&head));
        Ok(Peer { link: Link::Http(server), refs, head, edge })
    }

    /// The request for `wants`, up to the commits that we have.
    fn wishes(&self, wants: &BTreeSet<Id>, edge: &BTreeSet<Id>, depth: &Depth) -> Result<Vec<u8>> {
        let needed = [
            ("side-band-64k", true),
            ("shallow", depth.is_given() || !edge.is_empty()),
            ("deepen-relative", depth.is_relative),
            ("deepen-since", depth.since.is_some()),
            ("deepen-not", !depth.excluded.is_empty()),
        ];
        let (mut asked, mut out) = (Vec::new(), Vec::new());
        for (name, _) in needed.into_iter().filter(|need| need.1) {
            if !self.can(name) {
                die!("Server does not support ", name);
            }
            put!(asked, " ", name);
        }
        let welcome = ["multi_ack_detailed", "ofs-delta", "no-progress", "include-tag"];
        welcome.into_iter().filter(|name| self.can(name)).for_each(|name| put!(asked, " ", name));
        let lines = wants.iter().map(|id| cat!("want ", id, std::mem::take(&mut asked)));
        let lines = lines
            .chain(edge.iter().map(|id| cat!("shallow ", id)))
            .chain(depth.commits.map(|count| cat!("deepen ", count)))
            .chain(depth.since.map(|time| cat!("deepen-since ", time)))
            .chain(depth.excluded.iter().map(|name| cat!("deepen-not ", name)));
        for line in lines {
            put_packet(&mut out, &line)?;
        }
        Ok(cat!(out, "0000"))
    }

    /// Does what [`Peer::send`] does. `refs` and `their_edge` are the server's.
    pub async fn send(
        &self,
        g: &mut Git,
        refs: &BTreeMap<Vec<u8>, Offer>,
        their_edge: &BTreeSet<Id>,
        wants: &BTreeSet<Id>,
        depth: &Depth,
    ) -> Result<bool> {
        let offered = BTreeSet::from_iter(refs.values().map(|offer| offer.id));
        if let Some(id) = wants.difference(&offered).next()
            && !self.can("allow-tip-sha1-in-want")
            && !self.can("allow-reachable-sha1-in-want")
        {
            return Err(exit!(1, "error: Server does not allow request for unadvertised object ", id));
        }
        let old_edge = g.shallow_edge().await?;
        let mut body = self.wishes(wants, &old_edge, depth)?;
        for id in known_commits(g, &offered).await? {
            put_packet(&mut body, &cat!("have ", id))?;
        }
        put_packet(&mut body, b"done")?;
        let url = self.base.join("git-upload-pack").map_err(|_| hang_up())?;
        let mut packets =
            Packets { download: self.request(g, &url, Some(&body)).await?, buffer: Vec::new(), used: 0 };
        // The last 20 bytes so far are held back, since they may be the checksum.
        let (mut stream, mut tail, mut edge) = (Stream::new(g), Vec::new(), old_edge.clone());
        loop {
            let packet = packets.next(g).await?;
            match (&packet[..], packet.trim_ascii_end().split_once_str(" ")) {
                ([], _) if !tail.is_empty() => break,
                ([1, bytes @ ..], _) => {
                    tail.extend_from_slice(bytes);
                    stream.push(g, tail.drain(..tail.len().saturating_sub(20)).as_slice())?;
                }
                (_, Some((b"shallow", id))) if depth.is_given() => {
                    g.charge(0).map(|()| edge.extend(parse_id(id)))?
                }
                (_, Some((b"unshallow", id))) => _ = parse_id(id).map(|id| edge.remove(&id)),
                ([] | [2, ..] | [b'A', b'C', b'K', ..] | [b'N', b'A', b'K', ..], _) => {}
                _ => die!("protocol error: unexpected '", packet.escape_ascii().to_string(), "'"),
            }
        }
        let mut survey = Survey::default();
        (survey.edge, survey.needed) = (&edge | their_edge, wants.iter().copied().collect());
        for &id in old_edge.difference(&edge) {
            each_link(Kind::Commit, &g.commit(id).await?.data, &mut |id, _| _ = survey.needed.insert(id));
        }
        let length = stream.length;
        let (stem, sum) = stream.finish(g, true).await?;
        let check = async {
            if sum.as_bytes() != tail {
                die!("pack is corrupted (SHA1 mismatch)");
            }
            survey.take(g, cat!(stem, ".pack"), length).await?;
            for id in survey.rows.iter().map(|row| row.0).filter(|id| their_edge.contains(id)) {
                edge.extend((!g.has_object(id).await?).then_some(id));
            }
            Ok(edge.is_subset(&old_edge) || depth.is_given() || depth.takes_edge)
        };
        let outcome = Box::pin(check).await;
        if matches!(outcome, Ok(true)) && !survey.rows.is_empty() {
            g.set_shallow_edge(&(&edge | &old_edge)).await?;
            g.put_pack_index(&stem, sum, survey.rows).await?;
        } else if !g.exists(&cat!(stem, ".idx")).await {
            g.remove(&cat!(stem, ".pack")).await?;
        }
        if matches!(outcome, Ok(true)) {
            g.set_shallow_edge(&edge).await?;
        }
        outcome
    }
}

/// The commits that the server is told we have: those of its own tips, all our tips, and the most recent.
async fn known_commits(g: &mut Git, offered: &BTreeSet<Id>) -> Result<BTreeSet<Id>> {
    let mut known = BTreeSet::new();
    for id in g.list_refs(b"refs/").await?.into_values().chain(offered.iter().copied()) {
        if g.stores(id).await? {
            known.extend(g.peel(id, Some(Kind::Commit)).await?);
        }
    }
    let starts = Vec::from_iter(known.iter().map(|&id| (id, false)));
    let mut walk = Box::pin(Walk::new(g, &starts, Rules::default())).await?;
    for _ in 0..MOST_HAVES {
        let Some(commit) = Box::pin(walk.next(g)).await? else { break };
        known.insert(commit.id);
    }
    Ok(known)
}
