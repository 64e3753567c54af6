//! Oxigraph's own server, from the PATH or else from PyPI.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::pypi;
use crate::server::{Server, Storage};
use crate::{Result, ensure};

const VERSION: &str = "0.5.13";

/// On disk it uses RocksDB, and never syncs.
pub fn start(storage: Storage) -> Result<Server> {
    let mut command = Command::new(executable()?);
    // It does not say which port it got, so it is given one that was just free.
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    command.args(["serve", "--bind", &address.to_string()]).stderr(Stdio::null());
    let folder = storage.folder()?;
    if let Some(folder) = &folder {
        command.arg("--location").arg(folder.path());
    }
    let server = Server::start(&mut command, address, folder)?;
    let deadline = Instant::now() + Duration::from_secs(20);
    while TcpStream::connect(address).is_err() {
        ensure!(Instant::now() < deadline, "{command:?} did not start listening");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(server)
}

fn executable() -> Result<PathBuf> {
    let on_path = Command::new("oxigraph").arg("--version").output();
    if on_path.is_ok_and(|output| output.stdout.trim_ascii_end().ends_with(VERSION.as_bytes())) {
        return Ok("oxigraph".into());
    }
    let programs = pypi::install("oxigraph", VERSION);
    Ok(programs.map_err(|error| format!("{error}; put `oxigraph` {VERSION} on the PATH instead"))?.join("oxigraph"))
}
