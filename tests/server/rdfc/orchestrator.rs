//! An orchestrator whose every message a test chooses. It has no streamed messages.

use std::convert::Infallible;
use std::io::Write;
use std::sync::mpsc;

use bytes::Bytes;
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tonic::codec::Codec;

use crate::harness::{Broker, Expect, PATIENCE, connect};

#[derive(Clone, PartialEq, Message)]
struct Name {
    #[prost(string, tag = "1")]
    name: String,
    /// A processor's error, or the text of a log entry.
    #[prost(bytes = "vec", tag = "2")]
    detail: Vec<u8>,
    #[prost(string, tag = "3")]
    arguments: String,
}

#[derive(Clone, PartialEq, Message)]
struct Numbered {
    #[prost(uint32, tag = "1")]
    number: u32,
    #[prost(string, tag = "2")]
    channel: String,
    #[prost(bytes = "vec", tag = "3")]
    data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct FromRunner {
    #[prost(message, optional, tag = "1")]
    initialized: Option<Name>,
    #[prost(message, optional, tag = "2")]
    close: Option<Name>,
    #[prost(message, optional, tag = "3")]
    identify: Option<Name>,
    #[prost(message, optional, tag = "4")]
    message: Option<Numbered>,
    #[prost(message, optional, tag = "5")]
    processed: Option<Numbered>,
}

/// Dropping it cuts the connection.
pub struct Orchestrator {
    orders: tokio::sync::mpsc::UnboundedSender<Bytes>,
    /// `None` when the runner ends its call.
    reports: mpsc::Receiver<Option<FromRunner>>,
    log: mpsc::Receiver<Option<Name>>,
    sent: u32,
    _runtime: Runtime,
}

pub fn runner_address(broker: &Broker) -> String {
    let description = broker.get("/rdfc.ttl").expect(200).body;
    description.split_once("rdfc:grpc \"").unwrap().1.split_once('"').unwrap().0.into()
}

async fn read<T: Message + Default + 'static>(body: Incoming, to: mpsc::Sender<Option<T>>) {
    let mut stream = tonic::Streaming::new_request(tonic_prost::ProstCodec::<T, T>::new().decoder(), body, None, None);
    while let Ok(Some(message)) = stream.message().await {
        _ = to.send(Some(message));
    }
    _ = to.send(None);
}

impl Orchestrator {
    /// Starts a pipeline. A processor with an `input` is a `tw:Ingest`, and any other a `tw:Subscribe` to `out`.
    pub fn start(broker: &Broker, processors: &[Value]) -> Self {
        let mut this = Self::connect(broker);
        assert_eq!(this.report().identify.unwrap().name, "urn:runner");
        for (index, arguments) in processors.iter().enumerate() {
            let (mut arguments, name) = (arguments.clone(), format!("urn:processor{index}"));
            let class = if arguments.get("input").is_some() { "Ingest" } else { "Subscribe" };
            arguments["@type"] = format!("https://w3id.org/triplewire#{class}").into();
            if class == "Subscribe" {
                arguments["output"] = "out".into();
            }
            for channel in ["input", "output", "removals", "rejects"] {
                arguments.get_mut(channel).into_iter().for_each(|name| *name = json!({ "@id": name }));
            }
            this.order(1, &Name { name: name.clone(), arguments: arguments.to_string(), ..Name::default() });
            assert_eq!(this.report().initialized.unwrap().name, name);
        }
        this.order(2, &());
        this
    }

