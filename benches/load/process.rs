//! A child process, which ends when this handle is dropped, and what Linux's `/proc` says about it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::time::Duration;

use crate::Result;

pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.spawn().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?))
    }

    pub fn first_line(&mut self) -> Result<String> {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().ok_or("no standard output")?).read_line(&mut line)?;
        Ok(line.trim_end().to_owned())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        self.status_bytes("VmRSS:")
    }

    /// The most that has ever been resident.
    pub fn peak_bytes(&self) -> Result<f64> {
        self.status_bytes("VmHWM:")
    }

    fn status_bytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))
            .map_err(|error| format!("measuring memory needs Linux's /proc: {error}"))?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(size.ok_or("the process has ended")?.trim().parse::<f64>()? * 1024.0)
    }

    pub fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0.id()))?.count())
    }

    /// Waits, for up to two minutes, until the process uses no processor time.
    pub async fn until_idle(&self) {
        for _ in 0..1200 {
            let before = cpu_time(self.0.id());
            tokio::time::sleep(Duration::from_millis(100)).await;
            if cpu_time(self.0.id()) == before {
                break;
            }
        }
    }

    /// The processor time of the child and of this process so far.
    pub fn cpu_times(&self) -> Option<[Duration; 2]> {
        Some([cpu_time(self.0.id())?, cpu_time(std::process::id())?])
    }

    /// The processor time of both since `before` was taken from [`Self::cpu_times`].
    pub fn cpu_since(&self, before: Option<[Duration; 2]>) -> Option<[Duration; 2]> {
        before.zip(self.cpu_times()).map(|(before, after)| [0, 1].map(|i| after[i] - before[i]))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn cpu_time(process: u32) -> Option<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
}
