//! Reads the files of each layer, following `include`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::ast::{Decl, Description, ExprKind, Layer};
use super::expand::expand;
use super::intrinsic::spell_out;
use super::parse::{Item, Parser};
use super::read::Part;
use crate::source::{FileId, Sources, Span};
use crate::{Code, Diagnostic, Diagnostics, Result};

/// The name and text of each file of the prelude.
const PRELUDE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/prelude.rs"));

/// The most layers that one may import, directly or not. It also ends a circle.
const MAX_IMPORTS: usize = 16;

/// The first file of a layer.
#[derive(Clone, Debug)]
pub enum Input {
    /// The prelude that is built in.
    Prelude,
    /// Files that are built into the program, as [`embed`](crate::embed) lists them: each name and text, the first
    /// file first.
    Embedded(&'static [(&'static str, &'static str)]),
    /// A file on disk.
    File(PathBuf),
    /// Text that stands for a file, whose includes are relative to that file.
    Text {
        /// The file, which is not read.
        path: PathBuf,
        /// Its text.
        text: String,
    },
}

/// The layers of a description, the prelude first.
#[derive(Clone, Debug)]
pub struct Inputs(pub Vec<Input>);

impl Inputs {
    /// The built-in prelude, then a target.
    pub fn target(input: Input) -> Inputs {
        Inputs(vec![Input::Prelude, input])
    }
}

/// Reads, parses and expands a description, adding its files to `sources`.
pub fn load(inputs: &Inputs, sources: &mut Sources) -> Result<Description, Diagnostics> {
    let (mut items, mut errors) = (Vec::new(), Diagnostics::default());
    let (mut start, mut first_files) = (Span::default(), vec![]);
    let layers: Vec<_> = inputs.0.iter().flat_map(|input| with_imports(input, sources)).collect();
    for (layer, input) in (0..=u8::MAX).map(Layer).zip(&layers) {
        start.file = FileId(sources.files().len() as u32);
        first_files.push(start.file);
        let loaded = Loader::new(input, layer, sources, &mut errors).first_file(input);
        items.extend(errors.report(loaded).into_iter().flatten());
    }
    spell_out(Description { start, ..expand(errors.finish(items)?, first_files)? })
}

/// The layers that one stands for: those that its first file imports, and then itself. Errors wait for the loading.
fn with_imports(input: &Input, sources: &mut Sources) -> Vec<Input> {
    let mut layers = vec![input.clone()];
    while layers.len() <= MAX_IMPORTS {
        let (first, mut unused) = (&layers[0], Diagnostics::default());
        let mut loader = Loader::new(first, Layer::PRELUDE, sources, &mut unused);
        let text = if let Input::Text { text, .. } = first {
            text.clone()
        } else {
            loader.read(first.path()).unwrap_or_default()
        };
        let items =
            text.contains("import").then(|| Parser { file: FileId(0), layer: Layer::PRELUDE }.parse(&text).ok());
        let import = items.flatten().unwrap_or_default().into_iter().find_map(Item::into_import);
        let Some(imported) = import.and_then(|decl| loader.imported(&decl, first.path()).ok()) else { break };
        layers.insert(0, imported);
    }
    layers
}

impl Input {
    fn path(&self) -> &Path {
        match self {
            Input::Prelude => Path::new("prelude/prelude.gtd"),
            Input::Embedded(files) => Path::new(files.first().map_or("", |(name, _)| name)),
            Input::File(path) | Input::Text { path, .. } => path,
        }
    }
}

impl Item {
    fn is_import(&self) -> bool {
        matches!(self, Item::Decl(decl, _) if decl.keyword.text == "import")
    }

    fn into_import(self) -> Option<Box<Decl>> {
        match (self.is_import(), self) {
            (true, Item::Decl(decl, _)) => Some(decl),
            _ => None,
        }
    }
}

struct Loader<'a> {
    sources: &'a mut Sources,
    errors: &'a mut Diagnostics,
    layer: Layer,
    built_in: Option<&'static [(&'static str, &'static str)]>,
    root: &'a Path,
    seen: Vec<PathBuf>,
}

