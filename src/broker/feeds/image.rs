//! A feed in a checkpoint, and its way back from there and from the journal.

use std::sync::Arc;

use bytes::Bytes;

use super::feed::State;
use super::pages::{Blob, OpenPage, Outline};
use super::result::FeedResult;
use super::{Entry, Feed, Key, PageInfo, SnapshotInfo, Storage};
use crate::Result;
use crate::journal::encoding::{Input, TermDecoder, TermEncoder, put_bytes, put_list, put_number, take_list};
use crate::journal::{Archive, BackupWriter, Location};

/// Disk comes back a file at a time, so a file holds about this much.
pub(crate) const FILE_BYTES: usize = 1 << 20;
/// Less than this stays in the checkpoint, as it is not worth a file.
const LEAST_FILED: usize = 16 << 10;

/// A feed's state between two batches.
pub(crate) struct Image {
    pub feed: Arc<Feed>,
    outline: Outline,
    /// The snapshot if there is one, and then the sealed pages.
    blobs: Vec<Blob>,
    open: OpenPage,
    result: FeedResult,
    pages_begun: u64,
}

impl Feed {
    pub(crate) fn image(self: &Arc<Self>) -> Image {
        let State { synced, tail, .. } = &*self.state.lock();
        Image {
            feed: Arc::clone(self),
            outline: synced.outline.clone(),
            blobs: synced.snapshot.iter().chain(&synced.sealed).cloned().collect(),
            open: synced.open.clone(),
            result: tail.result.clone(),
            pages_begun: tail.pages,
        }
    }

    /// The numbers of the archive's files that it reads from, or would after a recovery.
    pub(super) fn needed_files(&self) -> Vec<u64> {
        let state = self.state.lock();
        state.synced.files().chain(state.pinned.iter().copied()).collect()
    }

    /// How many files only a recovery would read from. A later image would free those.
    pub(crate) fn stale_files(&self) -> usize {
        let state = self.state.lock();
        let read: foldhash::HashSet<_> = state.synced.files().collect();
        state.pinned.iter().filter(|file| !read.contains(file)).count()
    }

    /// Says that an image with these files may become durable.
    pub(crate) fn pin_also(&self, files: &[u64]) {
        self.state.lock().pinned.extend_from_slice(files);
    }

    /// Says that an image with these files is durable.
    pub(crate) fn pin(&self, files: Vec<u64>) {
        self.state.lock().pinned = files;
    }
}

impl Image {
    /// Moves what is held in memory to the archive, here and in the feed.
    pub(crate) fn file(&mut self, archive: &Archive) -> Result<()> {
        let held = self.blobs.iter().enumerate().filter_map(|(place, blob)| match blob {
            Blob::Held(bytes) => Some((place, bytes.clone())),
            Blob::Filed(_) => None,
        });
        let mut held = held.collect::<Vec<_>>().into_iter().peekable();
        while held.peek().is_some() {
            let mut size = 0;
            let next = || held.next_if(|_| size < FILE_BYTES).inspect(|(_, bytes)| size += bytes.len());
            let (places, pieces): (Vec<_>, Vec<_>) = std::iter::from_fn(next).unzip();
            if size >= LEAST_FILED {
                places
                    .into_iter()
                    .zip(archive.store(&pieces)?)
                    .for_each(|(place, location)| self.filed(place, location));
            }
        }
        Ok(())
    }

    /// The numbers of the archive's files that it refers to.
    pub(crate) fn files(&self) -> Vec<u64> {
        let mut files: Vec<_> = self.blobs.iter().filter_map(Blob::file).collect();
        files.dedup();
        files
    }

    /// About how many rows and pages [`Self::put`] goes through.
    pub(crate) fn items(&self) -> usize {
        const BYTES_AN_ITEM: usize = 512;
        let held = self.blobs.iter().map(Blob::unfiled_len).sum::<u64>() as usize + self.open.0.len();
        if self.result.is_ready() { self.result.len() + self.blobs.len() + held / BYTES_AN_ITEM } else { usize::MAX }
    }

    /// Copies the pages to files of a backup, and refers to those instead. The feed itself stays as it is.
    pub(crate) fn export(&mut self, backup: &mut BackupWriter<'_>) -> Result<()> {
        let (mut blobs, mut size, mut pieces) = (std::mem::take(&mut self.blobs).into_iter().peekable(), 0, Vec::new());
        while let Some(blob) = blobs.next() {
            size += blob.len() as usize;
            pieces.push(self.feed.read(blob)?);
            if size >= if blobs.peek().is_some() { FILE_BYTES } else { LEAST_FILED } {
                self.blobs.extend(backup.store(&pieces)?.into_iter().map(Blob::Filed));
                (size, pieces) = (0, Vec::new());
            }
        }
        self.blobs.extend(pieces.into_iter().map(Blob::Held));
        Ok(())
    }

