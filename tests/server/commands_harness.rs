//! The client commands in processes of their own.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use crate::harness::{Broker, PATIENCE, triplewire};

/// A command that talks to `broker`, whatever address a profile names.
pub fn command(broker: &Broker, arguments: &[&str]) -> Command {
    let mut command = triplewire();
    command.args(arguments).env("TRIPLEWIRE_URL", broker.url(""));
    command
}

/// Writes a file, and returns its path.
pub fn save(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    std::fs::write(folder.join(name), content).unwrap();
    folder.join(name).to_str().unwrap().into()
}

/// The text as an editor on Windows saves it.
pub fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

pub struct Finished {
    pub code: i32,
    pub output: String,
    pub errors: String,
}

pub trait Run {
    fn finish(&mut self, input: &str) -> Finished;

    /// What it prints, which must be with exit code 0.
    #[track_caller]
    fn prints(&mut self) -> String {
        let Finished { code, output, errors } = self.finish("");
        assert_eq!(code, 0, "{errors}");
        output
    }

    #[track_caller]
    fn fails(&mut self, expected: i32, cause: &str) {
        let Finished { code, errors, .. } = self.finish("");
        assert!(code == expected && errors.contains(cause), "exit code {code}: {errors}");
    }
}

impl Run for Command {
    fn finish(&mut self, input: &str) -> Finished {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let finished = child.wait_with_output().unwrap();
        let [output, errors] = [finished.stdout, finished.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Finished { code: finished.status.code().unwrap(), output, errors }
    }
}

/// A running `watch`.
pub struct Watcher(Child, mpsc::Receiver<String>);

impl Watcher {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (sender, receiver)) = (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self(child, receiver)
    }

    /// The sorted values of one column: in the added rows, and in the removed ones.
    #[track_caller]
    pub fn next(&self, column: &str) -> [Vec<String>; 2] {
        let line: Value = serde_json::from_str(&self.1.recv_timeout(PATIENCE).unwrap()).unwrap();
        ["added", "removed"].map(|side| {
            let rows = line[side].as_array().unwrap().iter();
            let mut values: Vec<String> = rows.map(|row| row[column]["value"].as_str().unwrap().into()).collect();
            values.sort();
            values
        })
    }

    #[track_caller]
    pub fn expect(&self, column: &str, added: &[&str], removed: &[&str]) {
        assert_eq!(self.next(column), [added, removed]);
    }

    pub fn exit_code(mut self) -> i32 {
        crate::harness::eventually(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code().unwrap()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
