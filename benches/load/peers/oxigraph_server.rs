//! Oxigraph's own server, from the PATH or else from PyPI.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::server::{SCRATCH, Server, Storage};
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
    let venv = Path::new(SCRATCH).join(format!("oxigraph-{VERSION}"));
    let installed = venv.join("bin/oxigraph");
    if let Some(found) = ["oxigraph".into(), installed.clone()].into_iter().find(|path| has_version(path)) {
        return Ok(found);
    }
    eprintln!("  Installing Oxigraph {VERSION} into {}", venv.display());
    run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    run(Command::new(venv.join("bin/pip")).args(["install", "--quiet", &format!("oxigraph=={VERSION}")]))?;
    Ok(installed)
}

fn has_version(executable: &Path) -> bool {
    let output = Command::new(executable).arg("--version").output();
    output.is_ok_and(|output| output.stdout.trim_ascii_end().ends_with(VERSION.as_bytes()))
}

fn run(command: &mut Command) -> Result {
    let succeeded = command.status().is_ok_and(|status| status.success());
    ensure!(succeeded, "{command:?} failed; put `oxigraph` {VERSION} on the PATH instead");
    Ok(())
}
