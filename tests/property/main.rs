//! Random subscriptions and updates, with every view compared after every commit with a plain evaluation.
//!
//! `TRIPLEWIRE_SEED` is the first seed and `TRIPLEWIRE_CASES` the number of cases. A failing case is shrunk and
//! printed. Saved under `regressions/`, it is replayed by every later run.
#![cfg(test)]

mod access;
mod algebra;
mod campaign;
mod case;
mod deviations;
mod federation;
mod generate;
mod judge;
mod predictions;
mod rows;
mod second_opinion;
mod shrink;
mod subscriber;
mod trial;

use std::fs;

use campaign::assert_share;
use case::Case;

const CASES: u64 = 100;

#[test]
fn subscribers_agree_with_the_judge() {
    let tally = campaign::run(CASES, trial::check);
    assert_share("answers with rows", tally.answers_with_rows, tally.answers, 40);
    assert_share("answers that were notified as changes", tally.notified_changes, tally.answers, 10);
    assert_share("changes notified for a reifier", tally.notified_from_triple_terms, tally.notified_changes, 1);
    assert_share("changes notified for a search", tally.notified_from_searches, tally.notified_changes, 1);
    assert_share("subscriptions judged to the end", tally.subscriptions - tally.too_large, tally.subscriptions, 90);
    assert_share("subscriptions sharing a plan at the end", tally.sharing_a_plan, tally.subscriptions, 10);
    assert_share("answers that hidden quads would change", tally.answers_hiding_quads, tally.answers, 4);
    assert_share(
        "subscriptions beside an equal one with other rights",
        tally.beside_other_rights,
        tally.subscriptions,
        10,
    );
    assert_share("restricted writes that were forbidden", tally.forbidden, tally.restricted_writes, 15);
    assert_share("restricted writes that changed the store", tally.restricted_changes, tally.restricted_writes, 15);
    assert_share("cases in which a stored term's id was reused", tally.cases_reusing_ids, tally.cases, 10);
    assert_share("cases with a fold", tally.cases_with_folds, tally.cases, 20);
}

#[test]
fn the_judge_agrees_with_oxigraph() {
    let tally = campaign::run(CASES, second_opinion::check);
    assert_share("answers compared with Oxigraph's", tally.compared, tally.answers, 15);
}

#[test]
fn a_pattern_has_the_same_rows_through_service() {
    let tally = campaign::run(CASES, federation::check);
    assert_share("patterns with rows", tally.with_rows, tally.compared, 30);
}

#[test]
fn predictions_agree_with_the_judge_through_new_versions_and_kills() {
    let tally = campaign::run(CASES / 2, predictions::check);
    assert_share("cases with a view that predicts", tally.cases, CASES as usize / 2, 50);
    assert_share("answers with rows", tally.answers_with_rows, tally.answers, 30);
    assert_share("answers that a new version changed", tally.changed_by_versions, tally.after_versions, 5);
    assert_share("cases with a kill", tally.cases_with_kills, tally.cases, 50);
}

#[test]
fn past_failures_stay_mended() {
    let mut tally = trial::Tally::default();
    let mut reports = String::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/property/regressions")).unwrap() {
        let path = entry.unwrap().path();
        if let Err(failure) = trial::check(&Case::parse(&fs::read_to_string(&path).unwrap()), &mut tally) {
            reports += &failure.at(path.display()).report();
        }
    }
    assert!(reports.is_empty(), "\n{reports}");
    assert!(tally.answers > 0 && tally.too_large == 0, "the judge must answer every saved case");
}
