//! Keyword alerts: each update gives a document a new text, and the alerts that it does not match must cost nothing.

use fastrand::Rng;

use crate::city::{self, NAMESPACE};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::{Result, state_check};

const DOCUMENTS: usize = 1_000;
const VOCABULARY: usize = 50_000;
const WORDS_A_TEXT: usize = 20;
/// Words of a lower rank than this are too common to be the subject of an alert.
const COMMON: usize = 1_000;

/// The word of a rank. It has three syllables or more, and none is the start of another.
fn word(rank: usize) -> String {
    let (consonants, vowels) = (b"bcdfghjklmnprstvwz", b"aeiou");
    let syllable = |place: u32| {
        let number = rank / 90_usize.pow(place) % 90;
        [char::from(consonants[number % 18]), char::from(vowels[number / 18])]
    };
    (0..3).flat_map(syllable).chain(['k']).collect()
}

/// A word, a prefix, two words of which one is common, a phrase, or a choice.
fn search(alert: usize) -> String {
    let [own, other, common] = [COMMON + alert * 4, COMMON + alert * 4 + 1, alert % 20].map(word);
    match alert % 5 {
        0 => own,
        1 => format!("{}*", &own[..6]),
        2 => format!("{common} AND {own}"),
        3 => format!("\"{own} {common}\""),
        _ => format!("({own} OR {other}) NOT {common}"),
    }
}

/// The frequencies of its words follow Zipf's law.
fn text(random: &mut Rng, alerts: usize, is_wanted: impl Fn(usize) -> bool) -> String {
    let ranks = std::iter::repeat_with(|| (VOCABULARY as f64).powf(random.f64()) as usize);
    let is_free = |&rank: &usize| !(COMMON..COMMON + alerts * 4).contains(&rank) || rank % 4 > 1 || is_wanted(rank);
    ranks.filter(is_free).take(WORDS_A_TEXT).map(word).collect::<Vec<_>>().join(" ")
}

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    let (alerts, first) = (options.scaled(10_000), search(0));
    let rate = async |report: &Report, count: usize, label: &str, texts: &[String]| -> Result<f64> {
        let server = Server::broker(options, Storage::Memory)?;
        server.load(&city::turtle(DOCUMENTS, |number| format!(":document{number} :text 'Nothing yet'@en ."))).await?;
        let matches = |alert| format!("<https://w3id.org/triplewire#matches>(?t, '{}')", search(alert));
        let queries = Vec::from_iter(
            (0..count).map(|it| city::prefixed(&format!("SELECT ?d {{ ?d :text ?t FILTER {} }}", matches(it)))),
        );
        let mut sent = 0;
        let rewrite = |out: &mut Vec<u8>| {
            // A document has the first alert's word every other time.
            let (document, mark) =
                (sent % DOCUMENTS, if (sent / DOCUMENTS).is_multiple_of(2) { first.as_str() } else { "" });
            let (subject, text) = (format!(":document{document} :text"), &texts[sent % texts.len()]);
            sent += 1;
            out.extend(format!("PREFIX : <{NAMESPACE}> DELETE {{ {subject} ?old }} INSERT {{ {subject} '{text} {mark}'@en }} WHERE {{ {subject} ?old }}").bytes());
            Ok(())
        };
        let run = state_check::measure(options, &server, options.writers, &queries, None, rewrite).await?;
        let notified = run.notifications as f64 / run.updates as f64;
        Ok(report.rate(&format!("{count} alerts, {label}, {notified:.1} notified an update"), &run))
    };
    let mut random = Rng::with_seed(1);
    let mut texts =
        |is_wanted: fn(usize) -> bool| Vec::from_iter((0..50_001).map(|_| text(&mut random, alerts, is_wanted)));
    let (apart, any) = (texts(|_| false), texts(|_| true));
    let one = rate(report, 1, "texts without the others' words", &apart).await?;
    let all = rate(report, alerts, "the same texts", &apart).await?;
    report.judge("all alerts / one", all / one, Target::AtLeast(0.5));
    let busy = rate(report, alerts, "texts with any words", &any).await?;
    report.value("with the others' notifications too / one", busy / one, "");
    Ok(())
}
