//! Checksummed frames, which segments, checkpoints and backups consist of.
//!
//! A frame starts on a sector boundary, so no two share a sector, and a reader that has lost its place can look for
//! later ones. Its header names its own offset, so a copy elsewhere is not taken for a frame.

use std::fs::File;
use std::io::{self, BufReader, IoSlice, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Context;
use super::encoding::Input;
use crate::Result;
use crate::work::{self, Size};

pub(super) const SECTOR: usize = 512;
const HEADER: usize = 29;
const LARGE: usize = 2 << 20;
/// The length of a stream.
const UNKNOWN: u64 = 1 << 62;
/// None of these bytes occurs in UTF-8, so users' text cannot pose as a header.
const MAGIC: [u8; 4] = [0xF7, 0xFA, 0xC1, 0xFE];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    /// One batch.
    Records = 1,
    /// A clean stop. It shows that the frame before it was synced.
    Stopped = 2,
    /// The end of a segment. It shows that there is a next one.
    Continued = 3,
    /// Part of a checkpoint.
    Items = 4,
    /// The end of a checkpoint, with its position.
    Complete = 5,
    /// The start of a backup, with its format.
    Backup = 6,
    /// In a backup, a file of the archive.
    Pages = 7,
    /// In a backup, a list of clients, a key or a certificate.
    Secret = 8,
}

impl FrameKind {
    const ALL: [Self; 8] = [
        Self::Records,
        Self::Stopped,
        Self::Continued,
        Self::Items,
        Self::Complete,
        Self::Backup,
        Self::Pages,
        Self::Secret,
    ];
}

struct Header {
    kind: FrameKind,
    length: u64,
    checksum: u32,
}

impl Header {
    fn encode(&self, offset: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEADER);
        bytes.extend(MAGIC);
        bytes.push(self.kind as u8);
        bytes.extend(offset.to_le_bytes());
        bytes.extend(self.length.to_le_bytes());
        bytes.extend(self.checksum.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], offset: u64) -> Option<Self> {
        let mut input = Input(bytes.strip_prefix(&MAGIC)?);
        let kind = input.byte().and_then(|byte| FrameKind::ALL.into_iter().find(|&kind| kind as u8 == byte))?;
        let _offset: [u8; 8] = input.array()?;
        let length = u64::from_le_bytes(input.array()?);
        let header = Self { kind, length, checksum: u32::from_le_bytes(input.array()?) };
        bytes.starts_with(&header.encode(offset)).then_some(header)
    }
}

/// The size in the file of a frame with this payload.
pub(super) fn size(payload: &[&[u8]]) -> u64 {
    (HEADER + length(payload)).next_multiple_of(SECTOR) as u64
}

fn length(payload: &[&[u8]]) -> usize {
    payload.iter().map(|part| part.len()).sum()
}

/// Writes a frame, whose payload is in parts, and then `trailer` at the file's cursor, which must be at `offset`.
pub(super) fn write(
    mut file: impl Write,
    offset: u64,
    kind: FrameKind,
    payload: &[&[u8]],
    trailer: &[u8],
) -> io::Result<()> {
    let mut checksum = crc32fast::Hasher::new();
    payload.iter().for_each(|part| checksum.update(part));
    let header = Header { kind, length: length(payload) as u64, checksum: checksum.finalize() }.encode(offset);
    let padding = &[0; SECTOR][..size(payload) as usize - HEADER - length(payload)];
    let mut parts: Vec<_> =
        [&[&header[..]], payload, &[padding, trailer]].concat().into_iter().map(IoSlice::new).collect();
    let mut parts = &mut parts[..];
    while !parts.is_empty() {
        match file.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(super) struct Frame<'a> {
    pub(super) offset: u64,
    pub(super) kind: FrameKind,
    pub(super) payload: Input<'a>,
}

/// What follows the last intact frame of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tail {
    /// Nothing, or zeros.
    Blank,
    /// Bytes that may be all that reached the disk of one frame.
    Torn,
    /// A broken frame and a later one, which was only written once the broken one had been synced.
    Damaged,
}

pub(super) struct FrameReader<'a, R = File> {
    path: &'a Path,
    file: BufReader<R>,
    length: u64,
    offset: u64,
    buffer: Vec<u8>,
}

impl<'a> FrameReader<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let file = File::open(path).context("open", path)?;
        let length = file.metadata().context("read", path)?.len();
        Ok(Self { length, ..Self::of_stream(file, path) })
    }

    pub(super) fn tail(&mut self) -> Result<Tail> {
        self.file.seek(SeekFrom::Start(self.offset)).context("read", self.path)?;
        let mut tail = Tail::Blank;
        for offset in (self.offset..self.length).step_by(SECTOR) {
            self.read(SECTOR as u64)?;
            if offset > self.offset && Header::decode(&self.buffer, offset).is_some() {
                return Ok(Tail::Damaged);
            }
            if !is_blank(&self.buffer) {
                tail = Tail::Torn;
            }
        }
        Ok(tail)
    }
}

impl<'a, R: Read> FrameReader<'a, R> {
    /// `path` is only for messages.
    pub(super) fn of_stream(input: R, path: &'a Path) -> Self {
        let file = BufReader::with_capacity(1 << 18, input);
        Self { path, file, length: UNKNOWN, offset: 0, buffer: Vec::new() }
    }

    pub(super) fn is_at_end(&mut self) -> Result<bool> {
        self.read(1).map(|()| self.buffer.is_empty())
    }

    /// Where the intact frames read so far end.
    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// The next frame, if it is intact. After `None`, ask for the [`Self::tail`].
    pub(super) fn next(&mut self) -> Result<Option<Frame<'_>>> {
        let offset = self.offset;
        self.read(HEADER as u64)?;
        let Some(header) = Header::decode(&self.buffer, offset).filter(|header| header.length < self.length) else {
            return Ok(None);
        };
        let size = (HEADER as u64 + header.length).next_multiple_of(SECTOR as u64);
        if offset + size > self.length {
            return Ok(None);
        }
        self.read(size - HEADER as u64)?;
        let intact = self
            .buffer
            .split_at_checked(header.length as usize)
            .filter(|_| (HEADER + self.buffer.len()) as u64 == size)
            .filter(|(payload, padding)| crc32fast::hash(payload) == header.checksum && is_blank(padding));
        let Some((payload, _)) = intact else { return Ok(None) };
        self.offset += size;
        Ok(Some(Frame { offset, kind: header.kind, payload: Input(payload) }))
    }

    /// Fills the buffer with the next `count` bytes, or as many as the file has.
    fn read(&mut self, count: u64) -> Result<()> {
        if self.length != UNKNOWN && count as usize > self.buffer.capacity().max(LARGE) {
            // Most of a large read's time goes to the first touch of each page of memory, which the cores can share.
            self.buffer = vec![0; count as usize];
            work::map_in_parallel(Size::UNKNOWN, self.buffer.chunks_mut(LARGE).collect(), |part| part.fill(0));
        }
        self.buffer.clear();
        // The length of a stream is not known, so its headers are believed only so far.
        self.buffer.reserve_exact(if self.length == UNKNOWN { count.min(1 << 26) } else { count } as usize);
        self.file.by_ref().take(count).read_to_end(&mut self.buffer).map(drop).context("read", self.path)
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |seen, byte| seen | byte) == 0
}
