//! Errors in descriptions, and how they are shown.

use std::ops::Deref;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::codes::Code;
use crate::source::{FileId, Sources, Span};

/// The result of reading part of a description.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// An error in a description.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

/// What a [`Diagnostic`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    /// Its kind.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// Where.
    pub span: Span,
    /// What to say there.
    pub label: Option<String>,
    /// Other places that bear on it.
    pub related: Vec<(Span, String)>,
    /// More facts.
    pub notes: Vec<String>,
    /// What to do.
    pub help: Option<String>,
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Diagnostic {
    /// An error at a place.
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { code, message, span, label: None, related: Vec::new(), notes: Vec::new(), help: None }))
    }

    /// No `what` is called `name`. Suggests the nearest of the names that there are.
    pub fn unknown<'a>(what: &str, name: &str, span: Span, known: impl IntoIterator<Item = &'a str>) -> Self {
        let error = Self::new(Code::UnknownName, span, format!("unknown {what} `{name}`"));
        match nearest(name, known) {
            Some(nearest) => error.help(format!("did you mean `{nearest}`?")),
            None => error,
        }
    }

    /// A `what` called `name` is declared at `first`, and again at `span`.
    pub fn duplicate(what: &str, name: &str, span: Span, first: Span) -> Self {
        Self::new(Code::Duplicate, span, format!("{what} `{name}` is declared twice"))
            .related(first, "first declared here")
    }

    /// Says something at the error's own place.
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.0.label = Some(text.into());
        self
    }

    /// Says something at another place.
    pub fn related(mut self, span: Span, text: impl Into<String>) -> Self {
        self.0.related.push((span, text.into()));
        self
    }

    /// Adds a fact.
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.0.notes.push(text.into());
        self
    }

    /// Says what to do.
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.0.help = Some(text.into());
        self
    }

    /// The error with excerpts of its sources, as rustc would show it.
    pub fn render(&self, sources: &Sources, colored: bool) -> String {
        let mut files: Vec<FileId> = vec![self.span.file];
        for (span, _) in &self.related {
            if !files.contains(&span.file) {
                files.push(span.file);
            }
        }
        let excerpts = files.into_iter().map(|file| {
            let source = sources.file(file);
            let primary = AnnotationKind::Primary.span(self.span.range()).label(self.label.as_deref());
            let related = self.related.iter().filter(|(span, _)| span.file == file);
            Snippet::source(&source.text)
                .path(&source.name)
                .annotations((file == self.span.file).then_some(primary))
                .annotations(related.map(|(span, text)| AnnotationKind::Context.span(span.range()).label(text)))
        });
        let report = Level::ERROR
            .primary_title(&self.message)
            .id(self.code.to_string())
            .elements(excerpts)
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        if colored { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }
}

/// The errors found so far. A phase reports all that it can; the next runs only if there are none.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    /// If there are holes, and it was asked for: what would close them.
    pub advice: Option<Advice>,
}

/// What an unfinished target should add.
#[derive(Clone, Debug)]
pub struct Advice {
    /// How many cases have to lower and do not.
    pub holes: usize,
    /// One case of each op that they lack, the most needed first.
    pub primitives: Vec<Primitive>,
}

/// A case that no rule can make of others.
#[derive(Clone, Debug)]
pub struct Primitive {
    /// Its name, in backquotes.
    pub case: String,
    /// How many holes stay open for as long as its op is missing.
    pub holes: usize,
    /// Items that would cover it.
    pub rule: String,
}

impl Diagnostics {
    /// Adds an error, unless a class or a `foreach` has already led to the same one.
    pub fn push(&mut self, error: Diagnostic) {
        if !self.list.iter().any(|seen| seen.span == error.span && seen.message == error.message) {
            self.list.push(error);
        }
    }

    /// Keeps the error, if there is one, and carries on.
    pub fn report<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// Whether there are no errors.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The errors in the order that they were found.
    pub fn list(&self) -> &[Diagnostic] {
        &self.list
    }

    /// Ends a phase with its result, or else with its errors.
    pub fn finish<T>(self, value: T) -> Result<T, Diagnostics> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Ends a phase early if there are errors.
    pub fn checkpoint(&mut self) -> Result<(), Diagnostics> {
        std::mem::take(self).finish(())
    }

    /// Every error with excerpts of its sources.
    pub fn render(&self, sources: &Sources, colored: bool) -> String {
        self.list.iter().map(|error| error.render(sources, colored)).collect::<Vec<_>>().join("\n\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(error: Diagnostic) -> Self {
        Self { list: vec![error], advice: None }
    }
}

/// The known name that a name is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
    let (distance, nearest) = known.into_iter().map(|known| (distance(known), known)).min()?;
    (3 * distance <= name.len()).then_some(nearest)
}
