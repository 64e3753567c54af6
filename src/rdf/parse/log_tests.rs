use super::*;

const VERSION: &str = "VERSION \"1.2-messages\"\n";

/// Yields its text in pieces of at most this many bytes.
struct Pieces<'a>(&'a [u8], usize);

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

fn messages<'a>(extension: &str, input: Pieces<'a>) -> Messages<Pieces<'a>> {
    let (format, graph) = (RdfFormat::from_extension(extension).unwrap(), Term::default_graph());
    Messages::new(input, Reading::new(format, graph)).unwrap()
}

/// The objects of each message, or the error, which must not depend on how the input is cut.
fn read(extension: &str, text: &str) -> Vec<String> {
    let show = |message: Result<Vec<Quad>>| match message {
        Ok(quads) => quads.iter().map(|quad| quad.0[2].text().to_string()).collect::<Vec<_>>().join(","),
        Err(error) => error.to_string(),
    };
    let cut = |size| messages(extension, Pieces(text.as_bytes(), size)).map(show).collect::<Vec<_>>();
    for size in [1, 2, 3, 7] {
        assert_eq!(cut(size), cut(usize::MAX), "{text} in pieces of {size}");
    }
    cut(usize::MAX)
}

#[test]
fn a_delimiter_ends_a_message_in_every_syntax() {
    for extension in ["ttl", "trig", "nt", "nq"] {
        for (log, expected) in [
            ("A MESSAGE B", &["a", "b"][..]),
            ("A MESSAGE", &["a"]),
            ("MESSAGE A", &["", "a"]),
            ("A MESSAGE MESSAGE B B", &["a", "", "b,b"]),
            ("#", &[]),
        ] {
            let line = |word: &str| match word {
                "A" | "B" => format!("<urn:s> <urn:p> \"{}\" .", word.to_lowercase()),
                _ => word.to_owned(),
            };
            let text = format!("{VERSION}{}", log.split(' ').map(line).collect::<Vec<_>>().join("\n"));
            assert_eq!(read(extension, &text), expected);
            assert_eq!(read(extension, &format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))), expected);
        }
    }
}

#[test]
fn only_a_directive_is_a_delimiter() {
    let text = r#"@version '1.1-messages' . PREFIX MESSAGE: <urn:m:> BASE <http://b/>
        <s> <p> """
MESSAGE
\"""", '''''MESSAGE''', "x"@message, "", "\\" . # MESSAGE
        <s> <p> <MESSAGE>, <#>, MESSAGE:a.MESSAGE, MESSAGE:\#\. .@message.
        <s> <p> 1.MESSAGE <s> <p> MESSAGE:.message <g> { <s> <p> 1.5e3 }MESSAGE BASE <c/> <s> <p> <o>.MESSAGE"#;
    let first = "\nMESSAGE\n\",''MESSAGE,x,,\\,http://b/MESSAGE,http://b/#,urn:m:a.MESSAGE,urn:m:#.";
    assert_eq!(read("trig", text), [first, "1", "urn:m:", "1.5e3", "http://b/c/o"]);
}

#[test]
fn blank_nodes_are_local_to_a_message() {
    let text = format!("{VERSION}_:a <urn:p> _:a .\nMESSAGE\n_:a <urn:p> _:a .");
    let quads: Vec<_> = messages("nt", Pieces(text.as_bytes(), 99)).flat_map(Result::unwrap).collect();
    assert_eq!(quads[1].0[0], quads[1].0[2]);
    assert_ne!(quads[0].0[0], quads[1].0[0]);
}

#[test]
fn an_error_has_its_place_in_the_log_and_spares_what_came_before() {
    for (extension, rest, error) in [
        ("ttl", "<urn:s> 2 3 .", "line 3, column 17"),
        ("ttl", "<urn:s> <urn:p> 2\n MESSAGE", "line 4, column 2: MESSAGE and VERSION may stand only between"),
        ("trig", "{ <urn:s> <urn:p> 2 . MESSAGE }", "line 3, column 31: MESSAGE and VERSION"),
        ("ttl", "@message <urn:s>", "line 3, column 18: a dot must end"),
        ("ttl", "@message", "ends inside a directive"),
        ("ttl", "VERSION 1", "must be a label"),
        ("ttl", "<urn:s> <urn:p> \"open\nMESSAGE\n", "line 3, column 25"),
        ("nq", "@message .", "line 3, column 9"),
    ] {
        let outcome = read(extension, &format!("{VERSION}<urn:s> <urn:p> \"a\" .\nMESSAGE {rest}"));
        assert!(outcome.len() == 2 && outcome[0] == "a" && outcome[1].contains(error), "{rest}: {outcome:?}");
    }
    assert!(read("ttl", "VERSION \"1.2\"\nMESSAGE")[0].contains("line 2, column 1: a delimiter needs"));
}

