//! Runs one check at a time, in a process of its own.

use std::io::{self, BufRead, BufReader, BufWriter};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;
use std::thread;

use super::Event;
use super::analysis::Job;

pub(super) struct Checker {
    events: Sender<Event>,
    /// How many checks have been started, and the last.
    count: u64,
    child: Option<Child>,
}

impl Checker {
    pub fn new(events: Sender<Event>) -> Checker {
        Checker { events, count: 0, child: None }
    }

    /// Ends the check that is running, and starts another.
    pub fn start(&mut self, mut command: Command, job: Job) -> io::Result<()> {
        self.stop();
        self.count += 1;
        let child = self.child.insert(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let (pipes, events, number) = (child.stdin.take().zip(child.stdout.take()), self.events.clone(), self.count);
        // Whatever fails here, the process has been ended, and nobody waits for its findings.
        thread::spawn(move || {
            let (input, output) = pipes?;
            serde_json::to_writer(BufWriter::new(input), &job).ok()?;
            let mut lines = BufReader::new(output).lines();
            lines.try_for_each(|line| events.send(Event::Found(number, serde_json::from_str(&line.ok()?).ok()?)).ok())
        });
        Ok(())
    }

    pub fn is_latest(&self, number: u64) -> bool {
        number == self.count
    }

    fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        self.stop();
    }
}
