//! A mount whose files JavaScript keeps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use hermitsh::{Answer, Backend, Errno, Kind, Stat, Timestamp};
use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::port::Port;
use crate::value::{bytes, millis, timestamp, to_bytes};

#[wasm_bindgen]
extern "C" {
    type Described;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Described) -> String;
    #[wasm_bindgen(method, getter)]
    fn kind(this: &Described) -> String;
    #[wasm_bindgen(method, getter)]
    fn size(this: &Described) -> f64;
    #[wasm_bindgen(method, getter)]
    fn mode(this: &Described) -> u32;
    #[wasm_bindgen(method, getter)]
    fn modified(this: &Described) -> f64;
    #[wasm_bindgen(method, getter)]
    fn identity(this: &Described) -> Option<String>;
}

impl Described {
    fn stat(&self) -> Stat {
        let kind = match self.kind().as_str() {
            "file" => Kind::File,
            "directory" => Kind::Directory,
            "symlink" => Kind::Symlink,
            _ => Kind::Socket,
        };
        let number = |identity: String| {
            let mut hasher = DefaultHasher::new();
            identity.hash(&mut hasher);
            hasher.finish() >> 16
        };
        let mut stat = Stat::new(kind, self.size() as u64);
        (stat.mode, stat.modified) = (self.mode(), timestamp(self.modified()));
        stat.id = self.identity().map(number);
        stat
    }
}

pub struct JsBackend(pub Port);

/// A path as a JavaScript string. One that is not UTF-8 fails with `EINVAL`, since a lossy conversion could merge two
/// names.
fn name(path: &[u8]) -> io::Result<JsValue> {
    Ok(str::from_utf8(path).map_err(|_| Errno::EINVAL)?.into())
}

impl JsBackend {
    fn ask<'a, T: 'a>(
        &'a self,
        method: &'a str,
        paths: &[&[u8]],
        rest: &[JsValue],
        convert: fn(JsValue) -> T,
    ) -> Answer<'a, T> {
        let paths = paths.iter().map(|path| name(path));
        let args: io::Result<Vec<_>> = paths.chain(rest.iter().cloned().map(Ok)).collect();
        Box::pin(async move { self.0.ask(method, args?).await.map(convert) })
    }

    fn change<'a>(&'a self, method: &'a str, paths: &[&[u8]], rest: &[JsValue]) -> Answer<'a, ()> {
        self.ask(method, paths, rest, drop)
    }
}

impl Backend for JsBackend {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        self.ask("stat", &[path], &[], |found| found.unchecked_into::<Described>().stat())
    }

    fn list<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        self.ask("list", &[path], &[], |listed| {
            let entries = listed.unchecked_into::<Array>().into_iter().map(Described::unchecked_from_js);
            entries.map(|entry| (entry.name().into_bytes(), entry.stat())).collect()
        })
    }

    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        self.ask("read", &[path], &[(offset as f64).into(), len.into()], to_bytes)
    }

    fn read_link<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<u8>> {
        self.ask("readLink", &[path], &[], |target| target.as_string().unwrap_or_default().into_bytes())
    }

    fn create_file<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        self.change("createFile", &[path], &[mode.into()])
    }

    fn write<'a>(&'a self, path: &'a [u8], offset: u64, data: &'a [u8]) -> Answer<'a, ()> {
        self.change("write", &[path], &[(offset as f64).into(), bytes(data)])
    }

    fn set_len<'a>(&'a self, path: &'a [u8], len: u64) -> Answer<'a, ()> {
        self.change("setLength", &[path], &[(len as f64).into()])
    }

    fn create_dir<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        self.change("createDir", &[path], &[mode.into()])
    }

    fn remove_file<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        self.change("removeFile", &[path], &[])
    }

    fn remove_dir<'a>(&'a self, path: &'a [u8]) -> Answer<'a, ()> {
        self.change("removeDir", &[path], &[])
    }

    fn rename<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        self.change("rename", &[from, to], &[])
    }

    fn symlink<'a>(&'a self, target: &'a [u8], path: &'a [u8]) -> Answer<'a, ()> {
        self.change("symlink", &[target, path], &[])
    }

    fn hard_link<'a>(&'a self, from: &'a [u8], to: &'a [u8]) -> Answer<'a, ()> {
        self.change("hardLink", &[from, to], &[])
    }

    fn set_mode<'a>(&'a self, path: &'a [u8], mode: u32) -> Answer<'a, ()> {
        self.change("setMode", &[path], &[mode.into()])
    }

    fn set_modified<'a>(&'a self, path: &'a [u8], time: Timestamp) -> Answer<'a, ()> {
        self.change("setModified", &[path], &[millis(time).into()])
    }

    fn place_on_host(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.0.ask_now("placeOnHost", [name(path).ok()?]).as_string().map(String::into_bytes)
    }

    fn has_file(&self, path: &[u8]) -> bool {
        name(path).is_ok_and(|path| self.0.ask_now("hasFile", [path]) == JsValue::TRUE)
    }
}
