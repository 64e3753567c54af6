//! Imports run down the layout of `docs/architecture.md`. A cycle has a step that does not, so there are none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the top down. Parts in one layer may not import each other. A `*` stands for the files directly in a folder.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["app"],
    &["http", "sepa", "ldes", "rdfc", "jsap", "console", "sources", "push", "training"],
    &["formats"],
    &["auth"],
    &["broker/api"],
    &["broker/mod.rs"],
    &["broker/replication"],
    &["broker/leader"],
    &["broker/definitions"],
    &["broker/subscriptions"],
    &["broker/commit"],
    &["broker/views"],
    &["broker/feeds"],
    &["broker/timing"],
    &["broker/*"],
    &["remote"],
    &["rules"],
    &["shapes"],
    &["models"],
    &["engine"],
    &["journal"],
    &["store", "client"],
    &["sparql"],
    &["budget.rs", "words"],
    &["rdf"],
    &["*"],
];

/// The text of each file, by its path below `src`.
type Sources = BTreeMap<String, String>;

/// A path from the crate's root that a module mentions, and the name that it has there if it is imported.
struct Mention {
    module: Vec<String>,
    path: Vec<String>,
    name: Option<String>,
}

/// Words and punctuation, without comments, strings and characters.
fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let skipped =
            r###"//[^\n]*|/\*.*?\*/|b?r##".*?"##|b?r#".*?"#|b?r"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'"###;
        Regex::new(&format!(r"(?s){skipped}|(\w+|::|\S)")).unwrap()
    });
    TOKEN.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

/// Reads one path or group from the front of `rest`. Gives each whole path in it, and the name that it would import.
fn read_tree<'a>(rest: &mut &[&'a str], mut path: Vec<&'a str>, found: &mut Vec<(Vec<&'a str>, &'a str)>) {
    while let [word, "::", tail @ ..] = *rest {
        path.push(word);
        *rest = tail;
    }
    match rest.split_off_first().copied().unwrap() {
        "{" => {
            while rest[0] != "}" {
                read_tree(rest, path.clone(), found);
                *rest = rest.strip_prefix(&[","]).unwrap_or(rest);
            }
            *rest = &rest[1..];
        }
        last => {
            path.extend(Some(last).filter(|last| *last != "self"));
            let mut name = path[path.len() - 1];
            if let ["as", other, tail @ ..] = *rest {
                (name, *rest) = (other, tail);
            }
            found.push((path, name));
        }
    }
}

fn module_of(file: &str) -> Vec<String> {
    file.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib"].contains(name)).map(Into::into).collect()
}

fn mentions(file: &str, text: &str) -> Vec<Mention> {
    let (tokens, mut module, mut mentions) = (tokens(text), module_of(file), Vec::new());
    // For each open brace, whether it began a module.
    let mut braces = Vec::new();
    let mut rest = &tokens[..];
    while let [first, tail @ ..] = rest {
        match rest {
            ["mod", name, "{", tail @ ..] => {
                module.push((*name).into());
                braces.push(true);
                rest = tail;
            }
            ["use", _, "::", ..] | ["crate" | "super" | "self", "::", ..] => {
                let (is_import, mut found) = (*first == "use", Vec::new());
                rest = if is_import { tail } else { rest };
                read_tree(&mut rest, Vec::new(), &mut found);
                for (words, name) in found {
                    let mut path = module.clone();
                    for word in words {
                        match word {
                            "crate" => path.clear(),
                            "super" => _ = path.pop(),
                            "self" => {}
                            word => path.push(word.into()),
                        }
                    }
                    mentions.push(Mention { module: module.clone(), path, name: is_import.then(|| name.into()) });
                }
            }
            _ => {
                match *first {
                    "{" => braces.push(false),
                    "}" if braces.pop().unwrap() => _ = module.pop(),
                    _ => {}
                }
                rest = tail;
            }
        }
    }
    mentions
}

fn part_of(path: &[String], sources: &Sources) -> String {
    let is_folder = |folder: &str| sources.keys().any(|file| file.starts_with(&format!("{folder}/")));
    match path {
        [top, inner, ..] if top == "broker" && is_folder(&format!("broker/{inner}")) => format!("broker/{inner}"),
        [top, inner, ..] if top == "broker" && sources.contains_key(&format!("broker/{inner}.rs")) => "broker/*".into(),
        [top, ..] if top == "broker" => "broker/mod.rs".into(),
        [top, ..] if is_folder(top) => top.clone(),
        [top, ..] if top == "budget" => "budget.rs".into(),
        _ => "*".into(),
    }
}

