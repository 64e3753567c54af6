//! Standard output. Data comes from other people, so its control characters never reach a terminal as they are.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

pub(super) struct Screen {
    out: BufWriter<StdoutLock<'static>>,
    pub(super) is_terminal: bool,
    /// On a terminal, the line so far. A write may end in the middle of a character.
    line: Vec<u8>,
}

impl Screen {
    pub(super) fn new() -> Self {
        Self { out: BufWriter::new(io::stdout().lock()), is_terminal: io::stdout().is_terminal(), line: Vec::new() }
    }

    fn show_line(&mut self) -> io::Result<()> {
        let line = String::from_utf8_lossy(&self.line);
        let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n'));
        let fields: Vec<_> = text.unwrap_or(&line).split('\t').map(escaped).collect();
        let written = write!(self.out, "{}{}", fields.join("\t"), if text.is_some() { "\n" } else { "" });
        self.line.clear();
        written
    }
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.show_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.show_line()?;
        self.out.flush()
    }
}

/// Spells out what could move the cursor or turn the text around, in a way that JSON and Turtle strings share.
pub(super) fn escaped(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            _ if is_unsafe(c) => shown.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => shown.push(c),
        }
    }
    shown.into()
}
