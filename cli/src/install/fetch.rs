//! Getting a source's archive, and checking it before anything in it is looked at.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::progress::{Progress, say};
use super::sources::Source;
use super::staging::write_whole;
use super::{Result, sha256};

const MIB: u64 = 1 << 20;
/// No pinned archive is larger.
const LARGEST: u64 = 128 * MIB;

pub struct Fetcher {
    agent: Agent,
    /// Where downloads are kept, each under its checksum.
    cache: Option<PathBuf>,
    /// The files that the user fetched, by checksum.
    given: Vec<(String, PathBuf)>,
}

impl Fetcher {
    /// This is the user's own request, so unlike a script's it uses the proxy that the environment names.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    pub fn new(cache: Option<PathBuf>) -> Self {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots)))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let seconds = |count| Some(Duration::from_secs(count));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_resolve(seconds(10))
            .timeout_connect(seconds(10))
            .timeout_recv_response(seconds(60))
            .timeout_recv_body(seconds(1800));
        Self { agent: config.build().new_agent(), cache, given: Vec::new() }
    }

    /// Uses `file` in place of a download if it is one of `pinned`, and says whether it is.
    pub fn offer(&mut self, file: &Path, pinned: &[Source]) -> std::io::Result<bool> {
        if file.metadata()?.len() > LARGEST {
            return Ok(false);
        }
        let checksum = sha256(std::fs::read(file)?);
        let is_pinned = pinned.iter().any(|source| source.sha256 == checksum);
        self.given.extend(is_pinned.then(|| (checksum, file.into())));
        Ok(is_pinned)
    }

    /// The archive, from the user's files, the cache, or the first address that has the right bytes.
    pub fn get(&self, source: &Source) -> Result<Vec<u8>> {
        let Source { title, origin, licence, sha256: checksum, urls, .. } = *source;
        say(format_args!("{title}\n  origin:  {origin}\n  licence: {licence}\n  sha256:  {checksum}"));
        let cached = self.cache.as_ref().map(|dir| dir.join(checksum));
        let given = self.given.iter().filter(|given| given.0 == checksum).map(|given| &given.1);
        for file in given.chain(&cached) {
            if let Some(bytes) = std::fs::read(file).ok().filter(|bytes| sha256(bytes) == checksum) {
                say(format_args!("  using {}", file.display()));
                return Ok(bytes);
            }
        }
        for url in urls {
            say(format_args!("  fetching {url}"));
            match self.download(url, checksum) {
                Ok(bytes) => {
                    if let Err(error) = self.keep(checksum, &bytes) {
                        say(format_args!("  it could not be kept in the cache: {error}"));
                    }
                    return Ok(bytes);
                }
                Err(error) => say(format_args!("  failed: {error}")),
            }
        }
        Err(format!("no address gave {title}; fetch it some other way, and give it with --from FILE").into())
    }

    fn download(&self, url: &str, checksum: &str) -> Result<Vec<u8>> {
        let body = self.agent.get(url).call()?.into_body();
        let size = body.content_length().filter(|size| (8 * MIB..LARGEST).contains(size));
        let progress = size.map(|size| Progress::new("fetched", size));
        let (mut body, mut bytes) = (body.into_reader().take(LARGEST), Vec::new());
        while let count @ 1.. = body.by_ref().take(MIB / 4).read_to_end(&mut bytes)? {
            progress.iter().for_each(|progress| progress.add(count as u64));
        }
        let found = sha256(&bytes);
        if found == checksum { Ok(bytes) } else { Err(format!("its SHA-256 is {found}").into()) }
    }

    fn keep(&self, checksum: &str, bytes: &[u8]) -> Result {
        let Some(dir) = &self.cache else { return Ok(()) };
        std::fs::create_dir_all(dir)?;
        write_whole(&dir.join(checksum), bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::install::sources::MUSL;

    /// The address of a server that gives one response, and is then gone.
    fn mirror(response: &'static str) -> &'static str {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/archive", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(response.as_bytes()).unwrap();
        });
        url.leak()
    }

    const RIGHT: &str = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nright";
    const FAULTY: [&str; 4] = [
        "",
        "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nri",
    ];

    fn source(responses: &[&'static str]) -> Source {
        let urls: Vec<_> = responses.iter().copied().map(mirror).collect();
        Source { sha256: sha256("right").leak(), urls: urls.leak(), ..MUSL }
    }

    fn fetcher(cache: &Path) -> Fetcher {
        let agent = Agent::config_builder().proxy(None).build().new_agent();
        Fetcher { agent, cache: Some(cache.into()), given: Vec::new() }
    }

    #[test]
    fn each_address_is_tried_until_one_has_the_right_bytes_and_those_are_kept() {
        let cache = tempfile::tempdir().unwrap();
        let fetcher = fetcher(cache.path());
        assert!(fetcher.get(&source(&FAULTY)).unwrap_err().to_string().contains("--from FILE"));
        assert_eq!(std::fs::read_dir(&cache).unwrap().count(), 0);
        assert_eq!(fetcher.get(&source(&[&FAULTY[..], &[RIGHT]].concat())).unwrap(), b"right");
        assert_eq!(fetcher.get(&source(&[])).unwrap(), b"right");
    }

    #[test]
    fn a_damaged_download_in_the_cache_is_fetched_again() {
        let cache = tempfile::tempdir().unwrap();
        let kept = cache.path().join(sha256("right"));
        std::fs::write(&kept, "wrong").unwrap();
        assert_eq!(fetcher(cache.path()).get(&source(&[RIGHT])).unwrap(), b"right");
        assert_eq!(std::fs::read(kept).unwrap(), b"right");
    }

    #[test]
    fn a_file_that_the_user_fetched_is_known_by_its_checksum() {
        let dir = tempfile::tempdir().unwrap();
        let (mut fetcher, source) = (fetcher(dir.path()), source(&[]));
        for (text, is_pinned) in [("wrong", false), ("right", true)] {
            std::fs::write(dir.path().join(text), text).unwrap();
            assert_eq!(fetcher.offer(&dir.path().join(text), &[source]).unwrap(), is_pinned);
            assert_eq!(fetcher.get(&source).is_ok(), is_pinned);
        }
    }
}
