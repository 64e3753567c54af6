//! The web console: one page that holds its script and its styles. `npm run build` in `console/` writes the bundle.

use std::io::Read;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::bufread::GzEncoder;

/// With the licences of its libraries, which must go wherever their code does.
pub(crate) const PAGE: &str =
    concat!(include_str!("bundle/page.html"), "<!--\n", include_str!("bundle/LICENSES.txt"), "-->\n");

/// Allows the page's own script and styles, by their hashes, and connections to its own origin.
pub(crate) const CONTENT_SECURITY_POLICY: &str = include_str!("bundle/policy.txt");

pub(crate) static GZIPPED_PAGE: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
    let mut gzipped = Vec::new();
    GzEncoder::new(PAGE.as_bytes(), Compression::default()).read_to_end(&mut gzipped).ok().map(|_| gzipped)
});