    fn filed(&mut self, place: usize, location: Location) {
        self.blobs[place] = Blob::Filed(location);
        // The feed may have been trimmed since the image was taken.
        let synced = &mut self.feed.state.lock().synced;
        let live = match place.checked_sub(usize::from(self.outline.snapshot.is_some())) {
            Some(page) => {
                synced.place_of(self.outline.pages[page].number).and_then(|place| synced.sealed.get_mut(place))
            }
            None => synced.snapshot.as_mut().filter(|_| synced.outline.snapshot == self.outline.snapshot),
        };
        if let Some(blob) = live {
            *blob = Blob::Filed(location);
        }
    }

    pub(crate) fn put(&mut self, out: &mut Vec<u8>) -> Result<()> {
        put_number(out, self.pages_begun);
        put_list(out, self.outline.snapshot.iter(), |out, snapshot| {
            snapshot.key.put(out);
            put_number(out, snapshot.members as u64);
        });
        put_list(out, self.outline.pages.iter(), |out, page| {
            [page.first, page.last].into_iter().for_each(|key| key.put(out));
            [page.number, page.members as u64, page.full.into()].into_iter().for_each(|number| put_number(out, number));
        });
        put_list(out, self.blobs.iter(), |out, blob| {
            out.push(u8::from(matches!(blob, Blob::Filed(_))));
            match blob {
                Blob::Held(bytes) => put_bytes(out, bytes),
                Blob::Filed(location) => location.put(out),
            }
        });
        put_bytes(out, &self.open.0);
        let change = Arc::new(self.result.bag()?.to_change(1, 0));
        Entry { key: Key::default(), whole: true, triples: false, change, versions: Vec::new() }
            .put(out, &mut TermEncoder::default());
        Ok(())
    }
}

/// A feed's state, as far as recovery has got. Each method gives `None` if the bytes are malformed.
#[derive(Default)]
pub(crate) struct Recovering(pub(super) State);

impl Recovering {
    pub(crate) fn from_image(input: &mut Input<'_>) -> Option<Self> {
        let mut state = State::default();
        let State { synced, tail, .. } = &mut state;
        tail.pages = input.number()?;
        let snapshot: Vec<_> =
            take_list(input, |input| Some(SnapshotInfo { key: Key::take(input)?, members: input.size()? }))?;
        let pages = take_list(input, |input| {
            Some(PageInfo {
                first: Key::take(input)?,
                last: Key::take(input)?,
                number: input.number()?,
                members: input.size()?,
                full: input.number()? != 0,
            })
        })?;
        synced.outline = Outline { snapshot: snapshot.first().copied(), pages };
        synced.sealed = take_list(input, |input| match input.byte()? {
            0 => Some(Blob::Held(Bytes::copy_from_slice(input.bytes()?))),
            _ => Location::take(input).map(Blob::Filed),
        })?;
        synced.snapshot = snapshot.first().and_then(|_| synced.sealed.pop_front());
        synced.open = OpenPage(input.bytes()?.to_vec().into());
        synced.bytes = synced.sealed.iter().map(Blob::len).sum::<u64>() + synced.open.0.len() as u64;
        tail.result.bag().ok()?.apply(&Entry::take(input, &mut TermDecoder::default())?.change, 1);
        tail.last = synced.outline.pages.back().map(|page| page.last).or(snapshot.first().map(|it| it.key));
        Some(Self(state))
    }

    pub(crate) fn add(&mut self, page: u64, members: usize, bytes: &[u8]) -> Option<()> {
        let entry = Entry::take(&mut Input(bytes), &mut TermDecoder::default())?;
        self.0.tail.result.bag().ok()?.apply(&entry.change, 1);
        self.0.add_logged(page, entry.key, members, bytes.to_vec());
        Some(())
    }

    pub(super) fn finish(self, id: u64, storage: Option<Arc<Storage>>) -> Arc<Feed> {
        let Self(mut state) = self;
        state.inherits_open_page = state.inherits_open_page.or(Some(state.has_open_page()));
        state.pinned = state.synced.files().collect();
        state.pinned.dedup();
        state.tail.account();
        Feed::new(id, true, storage, state)
    }
}

impl State {
    /// Moves the pages and the tail past an entry of the log. The result is left to the caller.
    pub(super) fn add_logged(&mut self, page: u64, key: Key, members: usize, bytes: Vec<u8>) {
        (self.tail.last, self.tail.pages) = (Some(key.of_last(members)), page + 1);
        self.synced.add(page, key, members, bytes);
    }
}
