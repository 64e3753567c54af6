//! Damaged requests end in algebra or in an error that gives a place.

use super::*;
use crate::sparql::lexer::Lexer;

const SEEDS: &[&str] = &[
    "BASE <http://a/> PREFIX p: <b#> SELECT DISTINCT ?s (COUNT(*) AS ?n) (?n * -2 AS ?m) FROM <g> { ?s a p:C ; p:q+/^p:r [ :p (1 2.0 +3e0) ], _:b OPTIONAL { ?s !(:p|a) 'é'@en FILTER(!BOUND(?s)) } } GROUP BY ?s (?a AS ?b) HAVING(SUM(?o) > 1) ORDER BY DESC(?n) LIMIT 5",
    "CONSTRUCT { ?s :p _:a } WHERE { { ?s ?p \"\"\"a\\uD83D\\uDE00\"\"\"^^:t } UNION { GRAPH ?g { BIND(CONCAT (?a, TRUE) AS ?c) } } MINUS { VALUES (?a ?b) { (1 UNDEF) } } } # end",
    "DESCRIBE ?s :a.b.c { SERVICE SILENT graph:s { SELECT * { ?s ?p ?\\u006F } } } VALUES ?s { :a }",
    "WITH :g INSERT DATA { :a :b _:c, [ :d () ] GRAPH :h { :a :b false } } ; PREFIX q: <q:> DELETE { ?s ?p ?o } INSERT { ?s q:p [] } USING NAMED :g WHERE { _:a ?p ?o } ; MOVE DEFAULT TO graph:a ;",
];

const INSERTS: &[&str] = &[
    "(", ")", "{", "}", "[", "]", "!", "!!", "<", ">", "'", "\\", "\\u0022", "#", "\r", ";", ",", ".", "-", "+", "é",
    "\u{FEFF}", "\0", "😀",
];

fn damage(text: &mut String, tokens: &[&str], random: &mut fastrand::Rng) {
    let found: Vec<_> = Lexer::new(text).collect();
    let Some(token) = random.choice(found) else { return };
    let inside = text.floor_char_boundary(random.usize(token.range()));
    let other = format!(" {} ", random.choice(tokens).unwrap());
    match random.u8(..5) {
        0 => text.replace_range(token.range(), ""),
        1 => text.replace_range(token.range(), &other),
        2 => text.insert_str(token.end, other.trim()),
        3 => text.insert_str(token.start, &other),
        _ => text.insert_str(inside, random.choice(INSERTS).unwrap()),
    }
}

#[test]
fn no_damage_panics_or_hangs() {
    on_small_stack(|| {
        let sources = SEEDS.iter().chain(EXPRESSION_SHAPES);
        let tokens: Vec<_> = sources.flat_map(|text| Lexer::new(text).map(|token| token.text(text))).collect();
        let mut random = fastrand::Rng::with_seed(7);
        let (rounds, mut accepted) = (10_000, 0);
        for _ in 0..rounds {
            let mut text = random.choice(SEEDS).unwrap().to_string();
            if random.bool() {
                text = "ASK { FILTER(@) }".to_owned();
                for _ in 0..random.usize(1..30) {
                    text = text.replace('@', random.choice(EXPRESSION_SHAPES).unwrap());
                }
                text = text.replace('@', "?x");
            }
            for _ in 0..random.usize(1..4) {
                damage(&mut text, &tokens, &mut random);
            }
            for printed in [query(&text).map(|tree| format!("{tree:?}")), update(&text).map(|tree| format!("{tree:?}"))]
            {
                match printed {
                    Ok(tree) => {
                        assert!(!tree.contains(stand_in::StandIn::Not.iri()[2..30].trim()), "{text}");
                        accepted += 1;
                    }
                    Err(error) => assert!(error.to_string().starts_with("line "), "{text}\n{error}"),
                }
            }
        }
        assert!((rounds / 100..rounds / 2).contains(&accepted), "{accepted} were accepted");
    });
}
