//! Oxigraph's memory store in a process that holds nothing else, on the broker's allocator.

use std::io::Write;
use std::process::Stdio;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::store::Store;

use crate::market::Documents;
use crate::process::Process;
use crate::{Result, ensure};

/// Returns once the process holds all of these N-Quads.
pub fn start(documents: &Documents) -> Result<Process> {
    let mut process = Process::start(super::Peer::BareStore.command()?.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let mut input = process.take_input()?;
    documents.parts.iter().try_for_each(|part| input.write_all(part.as_bytes()))?;
    drop(input);
    let held = process.first_line()?;
    ensure!(held.parse() == Ok(documents.quads), "the bare store holds {held:?} of {} quads", documents.quads);
    Ok(process)
}

/// Inserts quad by quad, so that no buffer adds to its size. It ends after a minute even if nobody ends it.
pub fn hold_standard_input() -> Result {
    let store = Store::new()?;
    for quad in RdfParser::from_format(RdfFormat::NQuads).for_reader(std::io::stdin().lock()) {
        store.insert(&quad?)?;
    }
    println!("{}", store.len()?);
    std::thread::sleep(std::time::Duration::from_secs(60));
    Ok(())
}
