use std::convert::Infallible;

use fastrand::Rng;

use super::word::Word;
use super::*;

fn matches(text: &str, tag: &str, search: &str) -> bool {
    Search::parse(search).unwrap().matches(text, Language::of(Some(tag)))
}

#[test]
fn words_are_found_whatever_their_case_accents_and_ending() {
    for (text, tag, search) in [
        ("Café De Zwaan", "", "CAFE zwaan"),
        ("cafe", "", "Cafe\u{301}"),
        ("Große Straße", "", "STRASSE"),
        ("İstanbul Łódź Ærø", "", "istanbul lodz aero"),
        ("ΟΔΌΣ", "", "οδος"),
        ("ﬁnal ＡＢＣ", "", "final abc"),
        ("gemeente\u{ad}raad", "", "gemeenteraad"),
        ("l’école d'été", "", "ecole ete"),
        ("see www.gent.be/raad_2027", "", "gent 2027"),
        ("東京都の天気", "ja", "天気"),
        ("コンピューターゲーム", "ja", "ｹﾞｰﾑ"),
        ("l‘eau du café·bar", "fr", "eau bar"),
        ("CO₂\u{a0}per m²", "", "co2 per m2"),
        ("The lamps were running", "en-gb", "lamp run"),
        ("één huis", "nl-be", "huizen"),
        ("alle wegen", "nl", "weg"),
        ("Zij hebben gewerkt", "nl", "werken"),
        ("wij werken", "nl", "gewerkt"),
        ("les pommes mangées", "fr", "manger"),
        ("as informações", "pt", "informação"),
        ("as informações", "pt", "informacoes"),
        ("Die Häuser", "de--ltr", "haus"),
        ("новые книги", "ru", "книга"),
    ] {
        assert!(matches(text, tag, search), "{search} in {text}");
    }
    for (text, tag, search) in [
        ("parking", "", "park"),
        ("lamps", "", "lamp"),
        ("lamps", "tlh", "lamp"),
        ("carpark", "en", "park"),
        ("かき", "ja", "かぎ"),
        ("", "", "a"),
    ] {
        assert!(!matches(text, tag, search), "{search} in {text}");
    }
}

#[test]
fn operators_phrases_and_prefixes() {
    let text = "The new cycle path, and an e-mail on parking.";
    for (search, expected) in [
        ("path cycle", true),
        ("path AND road", false),
        ("road OR path", true),
        ("road AND lane OR path", true),
        ("road AND (lane OR path)", false),
        ("path NOT parking", false),
        ("path AND NOT road", true),
        ("path -parking", false),
        ("path - parking", true),
        ("NOT (road OR lane)", true),
        ("NOT NOT path", true),
        ("path or road", false),
        ("\"AND\"", true),
        ("\"new cycles\"", true),
        ("\"cycle new\"", false),
        ("\"new path\"", false),
        ("-\"new path\"", true),
        ("\"path and\"", true),
        ("“cycle path”", true),
        ("“path cycle”", false),
        ("e-mail", true),
        ("mail-e", false),
        ("parki*", true),
        ("parks*", false),
        ("\"ne* cyc*\"", true),
        ("ycle*", false),
    ] {
        assert_eq!(matches(text, "en", search), expected, "{search}");
    }
    assert!(matches("a a a b", "", "\"a a b\""));
    let longest = format!("\"{}\"", "a ".repeat(64));
    assert!(matches(&"a ".repeat(64), "", &longest) && !matches(&"a ".repeat(63), "", &longest));
}

#[test]
fn a_faulty_search_is_refused_with_its_cause() {
    for (search, cause) in [
        ("", "no word"),
        (" ?! ", "no word"),
        ("\"a b", "closing quote"),
        ("(a", "( without"),
        ("a)", ") without"),
        ("a OR", "missing"),
        ("AND a", "missing"),
        ("a ()", "missing"),
        ("*a", "* may only"),
        ("a*b", "* may only"),
        ("a *", "* may only"),
        (&"a ".repeat(257), "256 words"),
        (&"a-".repeat(65), "64 words"),
        (&"a".repeat(8193), "8192 bytes"),
        (&format!("{}a", "(".repeat(33)), "32 deep"),
        (&format!("{}a", "NOT ".repeat(33)), "32 deep"),
    ] {
        let refusal = Search::parse(search).err().unwrap();
        assert!(refusal.contains(cause), "{search:.20}: {refusal}");
    }
}

