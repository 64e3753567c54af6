//! The entries that no term has. The lowest goes first, so terms that arrive together lie together, and the last pages
//! empty out.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::RefCell;
use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::page::PAGE;

/// An entry has 31 bits.
const MOST_PAGES: usize = (1 << 31) / PAGE;

/// A bit for each unused entry of a page.
type Places = [u64; PAGE / 64];

struct Unused {
    /// Invariant: each has an unused entry.
    pages: BTreeMap<usize, Places>,
    /// The pages from here on have never been used. Page 0 never is, so that no entry is 0.
    next_page: usize,
}

static UNUSED: Mutex<Unused> = Mutex::new(Unused { pages: BTreeMap::new(), next_page: 1 });

impl Unused {
    fn take(&mut self) -> u32 {
        let page = self.pages.keys().next().copied().unwrap_or_else(|| {
            if self.next_page == MOST_PAGES {
                handle_alloc_error(Layout::new::<Places>());
            }
            self.next_page += 1;
            self.next_page - 1
        });
        let places = self.pages.entry(page).or_insert([u64::MAX; _]);
        let word = places.iter().position(|&word| word != 0).unwrap_or_default();
        let place = word * 64 + places[word].trailing_zeros() as usize;
        places[word] &= places[word] - 1;
        if places[word..].iter().all(|&word| word == 0) {
            self.pages.remove(&page);
        }
        (page * PAGE + place) as u32
    }

    fn put(&mut self, entry: u32) {
        let place = entry as usize % PAGE;
        self.pages.entry(entry as usize / PAGE).or_default()[place / 64] |= 1 << (place % 64);
    }
}

pub(super) fn give_back(entry: u32) {
    UNUSED.lock().put(entry);
}

thread_local! {
    /// During a [`BulkInterning`], the unused entries that this thread has taken, from the highest down.
    pub(super) static TAKEN: RefCell<Option<Vec<u32>>> = const { RefCell::new(None) };
}

/// While this lives, its thread takes unused entries a page at a time. So threads that intern many terms at once do not
/// wait for each other's page, and the terms of each lie together. It must be dropped on the thread that made it.
pub(crate) struct BulkInterning(());

impl Default for BulkInterning {
    fn default() -> Self {
        TAKEN.with_borrow_mut(|taken| _ = taken.get_or_insert_default());
        Self(())
    }
}

impl Drop for BulkInterning {
    fn drop(&mut self) {
        TAKEN.take().into_iter().flatten().for_each(give_back);
    }
}

pub(super) fn allocate() -> u32 {
    TAKEN.with_borrow_mut(|taken| {
        let Some(taken) = taken else { return UNUSED.lock().take() };
        if taken.is_empty() {
            let unused = &mut *UNUSED.lock();
            while taken.len() < PAGE && taken.last().is_none_or(|&last| last as usize % PAGE < PAGE - 1) {
                taken.push(unused.take());
            }
            taken.reverse();
        }
        taken.pop().unwrap_or_default()
    })
}
