//! With `--log-format json`, every line on either output parses.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;
use tempfile::TempDir;

use crate::commands_harness::{Finished, Run, as_on_windows, save};
use crate::harness::serve;

#[track_caller]
fn parse(text: &str) -> Vec<Value> {
    let lines = text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")));
    let is_whole = |line: &Value| ["timestamp", "level", "message"].iter().all(|member| line[member].is_string());
    lines.inspect(|line| assert!(is_whole(line), "{line}")).collect()
}

#[test]
fn a_start_is_logged_with_its_address() {
    let folder = TempDir::new().unwrap();
    let data = save(folder.path(), "data.nt", "<urn:s> <urn:p> <urn:o> .\n");
    let mut command = serve(&["--memory", "--listen", "127.0.0.1:0", "--log-format", "json", "--load", &data]);
    let mut broker = command.env("RUST_LOG", "a=b=c").stderr(Stdio::piped()).spawn().unwrap();
    let announced = BufReader::new(broker.stdout.take().unwrap()).lines().next();
    broker.kill().unwrap();
    let logged = parse(&String::from_utf8(broker.wait_with_output().unwrap().stderr).unwrap());
    assert!(parse(&announced.unwrap().unwrap())[0]["url"].as_str().unwrap().starts_with("http://127.0.0.1:"));
    assert_eq!([&logged[0]["level"], &logged[0]["message"]], ["WARN", "RUST_LOG is ignored"]);
    assert!(logged.iter().any(|line| line["message"] == "loaded" && line["quads"] == 1), "{logged:?}");
}

#[test]
fn a_failed_start_is_logged_however_the_format_was_asked_for() {
    let folder = TempDir::new().unwrap();
    let config = save(folder.path(), "config.toml", as_on_windows("log_format = \"json\"\n"));
    let askings: [(&[&str], &str); 4] =
        [(&["--log-format", "json"], ""), (&["--log-format=json"], ""), (&[], "json"), (&["--config", &config], "")];
    for (flags, variable) in askings {
        for (fault, body, expected, cause) in [
            (&["--no-such-flag"][..], "", 2, "--no-such-flag"),
            (&[], "plenty", 2, "TRIPLEWIRE_MAX_BODY"),
            (&["--load", "missing \"file\".ttl"], "", 1, "missing \"file\".ttl"),
        ] {
            let mut command = serve(&[&["--memory", "--listen", "127.0.0.1:0"], fault, flags].concat());
            command.envs([("TRIPLEWIRE_LOG_FORMAT", variable), ("TRIPLEWIRE_MAX_BODY", body), ("RUST_LOG", "off")]);
            let Finished { code, output, errors } = command.finish("");
            let [line] = &parse(&errors)[..] else { panic!("{errors}") };
            assert!(line["level"] == "ERROR" && line["error"].as_str().unwrap().contains(cause), "{line}");
            assert_eq!((code, output.as_str()), (expected, ""));
        }
    }
}
