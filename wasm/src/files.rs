//! Files without a script. Every path is absolute.

use std::io;

use hermitsh::{Kind, Stat};
use wasm_bindgen::prelude::*;

use crate::heap;
use crate::task::Task;
use crate::value::{array, bytes, millis, object, text, timestamp};

/// The files of a volume, as the embedder or a running command sees them.
#[wasm_bindgen]
pub struct Files(pub(crate) hermitsh::Files);

fn describe(name: &str, stat: &Stat) -> JsValue {
    let kind = match stat.kind {
        Kind::File => "file",
        Kind::Directory => "directory",
        Kind::Symlink => "symlink",
        _ => "other",
    };
    object([
        ("name", name.into()),
        ("kind", kind.into()),
        ("size", (stat.size as f64).into()),
        ("mode", stat.mode.into()),
        ("modified", millis(stat.modified).into()),
        ("identity", stat.id.map(|id| id.to_string()).into()),
    ])
}

impl Files {
    fn get(&self, work: impl AsyncFnOnce(hermitsh::Files) -> io::Result<JsValue> + 'static) -> Task {
        let files = self.0.clone();
        Task::new(async move { work(files).await })
    }

    fn change(&self, work: impl AsyncFnOnce(hermitsh::Files) -> io::Result<()> + 'static) -> Task {
        self.get(async |files| work(files).await.map(|()| JsValue::UNDEFINED))
    }
}

#[wasm_bindgen]
impl Files {
    pub fn read(&self, path: String) -> Task {
        self.get(async |files| Ok(bytes(&files.read(path).await?)))
    }

    pub fn stat(&self, path: String, follow: bool) -> Task {
        self.get(async move |files| {
            let stat = if follow { files.stat(path).await? } else { files.lstat(path).await? };
            Ok(describe("", &stat))
        })
    }

    pub fn exists(&self, path: String) -> Task {
        self.get(async move |files| Ok(files.exists(path).await.unwrap_or(false).into()))
    }

    pub fn list(&self, path: String) -> Task {
        self.get(async |files| {
            Ok(array(files.read_dir(path).await?.iter().map(|(name, stat)| describe(name, stat))))
        })
    }

    #[wasm_bindgen(js_name = readLink)]
    pub fn read_link(&self, path: String) -> Task {
        self.get(async |files| Ok(files.read_link(path).await?.into()))
    }

    pub fn realpath(&self, path: String) -> Task {
        self.get(async move |files| Ok(text(&files.canonicalize(path).await?)))
    }

    pub fn write(&self, path: String, contents: Vec<u8>) -> Task {
        heap::make_room(contents.len());
        self.change(async |files| files.write(path, contents).await)
    }

    pub fn append(&self, path: String, contents: Vec<u8>) -> Task {
        self.change(async |files| files.append(path, contents).await)
    }

    pub fn mkdir(&self, path: String, parents: bool) -> Task {
        self.change(
            async move |files| {
                if parents { files.create_dir_all(path).await } else { files.create_dir(path).await }
            },
        )
    }

    pub fn remove(&self, path: String, recursive: bool) -> Task {
        self.change(async move |files| {
            if recursive {
                return files.remove(path).await;
            }
            // Asking what it is would load a lazy file.
            match files.remove_file(&path).await {
                Err(error) if error.kind() == io::ErrorKind::IsADirectory => files.remove_dir(path).await,
                removed => removed,
            }
        })
    }

    pub fn rename(&self, from: String, to: String) -> Task {
        self.change(async |files| files.rename(from, to).await)
    }

    pub fn symlink(&self, target: String, path: String) -> Task {
        self.change(async |files| files.symlink(target, path).await)
    }

    pub fn link(&self, from: String, to: String) -> Task {
        self.change(async move |files| files.hard_link(from, to).await)
    }

    pub fn chmod(&self, path: String, mode: u32) -> Task {
        self.change(async move |files| files.set_mode(path, mode).await)
    }

    pub fn utimes(&self, path: String, accessed: f64, modified: f64) -> Task {
        let [accessed, modified] = [accessed, modified].map(|time| Some(timestamp(time)));
        self.change(async move |files| files.set_times(path, accessed, modified).await)
    }
}
