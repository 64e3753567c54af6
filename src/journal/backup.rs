//! A backup as a stream of frames: a checkpoint, and between its frames the files that belong with it.
//!
//! Each frame names its own offset and the last one is marked, so no byte can change, move or go missing unnoticed.

use std::io::{Read, Write};

use bytes::Bytes;

use super::archive::{Archive, Location, lay_out};
use super::encoding::{Input, put_number};
use super::folder::{check_format, format_line};
use super::frame::{self, FrameKind, FrameReader};
use super::record::{Items, Position, Recovered, Replay};
use crate::rdf::QuadRef;
use crate::{Error, Result};

const STEP: usize = 256 << 10;

/// A file of the data folder that says who may come in, or proves who the broker is. The numbers are part of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    /// The list of clients.
    Clients = 1,
    /// The key that signs tokens.
    SigningKey = 2,
    /// The self-signed certificate.
    Certificate = 3,
    /// Its private key.
    CertificateKey = 4,
}

impl Secret {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Clients, Self::SigningKey, Self::Certificate, Self::CertificateKey];

    /// Its place in a data folder.
    pub fn path(self) -> &'static str {
        match self {
            Self::Clients => "auth/clients.json",
            Self::SigningKey => "auth/signing-key.pem",
            Self::Certificate => "tls/cert.pem",
            Self::CertificateKey => "tls/key.pem",
        }
    }
}

/// Holds a few frames at a time.
pub(crate) struct BackupWriter<'a> {
    out: &'a mut dyn Write,
    offset: u64,
    items: Items,
}

impl<'a> BackupWriter<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, secrets: &[(Secret, Vec<u8>)]) -> Result<Self> {
        let mut writer = Self { out, offset: 0, items: Items::default() };
        writer.frame(FrameKind::Backup, format_line().as_bytes())?;
        for (secret, content) in secrets {
            writer.frame(FrameKind::Secret, &[&[*secret as u8], content.as_slice()].concat())?;
        }
        Ok(writer)
    }

    pub(crate) fn push(&mut self, quad: QuadRef<'_>) -> Result<()> {
        self.items.push(quad)?;
        self.flush_from(STEP)
    }

    pub(crate) fn push_item(&mut self, item: &[u8]) -> Result<()> {
        self.items.push_item(item)?;
        self.flush_from(STEP)
    }

    /// Adds a file for the archive, and says where the pieces will be.
    pub(crate) fn store(&mut self, pieces: &[Bytes]) -> Result<Vec<Location>> {
        let ((number, locations), mut payload) = (lay_out(pieces), Vec::new());
        put_number(&mut payload, number);
        pieces.iter().for_each(|piece| payload.extend_from_slice(piece));
        self.frame(FrameKind::Pages, &payload).map(|()| locations)
    }

    pub(crate) fn finish(mut self, position: Position) -> Result<()> {
        self.items.end_quads()?;
        self.flush_from(1)?;
        let mut payload = Vec::new();
        position.put(&mut payload);
        self.frame(FrameKind::Complete, &payload)
    }

    fn flush_from(&mut self, size: usize) -> Result<()> {
        if self.items.pending.len() < size {
            return Ok(());
        }
        let pending = std::mem::take(&mut self.items.pending);
        self.frame(FrameKind::Items, &pending)
    }

    fn frame(&mut self, kind: FrameKind, payload: &[u8]) -> Result<()> {
        let written = frame::write(&mut *self.out, self.offset, kind, &[payload], &[]);
        self.offset += frame::size(&[payload]);
        written.map_err(|error| Error::Storage(format!("cannot write the backup: {error}")))
    }
}

pub(super) enum Part<'a> {
    /// A frame of the checkpoint.
    Items(&'a [u8]),
    /// A file of the archive, with its number.
    Pages(u64, &'a [u8]),
    Secret(Secret, &'a [u8]),
}

/// Hands on each part that is intact. Only success says that they were all of a backup, and gives its position.
pub(super) fn read(input: impl Read, take: &mut dyn FnMut(Part<'_>) -> Result<()>) -> Result<Position> {
    let damaged = |offset, reason| Error::Invalid(format!("the backup is damaged at offset {offset}: {reason}"));
    let mut reader = FrameReader::of_stream(input, "the backup".as_ref());
    match reader.next()? {
        Some(first) if first.kind == FrameKind::Backup => {
            check_format(&String::from_utf8_lossy(first.payload.0), "the backup".as_ref())?;
        }
        _ => return Err(Error::Invalid("this is not a Triplewire backup, or its beginning is damaged".into())),
    }
    while let Some(mut frame) = reader.next()? {
        let (offset, payload) = (frame.offset, &mut frame.payload);
        let part = match frame.kind {
            FrameKind::Items => Some(Part::Items(payload.0)),
            FrameKind::Pages => payload.number().map(|number| Part::Pages(number, payload.0)),
            FrameKind::Secret => secret_in(payload),
            FrameKind::Complete => {
                let position = Position::take(payload).filter(|position| position.number < 1 << 63);
                let position = position.ok_or_else(|| damaged(offset, "its position is malformed"))?;
                let end = reader.offset();
                return if reader.is_at_end()? { Ok(position) } else { Err(damaged(end, "more follows its end")) };
            }
            _ => None,
        };
        take(part.ok_or_else(|| damaged(offset, "the frame does not belong here"))?)?;
    }
    Err(damaged(reader.offset(), "it is cut short, or a frame fails its checksum"))
}

fn secret_in<'a>(payload: &mut Input<'a>) -> Option<Part<'a>> {
    let number = payload.byte()?;
    Some(Part::Secret(Secret::ALL.into_iter().find(|&secret| secret as u8 == number)?, payload.0))
}

/// Hands on a backup's quads and items as recovery would, and puts its pages in the archive.
pub(crate) fn replay_backup(input: impl Read, archive: &Archive, sink: &mut dyn FnMut(Recovered)) -> Result<()> {
    let (mut replay, malformed) = (Replay::new(sink), || Error::Storage("an item is malformed".into()));
    let take = &mut |part: Part<'_>| match part {
        Part::Items(items) => replay.items(Input(items)).ok_or_else(malformed),
        Part::Pages(number, pages) => archive.keep(number, &[Bytes::copy_from_slice(pages)]),
        Part::Secret(..) => Ok(()),
    };
    read(input, take)?;
    replay.end().ok_or_else(malformed)
}

/// Reads a backup to its end, and fails unless it is whole. Returns which secrets it has.
pub fn check_backup(input: impl Read) -> Result<Vec<Secret>> {
    let mut secrets = Vec::new();
    read(input, &mut |part| {
        secrets.extend(if let Part::Secret(secret, _) = part { Some(secret) } else { None });
        Ok(())
    })?;
    Ok(secrets)
}
