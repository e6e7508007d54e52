//! wget's option table.

use hermitsh_kernel::{Opt, Spec};

const ONE_AT_A_TIME: &str = "fetch each URL by name";

pub const SPEC: Spec = Spec::new("wget", "download URLs, over HTTP or HTTPS")
    .operands("URL...")
    .version("GNU Wget 1.21.3\nThis is hermitsh's implementation of part of it.")
    .statuses(2, 1)
    .notes("The network is off unless the host has granted it. What is not granted fails with status 4.")
    .options(&[
        Opt::value("O", "output-document", "FILE", "write everything to FILE; - is standard output"),
        Opt::value("P", "directory-prefix", "DIR", "save files in DIR"),
        Opt::value("i", "input-file", "FILE", "fetch the URLs in FILE too"),
        Opt::flag("q", "quiet", "print nothing"),
        Opt::flag("", "no-verbose", "print a line for each URL (the default); also -nv"),
        Opt::flag("", "no-clobber", "skip files that exist; also -nc"),
        Opt::value("n", "", "v|c|d", "-nv, -nc or -nd"),
        Opt::flag("", "no-directories", "make no directories (always so); also -nd"),
        Opt::flag("c", "continue", "fetch only the rest of a file that exists"),
        Opt::flag("N", "timestamping", "replace a file that exists, but only with a newer one"),
        Opt::flag("", "no-use-server-timestamps", "do not give files the time in Last-Modified"),
        Opt::flag("", "content-disposition", "take a file's name from Content-Disposition"),
        Opt::value("o", "output-file", "FILE", "write the log to FILE"),
        Opt::flag("", "show-progress", "show none: there is no terminal"),
        Opt::value("", "progress", "TYPE", "likewise, show none"),
        Opt::flag("S", "server-response", "print the headers of responses"),
        Opt::flag("", "spider", "only check that the URLs are there"),
        Opt::flag("", "content-on-error", "save the body of an HTTP error"),
        Opt::value("", "header", "LINE", "send a header"),
        Opt::value("U", "user-agent", "NAME", "set User-Agent"),
        Opt::value("", "referer", "URL", "set Referer"),
        Opt::flag("", "no-cache", "ask caches on the way for a fresh copy"),
        Opt::flag("", "no-cookies", "keep no cookies (always so)"),
        Opt::flag("", "no-hsts", "remember no Strict-Transport-Security (always so)"),
        Opt::flag("", "https-only", "changes nothing: it is for recursive downloads"),
        Opt::value("", "user", "USER", "answer a challenge with Basic credentials").aliases(&["http-user"]),
        Opt::value("", "password", "PASSWORD", "with this password").aliases(&["http-password"]),
        Opt::flag("", "auth-no-challenge", "send them before the server asks"),
        Opt::value("", "method", "METHOD", "use this method"),
        Opt::value("", "post-data", "DATA", "send this body, by POST unless --method")
            .aliases(&["body-data"]),
        Opt::value("", "post-file", "FILE", "send this file, likewise").aliases(&["body-file"]),
        Opt::value("", "max-redirect", "NUM", "follow at most NUM redirects (default 20)"),
        Opt::value("T", "timeout", "SECONDS", "wait this long for each thing that the server does"),
        Opt::value("", "connect-timeout", "SECONDS", "wait this long for a connection"),
        Opt::value("", "read-timeout", "SECONDS", "wait this long for data"),
        Opt::value(
            "t",
            "tries",
            "NUM",
            "try NUM times after a timeout or no reply (default 20; 0 is always)",
        ),
        Opt::flag("", "retry-connrefused", "try again after a refused connection too"),
        Opt::value("", "waitretry", "SECONDS", "wait at most this long between tries (default 10)"),
        Opt::flag("", "no-check-certificate", "refused if a certificate turns out not to be trusted"),
        Opt::refused("r", "recursive", ONE_AT_A_TIME),
        Opt::refused("m", "mirror", ONE_AT_A_TIME),
        Opt::refused("p", "page-requisites", ONE_AT_A_TIME),
    ]);
