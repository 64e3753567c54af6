//! `/backup`: all that the broker keeps, and who may have which of it.
//!
//! Without `--auth` anyone may export the data, but no route gives out keys, or the credentials of definitions.
//! Neither does this one, unless the operator says so.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Method, header};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::App;
use crate::auth::user_name;
use crate::broker::{Backup, Caller};
use crate::http::Call;
use crate::http::reply::{self, Outcome};
use crate::journal::Secret;
use crate::metrics::METRICS;
use crate::store::Rights;
use crate::{Error, Result, work};

/// Lists the files of the data folder that the backup lacks.
pub(crate) const LEFT_OUT: HeaderName = HeaderName::from_static("triplewire-left-out");

const CHUNK: usize = 64 << 10;

pub(super) async fn send(app: &Arc<App>, call: Call<'_>) -> Outcome {
    check_rights(call.caller)?;
    let (app, permit) = (Arc::clone(app), call.long_request()?);
    let backup = app.broker.backup().await?;
    let (backup, secrets, left_out) = work::spawn(move || {
        let secrets = read_secrets(&app)?;
        if app.gate.auth.is_some() || app.options.allow_backup_secrets {
            return Ok((backup, secrets, Vec::new()));
        }
        check_free_of_credentials(&backup)?;
        Ok::<_, Error>((backup, Vec::new(), secrets.iter().map(|(secret, _)| secret.path()).collect()))
    })
    .await?;

    let mut body = Body::empty();
    if call.head.method != Method::HEAD {
        let client = call.caller.owner().map(|owner| user_name(owner));
        tracing::info!(client, from = %call.from, "a backup has begun");
        // The writing ends with the connection, which a client that stops reading loses.
        let (near, far) = tokio::io::duplex(4 * CHUNK);
        let mut out = SyncIoBridge::new(near);
        let writing = work::spawn(move || {
            let _until_done = permit;
            let written = backup.write(&secrets, &mut out);
            match &written {
                Ok(()) => _ = METRICS.backups.inc(),
                Err(error) => tracing::warn!(%error, "a backup was broken off"),
            }
            written
        });
        // An error breaks the connection, so that a part never passes for the whole.
        let end = stream::once(async { writing.await.map(|()| Default::default()).map_err(io::Error::other) });
        body = Body::from_stream(ReaderStream::with_capacity(far, CHUNK).chain(end));
    }
    let mut response = reply::with_type("application/octet-stream", body);
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers
        .extend(HeaderValue::try_from(left_out.join(", ")).ok().filter(|it| !it.is_empty()).map(|it| (LEFT_OUT, it)));
    Ok(response)
}

/// With the signing key, its holder can act as any client.
pub(super) fn check_rights(caller: &Caller) -> Result<()> {
    let (rights, all) = (caller.rights(), Rights::all());
    if rights.read.covers(&all.read) && rights.write.covers(&all.write) {
        return Ok(());
    }
    Err(Error::Forbidden("a backup needs an admin who may read and write every graph".into()))
}

/// Each of these is replaced whole when it changes, so it can be read at any time.
fn read_secrets(app: &App) -> Result<Vec<(Secret, Vec<u8>)>> {
    let clients = app.options.auth.as_ref().and_then(|auth| auth.clients.clone());
    let mut found = Vec::new();
    for secret in Secret::ALL {
        let usual = app.broker.config().data.as_ref().map(|data| data.join(secret.path()));
        let Some(path) = clients.clone().filter(|_| secret == Secret::Clients).or(usual) else { continue };
        match std::fs::read(&path) {
            Ok(content) => found.push((secret, content)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::Storage(format!("cannot read {}: {error}", path.display()))),
        }
    }
    Ok(found)
}

/// A definition that came back without its credentials would only fail, so they are not left out.
fn check_free_of_credentials(backup: &Backup) -> Result<()> {
    let has_them = |value: &[u8]| serde_json::from_slice(value).is_ok_and(|value| has_credentials(&value));
    backup.entries().iter().find(|(_, value)| has_them(value)).map_or(Ok(()), |(key, _)| {
        Err(Error::Forbidden(format!(
            "a backup would give away the credentials of {key}; start the broker with --auth or --allow-backup-secrets"
        )))
    })
}

fn has_credentials(record: &Value) -> bool {
    record.as_object().into_iter().flatten().any(|(name, value)| match name.as_str() {
        "token" | "secret" | "password" => !value.is_null(),
        "key" => value.as_str().is_some_and(|text| text.contains("PRIVATE KEY")),
        // The names of a source's fields are its owner's to choose.
        "fields" => false,
        "headers" | "parameters" => value.as_object().is_some_and(|headers| !headers.is_empty()),
        _ => has_credentials(value),
    })
}
