//! The distribution's own programs and libraries, and the few parts of `/etc` that they need.

use std::path::Path;

use super::files::{entries, fits, glob, name};
use super::plan::Plan;

const DIRECTORIES: &str = "usr bin sbin lib lib32 lib64 libx32 nix/store gnu/store";

/// The entries of `/etc` that are shown whole.
const ETC: &str = "alternatives crypto-policies fonts java java-* ld-musl-* ld.so.cache ld.so.conf \
    ld.so.conf.d mime.types perl php.d php.ini protocols python2* python3* R services terminfo";
/// What is shown of other directories there. Maven's `settings.xml` is left out, since an empty one is an error.
const ETC_PARTS: &str = "ca-certificates/extracted maven/logging maven/m2.conf php/*/cli \
    php/*/mods-available pki/ca-trust/extracted pki/java pki/tls/cert.pem pki/tls/certs/ca-bundle.crt \
    pki/tls/openssl.cnf ssl/cert.pem ssl/certs ssl/openssl.cnf";
/// Files inside an entry of `/etc` that may have a secret, for the entries that fit each pattern.
const ETC_SETTINGS: [(&str, &str); 4] = [
    ("java java-*", "net.properties"),
    ("perl", "CPAN/Config.pm"),
    ("php", "*/cli/php.ini"),
    ("R", "Renviron.site Rprofile.site"),
];

/// Directories in `/usr` where people keep settings and their own work. All is covered but the entries named.
const LOCAL: [(&str, &str); 5] = [
    ("/usr/etc", "alternatives ld.so.* protocols services"),
    ("/usr/local/etc", "fonts php"),
    ("/usr/local/src", ""),
    ("/usr/local/var", ""),
    ("/usr/src", "googletest gtest kernels linux-* rustc-*"),
];
/// Other places for keys and passwords.
const PRIVATE: &str = "usr/local/ssl/private usr/lib/ssl/private";
/// Other files of settings, which are covered if they have a secret.
const SETTINGS: &str = "etc/php.ini usr/lib/node_modules/npm/npmrc usr/local/.condarc \
    usr/local/etc/php/php.ini usr/local/lib/node_modules/npm/npmrc usr/local/pip.conf usr/pip.conf \
    usr/share/nodejs/npm/npmrc usr/share/npm/npmrc";

pub fn show(plan: &mut Plan) {
    let root = Path::new("/");
    glob(root, DIRECTORIES).iter().for_each(|dir| plan.show_system(dir));
    for path in entries(Path::new("/etc")).map(|entry| entry.path()) {
        let name = name(&path);
        if fits(name, ETC) && plan.show(&path) && name.starts_with("java") {
            glob(&path, "management/jmxremote.password").iter().for_each(|file| plan.cover(file));
        }
        if let Some((_, settings)) = ETC_SETTINGS.iter().find(|(entry, _)| fits(name, entry)) {
            plan.cover_secrets(&path, settings);
        }
    }
    glob(Path::new("/etc"), ETC_PARTS).iter().for_each(|path| _ = plan.show(path));
    for (dir, kept) in LOCAL.into_iter().filter(|(dir, _)| !Path::new(dir).is_symlink()) {
        let paths = entries(Path::new(dir)).map(|entry| entry.path());
        paths.filter(|path| !fits(name(path), kept)).for_each(|path| plan.cover(&path));
    }
    glob(root, PRIVATE).iter().flat_map(|path| path.canonicalize()).for_each(|path| plan.cover(&path));
    plan.cover_secrets(root, SETTINGS);
}
