//! The filesystem of an instance, or a fork of it.

use std::io;

use hermitsh::{Access, Entry, Layout};
use wasm_bindgen::prelude::*;

use crate::backend::JsBackend;
use crate::files::Files;
use crate::heap;
use crate::host::{Clock, JsHost};
use crate::port::Port;
use crate::snapshot::Snapshot;
use crate::value::{outcome, timestamp, to_bytes};

/// Files that any number of shells share. Its methods are synchronous, and those that can fail return `{value}` or
/// `{code, message}`.
#[wasm_bindgen]
pub struct Volume {
    pub(crate) own: hermitsh::Volume,
    pub(crate) host: JsHost,
}

fn done(result: io::Result<()>) -> JsValue {
    outcome(result.map(|()| JsValue::UNDEFINED))
}

impl Volume {
    fn plant(&self, path: &str, mut entry: Entry, mode: Option<u32>, modified: Option<f64>) -> JsValue {
        if let Some(mode) = mode {
            entry = entry.mode(mode);
        }
        if let Some(time) = modified {
            entry = entry.modified(timestamp(time));
        }
        done(self.own.insert(path, entry))
    }
}

#[wasm_bindgen]
impl Volume {
    #[wasm_bindgen(constructor)]
    pub fn new(clock: Clock, timers: Port) -> Self {
        let host = JsHost { clock, timers };
        Self { own: hermitsh::Volume::new(host.clone()), host }
    }

    pub fn files(&self) -> Files {
        Files(self.own.files())
    }

    #[wasm_bindgen(js_name = setMemory)]
    pub fn set_memory(&self, bytes: usize) {
        self.own.set_memory_limit(bytes);
    }

    pub fn file(&self, path: &str, contents: &[u8], mode: Option<u32>, modified: Option<f64>) -> JsValue {
        heap::make_room(contents.len());
        self.plant(path, Entry::file(contents), mode, modified)
    }

    #[wasm_bindgen(js_name = lazyFile)]
    pub fn lazy_file(
        &self,
        path: &str,
        provider: Port,
        mode: Option<u32>,
        modified: Option<f64>,
        size: Option<f64>,
    ) -> JsValue {
        let load = move || {
            let loaded = provider.ask("load", []);
            async { loaded.await.map(to_bytes) }
        };
        let entry = size.into_iter().fold(Entry::lazy_file(load), |entry, size| entry.size(size as u64));
        self.plant(path, entry, mode, modified)
    }

    pub fn directory(&self, path: &str) -> JsValue {
        done(self.own.ensure_dir(path))
    }

    pub fn overlay(&self, path: &str, backend: Port, mode: u32, modified: f64) -> JsValue {
        self.plant(path, Entry::mount(JsBackend(backend), Access::CopyOnWrite), Some(mode), Some(modified))
    }

    #[wasm_bindgen(js_name = passThrough)]
    pub fn pass_through(&self, backend: Port) -> JsValue {
        self.plant("/", Entry::mount(JsBackend(backend), Access::ReadWrite), None, None)
    }

    pub fn refresh(&self) {
        self.own.refresh();
    }

    pub fn install(&self, layout: &str, cwd: &str) -> JsValue {
        let layout = match layout {
            "listed" => Layout::Listed,
            "hidden-with-tmp" => Layout::HiddenWithTmp,
            _ => Layout::Hidden,
        };
        done(self.own.install(layout, cwd))
    }

    #[wasm_bindgen(js_name = markInitial)]
    pub fn mark_initial(&self) {
        self.own.mark_initial();
    }

    pub fn fork(&self) -> Self {
        Self { own: self.own.fork(), host: self.host.clone() }
    }

    pub fn restore(&self, snapshot: &Snapshot) -> JsValue {
        done(self.own.restore(&snapshot.0))
    }
}

/// Whether text is whole commands, or the start of one that needs more lines.
#[wasm_bindgen(js_name = isComplete)]
pub fn is_complete(text: &str) -> bool {
    hermitsh::is_complete(text.as_bytes())
}
