use super::*;

#[test]
fn the_host_and_port_that_are_connected_to_must_be_allowed() {
    let outbound = Outbound::new(&["mq.example:1883".into(), "127.0.0.1:8883".into()]).unwrap();
    let check = |url| outbound.check_mqtt(&Server::new(url, Login::default()).unwrap());
    for url in ["mqtt://MQ.example", "mqtt://mq.example:1883/a/{{b}}", "mqtts://127.1"] {
        assert_eq!(check(url), Ok(()), "{url}");
    }
    for (url, remedy) in [("mqtts://mq.example", "mq.example:8883"), ("mqtt://[::1]", "[::1]:1883")] {
        assert!(check(url).unwrap_err().to_string().ends_with(&format!("--allow-outbound {remedy}")), "{url}");
    }
}

#[test]
fn a_bad_address_or_login_is_refused_without_repeating_a_secret() {
    let secret = Some("hunter2".to_owned());
    for (url, login, cause) in [
        ("tcp://mq.example", Login::default(), "mqtt://HOST"),
        ("mqtt://", Login::default(), "mqtt://HOST"),
        ("mqtt://me:hunter2@mq.example", Login::default(), "\"password\""),
        ("mqtt://mq.example", Login { password: secret.clone(), ..Login::default() }, "\"username\""),
        ("mqtt://mq.example", Login { ca: secret.clone(), ..Login::default() }, "mqtts://"),
        ("mqtts://mq.example", Login { ca: secret.clone(), ..Login::default() }, "PEM"),
        ("mqtts://mq.example", Login { key: secret.clone(), ..Login::default() }, "missing"),
    ] {
        let message = Server::new(url, login).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn wildcards_are_whole_levels_and_only_in_filters() {
    for filter in ["#", "+", "a/+/b/#", "/", "$share/group/a/+"] {
        assert_eq!(check_filter(filter), Ok(()), "{filter}");
    }
    for filter in ["", "a#", "#/a", "a/#/#", "a/b+", "a\n"] {
        assert!(check_filter(filter).is_err(), "{filter}");
    }
    assert_eq!(
        ["a/b c", "a/+", "a\0", "\u{ffff}"].map(|topic| check_topic(topic).is_ok()),
        [true, false, false, false]
    );
}