/// Each file that mentions a part which is not below its own, with that part.
fn faults(sources: &Sources) -> BTreeSet<String> {
    // A name that a file passes on counts where it is defined.
    let passed_on = |file: &str| -> Vec<(Vec<String>, Vec<String>)> {
        let imports = sources.get(file).into_iter().flat_map(|text| mentions(file, text));
        imports.filter_map(|it| Some(([it.module, vec![it.name?]].concat(), it.path))).collect()
    };
    let (by_root, by_broker) = (passed_on("lib.rs"), passed_on("broker/mod.rs"));
    let layer = |part: &str| {
        LAYERS.iter().position(|layer| layer.contains(&part)).unwrap_or_else(|| panic!("{part} is not in the layout"))
    };
    let mut faults = BTreeSet::new();
    for (file, text) in sources.iter().filter(|(file, _)| *file != "lib.rs") {
        let own = part_of(&module_of(file), sources);
        let own_layer = layer(&own);
        let names = by_root.iter().chain(by_broker.iter().filter(|_| own.starts_with("broker/")));
        for Mention { path, .. } in mentions(file, text) {
            let defined = names.clone().find(|(name, _)| path.starts_with(name)).map_or(&path, |(_, defined)| defined);
            let part = part_of(defined, sources);
            if part != own && layer(&part) <= own_layer {
                faults.insert(format!("{file} imports {part}"));
            }
        }
    }
    faults
}

fn read_sources(root: &Path, folder: &Path, sources: &mut Sources) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read_sources(root, &path, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
            sources.insert(name, std::fs::read_to_string(path).unwrap());
        }
    }
}

#[test]
fn imports_run_down_the_layout() {
    let (root, mut sources) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Sources::new());
    read_sources(&root, &root, &mut sources);
    for part in LAYERS.concat() {
        let is_there = sources.keys().any(|file| part_of(&module_of(file), &sources) == part);
        assert!(is_there, "{part} is in the layout, but not in src");
    }
    let faults = Vec::from_iter(faults(&sources));
    assert!(faults.is_empty(), "these imports do not run down the layout:\n{}", faults.join("\n"));
}

/// The faults of a small crate that has this one file more.
fn faults_of(file: &str, text: &str) -> Vec<String> {
    let empty = "app/mod http/mod sepa/mod engine/mod store/mod broker/caller broker/commit/mod broker/views/mod error";
    let mut sources: Sources = empty.split(' ').map(|name| (format!("{name}.rs"), String::new())).collect();
    let root = "pub use self::engine::Zone; pub use error::Error; pub mod http { pub use crate::app::Server; }";
    let broker = "pub use self::caller::Caller; use self::commit::{Job as Task}; pub struct Broker;";
    sources.extend([("lib.rs", root), ("broker/mod.rs", broker), (file, text)].map(|(a, b)| (a.into(), b.into())));
    faults(&sources).iter().map(|fault| fault.replace(&format!("{file} imports "), "")).collect()
}

#[test]
fn every_spelling_of_a_wrong_import_is_found() {
    for (file, text, part) in [
        ("store/a.rs", "use crate::engine::Plan;", "engine"),
        ("store/a.rs", "use crate::{Error, store::{self, b}, engine::{plan::{Plan as P}},};", "engine"),
        ("store/a.rs", "fn f() { let _ = ('\"', crate::engine::plan::<u8>(), '\"'); }", "engine"),
        ("store/a.rs", "fn f<'a>(_: &'a super::super::engine::Plan<'a>) {}", "engine"),
        ("store/mod.rs", "mod tests { fn f() {} } pub(crate) use super::engine::*;", "engine"),
        ("store/a.rs", "use crate::Zone;", "engine"),
        ("memory.rs", "use crate::store;", "store"),
        ("sepa/a.rs", "use crate::http::Call;", "http"),
        ("http/a.rs", "use crate::sepa::Session;", "sepa"),
        ("http/a.rs", "use super::Server;", "app"),
        ("engine/a.rs", "use crate::broker::Caller;", "broker/mod.rs"),
        ("broker/views/a.rs", "use super::super::commit::Job;", "broker/commit"),
        ("broker/views/mod.rs", "use super::{Caller, Task};", "broker/commit"),
        ("broker/commit/a.rs", "use crate::broker::Broker;", "broker/mod.rs"),
        ("broker/config.rs", "use super::views::Views;", "broker/views"),
    ] {
        assert_eq!(faults_of(file, text), [part], "{file}: {text}");
    }
}

#[test]
fn right_imports_comments_and_strings_pass() {
    for (file, text) in [
        ("app/a.rs", "use crate::{http, sepa::Session, broker::Broker, Error};"),
        ("store/mod.rs", "mod tests { use super::engine; }"),
        ("store/a.rs", "// crate::engine\nconst A: [&str; 2] = [\"\\\"crate::engine\", r#\"\"crate::engine\"#];"),
        ("broker/commit/a.rs", "use crate::broker::{Caller, views::Views}; use super::Job;"),
        ("memory.rs", "use crate::error::Error;"),
    ] {
        assert_eq!(faults_of(file, text), [""; 0], "{file}: {text}");
    }
}
