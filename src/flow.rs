//! How a walk over quads or rows ends early.

use crate::Error;

/// `Ok` asks for the next item.
pub type Flow = Result<(), Halt>;

/// Why a walk stopped before its end.
#[derive(Debug)]
pub enum Halt {
    /// The receiver has what it wanted. Whoever raises this also catches it, with [`stopped`].
    Enough,
    /// The work is too much for the thread it is on, and must start again on another.
    Detach,
    /// The work failed.
    Failed(Box<Error>),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(Box::new(error))
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(error) => *error,
            Halt::Enough | Halt::Detach => Self::Internal(format!("an evaluation stopped for no reason: {halt:?}")),
        }
    }
}

/// Whether the walk ended with [`Halt::Enough`].
pub fn stopped(flow: Flow) -> Result<bool, Halt> {
    match flow {
        Ok(()) => Ok(false),
        Err(Halt::Enough) => Ok(true),
        Err(other) => Err(other),
    }
}

/// Counts the items of a walk, and stops it at `cap`.
pub fn count_up_to(cap: usize, walk: impl FnOnce(&mut dyn FnMut() -> Flow) -> Flow) -> Result<usize, Halt> {
    let mut count = 0;
    stopped(walk(&mut || {
        count += 1;
        if count < cap { Ok(()) } else { Err(Halt::Enough) }
    }))?;
    Ok(count)
}
