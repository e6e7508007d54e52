//! How well the URL in a key, as in `http.URL.proxy`, fits another.

use bstr::ByteSlice;

pub struct Url {
    scheme: Vec<u8>,
    user: Option<Vec<u8>>,
    host: Vec<u8>,
    port: Vec<u8>,
    path: Vec<u8>,
}

/// The lengths of the host and the path that matched, and whether a user did. More is better.
pub type Fit = (usize, usize, bool);

impl Url {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (scheme, rest) = text.split_once_str("://")?;
        let (authority, path) = rest.split_at(rest.find_byteset(b"/?#").unwrap_or(rest.len()));
        let (user, place) = authority.split_once_str("@").map_or((None, authority), |it| (Some(it.0), it.1));
        let (host, port) =
            place.rsplit_once_str(":").filter(|it| !it.1.contains(&b']')).unwrap_or((place, b""));
        let scheme = scheme.to_ascii_lowercase();
        let is_usual = matches!((&scheme[..], port), (b"http", b"80") | (b"https", b"443"));
        Some(Self {
            scheme,
            user: user.and_then(|user| user.split_str(":").next()).map(<[u8]>::to_vec),
            host: host.to_ascii_lowercase(),
            port: if is_usual { Vec::new() } else { port.to_vec() },
            path: hermitsh_kernel::path::normalize(b"/", path),
        })
    }

    /// How well this pattern, in whose host `*` stands for one label, fits a URL.
    pub fn fit(&self, url: &Self) -> Option<Fit> {
        let [wanted, given] = [self, url].map(|url| Vec::from_iter(url.host.split_str(".")));
        let fits = (&self.scheme, &self.port, wanted.len()) == (&url.scheme, &url.port, given.len())
            && wanted.iter().zip(&given).all(|(wanted, given)| wanted == given || wanted == b"*")
            && (self.user.is_none() || self.user == url.user)
            && hermitsh_kernel::path::strip(&url.path, &self.path).is_some();
        fits.then_some((self.host.len(), self.path.len(), self.user.is_some()))
    }
}
