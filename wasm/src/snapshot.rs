//! The files at one moment.

use std::io;

use hermitsh::LoadError;
use wasm_bindgen::prelude::*;

use crate::heap;
use crate::task::Task;
use crate::value::{bytes, json_array, object};

/// A copy of a volume's files, which shares their memory.
#[wasm_bindgen]
pub struct Snapshot(pub(crate) hermitsh::Snapshot);

fn refusal(error: LoadError) -> io::Result<JsValue> {
    let kind = match error {
        LoadError::Io(error) => return Err(error),
        LoadError::NotASnapshot => "not-a-snapshot",
        LoadError::Newer(_) => "newer",
        LoadError::Missing(_) => "missing",
        LoadError::TooLarge => "too-large",
        _ => "damaged",
    };
    Ok(object([("kind", kind.into()), ("message", error.to_string().into())]))
}

#[wasm_bindgen]
impl Snapshot {
    pub fn initial(&self) -> Self {
        Self(self.0.initial())
    }

    pub fn reverted(&self, path: String) -> Task {
        let own = self.0.clone();
        Task::new(async move { own.reverted(path).await.map(Snapshot) })
    }

    pub fn read(&self, path: String) -> Task {
        let own = self.0.clone();
        Task::new(async move { Ok(bytes(&own.read(path).await?)) })
    }

    pub fn changes(&self, base: &Snapshot) -> Task {
        let (own, base) = (self.0.clone(), base.0.clone());
        Task::new(async move { Ok(json_array(&own.changes(&base).await?)) })
    }

    pub fn patch(&self, base: &Snapshot, dir: String) -> Task {
        let (own, base) = (self.0.clone(), base.0.clone());
        Task::new(async move { Ok(bytes(&own.patch(&base, dir).await?)) })
    }

    pub fn save(&self) -> Task {
        let own = self.0.clone();
        Task::new(async move { Ok(bytes(&own.save().await?)) })
    }

    #[wasm_bindgen(js_name = saveDelta)]
    pub fn save_delta(&self, base: &Snapshot) -> Task {
        let (own, base) = (self.0.clone(), base.0.clone());
        Task::new(async move { Ok(bytes(&own.save_delta(&base).await?)) })
    }

    /// Gives a snapshot, or why the bytes were refused.
    pub fn load(&self, saved: Vec<u8>) -> Task {
        let own = self.0.clone();
        heap::make_room(saved.len());
        Task::new(async move { own.load(&saved).await.map(|it| Snapshot(it).into()).or_else(refusal) })
    }
}