    fn connect(broker: &Broker) -> Self {
        let mut connection = connect(&runner_address(broker));
        connection.write_all(b"urn:runner\n").unwrap();
        connection.set_nonblocking(true).unwrap();
        let ((to_reports, reports), (to_log, log)) = (mpsc::channel(), mpsc::channel());
        let (orders, waiting) = tokio::sync::mpsc::unbounded_channel::<Bytes>();
        let waiting = std::sync::Mutex::new(Some(waiting));
        let service = hyper::service::service_fn(move |request: hyper::Request<Incoming>| {
            match request.uri().path() {
                "/rdfc.Runner/connect" => tokio::spawn(read(request.into_body(), to_reports.clone())),
                "/rdfc.Runner/logStream" => tokio::spawn(read(request.into_body(), to_log.clone())),
                other => panic!("a call of {other}"),
            };
            // The first call gets the orders, and the log no answer.
            let mut waiting = waiting.lock().unwrap().take();
            let frames = futures_util::stream::poll_fn(move |task| match &mut waiting {
                Some(waiting) => waiting.poll_recv(task).map(|it| it.map(|it| Ok::<_, Infallible>(Frame::data(it)))),
                None => std::task::Poll::Pending,
            });
            std::future::ready(
                hyper::Response::builder().header("content-type", "application/grpc").body(StreamBody::new(frames)),
            )
        });
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async {
            let connection = TokioIo::new(tokio::net::TcpStream::from_std(connection).unwrap());
            hyper::server::conn::http2::Builder::new(TokioExecutor::new()).serve_connection(connection, service).await
        });
        Self { orders, reports, log, sent: 0, _runtime: runtime }
    }

    fn order(&self, field: u32, content: &impl Message) {
        let mut message = Vec::new();
        prost::encoding::message::encode(field, content, &mut message);
        self.orders.send([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()).unwrap();
    }

    #[track_caller]
    fn report(&mut self) -> FromRunner {
        self.reports.recv_timeout(PATIENCE).unwrap().unwrap_or_else(|| panic!("the runner ended: {}", self.logged()))
    }

    /// The next entry of the log, as `level: text`.
    #[track_caller]
    pub fn logged(&self) -> String {
        let entry = self.log.recv_timeout(PATIENCE).unwrap().unwrap();
        format!("{}: {}", entry.name, String::from_utf8(entry.detail).unwrap())
    }

    /// Sends a message to the channel `in`, and does not wait.
    pub fn send(&mut self, data: impl AsRef<[u8]>) {
        self.sent += 1;
        self.order(3, &Numbered { number: self.sent, channel: "in".into(), data: data.as_ref().into() });
    }

    /// Sends a message, and waits for its acknowledgement.
    #[track_caller]
    pub fn ingest(&mut self, data: impl AsRef<[u8]>) {
        self.send(data);
        assert_eq!(self.report().processed.map(|ack| ack.number), Some(self.sent));
    }

    /// The next `count` reports in any order, each as `ack N` or `CHANNEL: DATA`. None is acknowledged.
    #[track_caller]
    pub fn reports(&mut self, count: usize) -> Vec<String> {
        let show = |report: FromRunner| match (report.message, report.processed) {
            (Some(message), _) => format!("{}: {}", message.channel, String::from_utf8_lossy(&message.data)),
            (_, ack) => format!("ack {}", ack.unwrap().number),
        };
        let mut reports: Vec<_> = (0..count).map(|_| show(self.report())).collect();
        reports.sort();
        reports
    }

    /// The next message, which must be on `channel`. It is not acknowledged.
    #[track_caller]
    pub fn hold(&mut self, channel: &str) -> String {
        let message = self.report().message.unwrap_or_else(|| panic!("no message: {}", self.logged()));
        assert_eq!(message.channel, channel);
        String::from_utf8(message.data).unwrap()
    }

    /// The channel that the next report closes.
    #[track_caller]
    pub fn closed(&mut self) -> String {
        self.report().close.unwrap().name
    }

    pub fn acknowledge(&self, channel: &str) {
        self.order(7, &Numbered { channel: channel.into(), ..Numbered::default() });
    }

    #[track_caller]
    pub fn take(&mut self) -> String {
        let message = self.hold("out");
        self.acknowledge("out");
        message
    }

    /// Closes channels from this side, and waits until the runner is done.
    #[track_caller]
    pub fn finish(&mut self, channels: &[&str]) {
        channels.iter().for_each(|&name| self.order(4, &Name { name: name.into(), ..Name::default() }));
        while let Some(report) = self.reports.recv_timeout(PATIENCE).unwrap() {
            assert!(
                report.close.is_none_or(|closed| !channels.contains(&closed.name.as_str())),
                "a close was answered"
            );
        }
    }

    /// Checks that the only processor logs `cause`, closes its channels, and sends and acknowledges nothing more.
    #[track_caller]
    pub fn expect_failure(self, cause: &str) {
        let logged = self.logged();
        assert!(logged.starts_with("error: ") && logged.contains(cause), "{logged}");
        let rest: Vec<_> = std::iter::from_fn(|| self.reports.recv_timeout(PATIENCE).unwrap()).collect();
        assert!(!rest.is_empty() && rest.iter().all(|report| report.close.is_some()), "{rest:?}");
    }
}
