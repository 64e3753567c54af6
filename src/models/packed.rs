//! Lists of numbers in JSON, as base64 of their little-endian bytes. So they come back bit for bit, and quickly.

use std::ops::Deref;

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What is stored as a fixed number of bytes.
pub(super) trait Element: Sized {
    const BYTES: usize;

    fn write(&self, out: &mut Vec<u8>);

    fn read(bytes: &[u8]) -> Option<Self>;
}

impl Element for f64 {
    const BYTES: usize = 8;

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(Self::from_le_bytes)
    }
}

pub(super) struct Packed<T>(pub Vec<T>);

impl<T> Deref for Packed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Element> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::with_capacity(self.len() * T::BYTES);
        self.iter().for_each(|element| element.write(&mut bytes));
        serializer.collect_str(&Base64Display::new(&bytes, &STANDARD))
    }
}

impl<'de, T: Element> Deserialize<'de> for Packed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = STANDARD.decode(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let mut elements = Vec::with_capacity(bytes.len() / T::BYTES);
        for element in bytes.chunks(T::BYTES) {
            elements.push(T::read(element).ok_or_else(|| D::Error::custom("a list ends within an element"))?);
        }
        Ok(Self(elements))
    }
}