impl<'a> Loader<'a> {
    fn new(input: &'a Input, layer: Layer, sources: &'a mut Sources, errors: &'a mut Diagnostics) -> Loader<'a> {
        let built_in = match input {
            Input::Prelude => Some(PRELUDE),
            Input::Embedded(files) => Some(*files),
            Input::File(_) | Input::Text { .. } => None,
        };
        let path = input.path();
        let root = if matches!(input, Input::Prelude) { Path::new("") } else { path.parent().unwrap_or(path) };
        Loader { sources, errors, layer, built_in, root, seen: Vec::new() }
    }

    /// Reads a layer. What it imports is already there.
    fn first_file(&mut self, input: &Input) -> Result<Vec<Item>> {
        let text = if let Input::Text { text, .. } = input { Some(text.clone()) } else { None };
        let mut items = self.file(input.path(), text, None)?;
        if let Some(import) = items.iter().position(Item::is_import).and_then(|at| items.remove(at).into_import()) {
            self.imported(&import, input.path())?;
            if self.layer == Layer(1) {
                let message = format!("imports go round in a circle, or are more than {MAX_IMPORTS} deep");
                return Err(Diagnostic::new(Code::Include, import.span, message));
            }
        }
        Ok(items)
    }

    /// What `import name;` or `import "file.gtd";` stands for.
    fn imported(&self, decl: &Decl, from: &Path) -> Result<Input> {
        let subject = decl.takes(&[])?.single()?;
        if let ExprKind::String(file) = subject.kind {
            return Ok(Input::File(from.with_file_name(file)));
        }
        let (name, library) = (subject.name()?, &self.sources.library);
        let found = library.iter().find(|(known, _)| known == name.text).map(|(_, input)| input.clone());
        found.ok_or_else(|| {
            let error =
                Diagnostic::unknown("shipped target", name.text, name.span, library.iter().map(|(name, _)| &**name));
            if library.is_empty() {
                error.help("in a crate, call `girih_dsl::build` from build.rs, and depend on girih")
            } else {
                error
            }
        })
    }

    fn file(&mut self, path: &Path, inline: Option<String>, included_at: Option<Span>) -> Result<Vec<Item>> {
        let name = path.display().to_string();
        let relative = path.strip_prefix(self.root).unwrap_or(path).display().to_string().replace('\\', "/");
        let on_disk = (inline.is_none() && self.built_in.is_none()).then(|| path.to_owned());
        let text = inline.map_or_else(|| self.read(path), Ok).map_err(|cause| {
            let empty = || Span {
                file: self.sources.add(name.clone(), &relative, on_disk.clone(), String::new()),
                ..Span::default()
            };
            Diagnostic::new(Code::Include, included_at.unwrap_or_else(empty), format!("cannot read `{name}`: {cause}"))
        })?;
        let file = self.sources.add(name, &relative, on_disk, text);
        let items = Parser { file, layer: self.layer }.parse(&self.sources.file(file).text)?;
        Ok(self.follow_includes(items, path))
    }

    fn read(&mut self, path: &Path) -> Result<String, String> {
        let identity =
            if self.built_in.is_some() { normalize(path) } else { path.canonicalize().map_err(|e| e.to_string())? };
        if self.seen.contains(&identity) {
            return Err("it is already part of this layer".to_owned());
        }
        self.seen.push(identity.clone());
        if let Some(text) = self.sources.unsaved.get(&identity) {
            return Ok(text.clone());
        }
        let Some(files) = self.built_in else { return fs::read_to_string(path).map_err(|error| error.to_string()) };
        let found = files.iter().find(|(name, _)| normalize(Path::new(name)) == identity);
        found.map(|(_, text)| (*text).to_owned()).ok_or_else(|| "no such file is built in".to_owned())
    }

    fn follow_includes(&mut self, items: Vec<Item>, path: &Path) -> Vec<Item> {
        let mut followed = Vec::with_capacity(items.len());
        for mut item in items {
            match &mut item {
                Item::Decl(decl, _) if decl.keyword.text == "include" => {
                    let included = self.include(decl, path);
                    followed.extend(self.errors.report(included).into_iter().flatten());
                    continue;
                }
                Item::If { body, .. } | Item::Foreach { body, .. } => {
                    *body = self.follow_includes(std::mem::take(body), path);
                }
                Item::Decl(..) | Item::Definition(_) => {}
            }
            followed.push(item);
        }
        followed
    }

    fn include(&mut self, decl: &Decl, from: &Path) -> Result<Vec<Item>> {
        let name = decl.takes(&[Part::Condition])?.single()?;
        let body = self.file(&from.with_file_name(name.string()?), None, Some(name.span))?;
        Ok(if decl.conditions.is_empty() { body } else { vec![Item::If { conditions: decl.conditions.clone(), body }] })
    }
}

/// The path without `.` and `..`.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}
