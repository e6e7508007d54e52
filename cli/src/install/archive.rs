//! Getting a runtime's archive, and checking it before anything in it is looked at.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Result, Runtime, say, sha256};

const MIB: u64 = 1 << 20;
const LARGEST: u64 = 64 * MIB;

/// Downloads a URL. This is the user's own request, so unlike a script's it uses the proxy that the environment names.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
fn download(url: &str) -> Result<Vec<u8>> {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::config::Config::builder().tls_config(tls.build());
    let agent = config.timeout_global(Some(Duration::from_secs(1800))).build().new_agent();
    let mut body = agent.get(url).call()?.into_body().into_with_config().limit(LARGEST).reader();
    let (mut bytes, mut stderr) = (Vec::new(), std::io::stderr());
    while body.by_ref().take(MIB).read_to_end(&mut bytes)? > 0 {
        if stderr.is_terminal() {
            let _ = write!(stderr, "  {} MiB\r", bytes.len() >> 20);
        }
    }
    say(format_args!("  fetched {} bytes", bytes.len()));
    Ok(bytes)
}

pub fn unpack(runtime: &Runtime, from: Option<&Path>, into: &Path) -> Result {
    let bytes = match from {
        Some(file) => std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?,
        None => {
            say("  fetching");
            let advice = "fetch the archive some other way, and give it with --from FILE";
            download(runtime.url).map_err(|error| format!("{error}; {advice}"))?
        }
    };
    let found = sha256(&bytes);
    if found != runtime.sha256 {
        return Err(format!("the archive's SHA-256 is {found}, not {}", runtime.sha256).into());
    }
    Ok(tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..])).unpack(into)?)
}
