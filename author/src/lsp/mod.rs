//! The language server.
//!
//! It answers from the open texts and from the last check, so it never waits for one. Tables are never freed, so each
//! check is a process of its own, which the next edit ends.

mod analysis;
mod checker;
mod requests;
mod symbols;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use lsp_server::{Connection, ErrorCode, Message, Notification, Response};
use serde_json::{Value, json};

pub use self::analysis::check;
use self::analysis::{Finding, Job};
use self::checker::Checker;
use self::text::{path_of, uri_of};

/// Something for the server to act on.
enum Event {
    Client(Message),
    /// What the check with this number has found.
    Found(u64, Finding),
    Closed,
}

#[derive(Default)]
struct Server {
    /// The open documents, by their canonical paths.
    texts: BTreeMap<PathBuf, String>,
    /// The client's name for each.
    uris: BTreeMap<PathBuf, String>,
    /// The names in the description that was checked last, and its files.
    symbols: Vec<symbols::Symbol>,
    files: Vec<PathBuf>,
    /// The files in which the client shows errors.
    marked: BTreeSet<PathBuf>,
}

/// Serves one client on the standard streams. `checker` gives a command that calls [`check`].
pub fn serve(checker: impl Fn() -> Command) -> Result<(), Box<dyn Error>> {
    let (connection, _threads) = Connection::stdio();
    connection.initialize(requests::capabilities())?;
    let (events, inbox) = mpsc::channel();
    let (receiver, from_client) = (connection.receiver.clone(), events.clone());
    thread::spawn(move || {
        receiver.iter().map(Event::Client).chain([Event::Closed]).try_for_each(|it| from_client.send(it).ok())
    });

    let (mut server, mut running) = (Server::default(), Checker::new(events));
    for event in inbox {
        match event {
            Event::Client(Message::Request(request)) => {
                let response = match server.answer(&request.method, &request.params) {
                    Some(result) => Response::new_ok(request.id, result),
                    None => Response::new_err(request.id, ErrorCode::MethodNotFound as i32, request.method),
                };
                connection.sender.send(response.into())?;
            }
            Event::Client(Message::Notification(notice)) if notice.method != "exit" => {
                if let Some(file) = server.update(&notice) {
                    running.start(checker(), Job { file, texts: server.texts.clone() })?;
                }
            }
            Event::Client(Message::Notification(_)) | Event::Closed => break,
            Event::Found(number, finding) if running.is_latest(number) => {
                server.learn(finding).into_iter().try_for_each(|notice| connection.sender.send(notice.into()))?;
            }
            Event::Client(Message::Response(_)) | Event::Found(..) => {}
        }
    }
    Ok(())
}

impl Server {
    /// Follows a change to a document, and gives its path if it has to be checked.
    fn update(&mut self, notice: &Notification) -> Option<PathBuf> {
        let document = &notice.params["textDocument"];
        let (uri, path) = (document["uri"].as_str()?, path_of(document["uri"].as_str()?)?);
        let text = match &*notice.method {
            "textDocument/didOpen" => &document["text"],
            "textDocument/didChange" => &notice.params["contentChanges"].as_array()?.last()?["text"],
            "textDocument/didSave" => return Some(path),
            "textDocument/didClose" => return self.texts.remove(&path).map(|_| path),
            _ => return None,
        };
        self.texts.insert(path.clone(), text.as_str()?.to_owned());
        self.uris.insert(path.clone(), uri.to_owned());
        Some(path)
    }

    fn uri(&self, path: &PathBuf) -> String {
        self.uris.get(path).cloned().unwrap_or_else(|| uri_of(path))
    }

    /// Takes what a check has found, and gives what the client has to be told.
    fn learn(&mut self, finding: Finding) -> Vec<Notification> {
        let problems = match finding {
            Finding::Names { symbols, files } => {
                (self.symbols, self.files) = (symbols, files);
                return vec![];
            }
            Finding::Problems { problems, about } => {
                self.marked.insert(about);
                problems
            }
        };
        let mut by_file: BTreeMap<_, Vec<Value>> =
            std::mem::take(&mut self.marked).into_iter().map(|path| (path, vec![])).collect();
        for problem in problems {
            let related = problem
                .related
                .iter()
                .map(|(at, message)| json!({ "location": self.location(at), "message": message }));
            let diagnostic = json!({
                "range": problem.at.range, "severity": 1, "source": "girih", "code": problem.code, "message": problem.message,
                "relatedInformation": related.collect::<Value>(),
            });
            self.marked.insert(problem.at.path.clone());
            by_file.entry(problem.at.path).or_default().push(diagnostic);
        }
        let publish = |(path, diagnostics)| {
            Notification::new(
                "textDocument/publishDiagnostics".into(),
                json!({ "uri": self.uri(&path), "diagnostics": diagnostics }),
            )
        };
        by_file.into_iter().map(publish).collect()
    }

    fn location(&self, at: &text::Location) -> Value {
        json!({ "uri": self.uri(&at.path), "range": at.range })
    }
}