#[test]
fn no_text_makes_a_stemmer_or_the_parser_panic() {
    let scripts =
        ['a'..='z', 'ß'..='ž', 'α'..='ώ', 'а'..='ї', 'ա'..='և', 'א'..='ײ', 'ء'..='ی', 'अ'..='्', 'அ'..='்', ' '..='-'];
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let mixed = [(); 2].map(|()| scripts[random.usize(..scripts.len())].clone());
        let word: String = (0..random.usize(..12))
            .map(|_| (random.u8(..4) / 3, random.u64(..)))
            .map(|(script, seed)| Rng::with_seed(seed).char(mixed[usize::from(script)].clone()))
            .collect();
        for language in Language::all() {
            assert!(Word::new(&word, language).shares_stem_with(&Word::new(&word::fold(&word), language)), "{word}");
        }
        _ = Search::parse(&word);
    }
}

const WORDS: [&str; 12] = [
    "lamp",
    "Lamps",
    "lámp",
    "road",
    "roads",
    "werk",
    "gewerkt",
    "a",
    "mangées",
    "manger",
    "mangees",
    "extraordinarily",
];

fn random_search(random: &mut Rng, depth: usize) -> String {
    let word = WORDS[random.usize(..WORDS.len())];
    match random.usize(..if depth == 0 { 4 } else { 9 }) {
        0 | 1 => word.into(),
        2 => format!("{}*", word.chars().take(random.usize(1..15)).collect::<String>()),
        3 => format!("\"{word} {}\"", WORDS[random.usize(..WORDS.len())]),
        4 => format!("NOT {}", random_search(random, depth - 1)),
        kind => format!(
            "({} {} {})",
            random_search(random, depth - 1),
            ["AND", "OR"][kind % 2],
            random_search(random, depth - 1)
        ),
    }
}

#[test]
fn an_index_and_a_watchlist_agree_with_testing_each_pair() {
    let mut random = Rng::with_seed(2);
    let mut text = || {
        let words: Vec<_> = (0..random.usize(..6)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
        (words.join(" "), Language::of([None, Some("en"), Some("nl"), Some("fr")][random.usize(..4)]))
    };
    let texts: Vec<_> = (0..150).map(|_| text()).collect();
    let searches: Vec<_> = (0..300).map(|_| random_search(&mut random, 3)).collect();
    let free = |_| Ok::<_, Infallible>(());
    let mut indexer = Indexer::default();
    texts.iter().for_each(|(text, language)| indexer.add(text, *language, &mut { free }).unwrap());
    let (index, mut watchlist, mut hits) = (indexer.finish(), Watchlist::default(), 0);
    for (name, written) in searches.iter().enumerate() {
        let search = Search::parse(written).unwrap();
        let passes = |number: usize| search.matches(&texts[number].0, texts[number].1);
        let found: Vec<_> = index.hits(&search, &free).unwrap().collect();
        hits += found.len();
        assert_eq!(found, Vec::from_iter((0..texts.len()).filter(|&number| passes(number))), "{written}");
        let weights = Vec::from_iter((1..=search.wanted().len()).map(|place| 1.0 / place as f64));
        let scored = found.iter().map(|&number| (number, search.score(&texts[number].0, texts[number].1, &weights)));
        assert_eq!(index.scores(&search, &weights, &free).unwrap(), Vec::from_iter(scored), "{written}");
        assert!(index.estimate(&search) >= found.len());

        watchlist.insert(name as u64, search);
        if name % 3 == 2 {
            watchlist.remove(name as u64 - 1);
        }
        let ((text, language), mut matched) = (&texts[name % texts.len()], Vec::new());
        watchlist.find((text, *language), |_| true, |_| Ok(()), &mut matched).unwrap();
        let kept = (0..=name).filter(|&other| other % 3 != 1 || other == name);
        let expected = kept.filter(|&other| Search::parse(&searches[other]).unwrap().matches(text, *language));
        assert_eq!(matched, Vec::from_iter(expected.map(|other| other as u64)), "{text}");
    }
    assert!(hits > 5000, "{hits}");
}
