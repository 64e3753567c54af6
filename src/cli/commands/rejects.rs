//! Invalid lines, set aside. Each follows a comment that says why, so the file can be mended and loaded in its turn.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use oxigraph::io::{RdfFormat, RdfParser};

use super::say;
use super::screen::escaped;
use super::stop::{Outcome, Stop};
use crate::cli::rdf_file::unreadable;

pub(super) struct Rejects {
    path: PathBuf,
    text: Vec<u8>,
    count: usize,
}

impl Rejects {
    pub(super) fn new(path: PathBuf) -> Outcome<Self> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Stop::file(&path, "the file for --rejects exists, and would be lost"));
        }
        Ok(Self { path, text: Vec::new(), count: 0 })
    }

    /// Returns the valid lines.
    pub(super) fn sift(&mut self, input: impl Read, format: RdfFormat, source: &Path) -> Outcome<Vec<u8>> {
        if !matches!(format, RdfFormat::NTriples | RdfFormat::NQuads) {
            let cause = format!("--rejects needs N-Triples or N-Quads; in {} a line cannot stand alone", format.name());
            return Err(Stop::usage(cause));
        }
        let mut valid = Vec::new();
        for (index, line) in BufReader::new(input).split(b'\n').enumerate() {
            let line = line.map_err(unreadable)?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let into = match RdfParser::from_format(format).for_slice(line).find_map(Result::err) {
                None => &mut valid,
                Some(error) => {
                    // The parser counts from the start of this line, and puts that place first.
                    let error = error.to_string();
                    let cause = error.split_once(": ").map_or(error.as_str(), |(_, cause)| cause);
                    let comment = format!("# {}, line {}: {cause}", source.display(), index + 1);
                    writeln!(self.text, "{}", escaped(&comment))?;
                    self.count += 1;
                    &mut self.text
                }
            };
            into.extend_from_slice(line);
            into.push(b'\n');
        }
        Ok(valid)
    }

    /// There is no file if every line was valid.
    pub(super) fn save(self) -> Outcome {
        let Self { path, text, count } = self;
        if count > 0 {
            File::create(&path).and_then(|mut file| file.write_all(&text)).map_err(|error| Stop::file(&path, error))?;
            say(format_args!(
                "{count} invalid line{} set aside in {}",
                if count == 1 { "" } else { "s" },
                path.display()
            ));
        }
        Ok(())
    }
}
