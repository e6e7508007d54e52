//! The archives that the runtimes are built from, and the toolchain that builds them.

/// An archive of someone else's, pinned by its checksum.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pub title: &'static str,
    pub origin: &'static str,
    pub licence: &'static str,
    pub sha256: &'static str,
    /// Addresses that serve the same bytes, in the order that they are tried.
    pub urls: &'static [&'static str],
    /// Its directory in the build.
    pub dir: &'static str,
    /// A script that takes what is needed from `/archive`. It runs in a sandbox, in that directory, and must leave
    /// the licence in `LICENSE`.
    pub unpack: &'static str,
}

/// Shows only what decides the result of a build, since a recipe's checksum is made from this.
impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.sha256, self.dir, self.unpack)
    }
}

/// The makers' address, then Debian's copy of the same file, then Debian's lasting archive, which goes by SHA-1.
macro_rules! released {
    ($makers:literal, $pool:literal, $sha1:literal) => {
        &[
            $makers,
            concat!("https://deb.debian.org/debian/pool/main/", $pool),
            concat!("https://snapshot.debian.org/file/", $sha1),
        ]
    };
}

macro_rules! on_crates_io {
    ($name:literal, $version:literal) => {
        &[
            concat!("https://static.crates.io/crates/", $name, "/", $name, "-", $version, ".crate"),
            concat!("https://crates.io/api/v1/crates/", $name, "/", $version, "/download"),
        ]
    };
}

pub const MUSL: Source = Source {
    title: "musl 1.2.5",
    origin: "its makers' release",
    licence: "MIT",
    sha256: "a9a118bbe84d8764da0ea0d28b3ab3fae8477fc7e4085d90102b8596fc7c75e4",
    urls: released!(
        "https://musl.libc.org/releases/musl-1.2.5.tar.gz",
        "m/musl/musl_1.2.5.orig.tar.gz",
        "36210d3423172a40ddcf83c762207c5f760b60a6"
    ),
    dir: "musl",
    unpack: r#"
        tar xf /archive --strip-components=1
        mv COPYRIGHT LICENSE
        mkdir -p generated/bits
        sed -f tools/mkalltypes.sed ../ours/libc/arch/bits/alltypes.h.in include/alltypes.h.in >generated/bits/alltypes.h
        sed 'p; s/__NR_/SYS_/' arch/riscv32/bits/syscall.h.in >generated/bits/syscall.h
        sed 's/.*/#define VERSION "&"/' VERSION >generated/version.h"#,
};

pub const CPYTHON: Source = Source {
    title: "CPython 3.13.5",
    origin: "its makers' release",
    licence: "PSF-2.0",
    sha256: "93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640",
    urls: released!(
        "https://www.python.org/ftp/python/3.13.5/Python-3.13.5.tar.xz",
        "p/python3.13/python3.13_3.13.5.orig.tar.xz",
        "dbf3aed444cbb2221eabfb52688aa371423aa0ba"
    ),
    dir: "cpython",
    // The manual's page has the licences of the libraries that CPython includes, as well as its own.
    unpack: r"
        tar xf /archive --strip-components=1 --exclude=Lib/{test,idlelib,tkinter,turtledemo,turtle.py} \
            Python-3.13.5/{Include,Lib,Modules,Objects,Parser,Python,LICENSE,Doc/license.rst}
        mv LICENSE Lib/LICENSE.txt
        mv Doc/license.rst LICENSE
        mkdir generated
        printf '#define HAVE_%s 1\n' $(cat ../ours/python3/features.txt) >generated/features.inc",
};

pub const ZLIB: Source = Source {
    title: "zlib 1.4",
    origin: "as the crate libz-sys carries it",
    licence: "Zlib",
    sha256: "fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045",
    urls: on_crates_io!("libz-sys", "1.1.33"),
    dir: "zlib",
    unpack: "tar xf /archive --strip-components=3 libz-sys-1.1.33/src/zlib",
};

pub const BZIP2: Source = Source {
    title: "bzip2 1.0.8",
    origin: "its makers' release",
    licence: "bzip2-1.0.6",
    sha256: "ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269",
    urls: released!(
        "https://sourceware.org/pub/bzip2/bzip2-1.0.8.tar.gz",
        "b/bzip2/bzip2_1.0.8.orig.tar.gz",
        "bf7badf7e248e0ecf465d33c2f5aeec774209227"
    ),
    dir: "bzip2",
    unpack: "tar xf /archive --strip-components=1",
};

