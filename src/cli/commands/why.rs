//! `triplewire why`: one derivation of a triple.

use std::collections::BTreeMap;
use std::io::Write;

use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::connection::{Context, Settings};
use super::rows::write_json;
use super::screen::{Screen, escaped};
use super::stop::{Outcome, Stop};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The triple as SPARQL writes it, in one argument or in three
    #[arg(required = true, value_name = "TRIPLE")]
    triple: Vec<String>,
    /// The graph that has it, if not the default graph
    #[arg(long, short, value_name = "IRI")]
    graph: Option<String>,
    /// Print the broker's reply as it is
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Deserialize)]
struct Step {
    triple: [String; 3],
    stated: bool,
    graph: Option<String>,
    rules: Option<String>,
    rule: Option<String>,
    #[serde(default)]
    premises: Vec<usize>,
    #[serde(default)]
    bindings: BTreeMap<String, String>,
}

pub(super) fn run(Arguments { triple, graph, json, settings }: Arguments, screen: &mut Screen) -> Outcome {
    let (context, triple) = (Context::new(settings)?, triple.join(" "));
    let mut parameters = vec![("triple", context.namespaces.prologue(&triple).map_err(Stop::usage)? + &triple)];
    parameters
        .extend(graph.map(|name| context.graph(&name)).transpose()?.map(|graph| ("graph", graph.text().to_string())));
    let connection = context.connect(None)?;
    let reply: Value = connection.json(connection.client.request(Method::GET, &["why"]).query(&parameters))?;
    if json {
        return Ok(write_json(screen, &reply)?);
    }
    let steps = Vec::<Step>::deserialize(&reply["steps"]).unwrap_or_default();
    if steps.is_empty() {
        writeln!(screen, "It is neither stated nor inferred.")?;
    }
    for (number, step) in (1..).zip(&steps) {
        writeln!(screen, "{number}. {}\n   {}", escaped(&step.triple.join(" ")), escaped(&reason(step)))?;
    }
    Ok(())
}

fn reason(step: &Step) -> String {
    let (Some(rules), Some(rule)) = (&step.rules, &step.rule) else {
        return match (&step.graph, step.stated) {
            (Some(graph), _) => format!("stated in {graph}"),
            (None, true) => "stated".into(),
            (None, false) => "inferred from graphs that this client may not read".into(),
        };
    };
    let premises = step.premises.iter().map(|place| (place + 1).to_string()).collect::<Vec<_>>().join(", ");
    let bindings =
        step.bindings.iter().map(|(name, value)| format!("?{name} = {value}")).collect::<Vec<_>>().join(", ");
    let parts = [(", from ", premises), (", with ", bindings)].into_iter().filter(|(_, list)| !list.is_empty());
    parts.fold(format!("by {rule} of \"{rules}\""), |text, (lead, list)| text + lead + &list)
}
