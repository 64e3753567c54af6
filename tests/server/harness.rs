//! A broker in a process of its own, and an HTTP client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[expect(deprecated, reason = "ring is the provider that the crate is built with")]
pub fn install_tls_provider() {
    _ = rustls::crypto::ring::default_provider().install_default();
}

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    install_tls_provider();
    Client::builder().no_proxy().timeout(PATIENCE).build().unwrap()
});

/// The binary, whatever the variables of the shell that runs the tests.
pub fn triplewire() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_triplewire"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TRIPLEWIRE_")) {
        command.env_remove(name);
    }
    command
}

/// Other people's test data, which is not part of the project. Without it a test is skipped, except in CI.
pub fn shared(path: &str) -> Option<PathBuf> {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let file = std::env::var_os("TRIPLEWIRE_SHARED").map_or_else(beside, PathBuf::from).join(path);
    if !file.exists() {
        skip(&format!("{} is missing; TRIPLEWIRE_SHARED names its folder", file.display()));
    }
    file.exists().then_some(file)
}

/// Where a program is. Without it a test is skipped, except in CI.
pub fn installed(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = places.map(|place| place.join(program)).find(|it| it.is_file());
    if found.is_none() {
        skip(&format!("{program} is not installed"));
    }
    found
}

/// A server keeps its port across a restart, so that is below those which the system hands out meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let candidates =
        std::iter::repeat_with(|| 20_000 + (std::process::id() * 97 + TAKEN.fetch_add(1, Relaxed)) % 10_000);
    candidates.map(|port| port as u16).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// Says that a test is skipped, or fails it in CI.
pub fn skip(cause: &str) {
    assert!(std::env::var_os("CI").is_none(), "{cause}");
    say(&format!("skipped a test: {cause}"));
}

/// Writes past the test runner's capture, so that it is seen.
pub fn say(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// `triplewire serve` with these arguments.
pub fn serve(arguments: &[&str]) -> Command {
    let mut command = triplewire();
    command.arg("serve").args(arguments).env("RUST_LOG", "error").stdout(Stdio::piped());
    command
}

/// What a broker that must not start says.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut announced = String::new();
    BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut announced).unwrap();
    assert_eq!(announced, "", "the broker started");
    let said = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(matches!(process.0.wait().unwrap().code(), Some(1 | 2)), "{said}");
    said
}

pub struct Process(pub Child);

impl Process {
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Dropping it kills the process, with SIGKILL where there are signals.
pub struct Broker {
    process: Process,
    /// `host:port` of each listener.
    pub addresses: Vec<String>,
}

impl Broker {
    pub fn in_memory(arguments: &[&str]) -> Self {
        Self::start(serve(&["--memory", "--listen", "127.0.0.1:0"]).args(arguments), 1)
    }

    pub fn on_disk(folder: &std::path::Path, arguments: &[&str]) -> Self {
        Self::start(serve(&["--listen", "127.0.0.1:0", "--data"]).arg(folder).args(arguments), 1)
    }

    pub fn start(command: &mut Command, listeners: usize) -> Self {
        let mut process = Process(command.spawn().unwrap());
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines().take(listeners);
        let addresses: Vec<_> = lines.map(|line| line.unwrap().split_once("://").unwrap().1.to_owned()).collect();
        assert_eq!(addresses.len(), listeners, "the broker did not start");
        Self { process, addresses }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.addresses[0])
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        CLIENT.request(method, self.url(path))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str, content_type: &str, body: impl AsRef<[u8]>) -> RequestBuilder {
        self.request(Method::POST, path).header("content-type", content_type).body(body.as_ref().to_vec())
    }

    pub fn put(&self, path: &str, content_type: &str, body: impl AsRef<[u8]>) -> RequestBuilder {
        self.request(Method::PUT, path).header("content-type", content_type).body(body.as_ref().to_vec())
    }

    pub fn query_request(&self, text: &str) -> RequestBuilder {
        self.post("/query", "application/sparql-query", text)
    }

    pub fn update_request(&self, text: &str) -> RequestBuilder {
        self.post("/update", "application/sparql-update", text)
    }

    #[track_caller]
    pub fn update(&self, text: &str) {
        self.update_request(text).expect(200);
    }

