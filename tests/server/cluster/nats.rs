//! NATS servers on loopback, which end with their handle.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use async_nats::jetstream::stream::{Config, Info};
use tempfile::TempDir;

use crate::harness::{Process, eventually, free_port, installed};

pub struct Nats {
    program: PathBuf,
    servers: Vec<Option<Process>>,
    /// For each server, that for clients and that for the others.
    ports: Vec<[u16; 2]>,
    pub folder: TempDir,
}

impl Nats {
    /// `settings` are more lines of each server's config file. Without nats-server, the test is skipped.
    pub fn start(count: usize, settings: &str) -> Option<Self> {
        let program = installed("nats-server")?;
        let ports: Vec<_> = (0..count).map(|_| [free_port(), free_port()]).collect();
        let routes: Vec<_> = ports.iter().map(|[_, port]| format!("\"nats://127.0.0.1:{port}\"")).collect();
        let (folder, routes) = (TempDir::new().unwrap(), routes.join(","));
        for (index, [_, port]) in ports.iter().enumerate() {
            let cluster = format!("cluster {{ name: test, listen: \"127.0.0.1:{port}\", routes: [{routes}] }}");
            let config = format!("server_name: n{index}\n{}\n{settings}", if count > 1 { &cluster } else { "" });
            std::fs::write(folder.path().join(format!("{index}.conf")), config).unwrap();
        }
        let mut nats = Self { program, servers: (0..count).map(|_| None).collect(), ports, folder };
        (0..count).for_each(|index| nats.run(index));
        Some(nats)
    }

    pub fn run(&mut self, index: usize) {
        let (mut command, port) = (Command::new(&self.program), self.ports[index][0]);
        let arguments = format!("-js -a 127.0.0.1 -p {port} -sd {index} -l {index}.log -c {index}.conf");
        command.args(arguments.split(' ')).current_dir(&self.folder);
        self.servers[index] = Some(Process(command.spawn().unwrap()));
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    }

    pub fn kill(&mut self, index: usize) {
        self.servers[index] = None;
    }

    pub fn signal(&self, index: usize, name: &str) {
        self.servers[index].as_ref().unwrap().signal(name);
    }

    pub fn address(&self, index: usize) -> String {
        format!("127.0.0.1:{}", self.ports[index][0])
    }

    /// What JetStream says of a stream, once that has a leader.
    pub fn stream(&self, name: &str) -> Info {
        let address = self.address(self.servers.iter().position(Option::is_some).unwrap());
        let (runtime, mut found) = (tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(), None);
        eventually(|| {
            found = runtime.block_on(async {
                let context = async_nats::jetstream::new(async_nats::connect(&address).await.ok()?);
                Some(context.get_stream(name).await.ok()?.cached_info().clone())
            });
            let cluster = found.as_ref().map(|info| &info.cluster);
            cluster.is_some_and(|it| self.servers.len() == 1 || it.as_ref().is_some_and(|it| it.leader.is_some()))
        });
        found.unwrap()
    }

    /// Makes a stream, in place of any of that name.
    pub fn replace_stream(&self, config: Config) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let context = async_nats::jetstream::new(async_nats::connect(self.address(0)).await.unwrap());
            context.delete_stream(&config.name).await.unwrap();
            context.create_stream(config).await.unwrap();
        });
    }

    /// The server that leads the log's stream.
    pub fn leader(&self) -> usize {
        self.stream("triplewire").cluster.unwrap().leader.unwrap()[1..].parse().unwrap()
    }
}
