//! Finding and reading what `import` and `include` name, in the sandbox's files.

use bstr::ByteSlice;
use hermitsh_kernel::{Kind, Process, path};

use super::budget::BatchedCharge;
use super::compile::{Errors, Imported, Unit};
use super::json;
use super::syntax::Import;
use super::value::{Fault, Object, Text, Value};

const DEFAULT_SEARCH: [&str; 3] = ["~/.jq", "$ORIGIN/../lib/jq", "$ORIGIN/../lib"];

pub struct Finder {
    search: Vec<Vec<u8>>,
    /// The directory of the main program.
    origin: Vec<u8>,
}

impl From<Fault> for Errors {
    fn from(Fault(message): Fault) -> Self {
        Self(message.as_text().map(|text| format!("{text}\n")).into_iter().collect())
    }
}

impl Finder {
    pub fn new(mut search: Vec<Vec<u8>>, origin: Vec<u8>) -> Self {
        if search.is_empty() {
            search = DEFAULT_SEARCH.map(Vec::from).into();
        }
        Self { search, origin }
    }

    pub fn search_list(&self) -> Value {
        self.search.iter().map(|dir| Text::from(dir.to_str_lossy()).into()).collect()
    }

    pub fn origin(&self) -> Value {
        Text::from(self.origin.to_str_lossy()).into()
    }

    /// Reads all that `main` imports, and gives the units with each after those that it needs.
    pub async fn load(
        &self,
        p: &mut Process,
        charge: &mut BatchedCharge,
        mut main: Unit,
    ) -> Result<Vec<Unit>, Errors> {
        if let Some(home) = p.env().get("HOME").map(|home| path::join(home, b".jq"))
            && is_file(p, &home).await
        {
            let path = Text::from(home.to_str_lossy());
            main.module
                .imports
                .insert(0, Import { path, alias: None, is_data: false, metadata: true.into() });
        }
        let (mut done, mut open) = (Vec::<Unit>::new(), vec![main]);
        while let Some(mut unit) = open.pop() {
            let Some(import) = unit.module.imports.get(unit.imports.len()) else {
                done.push(unit);
                continue;
            };
            let directory = if open.is_empty() { &self.origin } else { path::dirname(unit.file.as_bytes()) };
            let file = self.find(p, import, directory).await?;
            let mut needed = None;
            if import.is_data {
                let contents = read(p, &file).await?;
                let is_raw = import
                    .metadata
                    .as_object()
                    .and_then(|meta| meta.field("raw"))
                    .is_some_and(Value::is_truthy);
                let data = charge.run(|| match is_raw {
                    true => Ok(Text::lossy(&contents)?.into()),
                    false => json::parse_all(&contents).map(Value::from),
                });
                unit.imports.push(Imported::Data(data??));
            } else if let Some(position) = done.iter().position(|known| known.file == file) {
                unit.imports.push(Imported::Unit(position));
            } else if open.iter().chain([&unit]).any(|known| known.file == file) {
                return Err(Fault::new(format!("circular import of {file}")).into());
            } else {
                needed = Some(parse(p, charge, file).await?);
            }
            open.push(unit);
            open.extend(needed);
        }
        Ok(done)
    }

    /// What `modulemeta` gives for a module, or the error that it throws.
    pub async fn metadata(
        &self,
        p: &mut Process,
        charge: &mut BatchedCharge,
        name: &Text,
    ) -> hermitsh_kernel::Result<Result<Value, Value>> {
        let import = Import { path: name.clone(), alias: None, is_data: false, metadata: Value::Null };
        let unit = match self.find(p, &import, &self.origin).await {
            Ok(file) => parse(p, charge, file).await,
            Err(Fault(message)) => return Ok(Err(message)),
        };
        Ok(charge.run(|| match unit {
            Ok(unit) => describe(&unit).map_err(|Fault(error)| error),
            Err(errors) => Err(errors.0.concat().into()),
        })?)
    }

    async fn find(&self, p: &mut Process, import: &Import, directory: &[u8]) -> Result<String, Fault> {
        let name = import.path.as_str();
        // `~/.jq` is included by its path, which its metadata marks.
        if let Value::Bool(_) = import.metadata {
            return Ok(name.into());
        }
        if name.contains('\\') {
            return Err(Fault::new(format!(
                "Modules must be named by relative paths using '/', not '\\' ({name})"
            )));
        }
        if name.split('/').any(|part| part == "..") {
            return Err(Fault::new(format!(
                "Relative paths to modules may not traverse to parent directories ({name})"
            )));
        }
        let own = import.metadata.as_object().and_then(|metadata| metadata.field("search"));
        let own = own.map(|search| search.as_array().unwrap_or(std::slice::from_ref(search)));
        let directories: Vec<Vec<u8>> = match own {
            Some(own) => own.iter().filter_map(Value::as_text).map(|dir| expand(p, dir, directory)).collect(),
            None => [&b"."[..]]
                .into_iter()
                .chain(self.search.iter().map(Vec::as_slice))
                .map(|dir| expand(p, dir, b"."))
                .collect(),
        };
        let (last, suffix) =
            (name.rsplit('/').next().unwrap_or(name), if import.is_data { "json" } else { "jq" });
        for directory in directories {
            for tail in [format!(".{suffix}"), format!("/jq/main.{suffix}"), format!("/{last}.{suffix}")] {
                let file = [&directory[..], b"/", name.as_bytes(), tail.as_bytes()].concat();
                if is_file(p, &file).await {
                    return Ok(p.fs().canonicalize(&file).await.unwrap_or(file).to_str_lossy().into_owned());
                }
            }
            p.tick().await;
        }
        Err(Fault::new(format!("module not found: {name}")))
    }
}

fn expand(p: &Process, directory: &[u8], base: &[u8]) -> Vec<u8> {
    if let Some(rest) = directory.strip_prefix(b"~/") {
        path::join(p.env().get("HOME").unwrap_or_default(), rest)
    } else if let Some(rest) = directory.strip_prefix(b"$ORIGIN/") {
        path::join(b"/usr/bin", rest)
    } else if directory.starts_with(b"/") {
        directory.to_vec()
    } else {
        path::join(base, directory)
    }
}

async fn is_file(p: &mut Process, file: &[u8]) -> bool {
    p.stat(file).await.is_ok_and(|metadata| metadata.kind == Kind::File)
}

async fn read(p: &mut Process, file: &str) -> Result<hermitsh_kernel::Contents, Fault> {
    p.read_file(file.as_bytes()).await.map_err(|errno| Fault::new(format!("Could not open {file}: {errno}")))
}

async fn parse(p: &mut Process, charge: &mut BatchedCharge, file: String) -> Result<Unit, Errors> {
    let contents = read(p, &file).await?;
    charge.run(|| Unit::parse(file, Text::lossy(&contents)?))?
}

fn describe(unit: &Unit) -> Result<Value, Fault> {
    let dependencies = unit.module.imports.iter().map(|import| {
        let alias = import.alias.clone().map(|alias| Object::record([("as", alias.into())]));
        let facts =
            Object::record([("is_data", import.is_data.into()), ("relpath", import.path.clone().into())]);
        import.metadata.clone().plus(alias.into())?.plus(facts.into())
    });
    let definitions =
        unit.module.definitions.iter().map(|d| format!("{}/{}", d.name, d.parameters.len()).into());
    let listed =
        Object::record([("deps", dependencies.collect::<Result<_, _>>()?), ("defs", definitions.collect())]);
    unit.module.metadata.clone().plus(listed.into())
}
