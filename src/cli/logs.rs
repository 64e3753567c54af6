//! What `serve` prints. With JSON, every line on either output is an object, however the process starts or ends.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::{Format, Json, JsonFields};
use tracing_subscriber::fmt::{MakeWriter, SubscriberBuilder};

use super::layers;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// The one that was asked for, also where the settings as a whole cannot be read.
    pub(super) fn of_failed_start() -> Self {
        if layers::peek("log-format").is_some_and(|format| format == "json") { Self::Json } else { Self::Text }
    }

    /// Sends events to standard error, as far as `RUST_LOG` asks for them.
    pub(super) fn start(self) {
        let levels = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env();
        let fault = levels.as_ref().err().map(ToString::to_string);
        // At their finer levels these libraries print whole messages, and so tokens.
        let quiet = ["tungstenite=warn", "tokio_tungstenite=warn", "async_nats=warn"].iter().flat_map(|it| it.parse());
        let levels = quiet.fold(levels.unwrap_or_else(|_| EnvFilter::new("info")), EnvFilter::add_directive);
        match self {
            Self::Text => {
                let text = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
                text.with_target(false).log_internal_errors(false).with_env_filter(levels).init();
            }
            Self::Json => {
                json(io::stderr).with_env_filter(levels).init();
                std::panic::set_hook(Box::new(log_panic));
            }
        }
        if let Some(error) = fault {
            tracing::warn!(error, "RUST_LOG is ignored");
        }
    }

    /// On standard output, whatever the level. That it is closed is no reason not to serve.
    pub(super) fn announce(self, url: &str) {
        match self {
            Self::Text => _ = writeln!(io::stdout(), "Listening on {url}"),
            Self::Json => always(io::stdout, || tracing::info!(url, "listening")),
        }
    }

    /// Why the process ends, whatever the level.
    pub(super) fn report(self, error: impl Display) {
        match self {
            Self::Text => _ = writeln!(io::stderr(), "error: {error}"),
            Self::Json => always(io::stderr, || tracing::error!(%error, "the broker exits")),
        }
    }
}

trait Output: for<'a> MakeWriter<'a> + Send + Sync + 'static {}

impl<W: for<'a> MakeWriter<'a> + Send + Sync + 'static> Output for W {}

fn json<W: Output>(output: W) -> SubscriberBuilder<JsonFields, Format<Json>, LevelFilter, W> {
    let builder = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false).with_span_list(false);
    builder.with_target(false).with_writer(output).log_internal_errors(false)
}

fn always(output: impl Output, log: impl FnOnce()) {
    tracing::subscriber::with_default(json(output).finish(), log);
}

fn log_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let (thread, location) = (std::thread::current(), panic.location().map(ToString::to_string));
    let backtrace = Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
    let (error, backtrace) = (panic.payload_as_str(), backtrace.map(|it| it.to_string()));
    always(io::stderr, || tracing::error!(error, location, thread = thread.name(), backtrace, "a thread panicked"));
}

#[cfg(test)]
mod tests {
    use super::LogFormat;

    /// No input makes the binary panic, so this runs itself again to do so.
    #[test]
    fn a_panic_is_one_line_of_json() {
        const INSIDE: &str = "PANIC_WITH_JSON_LOGS";
        if std::env::var_os(INSIDE).is_some() {
            LogFormat::Json.start();
            assert!(std::thread::spawn(|| panic!("two\n\"lines\"")).join().is_err());
            return;
        }
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["a_panic_is_one_line_of_json", "--nocapture"]);
        let output = again.envs([(INSIDE, "1"), ("RUST_LOG", "off"), ("RUST_BACKTRACE", "1")]).output().unwrap();
        let line: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(output.stderr.iter().filter(|&&byte| byte == b'\n').count(), 1);
        assert_eq!([&line["level"], &line["error"]], ["ERROR", "two\n\"lines\""]);
        assert!(line["location"].as_str().unwrap().contains("logs.rs") && line["backtrace"].is_string());
    }
}
