//! Invalid statements, set aside. Each follows a comment that says why, so the file can be mended and loaded in its turn.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use oxigraph::io::{RdfFormat, RdfParser};

use super::say;
use super::screen::escaped;
use super::stop::{Outcome, Stop};
use crate::cli::rdf_file::unreadable;
use crate::rdf::{Quad, Reading, Rejected, Syntax};

pub(super) struct Rejects {
    path: PathBuf,
    text: Vec<u8>,
    count: usize,
    /// What is counted: a line, unless some were statements of Turtle or TriG.
    unit: &'static str,
    /// The directives that were last written.
    prologue: String,
}

impl Rejects {
    pub(super) fn new(path: PathBuf) -> Outcome<Self> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Stop::file(&path, "the file for --rejects exists, and would be lost"));
        }
        Ok(Self { path, text: Vec::new(), count: 0, unit: "line", prologue: String::new() })
    }

    /// Returns the valid statements.
    pub(super) fn sift(&mut self, input: impl Read, reading: Reading<'_>, source: &str) -> Outcome<Vec<Quad>> {
        match reading.format {
            Syntax::Rdf(format @ (RdfFormat::NTriples | RdfFormat::NQuads)) => {
                Ok(reading.document(self.valid_lines(input, format, source)?.as_slice())?)
            }
            Syntax::Rdf(RdfFormat::Turtle | RdfFormat::TriG) => Ok(reading.salvage(input, &mut |rejected| {
                self.unit = "statement";
                self.add(source, rejected);
            })?),
            other => Err(Stop::usage(format_args!(
                "--rejects needs N-Triples, N-Quads, Turtle or TriG; in {} a statement cannot stand alone",
                other.name()
            ))),
        }
    }

    fn valid_lines(&mut self, input: impl Read, format: RdfFormat, source: &str) -> Outcome<Vec<u8>> {
        let mut valid = Vec::new();
        for (line, text) in (1..).zip(BufReader::new(input).split(b'\n')) {
            let text = text.map_err(unreadable)?;
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
            let invalid = || {
                // The parser counts from the start of this line, and puts that place first.
                let error = RdfParser::from_format(format).for_slice(text).find_map(Result::err)?.to_string();
                Some(error.split_once(": ").map_or(error.as_str(), |(_, cause)| cause).into())
            };
            if let Some(cause) = crate::rdf::check_nesting(text).err().map(|error| error.to_string()).or_else(invalid) {
                self.add(source, Rejected { line, cause, prologue: String::new(), text: text.into() });
            } else {
                valid.extend_from_slice(text);
                valid.push(b'\n');
            }
        }
        Ok(valid)
    }

    fn add(&mut self, source: &str, Rejected { line, cause, prologue, text }: Rejected) {
        if !prologue.is_empty() && prologue != self.prologue {
            self.text.extend_from_slice(prologue.as_bytes());
            self.prologue = prologue;
        }
        let comment = format!("# {source}, line {line}: {cause}");
        self.text.extend([escaped(&comment).as_bytes(), b"\n", &text, b"\n"].concat());
        self.count += 1;
    }

    /// There is no file if every statement was valid.
    pub(super) fn save(self) -> Outcome {
        let Self { path, text, count, unit, .. } = self;
        if count > 0 {
            File::create(&path).and_then(|mut file| file.write_all(&text)).map_err(|error| Stop::file(&path, error))?;
            say(format_args!(
                "{count} invalid {unit}{} set aside in {}",
                if count == 1 { "" } else { "s" },
                path.display()
            ));
        }
        Ok(())
    }
}
