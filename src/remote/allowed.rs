//! Hosts as an operator names them in a flag.

use url::Host;

use crate::{Error, Result};

/// A host name or address, on one port or on all.
#[derive(Debug, Clone)]
pub(crate) struct HostPattern {
    /// As a parsed URL spells it: lower case, punycode, and brackets around an IPv6 address.
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    /// Parses `host` or `host:port`, the value of `flag`.
    pub(crate) fn parse(text: &str, flag: &str) -> Result<Self> {
        let invalid = || {
            Error::Invalid(format!(
                "{flag} takes a host or host:port, such as example.org or [::1]:8080, not \"{text}\""
            ))
        };
        let (host, port) = Self::split(text).ok_or_else(invalid)?;
        let host = Host::parse(host).ok().filter(|_| !host.contains('*')).ok_or_else(invalid)?;
        Ok(Self { host: host.to_string(), port })
    }

    /// The host and the port, if any, of `host` or `host:port`.
    pub(crate) fn split(authority: &str) -> Option<(&str, Option<u16>)> {
        match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => Some((host, Some(port.parse().ok()?))),
            _ => Some((authority, None)),
        }
    }

    pub(crate) fn matches(&self, host: &str, port: u16) -> bool {
        self.host.eq_ignore_ascii_case(host) && self.port.is_none_or(|allowed| allowed == port)
    }
}

#[cfg(test)]
mod tests {
    use crate::remote::Outbound;

    #[test]
    fn only_the_named_hosts_and_ports_are_allowed() {
        let outbound = Outbound::new(&["Data.Example".into(), "[::1]:81".into(), "tls.example:443".into()]).unwrap();
        for iri in ["http://data.example:7/a", "http://[0::1]:81/", "https://tls.example/"] {
            assert_eq!(outbound.check(iri), Ok(()));
        }
        for iri in
            ["http://data.example@other.example/", "http://[::1]/", "http://tls.example/", "file://data.example/a"]
        {
            assert!(outbound.check(iri).unwrap_err().to_string().contains("--allow-outbound"), "{iri}");
        }
    }

    #[test]
    fn a_url_or_a_wildcard_is_not_a_host() {
        for text in ["http://data.example", "*", "data.example/path", "", "data.example:http"] {
            assert!(Outbound::new(&[text.into()]).is_err(), "{text}");
        }
    }
}
