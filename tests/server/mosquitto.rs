//! A Mosquitto broker on loopback, which ends with its handle, and its own clients.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use tempfile::TempDir;

use crate::harness::{PATIENCE, Process, eventually, free_port, installed};

pub struct Mosquitto {
    program: PathBuf,
    server: Option<Process>,
    /// A listener without TLS that anyone may use.
    port: u16,
    /// A listener with TLS, for the user `device` with the password `sesame`.
    secure_port: u16,
    /// In PEM, the certificate of that listener.
    pub certificate: String,
    folder: TempDir,
}

impl Mosquitto {
    /// `settings` are more lines of its config file, for the open listener. Without mosquitto, the test is skipped.
    pub fn start(settings: &str) -> Option<Self> {
        let (program, _) = (installed("mosquitto")?, installed("mosquitto_pub")?);
        let (folder, port, secure_port) = (TempDir::new().unwrap(), free_port(), free_port());
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        // Started by root, it would otherwise become a user who cannot read the folder.
        let config = format!(
            "per_listener_settings true\nuser root\npersistence true\nmax_queued_messages 0\nset_tcp_nodelay true\n\
             log_dest file log\n\
             listener {secure_port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\npassword_file passwords\n\
             listener {port} 127.0.0.1\nallow_anonymous true\n{settings}\n"
        );
        let certificate = pair.cert.pem();
        for (name, text) in
            [("conf", &config), ("cert.pem", &certificate), ("key.pem", &pair.signing_key.serialize_pem())]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut passwords = Command::new("mosquitto_passwd");
        assert!(
            passwords
                .args(["-c", "-b", "passwords", "device", "sesame"])
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        let mut mosquitto = Self { program, server: None, port, secure_port, certificate, folder };
        mosquitto.run();
        Some(mosquitto)
    }

    pub fn run(&mut self) {
        let mut command = Command::new(&self.program);
        command.stderr(Stdio::null());
        self.server = Some(Process(command.args(["-c", "conf"]).current_dir(&self.folder).spawn().unwrap()));
        eventually(|| TcpStream::connect(self.address()).is_ok());
    }

    /// Stops it in good order, so that it saves its sessions and their messages.
    #[cfg(unix)]
    pub fn stop(&mut self) {
        let mut server = self.server.take().unwrap();
        server.signal("TERM");
        server.0.wait().unwrap();
    }

    /// It loses what it has not saved.
    pub fn kill(&mut self) {
        self.server = None;
    }

    /// `host:port` of the open listener.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("mqtt://{}", self.address())
    }

    pub fn secure_url(&self) -> String {
        format!("mqtts://127.0.0.1:{}", self.secure_port)
    }

    /// `mosquitto_pub` or `mosquitto_sub`, at QoS 1.
    pub fn client(&self, program: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-q", "1", "-t", topic]);
        command
    }

    /// Publishes one message, and returns once Mosquitto has acknowledged it.
    pub fn publish(&self, topic: &str, message: impl AsRef<[u8]>) {
        self.publish_input(topic, "-s", message.as_ref());
    }

    /// Publishes a message for each line, of which there may be 65,535.
    pub fn publish_lines(&self, topic: &str, lines: &str) {
        self.publish_input(topic, "-l", lines.as_bytes());
    }

    fn publish_input(&self, topic: &str, flag: &str, input: &[u8]) {
        let mut client = self.client("mosquitto_pub", topic).arg(flag).stdin(Stdio::piped()).spawn().unwrap();
        client.stdin.take().unwrap().write_all(input).unwrap();
        assert!(client.wait().unwrap().success());
    }

    /// Returns once the subscription is in force. The messages must have one line each.
    pub fn subscribe(&self, filter: &str) -> Subscriber {
        const READY: &str = "subscriber-is-ready";
        assert!(self.client("mosquitto_pub", READY).args(["-r", "-m", "yes"]).status().unwrap().success());
        let mut command = self.client("mosquitto_sub", filter);
        let mut process = Process(command.args(["-t", READY, "-F", "%t\t%p"]).stdout(Stdio::piped()).spawn().unwrap());
        let ((ready, is_ready), (sender, messages)) = (channel(), channel());
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                match line.split_once('\t').unwrap() {
                    (READY, _) => _ = ready.send(()),
                    (topic, payload) => _ = sender.send((topic.to_owned(), payload.to_owned())),
                }
            }
        });
        is_ready.recv_timeout(PATIENCE).unwrap();
        Subscriber { _process: process, messages }
    }
}

pub struct Subscriber {
    _process: Process,
    messages: Receiver<(String, String)>,
}

impl Subscriber {
    /// The topic and the payload of the next message.
    #[track_caller]
    pub fn next(&self) -> (String, String) {
        self.messages.recv_timeout(PATIENCE).unwrap()
    }
}

#[test]
fn its_own_clients_reach_each_other() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    let subscriber = mosquitto.subscribe("a/#");
    mosquitto.publish_lines("a/b", "one\ntwo\n");
    assert_eq!([subscriber.next(), subscriber.next()], [("a/b".into(), "one".into()), ("a/b".into(), "two".into())]);
}
