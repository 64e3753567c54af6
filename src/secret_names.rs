//! Names under which people put secrets, in JSON and in URLs that others get to see.

use serde_json::{Value, json};

const WHOLE_NAMES: [&str; 3] = ["pass", "pwd", "authorization"];
const PARTS: [&str; 8] = ["secret", "passw", "passphrase", "token", "jwt", "credential", "apikey", "privatekey"];

pub(crate) fn is_secret_member(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect();
    WHOLE_NAMES.contains(&name.as_str()) || PARTS.iter().any(|part| name.contains(part))
}

pub(crate) fn is_secret_parameter(name: &str) -> bool {
    name.eq_ignore_ascii_case("key") || is_secret_member(name)
}

/// Whether the URL has a user, which may be a token, a password, or a secret parameter.
pub(crate) fn has_secret(url: &url::Url) -> bool {
    !url.username().is_empty()
        || url.password().is_some()
        || url.query_pairs().any(|(name, _)| is_secret_parameter(&name))
}

/// The JSON Pointer to a member that is named with a dot before each nested name, as in `mqtt.password`.
pub(crate) fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

/// Those of the `secrets` that have a value among a definition's `members`.
pub(crate) fn present<'a>(members: &Value, secrets: &[&'a str]) -> Vec<&'a str> {
    let has_value = |path: &&str| members.pointer(&pointer(path)).is_some_and(|it| !it.is_null() && *it != json!({}));
    secrets.iter().copied().filter(has_value).collect()
}
