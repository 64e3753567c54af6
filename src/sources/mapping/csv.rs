//! The records of CSV as people save it. The header is found by the columns that the fields need, which also settles
//! the delimiter and skips any title above it.

use std::io::{Read, Take};
use std::sync::OnceLock;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::Binder;
use super::field::Cell;
use super::number::{Mark, Marks};
use crate::rdf::BulkInterning;
use crate::rdf::datatype::is_digits;
use crate::work::{self, Size};
use crate::{Error, Result, memory};

/// Of those that give as many columns, the first is taken, so a file of one column may have decimal commas.
const DELIMITERS: [u8; 4] = [b';', b',', b'\t', b'|'];

/// How far down the header is looked for, in rows and in bytes.
const MOST_TITLE_ROWS: usize = 50;
const LONGEST_START: usize = 256 << 10;

/// A row takes several times its bytes while it is read.
const LONGEST_ROW: u64 = 4 << 20;

/// A long document is read on all cores, in pieces of about this many bytes. The first has the header.
const PIECE: usize = LONGEST_START;

/// How a document is laid out.
struct Layout {
    delimiter: u8,
    names: Vec<String>,
    /// How many rows come before the first record.
    skipped: usize,
    /// Whether the header has spaces around its names, which then are no part of the cells either.
    is_padded: bool,
    /// For each input, its column.
    columns: Vec<Option<usize>>,
}

fn reader(text: &str, delimiter: u8) -> Reader<Take<&[u8]>> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes().take(LONGEST_ROW))
}

/// False at the end of the text.
fn read_row(rows: &mut Reader<Take<&[u8]>>, row: &mut StringRecord) -> Result<bool> {
    let line = rows.position().line();
    rows.get_mut().set_limit(LONGEST_ROW);
    let outcome = rows.read_record(row);
    if rows.get_ref().limit() == 0 {
        let cause =
            format!("the row at line {line} is longer than {LONGEST_ROW} bytes; is a quotation mark not closed?");
        return Err(Error::TooLarge(cause));
    }
    outcome.map_err(|error| Error::Syntax(format!("the CSV is malformed: {error}")))
}

/// The library takes a quote after a space for text.
fn unpadded(cell: &str) -> &str {
    cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell.trim())
}

fn lowered(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}

/// A name that is there as it is written goes before one in another case.
fn find(names: &[String], wanted: &str) -> Option<usize> {
    let in_any_case = || names.iter().position(|name| lowered(name).eq(lowered(wanted)));
    names.iter().position(|name| name == wanted).or_else(in_any_case)
}

impl Layout {
    fn of(text: &str, binder: &Binder<'_, '_>) -> Result<Self> {
        let (start, inputs) = (&text[..text.floor_char_boundary(LONGEST_START)], &binder.mapping.inputs);
        let is_in_topic = |input: usize| binder.topic.is_some_and(|topic| inputs[input].in_topic(topic).is_some());
        let layout = |delimiter, names: Vec<String>, skipped, is_padded| {
            let column = |input: usize| find(&names, inputs[input].column()).filter(|_| !is_in_topic(input));
            Self { delimiter, columns: (0..inputs.len()).map(column).collect(), names, skipped, is_padded }
        };
        let missing = |layout: &Self| -> Vec<_> {
            let lacks =
                |&input: &usize| inputs[input].is_required && layout.columns[input].is_none() && !is_in_topic(input);
            (0..inputs.len()).filter(lacks).map(|input| format!("\"{}\"", inputs[input].column())).collect()
        };
        // A delimiter that is not there gives one column, and the first stands for all those.
        let delimiters = DELIMITERS.into_iter().filter(|&it| it == DELIMITERS[0] || start.as_bytes().contains(&it));
        let mut best: Option<Self> = None;
        if let Some(names) = &binder.mapping.columns {
            let first_line = start.trim_start().lines().next().unwrap_or_default();
            let distance = |&it: &u8| (1 + first_line.matches(char::from(it)).count()).abs_diff(names.len());
            best = Some(layout(delimiters.min_by_key(distance).unwrap_or(DELIMITERS[0]), names.clone(), 0, false));
        } else {
            let rank = |it: &Self| (it.columns.iter().flatten().count(), std::cmp::Reverse(it.skipped), it.names.len());
            for delimiter in delimiters {
                let mut rows = reader(start, delimiter);
                for (row, skipped) in rows.records().map_while(Result::ok).zip(1..=MOST_TITLE_ROWS) {
                    let is_padded = row.iter().any(|name| name != name.trim());
                    let candidate =
                        layout(delimiter, row.iter().map(|name| unpadded(name).into()).collect(), skipped, is_padded);
                    if best.as_ref().is_none_or(|best| rank(&candidate) > rank(best)) {
                        best = Some(candidate);
                    }
                }
            }
        }
        let best = best.unwrap_or_else(|| layout(DELIMITERS[0], Vec::new(), 0, false));
        let (mut lacking, found) = (missing(&best), best.columns.iter().flatten());
        if lacking.is_empty() && found.clone().next().is_none() {
            lacking.extend(
                (0..inputs.len()).filter(|&it| !is_in_topic(it)).map(|it| format!("\"{}\"", inputs[it].column())),
            );
        }
        if !lacking.is_empty() {
            return Err(Error::Invalid(format!(
                "the CSV has no column {}; its header seems to be \"{:.200}\". For other names give the fields a \
                 \"from\", and for CSV without a header give the source \"columns\"",
                lacking.join(", "),
                best.names.join(&char::from(best.delimiter).to_string())
            )));
        }
        match found
            .map(|&column| &best.names[column])
            .find(|name| best.names.iter().filter(|it| it == name).count() > 1)
        {
            Some(name) => Err(Error::Invalid(format!("the CSV has two columns \"{name:.200}\"; rename one"))),
            None => Ok(best),
        }
    }

