//! The judged figures, kept in a file so that several runs can feed one plot.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use quick_xml::escape::escape;
use serde::{Deserialize, Serialize};

use crate::report::{Target, rounded};
use crate::{Result, ensure};

const WIDTH: usize = 960;
const ROW: usize = 16;
const TOP: usize = 62;
/// Where the bars start, at an eighth of the target, and the pixels for each doubling.
const LEFT: f64 = 370.0;
const DOUBLING: f64 = 62.0;
const DOUBLINGS: std::ops::RangeInclusive<i32> = -3..=4;

#[derive(Serialize, Deserialize)]
pub struct Ratio {
    pub scenario: String,
    pub label: String,
    pub value: f64,
    pub target: Target,
}

/// A file that is absent holds none.
pub fn read(file: &Path) -> Result<Vec<Ratio>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    Ok(serde_json::from_slice(&fs::read(file)?).map_err(|error| format!("{}: {error}", file.display()))?)
}

/// Adds the ratio to the file, in place of an earlier one of the same name.
pub fn keep(file: &Path, ratio: Ratio) -> Result {
    let mut ratios = read(file)?;
    match ratios.iter_mut().find(|old| old.scenario == ratio.scenario && old.label == ratio.label) {
        Some(old) => *old = ratio,
        None => ratios.push(ratio),
    }
    Ok(fs::write(file, serde_json::to_vec_pretty(&ratios)?)?)
}

/// An SVG bar chart of each ratio of these scenarios, as a multiple of its target, on a logarithmic scale.
pub fn plot(ratios: &[Ratio], scenarios: &[&str]) -> Result<String> {
    let place = |margin: f64| {
        let (first, last) = (f64::from(*DOUBLINGS.start()), f64::from(*DOUBLINGS.end()));
        LEFT + (margin.log2().clamp(first + 0.05, last) - first) * DOUBLING
    };
    let (mut rows, mut y) = (String::new(), TOP);
    for &scenario in scenarios {
        for (index, ratio) in ratios.iter().filter(|ratio| ratio.scenario == scenario).enumerate() {
            if index == 0 {
                y += ROW + 4;
                writeln!(rows, r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#, escape(scenario))?;
            }
            y += ROW;
            let Ratio { label, value, target, .. } = ratio;
            let colour = if target.is_met_by(*value) { "#3b7fb6" } else { "#e08a2e" };
            let (length, column) = (place(target.margin(*value)) - LEFT, place(f64::INFINITY) + 10.0);
            writeln!(
                rows,
                r#"<text x="24" y="{y}">{}</text><rect x="{LEFT}" y="{}" width="{length:.1}" height="11" fill="{colour}"/><text x="{column}" y="{y}">{} ({target})</text>"#,
                escape(label),
                y - 10,
                rounded(*value),
            )?;
        }
    }
    ensure!(y > TOP, "no ratio of these scenarios has been kept; run them first, with the same --scale or --ratios");
    let height = y + ROW;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="24" font-size="15" font-weight="bold">Each figure as a multiple of its target: longer is better, and orange is a miss</text>
{rows}"##
    );
    for doubling in DOUBLINGS {
        let x = LEFT + f64::from(doubling - DOUBLINGS.start()) * DOUBLING;
        let (name, opacity) = match doubling {
            0 => ("target".into(), 1.0),
            ..0 => (format!("1/{}", 1 << -doubling), 0.12),
            _ => (format!("{}×", 1 << doubling), 0.12),
        };
        writeln!(
            svg,
            r#"<text x="{x}" y="{}" text-anchor="middle">{name}</text><path d="M{x} {TOP}V{}" stroke="black" opacity="{opacity}"/>"#,
            TOP - 6,
            y + 6,
        )?;
    }
    Ok(svg + "</svg>\n")
}
