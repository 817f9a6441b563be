//! The text of descriptions, and places in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use girih_tables::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::Input;

/// An index into [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of a later one. Macro expansion can reorder spans; then it is this one.
    pub fn to(self, last: Span) -> Span {
        if last.file == self.file && last.end >= self.end { Span { end: last.end, ..self } } else { self }
    }

    /// The bytes that it covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// One file of a description.
#[derive(Debug)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    /// Its name relative to the description, which is the same on every machine.
    pub relative_name: &'static str,
    /// Where it was read from, unless it is built in or inline.
    pub path: Option<PathBuf>,
    /// Its text.
    pub text: String,
    line_starts: Vec<u32>,
}

/// Every file that was read, and where others are to be found.
#[derive(Debug, Default)]
pub struct Sources {
    /// The descriptions that `import` can name.
    pub library: Vec<(String, Input)>,
    /// Text to read in place of the file with each canonical path.
    pub unsaved: FxHashMap<PathBuf, String>,
    files: Vec<Source>,
}

impl Sources {
    /// For a crate's build: the shipped descriptions can be imported, as cargo tells a build script where they are.
    pub fn for_cargo() -> Sources {
        let folders = std::env::var_os("DEP_GIRIH_TARGETS").and_then(|all| std::fs::read_dir(all).ok());
        let shipped = |folder: std::fs::DirEntry| {
            let name = folder.file_name().into_string().ok()?;
            Some((name.clone(), Input::File(folder.path().join(name + ".gtd"))))
        };
        Sources { library: folders.into_iter().flatten().flatten().filter_map(shipped).collect(), ..Sources::default() }
    }

    /// Adds a file.
    pub fn add(&mut self, name: String, relative_name: &str, path: Option<PathBuf>, text: String) -> FileId {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        self.files.push(Source { name, relative_name: intern(relative_name), path, text, line_starts });
        FileId(self.files.len() as u32 - 1)
    }

    /// A file.
    pub fn file(&self, id: FileId) -> &Source {
        &self.files[id.0 as usize]
    }

    /// The files in the order that they were read.
    pub fn files(&self) -> &[Source] {
        &self.files
    }

    /// The text that a span covers.
    pub fn text(&self, span: Span) -> &str {
        &self.file(span.file).text[span.range()]
    }

    /// Where a span begins, as an error would say it: `FILE:LINE`.
    pub fn place(&self, span: Span) -> String {
        format!("{}:{}", self.file(span.file).name, self.origin(span).line)
    }

    /// The file and line where a span begins.
    pub fn origin(&self, span: Span) -> Origin {
        let source = self.file(span.file);
        let line = source.line_starts.partition_point(|&start| start <= span.start);
        Origin { file: source.relative_name, line: line as u32 }
    }
}

/// A copy of the text that lives forever. Equal texts share one, so checking a description again allocates none.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: LazyLock<Mutex<FxHashSet<&'static str>>> = LazyLock::new(Mutex::default);
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    texts.get(text).copied().unwrap_or_else(|| {
        let text = &*String::leak(text.to_owned());
        texts.insert(text);
        text
    })
}
