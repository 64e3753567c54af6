//! What a node asks of the leader and what it is told, and their bytes.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::broker::caller::Caller;
use crate::broker::commit::{
    Answer, IdempotencyKey, MetadataEntry, RecordUpdate, Records, Series, Target, Ticket, Write, Written,
};
use crate::broker::definitions::Action;
use crate::broker::leader::Command;
use crate::journal::encoding::{Input, TermDecoder, TermEncoder, put_bytes, put_list, put_number, put_text, take_list};
use crate::rdf::{Quad, Term};
use crate::sparql::Request;
use crate::{Result, json};

/// A command on its way, with its number and the rights that it has.
#[derive(Clone)]
pub(super) struct Forwarded {
    pub number: u64,
    pub caller: Caller,
    pub command: Command,
}

/// The answer to some commands is logged after their effect. For those, the entry that any effect begins by changing.
pub(super) fn first_key(command: &Command) -> Option<String> {
    match command {
        Command::Definition(noun, Action::Put(name, ..) | Action::Delete(name, _)) => Some(format!("{noun}/{name}")),
        Command::Swap((key, _), _) => Some(key.clone()),
        Command::Update(..) | Command::Write(..) | Command::Records(..) | Command::Definition(..) => None,
    }
}

/// About how many bytes it takes.
pub(super) fn size(command: &Command) -> usize {
    match command {
        Command::Update(request, ..) => request.text.len(),
        Command::Write(writes, ..) => writes.iter().map(Write::size).sum::<usize>() * 64,
        Command::Records(update, records, _) => update.text().len() + records.values.len() * 32,
        Command::Swap(..) | Command::Definition(..) => 0,
    }
}

fn put_optional(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_list(out, bytes.into_iter(), put_bytes);
}

fn take_optional<'a, T>(input: &mut Input<'a>, take: impl FnOnce(&mut Input<'a>) -> Option<T>) -> Option<Option<T>> {
    if input.byte()? == 0 { Some(None) } else { take(input).map(Some) }
}

fn take_value(input: &mut Input<'_>) -> Option<Option<Bytes>> {
    take_optional(input, |input| input.bytes().map(Bytes::copy_from_slice))
}

fn put_entry(out: &mut Vec<u8>, (key, value): &MetadataEntry) {
    put_text(out, key);
    put_optional(out, value.as_deref());
}

fn take_entry(input: &mut Input<'_>) -> Option<MetadataEntry> {
    Some((input.text()?.into(), take_value(input)?))
}

fn put_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    // What cannot be written leaves no JSON, and is refused when it is read.
    put_bytes(out, &json::encode(value).unwrap_or_default());
}

fn take_json<T: DeserializeOwned>(input: &mut Input<'_>) -> Option<T> {
    serde_json::from_slice(input.bytes()?).ok()
}

/// Several commands as one message. A caller is written only where it is not that of the command before.
pub(super) fn encode<'a>(commands: impl Iterator<Item = &'a Forwarded>) -> Vec<u8> {
    let (mut bytes, mut terms, mut last) = (Vec::new(), TermEncoder::default(), None);
    let out = &mut bytes;
    for Forwarded { number, caller, command } in commands {
        put_number(out, *number);
        put_list(out, Some(caller).filter(|_| last.replace(caller) != Some(caller)).into_iter(), put_json);
        match command {
            Command::Update(Request { text, base, default_graphs, named_graphs }, once, series) => {
                out.push(if series.is_some() { 7 } else { 0 });
                out.extend(series.iter().flat_map(|series| series.0.to_le_bytes()));
                put_text(out, text);
                put_optional(out, base.as_ref().map(String::as_bytes));
                for graphs in [default_graphs, named_graphs] {
                    put_list(out, graphs.iter(), |out, graph| terms.put(out, [graph]));
                }
                put_list(out, once.iter(), |out, once| once.put(out));
            }
            Command::Write(writes, entries, once) => {
                out.push(1);
                put_list(out, writes.iter(), |out, write| put_write(out, write, &mut terms));
                put_list(out, entries.iter(), put_entry);
                put_list(out, once.iter(), |out, once| once.put(out));
            }
            Command::Records(update, Records { values, count }, once) => {
                out.push(16);
                put_json(out, &(update, count));
                put_list(out, values.iter(), |out, value| terms.put(out, [value]));
                put_list(out, once.iter(), |out, once| once.put(out));
            }
            Command::Definition(noun, action) => {
                out.push(6);
                put_json(out, &(noun, action));
            }
            Command::Swap(entry, old) => {
                out.push(4);
                put_entry(out, entry);
                put_optional(out, old.as_deref());
            }
        }
    }
    bytes
}

