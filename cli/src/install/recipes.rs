//! What each runtime is made of.
//!
//! A build's directory has each source in its own `dir`, and `cli/runtimes` as `ours`. Files and flags are shell
//! words, which a sandbox expands there: quotes, braces and patterns work, and `!(a|b)` is any name but those.

use super::sources::{BZIP2, CPYTHON, MUSL, QUICKJS, SQLITE, Source, XZ, ZLIB};

/// Files that are compiled alike. A unit is compiled once, however many runtimes have it.
#[derive(Debug, PartialEq)]
pub struct Unit {
    pub files: &'static str,
    /// The arguments of `zig`.
    pub flags: &'static [&'static str],
}

#[derive(Debug)]
pub struct Runtime {
    pub name: &'static str,
    pub sources: &'static [Source],
    pub units: &'static [Unit],
    /// The linker's flags, beside [`LINK`].
    pub link: &'static str,
    /// A script that makes what the runtime needs beside its module, if anything. It runs in the build's directory,
    /// has the new command, and writes to `/out`. What it puts in [`LIBRARY`] becomes the runtime's `lib`.
    pub finish: &'static str,
    /// A script that succeeds if the runtime works.
    pub check: &'static str,
}

/// Where `finish` sees the runtime's `lib`.
pub const LIBRARY: &str = "/usr/local/lib/python3.13";

pub const RUNTIMES: [Runtime; 3] = [
    Runtime {
        name: "python3",
        sources: &[CPYTHON, MUSL, ZLIB, BZIP2, XZ, SQLITE],
        units: &[
            Unit { files: "ours/python3/*.c", flags: &[C, PYTHON, "-DPy_BUILD_CORE"] },
            Unit { files: PYTHON_CORE, flags: &[C, PYTHON, "-DPy_BUILD_CORE"] },
            Unit { files: "cpython/Modules/getpath.c", flags: &[C, PYTHON, "-DPy_BUILD_CORE", PYTHON_PATHS] },
            Unit { files: PYTHON_MODULES, flags: &[C, PYTHON] },
            Unit { files: "zlib/{adler32,crc32,deflate,inf*,trees,zutil}.c", flags: &[C, "-O2"] },
            Unit {
                files: "bzip2/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c",
                flags: &[C, "-O2"],
            },
            Unit {
                files: "xz/src/liblzma/*/!(*_small|*_tablegen|*_mt|outqueue|hardware_*).c",
                flags: &[C, LZMA],
            },
            SQLITE_ENGINE,
            SQLITE_ADDITIONS,
        ],
        // Each thread is an instance of the module, over one memory.
        link: "-z stack-size=8388608 --import-memory --shared-memory --no-check-features \
               --export={__stack_pointer,__data_end,__start_per_thread,__stop_per_thread} \
               --wrap=_Py{Codec_InitRegistry,ThreadState_Bind,Types_FiniTypes,Unicode_ClearInterned}",
        // Nothing can change the library, so its bytecode need never be checked against its source.
        finish: "
            library=/usr/local/lib/python3.13
            cp -r cpython/Lib/. ours/python3/lib/. $library
            mkdir -p $library/lib-dynload
            python3 --freeze-modules $PWD/cpython/Modules/getpath.py
            cd /
            python3 -m compileall -qf --invalidation-mode unchecked-hash $library
            python3 -m _hermitsh_setup
            python3 --save-image /out/image",
        check: "python3 -c 'import json'",
    },
    Runtime {
        name: "sqlite3",
        sources: &[SQLITE, MUSL],
        units: &[
            Unit { files: "ours/sqlite3/*.c", flags: &[C, FRONT_END, "-Isqlite"] },
            SQLITE_ENGINE,
            SQLITE_ADDITIONS,
        ],
        link: "-z stack-size=1048576 --strip-all",
        finish: "",
        check: "sqlite3 :memory: 'select 1'",
    },
    Runtime {
        name: "js",
        sources: &[QUICKJS, MUSL],
        units: &[
            Unit { files: "ours/js/*.c", flags: &[C, FRONT_END, "-Iquickjs -funsigned-char"] },
            Unit {
                files: "quickjs/{libregexp,libunicode,dtoa}.c",
                flags: &[C, "-Os -D_GNU_SOURCE -funsigned-char"],
            },
        ],
        link: "-z stack-size=4194304 --strip-all",
        finish: "",
        check: "js -e 1",
    },
];

/// Our C layer and the allocator, which every runtime has whole.
pub const LAYER: [Unit; 2] = [
    Unit { files: "ours/libc/*.c", flags: &[INSIDE_MUSL, "-std=gnu11 -fbuiltin"] },
    Unit {
        files: "zig/lib/libc/wasi/emmalloc/emmalloc.c",
        flags: &[
            C,
            "-O2 -fno-strict-aliasing -fno-builtin -D__EMSCRIPTEN_PTHREADS__ -D_GNU_SOURCE -DPAGE_SIZE=65536",
        ],
    },
];

/// The libraries. A file of theirs is linked only if it is needed, so a function of ours replaces musl's.
pub const LIBRARIES: [Unit; 2] = [
    Unit {
        files: "musl/src/{conf,ctype,dirent,env,errno,exit,fcntl,fenv,internal,legacy,linux,locale,math,misc,mman,\
                multibyte,network,passwd,prng,process,regex,sched,select,signal,stat,stdio,stdlib,string,temp,\
                termios,thread,time,unistd}/!(__unmapself).c",
        flags: &[INSIDE_MUSL],
    },
    Unit {
        files: "zig/lib/compiler_rt.zig",
        flags: &["build-obj -target wasm32-freestanding -mcpu lime1 -OReleaseFast -fno-builtin -fstrip \
                  --zig-lib-dir zig/lib --cache-dir zig/cache --global-cache-dir zig/cache"],
    },
];

