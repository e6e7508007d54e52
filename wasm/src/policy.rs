//! Permissions, and effects as the approver and the audit see them.

use hermitsh::{BoxFuture, Effect, Permissions};
use wasm_bindgen::prelude::*;

use crate::port::Port;
use crate::value::{array, bytes, object, text};

#[wasm_bindgen]
extern "C" {
    /// What a shell or a call may do.
    pub type Rights;
    #[wasm_bindgen(method, getter, js_name = readOnly)]
    fn read_only(this: &Rights) -> bool;
    #[wasm_bindgen(method, getter)]
    fn writable(this: &Rights) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn commands(this: &Rights) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn readable(this: &Rights) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn unreadable(this: &Rights) -> Vec<String>;
}

impl Rights {
    pub fn permissions(&self) -> Permissions {
        let base = if self.read_only() { Permissions::read_only() } else { Permissions::default() };
        let base = self.writable().into_iter().fold(base, Permissions::allow_write);
        let base = self.readable().into_iter().fold(base, Permissions::allow_read);
        let base = self.unreadable().into_iter().fold(base, Permissions::deny_read);
        self.commands().into_iter().fold(base, Permissions::allow_command)
    }
}

/// An effect as two objects: the fields that every effect has, and those of its kind.
fn describe(effect: &Effect) -> [JsValue; 2] {
    let details = match effect {
        Effect::Command { words, .. } => object([("words", array(words.iter().map(|it| text(it))))]),
        Effect::Change { path, .. } => object([("path", path.into())]),
        Effect::Request { method, url, headers, body, .. } => {
            let headers = array(headers.iter().map(|(name, value)| array([name, value])));
            object([
                ("method", method.into()),
                ("url", url.into()),
                ("headers", headers),
                ("body", bytes(body)),
            ])
        }
        Effect::Tool { name, input, read_only, .. } => {
            object([("name", name.into()), ("input", input.into()), ("readOnly", (*read_only).into())])
        }
        _ => object([]),
    };
    let (kind, reach) = (effect.kind(), effect.reach().to_string());
    [object([("kind", kind.into()), ("reach", reach.into()), ("text", shown(effect).into())]), details]
}

/// The text of an effect, which is cut short only where JavaScript could not hold it.
fn shown(effect: &Effect) -> String {
    const LONGEST: usize = 256 << 20;
    let mut text = effect.to_string();
    if text.len() > LONGEST {
        text.truncate(text.floor_char_boundary(LONGEST));
        text += "\n[the rest is too long to show]";
    }
    text
}

/// An approver that asks JavaScript. Any answer but `true` is a refusal.
pub fn approver(port: Port) -> impl Fn(Effect) -> BoxFuture<'static, bool> {
    move |effect| {
        let verdict = port.ask("approve", describe(&effect));
        Box::pin(async { verdict.await.is_ok_and(|verdict| verdict == JsValue::TRUE) })
    }
}

/// An auditor that tells JavaScript, and does not wait for an answer.
pub fn auditor(port: Port) -> impl Fn(&Effect, bool) {
    move |effect, allowed| {
        let [common, details] = describe(effect);
        port.ask("audit", [common, details, allowed.into()]);
    }
}
