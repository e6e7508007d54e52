//! URL prefixes: an origin and the start of a path. Grants and secrets apply to these.

use percent_encoding::percent_decode;
use url::{Host, Origin, Url};

use super::address::is_localhost;

/// How many rounds of percent-decoding are checked, as a chain of servers might apply. Deeper encoding is refused.
const DECODINGS: usize = 4;

#[derive(Clone)]
pub struct Prefix {
    origin: Origin,
    /// The path's segments, percent-decoded.
    segments: Vec<Vec<u8>>,
}

fn segments(url: &Url) -> impl DoubleEndedIterator<Item = Vec<u8>> {
    url.path_segments().into_iter().flatten().map(|segment| percent_decode(segment.as_bytes()).collect())
}

/// Whether some server would find `..` in a segment: after decoding `%2f` or `%5c`, or before `;` or NUL.
fn may_climb(mut segment: Vec<u8>) -> bool {
    for _ in 0..DECODINGS {
        let decoded: Vec<u8> = percent_decode(&segment).collect();
        if decoded == segment {
            return segment.split(|byte| b"/\\;?#\0".contains(byte)).any(|piece| piece.trim_ascii() == b"..");
        }
        segment = decoded;
    }
    true
}

impl Prefix {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
                && !text.contains('*')
        };
        let url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
            format!("{text:?} is not a URL prefix: expected http[s]://HOST[:PORT][/PATH], with no wildcard")
        })?;
        let mut segments: Vec<_> = segments(&url).collect();
        segments.pop_if(|last| last.is_empty());
        Ok(Self { origin: url.origin(), segments })
    }

    pub fn covers(&self, url: &Url) -> bool {
        let mut path = segments(url);
        self.origin == url.origin()
            && self.segments.iter().all(|segment| path.next().as_ref() == Some(segment))
            && (self.segments.is_empty() || !path.any(may_climb))
    }

    pub fn has_host_of(&self, url: &Url) -> bool {
        let Origin::Tuple(_, host, _) = &self.origin else { return false };
        url.host_str()
            .is_some_and(|other| host.to_string().trim_end_matches('.') == other.trim_end_matches('.'))
    }

    /// Whether the prefix is on `host`, and on `port` if that is given.
    pub fn is_at(&self, host: &Host, port: Option<u16>) -> bool {
        matches!(&self.origin, Origin::Tuple(_, ours, at) if ours == host && port.is_none_or(|port| port == *at))
    }

    /// Whether the prefix names its machine explicitly, by an IP address or as `localhost`, so that no lookup decides
    /// it.
    pub fn names_address(&self) -> bool {
        !matches!(&self.origin, Origin::Tuple(_, Host::Domain(name), _) if !is_localhost(name))
    }
}