/// The stack comes first in memory, so that overflowing it traps.
pub const LINK: &str = "wasm-ld --stack-first --max-memory=2147483648 --strip-debug";

/// To the C code this is 32-bit Linux, with the ABI of riscv32.
macro_rules! clang {
    ($flags:literal) => {
        concat!(
            "clang --target=wasm32-unknown-unknown -mcpu=lime1 -nostdinc -w -D__linux__ -D__unix__ -DNDEBUG ",
            "-Iours/libc/arch ",
            $flags
        )
    };
}

const C: &str = clang!("-isystem{musl/{generated,arch/riscv32,arch/generic,include},zig/lib/include}");

const INSIDE_MUSL: &str = clang!(
    "-O2 -std=c11 -ffreestanding -D_XOPEN_SOURCE=700 \
     -Imusl/{generated,arch/riscv32,arch/generic,src/include,src/internal,include}"
);

const FRONT_END: &str = "-Os -D_GNU_SOURCE -Iours/libc";

const SQLITE_ENGINE: Unit = Unit { files: "sqlite/sqlite3.c", flags: &[C, "-Os", SQLITE_OPTIONS] };

const SQLITE_ADDITIONS: Unit = Unit { files: "ours/sqlite3/engine/*.c", flags: &[C, FRONT_END, "-Isqlite"] };

/// The first two lines are for [`SQLITE_ADDITIONS`], which start with SQLite and stand in front of three of its
/// functions.
const SQLITE_OPTIONS: &str = "\
    -DSQLITE_EXTRA_INIT=start_engine -Dsqlite3_prepare_v2=plain_prepare -Dsqlite3_backup_init=plain_backup_init \
    -Dsqlite3_backup_finish=plain_backup_finish \
    -DSQLITE_{TEMP_STORE=3,OMIT_LOAD_EXTENSION,MAX_MMAP_SIZE=0,USE_URI,SOUNDEX,MAX_VARIABLE_NUMBER=250000} \
    -DHAVE_{USLEEP,LOCALTIME_R} -DSQLITE_ENABLE_{DBSTAT_VTAB,FTS3_PARENTHESIS,FTS4,FTS5,MATH_FUNCTIONS,RTREE}";

const LZMA: &str = "\
    -O2 -Ixz/src/{common,liblzma/{api,common,check,lz,rangecoder,lzma,delta,simple}} \
    -DHAVE_{STDBOOL_H,STDINT_H,INTTYPES_H,ENCODERS,DECODERS,CHECK_{CRC32,CRC64,SHA256},MF_{BT2,BT3,BT4,HC3,HC4}} \
    -DHAVE_{ENCODER,DECODER}_{LZMA1,LZMA2,DELTA,X86,POWERPC,IA64,ARM,ARMTHUMB,SPARC}";

/// A call costs more in WebAssembly than natively, so inlining across files pays.
const PYTHON: &str = "\
    -O2 -flto=thin -std=gnu11 -fwrapv -DPy_BUILD_CORE_BUILTIN -DCONFIG_32 -DANSI \
    -Iours/{python3/include,python3/include/Python,libc} \
    -Icpython/{.,generated,Include,Include/internal,Include/internal/mimalloc} \
    -Icpython/Modules/{_hacl/include,expat,_decimal/libmpdec} -I{zlib,bzip2,xz/src/liblzma/api,sqlite}";

const PYTHON_PATHS: &str = r#"-D{PREFIX,EXEC_PREFIX}='"/usr/local"' -DVERSION='"3.13"' -DPLATLIBDIR='"lib"' -D{VPATH,PYTHONPATH,PYTHONFRAMEWORK}='""'"#;

/// `ours/python3` includes `lock.c` and `obmalloc.c`.
const PYTHON_CORE: &str = "\
    cpython/Python/!(*bytecodes|dup2|dynload_*|emscripten_*|frozen|frozenmain|lock).c \
    cpython/{Objects,Parser,Parser/*}/!(obmalloc).c cpython/Modules/{main,gcmodule,getbuildinfo}.c";

/// These are the modules that `ours/python3/modules.c` lists.
const PYTHON_MODULES: &str = "\
    cpython/Modules/{_abc,_csv,_elementtree,_json,_lsprof,_opcode,_operator,_pickle,_stat,_struct,_suggestions,\
    _sysconfig,_tracemalloc,_weakref,_zoneinfo,binascii,faulthandler,pyexpat,resource,rotatingtree,termios,\
    unicodedata}.c \
    cpython/Modules/{_asyncio,_bisect,_bz2,_codecs,_collections,_contextvars,_datetime,_functools,_heapq,_locale,\
    _lzma,_queue,_random,_statistics,_thread,_typing,array,atexit,cmath,errno,fcntl,grp,itertools,math,md5,mmap,\
    posix,pwd,select,sha1,sha2,sha3,signal,socket,symtable,time,zlib}module.c \
    cpython/Modules/{_blake2/blake2{module,b_impl,s_impl},_decimal/_decimal,_sre/sre,expat/xml{parse,role,tok}}.c \
    cpython/Modules/_ctypes/{_ctypes,callbacks,callproc,cfield,stgdict}.c \
    cpython/Modules/_multiprocessing/{multiprocessing,semaphore}.c \
    cpython/Modules/{_io,_sqlite,_hacl,cjkcodecs,_decimal/libmpdec}/!(winconsoleio|bench|bench_full|mpsignal).c";