    #[track_caller]
    pub fn select(&self, text: &str) -> Vec<String> {
        self.query_request(text).header("accept", "application/json").expect(200).rows()
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> bool {
        self.query_request(text).expect(200).json()["boolean"].as_bool().unwrap()
    }

    /// A connection on which a test writes its own bytes.
    pub fn connect(&self) -> TcpStream {
        connect(&self.addresses[0])
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// The processor time that the broker has used, in the kernel's ticks.
    #[cfg(target_os = "linux")]
    pub fn processor_ticks(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.process.0.id())).unwrap();
        status.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    /// The most resident bytes that the broker has ever had.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        self.size("VmHWM:")
    }

    /// Its resident bytes now, without those of its code.
    #[cfg(target_os = "linux")]
    pub fn heap(&self) -> usize {
        self.size("RssAnon:")
    }

    #[cfg(target_os = "linux")]
    fn size(&self, name: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        let kibibytes = status.split_whitespace().skip_while(|word| *word != name).nth(1);
        kibibytes.unwrap().parse::<usize>().unwrap() << 10
    }

    pub fn wait(mut self) -> ExitStatus {
        eventually(|| self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap()
    }
}

pub fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Reads a request's or a response's start line and headers, and nothing more.
pub fn read_head(stream: &mut impl Read) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    String::from_utf8(head).unwrap()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "the condition never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Reply {
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.body))
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<String> {
        rows(&self.json())
    }
}

pub trait Expect {
    /// Sends the request, and checks the status of its reply.
    fn expect(self, status: u16) -> Reply;
    /// As `expect`, and checks that the reply is SEPA's error object, with `cause` in its description.
    fn expect_error(self, status: u16, cause: &str) -> Reply;
}

impl Expect for RequestBuilder {
    #[track_caller]
    fn expect(self, status: u16) -> Reply {
        let response = self.send().unwrap();
        let actual = response.status();
        let reply = Reply { headers: response.headers().clone(), body: response.text().unwrap() };
        assert_eq!(actual, status, "{:.500}", reply.body);
        reply
    }

    #[track_caller]
    fn expect_error(self, status: u16, cause: &str) -> Reply {
        let reply = self.expect(status);
        assert_eq!(reply.header("content-type"), "application/json");
        assert_error(&reply.json(), status, cause);
        reply
    }
}

#[track_caller]
pub fn assert_error(object: &Value, status: u16, cause: &str) {
    assert_eq!(object["status_code"], status, "{object}");
    assert!(object["error"].is_string(), "{object}");
    assert!(object["error_description"].as_str().unwrap().contains(cause), "{object}");
}

/// The rows of SPARQL JSON, sorted, each as `name=term` pairs such as `s=<urn:a> n=1^^integer t=hi@en b=_:x`.
#[track_caller]
pub fn rows(results: &Value) -> Vec<String> {
    let variables = results["head"]["vars"].as_array().unwrap();
    let show = |row: &Value| {
        let names = variables.iter().map(|name| name.as_str().unwrap());
        let pairs: Vec<_> = names.filter_map(|name| Some(format!("{name}={}", show_term(row.get(name)?)))).collect();
        pairs.join(" ")
    };
    let mut rows: Vec<_> = results["results"]["bindings"].as_array().unwrap().iter().map(show).collect();
    rows.sort();
    rows
}

fn show_term(term: &Value) -> String {
    if term["type"] == "triple" {
        return format!(
            "<<( {} )>>",
            ["subject", "predicate", "object"].map(|it| show_term(&term["value"][it])).join(" ")
        );
    }
    let value = term["value"].as_str().unwrap();
    let direction = term["its:dir"].as_str().map(|direction| format!("--{direction}")).unwrap_or_default();
    match (term["type"].as_str().unwrap(), term["xml:lang"].as_str(), term["datatype"].as_str()) {
        ("uri", None, None) => format!("<{value}>"),
        ("bnode", None, None) => format!("_:{value}"),
        ("literal", None, None) => value.to_owned(),
        ("literal", Some(language), None) => format!("{value}@{language}{direction}"),
        ("literal", None, Some(datatype)) => {
            format!("{value}^^{}", datatype.trim_start_matches("http://www.w3.org/2001/XMLSchema#"))
        }
        _ => panic!("{term} is not a term"),
    }
}
