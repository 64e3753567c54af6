//! A marketplace: products, offers, people, and reviews in named graphs. Popularity is skewed, and the literals are
//! of many kinds, each spelled as Oxigraph would spell it. Every kind of thing grows in number with the products.

use std::fmt::{Display, Write};

use fastrand::Rng;
use oxigraph::io::RdfFormat;

use crate::Result;
use crate::options::Options;

const NAMESPACE: &str = "http://example.org/market/";
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
/// Each product comes with two offers, two reviews and a person: 40 quads on average.
const PRODUCTS_IN_A_MILLION: usize = 25_000;
const REVIEW_SITES: usize = 20;

const WORDS: [&str; 32] = [
    "amber", "basket", "carbon", "durable", "elegant", "folding", "garden", "handle", "indoor", "jacket", "kettle",
    "lantern", "modular", "narrow", "outdoor", "portable", "quiet", "rugged", "steel", "travel", "useful", "velvet",
    "wireless", "yellow", "zinc", "café", "größer", "naïve", "with", "and", "for", "very",
];

#[derive(Clone, Copy)]
pub struct Market {
    products: usize,
}

/// The data as documents of about a million quads each, since ten million are past the broker's limit on a body.
pub struct Documents {
    pub format: RdfFormat,
    pub parts: Vec<String>,
    pub quads: usize,
}

impl Market {
    /// About a million quads at scale 1, times `factor`.
    pub fn new(options: &Options, factor: f64) -> Self {
        Self { products: options.scaled((PRODUCTS_IN_A_MILLION as f64 * factor) as usize).max(20) }
    }

    /// How many there are of `:product0`, `:product1` and so on, or of another kind.
    pub fn count(self, kind: &str) -> usize {
        match kind {
            "offer" | "review" => self.products * 2,
            "tag" => self.products / 10 + 4,
            "maker" => self.products / 25 + 1,
            "category" => self.products / 50 + 2,
            "vendor" | "city" => self.products / 100 + 1,
            _ => self.products,
        }
    }

    /// Declares the prefix, and makes each `:kind%` a random one of that kind.
    pub fn fill(self, template: &str, random: &mut Rng) -> String {
        let mut text = format!("PREFIX : <{NAMESPACE}>\n");
        for piece in template.split_inclusive('%') {
            text += piece.trim_end_matches('%');
            if let Some((_, kind)) = piece.strip_suffix('%').and_then(|piece| piece.rsplit_once(':')) {
                text += &random.usize(..self.count(kind)).to_string();
            }
        }
        text
    }

    /// N-Quads, or Turtle, which has everything in one graph.
    pub fn documents(self, format: RdfFormat) -> Result<Documents> {
        let mut out = Documents { format, parts: Vec::new(), quads: 0 };
        let mut random = Rng::with_seed(1);
        for number in 0..self.products {
            if number % PRODUCTS_IN_A_MILLION == 0 {
                let is_turtle = format == RdfFormat::Turtle;
                let head = is_turtle.then(|| format!("@prefix : <{NAMESPACE}> .\n@prefix xsd: <{XSD}> .\n"));
                out.parts.push(head.unwrap_or_default());
            }
            self.product(&mut out, number, &mut random)?;
            self.person(&mut out, number, &mut random)?;
            for number in [number * 2, number * 2 + 1] {
                self.offer(&mut out, number, &mut random)?;
                self.review(&mut out, number, &mut random)?;
            }
            if number < self.count("vendor") {
                let facts = [("name", words(2, "", &mut random)), ("city", self.any("city", &mut random))];
                out.describe(None, "Vendor", number, facts)?;
            }
            if (1..self.count("category")).contains(&number) {
                out.describe(None, "Category", number, [("broader", format!(":category{}", (number - 1) / 5))])?;
            }
        }
        Ok(out)
    }

    fn product(self, out: &mut Documents, number: usize, random: &mut Rng) -> Result {
        let mut facts = vec![
            ("label", words(3, "@en", random)),
            ("description", words(random.usize(8..40), "@en", random)),
            ("category", self.popular("category", random)),
            ("maker", self.any("maker", random)),
            ("weight", decimal(30, random)),
            ("released", typed(date(2000..2025, random), "date")),
        ];
        facts.extend(number.is_multiple_of(2).then(|| ("label", words(3, "@de", random))));
        facts.extend(self.several("tag", 1 + number % 4, random).map(|tag| ("tag", tag)));
        out.describe(None, "Product", number, facts)
    }