    fn cell<'a>(&self, row: &'a StringRecord, input: usize) -> &'a str {
        let cell = self.columns[input].and_then(|column| row.get(column)).unwrap_or_default();
        if self.is_padded { unpadded(cell) } else { cell }
    }

    /// An empty row is none, nor is the header where files have been joined.
    fn is_record(&self, row: &StringRecord) -> bool {
        let is_header = row.len() == self.names.len()
            && row.iter().zip(&self.names).all(|(cell, name)| cell.trim().trim_start_matches('\u{feff}') == name);
        !is_header && row.iter().any(|cell| !cell.trim().is_empty())
    }

    /// Empty cells at its end are no fault, unless a decimal comma may have made them one too many.
    fn has_too_many_cells(&self, row: &StringRecord) -> bool {
        let is_whole =
            |column: usize| row.get(column).is_some_and(|cell| is_digits(cell.trim_start_matches([' ', '-'])));
        let may_be_split = |column: usize| self.delimiter == b',' && is_whole(column) && is_whole(column + 1);
        row.len() > self.names.len()
            && (row.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty())
                || (0..row.len()).any(may_be_split))
    }

    /// The decimal mark, if some of the document's numbers show it and none shows the other.
    fn decimal_mark(&self, text: &str, is_number: impl Fn(usize) -> bool) -> Option<Mark> {
        let (mut rows, mut row, mut shown) = (reader(text, self.delimiter), StringRecord::new(), None);
        (0..self.skipped).try_for_each(|_| read_row(&mut rows, &mut row).map(drop)).ok()?;
        while read_row(&mut rows, &mut row).ok()? {
            let numbers =
                (0..self.columns.len()).filter(|&input| is_number(input)).map(|input| self.cell(&row, input).trim());
            for mark in numbers.filter(|it| !it.contains(char::is_alphabetic)).filter_map(Mark::shown_by) {
                if *shown.get_or_insert(mark) != mark {
                    return None;
                }
            }
        }
        shown
    }
}