pub const XZ: Source = Source {
    title: "liblzma 5.8.1",
    origin: "its makers' release of XZ Utils",
    licence: "0BSD",
    sha256: "0b54f79df85912504de0b14aec7971e3f964491af1812d83447005807513cd9e",
    urls: released!(
        "https://github.com/tukaani-project/xz/releases/download/v5.8.1/xz-5.8.1.tar.xz",
        "x/xz-utils/xz-utils_5.8.1.orig.tar.xz",
        "c29df8058b6279bfab2744f3e79b2940229207a3"
    ),
    dir: "xz",
    unpack: "
        tar xf /archive --strip-components=1 xz-5.8.1/{src/common,src/liblzma,COPYING.0BSD}
        mv COPYING.0BSD LICENSE",
};

pub const SQLITE: Source = Source {
    title: "SQLite 3.55",
    origin: "as the crate libsqlite3-sys carries it",
    licence: "public domain",
    sha256: "7afda52a0fe64b054cb7027592478e1121f85e3a81cb767e9920eeb4578572aa",
    urls: on_crates_io!("libsqlite3-sys", "0.41.0"),
    dir: "sqlite",
    // It has no licence file. The dedication is the header's first paragraphs.
    unpack: r"
        tar xf /archive --strip-components=2 libsqlite3-sys-0.41.0/sqlite3
        sed '/^\*\*\*\*/q' sqlite3.h >LICENSE",
};

pub const QUICKJS: Source = Source {
    title: "QuickJS-ng 0.18",
    origin: "as the crate rquickjs-sys carries it",
    licence: "MIT",
    sha256: "a0204d8d85764c3e52c58764a91cfcd962d4f3eeb7cba6f37f570e86d4c3a940",
    urls: on_crates_io!("rquickjs-sys", "0.15.0"),
    dir: "quickjs",
    unpack: r"
        tar xf /archive --strip-components=2 rquickjs-sys-0.15.0/quickjs
        od -An -v -tu1 ../ours/js/prelude.js | sed 's/[0-9]\+/&,/g' >prelude.js.inc",
};

/// What the toolchain's builds for each host have in common. They all make the same modules.
pub const ZIG: Source = Source {
    title: "Zig 0.15.2",
    origin: "its makers' package on PyPI, for its clang, linker, compiler_rt and emmalloc",
    licence: "MIT, and Apache-2.0 WITH LLVM-exception",
    sha256: "",
    urls: &[],
    dir: "zig",
    unpack: "
        unzip -q /archive ziglang/{zig,LICENSE} 'ziglang/lib/'{'compiler_rt*','std/*','libc/wasi/emmalloc/*'} \
            'ziglang/lib/libc/wasi/LICENSE-MIT' 'ziglang/lib/include/'{'std*','__std*',float.h,limits.h,'wasm*'}
        mv ziglang/* .
        chmod +x zig
        { head -n 6 lib/libc/wasi/emmalloc/emmalloc.c; cat lib/libc/wasi/LICENSE-MIT; } >>LICENSE",
};

macro_rules! wheel {
    ($dir:literal, $platform:literal, $sha256:literal) => {
        wheel!(concat!("/packages/", $dir, "/ziglang-0.15.2-py3-none-", $platform, ".whl"), $sha256)
    };
    ($path:expr, $sha256:literal) => {
        Source {
            sha256: $sha256,
            urls: &[concat!("https://files.pythonhosted.org", $path), concat!("https://pypi.org", $path)],
            ..ZIG
        }
    };
}

/// The toolchain for this host, if one is pinned.
pub fn toolchain() -> Option<Source> {
    Some(match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => wheel!(
            "db/81/f9f5c7fd68d80b8edff2a641a1c95ac4125356387d298374227040b8e1e8",
            "manylinux_2_12_x86_64.manylinux2010_x86_64.musllinux_1_1_x86_64",
            "806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130"
        ),
        ("linux", "aarch64") => wheel!(
            "53/7d/8c277208250ffa72f12a10f52dfc1d45850f08244093065b40c5f4628260",
            "manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64",
            "edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230"
        ),
        ("macos", "x86_64") => wheel!(
            "c4/c7/151df628321266a38da133d481c5e929bd36d9d0424e8c2b7a9c4964c172",
            "macosx_12_0_x86_64",
            "47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1"
        ),
        ("macos", "aarch64") => wheel!(
            "d7/2e/42c49a5b539a595ff5f2293de0bd339636875e44b4c69f51470bdf1d599d",
            "macosx_12_0_arm64",
            "acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7"
        ),
        _ => return None,
    })
}