#[test]
fn a_document_may_state_its_version_but_is_not_several_messages() {
    let parse = |text: &str| parse_document(text.as_bytes(), RdfFormat::Turtle, None, Term::default_graph(), true);
    assert_eq!(parse("VERSION \"1.2\" <urn:s> <urn:p> 1 .").unwrap().len(), 1);
    assert!(matches!(parse(&format!("{VERSION} MESSAGE <urn:s> <urn:p> 1 .")), Err(Error::Invalid(_))));
}

#[test]
fn names_may_not_explode_where_no_quad_comes_of_them() {
    let long = format!("urn:{}/", "a".repeat(1 << 20));
    let prefixes: String = (0..1500).map(|number| format!("@prefix p{number}: <>.")).collect();
    let growing = format!("@base <urn:a/>.{}", "@base <aaaaaaaaaaaaaaaaaaaa/>.".repeat(100_000));
    let outcome = |extension, text: &str| messages(extension, Pieces(text.as_bytes(), usize::MAX)).last().unwrap();
    for extension in ["ttl", "trig", "n3"] {
        for text in [
            &growing,
            &format!("@base <{long}>.{prefixes}"),
            &format!("PREFIX : <urn:> :s :p :.BASE <{long}> {prefixes}"),
            &format!("PREFIX : <{long}> : {}", ": [".repeat(1500)),
        ] {
            assert!(matches!(outcome(extension, text), Err(Error::TooLarge(_))), "{extension}: {text:.40}");
        }
    }
    let graphs = format!("PREFIX : <{long}> {}", ": {}".repeat(1500));
    assert!(matches!(outcome("trig", &graphs), Err(Error::TooLarge(_))));
    assert!(matches!(outcome("n3", &"1 <= 1 .".repeat(100_000)), Err(Error::TooLarge(_))));
    assert!(outcome("n3", &format!("<urn:s> <='%>' . {growing} #'")).is_err());
    let moving = format!("@base <http://a/b/>.{} <s> <p> <o> .", "@base <../aaaaaaaaaaaaaaaaaaaa/>.".repeat(100_000));
    assert_eq!(outcome("ttl", &moving).unwrap().len(), 1);
}

#[test]
fn the_scan_agrees_with_the_parser_on_mutated_documents() {
    let terse = r##"@prefix e: <urn:e:> . PREFIX : <urn:> BASE <http://b/> # "comment
        e:a.b e:p\.\# 1, -2.5, .5e-3, 1.e2, true, "a\"#"@en-GB, 'b'^^e:t, """c"d""e\\""", '''''f''', "" ;
        :p ( <x> [ a e: ] _:b.c ) . :s :p :. :s :p 1.:s :p <#o>.:s :p "é" .
        "##;
    let lines = "<urn:s> <urn:p> \"a\\\"#\"@en .\n_:b.c <urn:p> _:d. # it's\n<urn:s#> <urn:p> \"\"^^<urn:t> .\n";
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for round in 0..4000 {
        let (extension, seed) = [("ttl", terse), ("trig", terse), ("n3", terse), ("nt", lines)][round % 4];
        let mut text = seed.as_bytes().to_vec();
        for _ in 0..random.usize(..3) {
            let (place, byte) = (random.usize(..text.len()), random.choice(*b"\"'<>\\#.:@{} \n1e"));
            text.splice(place..place + random.usize(..2), byte.filter(|_| random.bool()));
        }
        text.push(b'\n');
        let format = RdfFormat::from_extension(extension).unwrap();
        let plain = RdfParser::from_format(format).for_slice(&text).collect::<Result<Vec<_>, _>>();
        let scanned = messages(extension, Pieces(&text, random.usize(1..200))).next().unwrap();
        let shown = String::from_utf8_lossy(&text);
        assert_eq!(scanned.as_ref().map(Vec::len).ok(), plain.as_ref().map(Vec::len).ok(), "{extension}: {shown}");
        if plain.is_ok() && extension != "n3" {
            let log = [VERSION.as_bytes(), &text, b"MESSAGE\n", &text].concat();
            assert_eq!(messages(extension, Pieces(&log, 99)).filter(Result::is_ok).count(), 2, "{shown}");
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "{accepted}");
}
