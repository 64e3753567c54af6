//! Results and notifications, read from SPARQL JSON.

use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ClientError, Result, Row};

pub(crate) const ROWS_TYPE: &str = "application/sparql-results+json";

/// The result of a query.
#[derive(Debug, PartialEq)]
pub enum Answer {
    /// That of an ASK.
    Boolean(bool),
    /// That of any other form.
    Rows {
        /// The names of the columns, without `?`.
        variables: Vec<String>,
        /// The rows.
        rows: Vec<Row>,
    },
}

impl Answer {
    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        match QueryResultsParser::from_format(QueryResultsFormat::Json).for_slice(json).map_err(ClientError::reply)? {
            SliceQueryResultsParserOutput::Boolean(answer) => Ok(Self::Boolean(answer)),
            SliceQueryResultsParserOutput::Solutions(rows) => Ok(Self::Rows {
                variables: rows.variables().iter().map(|variable| variable.as_str().into()).collect(),
                rows: rows.collect::<Result<_, _>>().map_err(ClientError::reply)?,
            }),
        }
    }
}

/// A change to the result of a subscription.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Notification {
    /// Its number.
    pub sequence: u64,
    /// For a named subscription, the history that `sequence` counts in.
    pub epoch: Option<String>,
    /// Whether `added` is the whole result, and replaces what came before. The first notification is.
    pub reset: bool,
    /// The names of the columns, without `?`.
    pub variables: Vec<String>,
    /// The rows that have entered the result.
    pub added: Vec<Row>,
    /// The rows that have left it.
    pub removed: Vec<Row>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    notification: Option<Wire<'a>>,
    status_code: Option<u16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    sequence: u64,
    epoch: Option<String>,
    #[serde(default)]
    reset: bool,
    #[serde(borrow)]
    added_results: &'a RawValue,
    #[serde(borrow)]
    removed_results: &'a RawValue,
}

impl Notification {
    /// `None` for a message that is neither a notification nor an error.
    pub(super) fn parse(text: &str) -> Result<Option<Self>> {
        let message: Message<'_> = serde_json::from_str(text).map_err(ClientError::reply)?;
        let Some(wire) = message.notification else {
            let object: Value = serde_json::from_str(text).map_err(ClientError::reply)?;
            return ClientError::from_object(&object, message.status_code.unwrap_or(500)).map_or(Ok(None), Err);
        };
        let [added, removed] = [wire.added_results, wire.removed_results].map(|it| Answer::parse(it.get().as_bytes()));
        let (Answer::Rows { variables, rows: added }, Answer::Rows { rows: removed, .. }) = (added?, removed?) else {
            return Err(ClientError::reply("a notification has no rows"));
        };
        let reset = wire.reset || wire.sequence == 0;
        Ok(Some(Self { sequence: wire.sequence, epoch: wire.epoch, reset, variables, added, removed }))
    }
}