/// `None` if the bytes is malformed. A command that cannot be read by itself, such as JSON that is nested too deeply for
/// that, is only its number.
pub(super) fn decode(bytes: &[u8]) -> Option<Vec<Result<Forwarded, u64>>> {
    let (input, mut terms, mut last, mut commands) = (&mut Input(bytes), TermDecoder::default(), None, Vec::new());
    while !input.is_empty() {
        let number = input.number()?;
        last = take_optional(input, take_json::<Caller>)?.or(last);
        let caller = last.clone()?;
        let command = match input.byte()? {
            tag @ (0 | 7) => {
                let series = if tag == 7 { Some(Series(u64::from_le_bytes(input.array()?))) } else { None };
                let text = input.text()?.into();
                let base = take_optional(input, |input| input.text().map(String::from))?;
                let mut graphs = || take_list(input, |input| terms.take(input, 1)?.pop());
                let request = Request { text, base, default_graphs: graphs()?, named_graphs: graphs()? };
                Some(Command::Update(request, take_optional(input, IdempotencyKey::take)?, series))
            }
            1 => Some(Command::Write(
                take_list(input, |input| take_write(input, &mut terms))?,
                take_list(input, take_entry)?,
                take_optional(input, IdempotencyKey::take)?,
            )),
            16 => {
                let (update, count): (RecordUpdate, _) = take_json(input)?;
                let records = Records { values: take_list(input, |input| terms.take(input, 1)?.pop())?, count };
                Some(Command::Records(update.into(), records, take_optional(input, IdempotencyKey::take)?))
            }
            6 => take_json(input).map(|(noun, action)| Command::Definition(noun, action)),
            4 => Some(Command::Swap(take_entry(input)?, take_value(input)?)),
            _ => return None,
        };
        commands.push(command.map(|command| Forwarded { number, caller, command }).ok_or(number));
    }
    Some(commands)
}

fn put_write(out: &mut Vec<u8>, write: &Write, terms: &mut TermEncoder) {
    let (tag, quads) = match write {
        Write::Insert(quads) => (0, quads),
        Write::Delete(quads) => (1, quads),
        Write::Replace(Target::Dataset, quads) => (2, quads),
        Write::Replace(Target::Graph(_), quads) => (3, quads),
        Write::Forget(subjects) => {
            out.push(4);
            return put_list(out, subjects.iter(), |out, subject| terms.put(out, subject));
        }
    };
    out.push(tag);
    put_list(out, quads.iter(), |out, quad| terms.put(out, &quad.0));
    if let Write::Replace(Target::Graph(graph), _) = write {
        terms.put(out, [graph]);
    }
}

fn take_write(input: &mut Input<'_>, terms: &mut TermDecoder) -> Option<Write> {
    let tag = input.byte()?;
    if tag == 4 {
        return take_list(input, |input| terms.take_array::<2>(input)).map(Write::Forget);
    }
    let quads = take_list(input, |input| terms.take_array(input).map(Quad))?;
    match tag {
        0 => Some(Write::Insert(quads)),
        1 => Some(Write::Delete(quads)),
        2 => Some(Write::Replace(Target::Dataset, quads)),
        3 => terms.take_array(input).map(|[graph]: [Term; 1]| Write::Replace(Target::Graph(graph), quads)),
        _ => None,
    }
}

pub(super) fn put_answer(out: &mut Vec<u8>, [node, number]: Ticket, answer: &Result<Answer>) {
    out.extend(node.to_le_bytes());
    put_number(out, number);
    match answer {
        Ok(Answer::Written(written)) => {
            out.push(0);
            written.put(out);
        }
        Ok(Answer::Json(json)) => {
            out.push(1);
            put_bytes(out, json);
        }
        Err(error) => {
            out.push(2);
            put_json(out, error);
        }
    }
}

pub(super) fn take_answer(input: &mut Input<'_>) -> Option<(Ticket, Result<Answer>)> {
    let ticket = [u64::from_le_bytes(input.array()?), input.number()?];
    let answer = match input.byte()? {
        0 => Ok(Answer::Written(Written::take(input)?)),
        1 => Ok(Answer::Json(Bytes::copy_from_slice(input.bytes()?))),
        2 => Err(take_json(input)?),
        _ => return None,
    };
    Some((ticket, answer))
}
