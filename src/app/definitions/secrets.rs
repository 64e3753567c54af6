//! `{"keep":true}` in place of a secret, with which a definition is edited by someone who was never shown that.
//!
//! A kept secret must do nothing that its giver has not chosen. So it stays with its owner, and with its destination.

use serde_json::{Value, json};

use super::{Resource, precondition};
use crate::app::{App, backup};
use crate::http::Call;
use crate::secret_names::{pointer, present};
use crate::{Error, Result};

/// The body of a PUT, with the stored secrets where it asks for them. Any other body is returned as it is.
pub(super) async fn restore<R: Resource>(app: &App, call: Call<'_>, name: &str, body: String) -> Result<String> {
    let mut new: Value = serde_json::from_str(body.trim_start_matches('\u{feff}')).unwrap_or_default();
    let marker = json!({ "keep": true });
    let kept: Vec<_> = R::SECRETS.iter().filter(|path| new.pointer(&pointer(path)) == Some(&marker)).collect();
    let Some(first) = kept.first() else { return Ok(body) };
    let cannot_keep = |path: &str, cause: &str| format!("\"{path}\" cannot be kept, since {cause}; give its value");

    // The leader's answer checks the caller, and brings this node up to date.
    let record: Option<R::Record> = match app.broker.describe::<R>(call.caller, Some(name)).await {
        Ok(_) => app.broker.metadata().read(&R::key(name))?,
        Err(Error::NotFound(_)) => None,
        Err(error) => return Err(error),
    };
    precondition(&call.head.headers)?.check(R::NOUN, record.as_ref().map(R::tag))?;
    let record = record.ok_or_else(|| Error::Invalid(cannot_keep(first, "the name is new")))?;
    let is_own = R::owner(&record) == call.caller.owner().map(|owner| &**owner);
    // Whoever may take a backup has every secret already.
    let has_all = call.caller.is_admin() && backup::check_rights(call.caller).is_ok();
    if !(is_own || has_all) {
        return Err(Error::Forbidden(cannot_keep(first, "it is another client's")));
    }
    let old = R::members(R::definition(&record));
    let member = |body: &Value, path| body.pointer(&pointer(path)).filter(|it| !it.is_null()).cloned();
    if let Some(changed) = R::DESTINATION.iter().find(|path| member(&old, path) != member(&new, path)) {
        return Err(Error::Invalid(cannot_keep(first, &format!("\"{changed}\" has changed"))));
    }
    let stored = present(&old, R::SECRETS);
    for path in kept {
        match (member(&old, path).filter(|_| stored.contains(path)), new.pointer_mut(&pointer(path))) {
            (Some(secret), Some(place)) => *place = secret,
            _ => return Err(Error::Invalid(cannot_keep(path, "none is stored"))),
        }
    }
    Ok(new.to_string())
}
