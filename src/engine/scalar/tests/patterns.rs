//! XPath's regular expressions, and their limits.

use std::time::Duration;

use super::super::pattern::Pattern;
use super::*;

#[test]
fn classes_follow_xml_schema() {
    check(
        r#"REPLACE("a b/c-d.é", "[^\\w-.]", "_") => "a_b_c-d.é"
        REPLACE("a_+1,", "\\w", "x") => "x_xx,"
        REPLACE("a_+1,", "\\W", "x") => "ax+1x"
        REPLACE("ab-z", "[a-]", "") => "bz"
        REPLACE("+,-.", "[+--]", "") => "."
        REPLACE("ab1-", "[^a-z-[0-9]]", "") => "ab1"
        REPLACE("abcde", "[a-e-[b-d-[c]]]", "") => "bd"
        REPLACE("aéα", "\\p{IsBasicLatin}", "") => "éα"
        REPLACE("aéα", "[\\P{IsLatin-1Supplement}-[\\p{IsGreek}]]", "") => "éα"
        REGEX("a", "\\p{IsHighSurrogates}") => false
        REGEX("ª", "\\i") => false
        REGEX("a‿", "^\\i\\c$") => true
        REGEX("a", "\\p{Lu}", "i") => false
        REGEX("q", "[^Q]", "i") => false
        REGEX("i", "[A-Z-[IO]]", "i") => false
        REGEX("b", "[A-Z-[IO]]", "i") => true
        REGEX("^[]", "^[\\^][\\[]\\]$") => true
        REGEX("hello world", "hello\\ sworld", "x") => true
        REPLACE("aaa", "a{1,2}?", "x") => "xxx"
        REGEX("a", "[b-a]") => refused
        REGEX("a", "[a") => refused
        REGEX("a", "\\p{IsNowhere}") => refused"#,
    );
}

#[test]
fn common_extensions_keep_their_meaning() {
    check(
        r#"REPLACE("é cd", "\\b", "|") => "|é| |cd|"
        REGEX("A", "(?i)[^a]") => false
        REGEX("AB", "(?i:[a])[b]") => false
        REGEX("AB", "(?i)[a]([b])") => true
        REGEX("a1", "^[[:alpha:]][[:digit:]]$") => true
        REGEX("é\t", "\\x{e9}[\\t]") => true"#,
    );
}

#[test]
fn back_references_repeat_a_group() {
    check(
        r#"REGEX("aa", "(a)\\1") => true
        REGEX("ab", "(.)\\1") => false
        REGEX("Mum", "^([md])[aeiou]\\1$", "i") => true
        REGEX("Mum", "^([Mm])u\\1$") => false
        REGEX("b", "^(a)?b\\1$") => true
        REGEX("b", "^(a*)*\\1*b$") => true
        REGEX("éééé", "^(é)\\1{3}$") => true
        REGEX("aa0", "^(a)\\10$") => true
        REGEX("abcdefghijj", "^(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)\\10$") => true
        REPLACE("so so good", "(\\w+) \\1 (?:g)(o+)", "$2$1") => "oosod"
        REPLACE("'a' \"b'\"", "(['\"])(.*?)\\1", "<$2>") => "<a> <b'>"
        REGEX("aa", "\\1(a)") => refused
        REGEX("aa", "(a\\1)") => refused"#,
    );
}

/// A reference to an empty group changes nothing but the matcher.
#[test]
fn both_matchers_agree() {
    const ATOMS: [&str; 9] = ["a", "b", "é", ".", "[^a]", "(a|ab)", "(b+|é)", "(?:a(b)?)", "(a.*?b)"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut changed = 0;
    for _ in 0..500 {
        let mut piece = || [ATOMS[random.usize(..9)], ["", "", "*", "+", "?", "+?", "{2}"][random.usize(..7)]].concat();
        let source = format!("{}{}{}", piece(), piece(), piece());
        let text: String = (0..8).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect();
        let [linear, backtracking] = [format!("(){source}"), format!(r"()\1{source}")].map(|source| {
            Pattern::get(&source, "", |_| Ok(())).unwrap().replace(&text, "<$0,$2,$3>", &budget()).unwrap()
        });
        assert_eq!(linear, backtracking, "{source} in {text}");
        changed += usize::from(linear.is_some_and(|replaced| replaced != text));
    }
    assert!(changed > 200, "{changed}");
}

#[test]
fn a_pattern_past_a_limit_fails_the_request() {
    let (long, deep) = ("a".repeat(300_000), format!("{}a{}", "(".repeat(300), ")".repeat(300)));
    for pattern in [&long, &deep, "(a{1000}){1000}", &"[".repeat(100_000), &r"\\w".repeat(50_000)] {
        check(&format!("REGEX('a', '{pattern}') => limit\nREPLACE('a', STR('{pattern}'), '') => limit"));
    }
}

#[test]
fn backtracking_stops_with_its_budget() {
    let search = |source, length, budget| {
        Pattern::get(source, "", |_| Ok(())).unwrap().is_match(&"a".repeat(length), &budget).unwrap_err()
    };
    let short = Budget::new(Work::Query, Duration::from_millis(50), usize::MAX);
    assert!(crate::Error::from(search(r"^(a|aa)+\1b", 200, short)).to_string().contains("--max-query-time"));
    assert!(matches!(search(r"^(a|aa)+\1b", 200, budget().briefly(1000, Duration::MAX)), Halt::Detach));
    let small = Budget::new(Work::Query, Duration::MAX, 1 << 20);
    assert!(crate::Error::from(search(r"^(a)*\1b", 1 << 20, small)).to_string().contains("--max-request-memory"));
}
