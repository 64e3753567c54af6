//! Peers that come from PyPI.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::server::SCRATCH;
use crate::{Result, ensure};

/// Installs a package into an environment of its own, unless it is there. Returns the folder of its programs.
pub fn install(package: &str, version: &str) -> Result<PathBuf> {
    let venv = Path::new(SCRATCH).join(format!("{package}-{version}"));
    let (programs, done) = (venv.join("bin"), venv.join("installed"));
    if !done.exists() {
        eprintln!("  Installing {package} {version} into {}", venv.display());
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        run(Command::new(programs.join("pip")).args(["install", "--quiet", &format!("{package}=={version}")]))?;
        std::fs::write(done, "")?;
    }
    Ok(programs)
}

fn run(command: &mut Command) -> Result {
    ensure!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
    Ok(())
}