pub(super) fn read(text: &str, binder: &mut Binder<'_, '_>) -> Result<()> {
    if text.trim().is_empty() {
        return Ok(());
    }
    let (layout, inputs, decimal_mark) = (Layout::of(text, binder)?, &binder.mapping.inputs, OnceLock::new());
    // Where commas part the cells, a point is a decimal mark. Where semicolons do, it may well part thousands.
    let marks = |separator| {
        let shown = || *decimal_mark.get_or_init(|| layout.decimal_mark(text, |input| inputs[input].is_number));
        match (separator, layout.delimiter) {
            (Mark::Point, b',') => Some(Mark::Point),
            (Mark::Point, delimiter) if delimiter != b';' || layout.names.len() == 1 => shown().or(Some(Mark::Point)),
            _ => shown(),
        }
    };
    // Without quotation marks, each line break ends a row.
    if text.len() > 2 * PIECE && !text.contains('"') {
        let (mapping, topic) = (binder.mapping, binder.topic);
        let read_piece = |(piece, title_rows)| {
            let (_interning, mut refuse) = (BulkInterning::default(), |_: &str, error| Err(error));
            let mut binder = Binder::new(mapping, topic, &mut refuse);
            bind_rows(piece, title_rows, &layout, &marks, &mut binder).map(|()| binder.records)
        };
        let pieces = pieces(text).zip(std::iter::once(layout.skipped).chain(std::iter::repeat(0))).collect();
        // After a bad record it is read again in order, which gives that record its number.
        if let Ok(all) =
            work::map_in_parallel(Size::UNKNOWN, pieces, read_piece).into_iter().collect::<Result<Vec<_>>>()
        {
            memory::make_room(&mut binder.records.values, all.iter().map(|it| it.values.len()).sum())?;
            for records in all {
                binder.records.append(records);
            }
            return Ok(());
        }
    }
    bind_rows(text, layout.skipped, &layout, &marks, binder)
}

fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line_end = rest.as_bytes().get(PIECE..).and_then(|tail| memchr::memchr(b'\n', tail));
        let piece;
        (piece, rest) = rest.split_at(line_end.map_or(rest.len(), |end| PIECE + end + 1));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// Whether each cell that a quotation mark opens is closed by one at its end. Otherwise it has swallowed other rows.
fn is_well_quoted(mut row: &str, delimiter: char) -> bool {
    loop {
        if let Some(quoted) = row.strip_prefix('"') {
            let Some((_, after)) = quoted.split_once('"') else { return false };
            row = after.trim_start_matches(' ');
            // After a doubled mark, the cell goes on as if it were opened again.
            if after.starts_with('"') {
                continue;
            }
            if !row.is_empty() && !row.starts_with(delimiter) {
                return false;
            }
        }
        let Some((_, rest)) = row.split_once(delimiter) else { return true };
        row = rest;
    }
}

fn bind_rows(
    mut text: &str,
    title_rows: usize,
    layout: &Layout,
    marks: &Marks<'_>,
    binder: &mut Binder<'_, '_>,
) -> Result<()> {
    let (mut rows, mut row, mut skipped, mut number) = (reader(text, layout.delimiter), StringRecord::new(), 0, 0);
    let mut lines_before = 0;
    while read_row(&mut rows, &mut row)? {
        skipped += 1;
        if skipped <= title_rows || !layout.is_record(&row) {
            continue;
        }
        number += 1;
        let (start, end) = (row.position().unwrap_or(rows.position()), rows.position());
        let with_breaks = text.get(start.byte() as usize..end.byte() as usize).unwrap_or_default();
        let place = Place { number, line: lines_before + start.line(), text: with_breaks };
        let written = with_breaks.trim_matches(['\r', '\n']);
        if row.as_slice().contains(['\n', '\r']) && !is_well_quoted(written, layout.delimiter.into()) {
            let first_line = written.split(['\n', '\r']).next().unwrap_or_default();
            binder.refuse(first_line, format!("{place}: a quotation mark is not closed"))?;
            // The lines after it are rows of their own.
            lines_before = place.line() - 1;
            text = &text[start.byte() as usize..].trim_start_matches(['\r', '\n'])[first_line.len()..];
            rows = reader(text, layout.delimiter);
        } else if layout.has_too_many_cells(&row) {
            let (cells, columns) = (row.len(), layout.names.len());
            binder.refuse(
                written,
                format!("{place} has {cells} cells for {columns} columns; put quotes around a cell with the delimiter"),
            )?;
        } else {
            let cell = |input| {
                Ok(Some(layout.cell(&row, input))
                    .filter(|it| !it.is_empty())
                    .map_or(Cell::Absent, |it| Cell::Text(it.into())))
            };
            binder.bind(place, written, marks, cell)?;
        }
    }
    Ok(())
}

/// A record's number, and the line on which the text from the end of the last one begins.
struct Place<'a> {
    number: usize,
    line: u64,
    text: &'a str,
}

impl Place<'_> {
    fn line(&self) -> u64 {
        self.line + self.text.bytes().take_while(u8::is_ascii_whitespace).filter(|&byte| byte == b'\n').count() as u64
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "row {} (line {})", self.number, self.line())
    }
}
