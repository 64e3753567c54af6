//! `triplewire validate`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use oxigraph::io::{RdfFormat, RdfSerializer};

use super::screen::{Screen, escaped};
use super::stop::{Outcome, Stop};
use crate::budget::{Budget, Work};
use crate::cli::rdf_file;
use crate::engine::scalar::Zone;
use crate::limits::Limits;
use crate::rdf::{Quad, Term};
use crate::remote::Outbound;
use crate::shapes::{Settings, Shapes, Violation, declared_prefixes};
use crate::store::GraphSet;
use crate::{Error, Result};

pub(super) const HELP: &str = "Exit codes: 0 no violation, though perhaps warnings; 1 violations; 2 wrong arguments, or files that cannot be used.";

/// Prefixes are looked for in this much of a file of data.
const HEAD: u64 = 64 << 10;
/// The same where the shapes are among the data.
const LONG_HEAD: u64 = 4 << 20;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// RDF files, which together are the data
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A file of SHACL shapes (repeatable). Without one, the shapes are among the data
    #[arg(long, short, value_name = "FILE")]
    shapes: Vec<PathBuf>,
    /// Print the sh:ValidationReport in this syntax, such as ttl or jsonld
    #[arg(long, short, value_parser = rdf_file::format_named)]
    format: Option<RdfFormat>,
    /// The zone of timestamps without one, in queries
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    timezone: Zone,
    /// A local copy of a JSON-LD context (repeatable)
    #[arg(long, value_name = "URL=FILE", value_parser = rdf_file::context_copy)]
    jsonld_context: Vec<(url::Url, PathBuf)>,
}

pub(super) fn run(arguments: Arguments, screen: &mut Screen) -> Outcome {
    let limits = Limits::default();
    let budget = Budget::new(Work::Query, Duration::MAX, limits.memory);
    let (shapes, results) = validate(&arguments, limits, &budget).map_err(Stop::usage)?;
    let violations = results.iter().filter(|result| shapes.is_severe(result)).count();
    // The verdict stands even if nobody reads the reasons.
    let printed = match arguments.format {
        Some(format) => write_report(&shapes, &results, format, &budget, screen),
        None => write_text(&shapes, &results, screen),
    };
    match violations {
        0 => printed,
        1 => Err(Stop::failed("the data has 1 violation")),
        _ => Err(Stop::failed(format_args!("the data has {violations} violations"))),
    }
}

fn validate(arguments: &Arguments, limits: Limits, budget: &Budget) -> Result<(Shapes, Vec<Violation>)> {
    let Arguments { files, shapes, timezone, jsonld_context, .. } = arguments;
    let contexts = Outbound::new(&[])?.with_contexts(jsonld_context)?.context_loader();
    let (own, data) = (rdf_file::read_all(shapes, &contexts)?, rdf_file::read_all(files, &contexts)?);
    let length = if shapes.is_empty() { LONG_HEAD } else { HEAD };
    let heads: Vec<_> =
        files.iter().map(|it| head(it, length)).chain(shapes.iter().map(|it| head(it, u64::MAX))).collect();
    let base = shapes.iter().chain(files).find_map(|file| rdf_file::base(file)).unwrap_or_default();
    let settings = Settings::new(
        &GraphSet::new([Term::default_graph().clone()], []),
        limits,
        *timezone,
        declared_prefixes(heads.iter().map(String::as_str), &base),
    );
    let shapes = Shapes::read(if shapes.is_empty() { &data } else { &own }, &[], settings, budget)?;
    shapes.warnings.iter().for_each(|warning| super::say(format_args!("in the shapes: {warning}")));
    if shapes.targeted() == 0 {
        let advice = if arguments.shapes.is_empty() { "; name the shapes with --shapes" } else { "" };
        return Err(Error::Invalid(format!("no shape has a target, so nothing would be checked{advice}")));
    }
    // The process ends next, and freeing each term would only hold that up.
    let results = shapes.validate_alone(data.leak(), budget)?;
    Ok((shapes, results))
}

fn head(path: &Path, length: u64) -> String {
    let mut bytes = Vec::new();
    // A pipe has been read already.
    if path.is_file() {
        _ = std::fs::File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into()
}

/// A line for each result, the violations first, and a summary.
fn write_text(shapes: &Shapes, results: &[Violation], screen: &mut Screen) -> Outcome {
    let line = |result| {
        let severity = shapes.show(shapes.severity(result));
        let severity = severity.strip_prefix("sh:").map_or_else(|| severity.clone(), str::to_lowercase);
        (!shapes.is_severe(result), std::cmp::Reverse(severity), shapes.sentence(result))
    };
    let lines: Vec<_> = results.iter().map(line).sorted().collect();
    for (_, severity, sentence) in &lines {
        writeln!(screen, "{}: {}", escaped(&severity.0), escaped(sentence))?;
    }
    let counts = lines.iter().map(|(_, severity, _)| &severity.0).dedup_with_count();
    let counts =
        counts.map(|(count, severity)| format!("{count} {}{}", escaped(severity), if count > 1 { "s" } else { "" }));
    let summary = if lines.is_empty() { "the data conforms".into() } else { counts.format(", ").to_string() };
    Ok(writeln!(screen, "{summary}")?)
}

fn write_report(
    shapes: &Shapes,
    results: &[Violation],
    format: RdfFormat,
    budget: &Budget,
    screen: &mut Screen,
) -> Outcome {
    let serializer = RdfSerializer::from_format(format).with_prefix("sh", "http://www.w3.org/ns/shacl#");
    let mut writer = serializer.map_err(Stop::failed)?.for_writer(screen);
    for [subject, predicate, object] in shapes.report(&Term::blank("report"), results, budget).map_err(Error::from)? {
        let spellings = [&subject, &predicate, &object, Term::default_graph()].map(Term::spelling);
        Quad::to_oxigraph(&spellings).map_or(Ok(()), |quad| writer.serialize_quad(quad))?;
    }
    Ok(writer.finish().map(drop)?)
}
