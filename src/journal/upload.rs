//! The body that `triplewire load` sends: blocks of quads, and a zero byte, so that one that is cut short is refused.

use std::io::Read;

use super::block::{BlockDecoder, BlockEncoder, malformed};
use super::encoding::Input;
use super::record::{BLOCK, END_OF_RECORD};
use crate::capped::read_error;
use crate::rdf::{Admission, Quad, QuadRef};
use crate::{Result, memory};

pub(crate) const MEDIA_TYPE: &str = "application/vnd.triplewire.quads";

/// The body in pieces.
pub(crate) fn write<'a>(mut quads: impl Iterator<Item = &'a Quad>) -> impl Iterator<Item = Result<Vec<u8>>> {
    let mut blocks = BlockEncoder::default();
    let next = move || {
        let pushed = quads.find_map(|quad| blocks.push(quad.terms(), true).transpose());
        pushed.or_else(|| blocks.drain().transpose())
    };
    std::iter::from_fn(next).chain([Ok(vec![END_OF_RECORD])])
}

/// The quads of a body. They pass the checks of a document, and their blank nodes are fresh.
pub(crate) fn read(input: &mut dyn Read) -> Result<Vec<Quad>> {
    let (mut blocks, mut quads) = (BlockDecoder::new(Some(Admission::default())), Vec::new());
    let mut add = |quad: QuadRef<'_>, added: bool| {
        let quad = Quad::checked(quad).filter(|_| added).ok_or_else(malformed)?;
        memory::make_room(&mut quads, 1)?;
        memory::claim_growth(size_of_val(&*quads), size_of_val(&*quads) + size_of::<Quad>())?;
        quads.push(quad);
        Ok(())
    };
    loop {
        match *take(input, 1)? {
            [BLOCK] => {
                let length = length(input)?;
                blocks.push(
                    Some(take(input, length)?).filter(|it| it.len() == length).ok_or_else(malformed)?,
                    &mut add,
                )?;
            }
            [END_OF_RECORD] if take(input, 1)?.is_empty() => return blocks.drain(&mut add).map(|()| quads),
            _ => return Err(malformed()),
        }
    }
}

fn length(input: &mut dyn Read) -> Result<usize> {
    let mut bytes = Vec::new();
    for _ in 0..10 {
        bytes.append(&mut take(input, 1)?);
        if let Some(length) = Input(&bytes).size() {
            return Ok(length);
        }
    }
    Err(malformed())
}

/// As many of the next `count` bytes as there are.
fn take(input: &mut dyn Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(1 << 20));
    while bytes.len() < count {
        let step = (count - bytes.len()).min(1 << 20);
        memory::make_room(&mut bytes, step)?;
        if input.take(step as u64).read_to_end(&mut bytes).map_err(read_error)? < step {
            break;
        }
    }
    Ok(bytes)
}