    fn person(self, out: &mut Documents, number: usize, random: &mut Rng) -> Result {
        let mut facts = vec![
            ("name", words(2, "", random)),
            ("city", self.popular("city", random)),
            ("born", typed(date(1940..2006, random), "date")),
        ];
        facts.extend(self.several("person", number % 5, random).map(|person| ("knows", person)));
        out.describe(None, "Person", number, facts)
    }

    /// `:demand` is what writers overwrite. It starts below 1.
    fn offer(self, out: &mut Documents, number: usize, random: &mut Rng) -> Result {
        let facts = [
            ("product", self.popular("product", random)),
            ("vendor", self.any("vendor", random)),
            ("price", decimal(500, random)),
            ("deliveryDays", typed(random.u8(1..15), "integer")),
            ("demand", typed(f64::from(random.u16(..1000)) / 1000.0, "double")),
        ];
        out.describe(None, "Offer", number, facts)
    }

    fn review(self, out: &mut Documents, number: usize, random: &mut Rng) -> Result {
        let time = format!("{}T{:02}:{:02}:00Z", date(2015..2026, random), random.u8(..24), random.u8(..60));
        let facts = [
            ("about", self.popular("product", random)),
            ("author", self.popular("person", random)),
            ("rating", typed(random.u8(1..=5), "integer")),
            ("text", words(random.usize(4..30), "", random)),
            ("written", typed(time, "dateTime")),
        ];
        out.describe(Some(random.usize(..REVIEW_SITES)), "Review", number, facts)
    }

    fn any(self, kind: &str, random: &mut Rng) -> String {
        format!(":{kind}{}", random.usize(..self.count(kind)))
    }

    fn popular(self, kind: &str, random: &mut Rng) -> String {
        format!(":{kind}{}", (random.f64().powi(2) * self.count(kind) as f64) as usize)
    }

    /// Up to four different ones.
    fn several(self, kind: &str, number: usize, random: &mut Rng) -> impl Iterator<Item = String> {
        let count = self.count(kind);
        let (first, step) = (random.usize(..count), random.usize(1..=count / 4));
        (0..number).map(move |index| format!(":{kind}{}", (first + index * step) % count))
    }
}

impl Documents {
    /// Writes a resource of this class. Each fact is a property's name and an object in Turtle.
    fn describe(
        &mut self,
        site: Option<usize>,
        class: &str,
        number: usize,
        facts: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Result {
        let (text, kind) = (self.parts.last_mut().ok_or("no document")?, class.to_lowercase());
        self.quads += 1;
        let facts = facts.into_iter().inspect(|_| self.quads += 1);
        if self.format == RdfFormat::Turtle {
            write!(text, ":{kind}{number} a :{class}")?;
            for (property, object) in facts {
                write!(text, " ;\n  :{property} {object}")?;
            }
            return Ok(writeln!(text, " .")?);
        }
        let subject = format!("<{NAMESPACE}{kind}{number}>");
        let end = site.map_or(".".into(), |site| format!("<{NAMESPACE}site{site}> ."));
        writeln!(text, "{subject} {} <{NAMESPACE}{class}> {end}", oxigraph::model::vocab::rdf::TYPE)?;
        for (property, object) in facts {
            write!(text, "{subject} <{NAMESPACE}{property}> ")?;
            match (object.strip_prefix(':'), object.split_once("^^xsd:")) {
                (Some(name), _) => writeln!(text, "<{NAMESPACE}{name}> {end}")?,
                (_, Some((value, datatype))) => writeln!(text, "{value}^^<{XSD}{datatype}> {end}")?,
                _ => writeln!(text, "{object} {end}")?,
            }
        }
        Ok(())
    }
}

fn words(count: usize, language: &str, random: &mut Rng) -> String {
    let words: Vec<_> = (0..count).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
    format!("\"{} {}\"{language}", words.join(" "), random.u16(..1000))
}

fn typed(value: impl Display, datatype: &str) -> String {
    format!("\"{value}\"^^xsd:{datatype}")
}

fn decimal(below: u16, random: &mut Rng) -> String {
    typed(format_args!("{}.{}{}", random.u16(..below), random.u8(..10), random.u8(1..10)), "decimal")
}

fn date(years: std::ops::Range<u16>, random: &mut Rng) -> String {
    format!("{}-{:02}-{:02}", random.u16(years), random.u8(1..=12), random.u8(1..=28))
}
