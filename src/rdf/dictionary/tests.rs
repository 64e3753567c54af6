use super::*;
use crate::rdf::Term;

#[test]
fn a_page_keeps_its_terms_through_removals_and_packing() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut page, mut model) = (Page::default(), vec![None; PAGE]);
    for _ in 0..20_000 {
        let place = random.usize(..PAGE);
        if let Some((annotation, text)) = model[place].take() {
            let (annotation, text): (&str, String) = (annotation, text);
            assert!(page.has(place, Key { sort: 1, annotation, text: &text }));
            assert!(!page.has(place, Key { sort: 2, annotation, text: &text }));
            assert_eq!((page.text(place).annotation(), &*page.text(place)), (annotation, &*text));
            page.remove(place);
        } else {
            let tail: String = (0..random.usize(..70)).map(|_| random.choice(['é', 'è', 'a', '/']).unwrap()).collect();
            let text = format!("{}{tail}", random.choice(["", "http://example.org/", "urn:x:"]).unwrap());
            let annotation = random.choice(["", "en", "http://example.org/type"]).unwrap();
            page.insert(place, Key { sort: 1, annotation, text: &text });
            model[place] = Some((annotation, text));
        }
    }
}

#[test]
fn entries_are_freed_and_used_again_while_threads_race_for_the_same_terms() {
    let kept = Term::iri("urn:dictionary:kept");
    let race = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut entries = foldhash::HashSet::default();
        for round in 0..50_000 {
            let text = format!("urn:dictionary:{}:{}", round / 4, random.u8(..2));
            let (first, second) = (Term::iri(&text), Term::iri(&text));
            assert!(first == second && first != kept && first.text() == text);
            entries.insert(first.id());
        }
        entries.len()
    };
    let used =
        std::thread::scope(|scope| [1, 2, 3].map(|seed| scope.spawn(move || race(seed))).map(|it| it.join().unwrap()));
    // Each thread meets over 20,000 terms. Other tests take entries meanwhile.
    assert!(used.iter().all(|&entries| entries < 15_000), "{used:?}");
    assert_eq!(kept.text(), "urn:dictionary:kept");
}

#[test]
fn threads_that_intern_in_bulk_agree_on_each_term() {
    let intern_all = || {
        let interning = BulkInterning::default();
        let terms: Vec<_> = (0..5000).map(|number| Term::iri(&format!("urn:dictionary:bulk:{number}"))).collect();
        drop(interning);
        assert!(unused::TAKEN.with_borrow(Option::is_none));
        terms
    };
    let [first, second] =
        std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(intern_all)).map(|it| it.join().unwrap()));
    assert!(first == second);
    assert!(first.iter().enumerate().all(|(number, term)| term.text() == format!("urn:dictionary:bulk:{number}")));
}

#[test]
fn a_triple_term_holds_its_components_until_its_last_holder_goes() {
    let iri = |name: &str| Term::iri(&format!("urn:dictionary:triple:{name}"));
    let nested = |number: u8| {
        let inner = Term::triple([iri("s"), iri("p"), iri(&number.to_string())]);
        Term::triple([iri("s"), iri("p"), inner])
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for number in (0..4).cycle().take(10_000) {
                    let (first, second) = (nested(number), nested(number));
                    assert!(first == second && first.text().ends_with(&format!(":{number}> )>> )>>")));
                }
            });
        }
    });
    let subject = iri("s");
    let holders = || holders(crate::rdf::id::entry(subject.id()).unwrap()).load(Relaxed);
    let kept = nested(0);
    assert_eq!(holders(), 3);
    drop(kept);
    assert_eq!(holders(), 1);
}
