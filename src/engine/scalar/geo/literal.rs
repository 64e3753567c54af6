//! Geometries from and to `geo:wktLiteral` and `geo:geoJSONLiteral`.

use geo::{Coord, CoordsIter, Geometry, GeometryCollection, MapCoordsInPlace};
use geojson::GeoJson;
use wkt::types::Dimension;
use wkt::{ToWkt, Wkt};

use super::system::System;
use super::{Fault, Result, unsupported};
use crate::engine::scalar::{Value, longest_string, past_limit};
use crate::flow::Halt;
use crate::memory::Reservation;
use crate::rdf::Term;

const ONTOLOGY: &str = "http://www.opengis.net/ont/geosparql#";

/// The parsers recurse.
const DEEPEST: usize = 32;
/// What a byte of text may take once it is parsed and indexed.
const BYTES_A_BYTE: usize = 32;

const MALFORMED: Fault = Fault::Data("a well-formed geo:wktLiteral or geo:geoJSONLiteral");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Wkt,
    GeoJson,
}

/// A geometry in two dimensions, and what else its literal says.
#[derive(Debug, Clone)]
pub(super) struct Shape {
    pub geometry: Geometry,
    pub system: System,
    pub format: Format,
    pub has_z: bool,
    pub has_m: bool,
}

impl Shape {
    pub(super) fn read(text: &str, datatype: Option<&str>) -> Result<Self> {
        let format = match datatype.and_then(|it| it.strip_prefix(ONTOLOGY)) {
            Some("wktLiteral") => Format::Wkt,
            Some("geoJSONLiteral") => Format::GeoJson,
            Some(name @ ("gmlLiteral" | "kmlLiteral" | "dggsLiteral")) => {
                return Err(unsupported(format!(
                    "geo:{name} is not supported; use geo:wktLiteral or geo:geoJSONLiteral"
                )));
            }
            _ => return Err(MALFORMED),
        };
        let mut room = Reservation::default();
        room.cover(text.len() * BYTES_A_BYTE).map_err(Halt::from)?;
        let (system, text) = match text.trim().strip_prefix('<').and_then(|rest| rest.split_once('>')) {
            Some((iri, rest)) if format == Format::Wkt => (System::named(iri), rest.trim()),
            _ => (System::Crs84, text.trim()),
        };
        check_brackets(text)?;
        let (mut geometry, dimension) = match format {
            _ if text.is_empty() => (Geometry::GeometryCollection(GeometryCollection::empty()), Dimension::XY),
            Format::Wkt => from_wkt(text).ok_or(MALFORMED)?,
            Format::GeoJson => from_geojson(text).ok_or(MALFORMED)?,
        };
        if !geometry.coords_iter().all(|Coord { x, y }| x.is_finite() && y.is_finite()) {
            return Err(MALFORMED);
        }
        swap_axes_for(&system, &mut geometry);
        let has_z = matches!(dimension, Dimension::XYZ | Dimension::XYZM);
        Ok(Self { geometry, system, format, has_z, has_m: matches!(dimension, Dimension::XYM | Dimension::XYZM) })
    }

    /// Its geometry, for a result that has to be the same geometry.
    pub(super) fn whole(&self) -> Result<&Geometry> {
        if self.has_z || self.has_m {
            return Err(unsupported(
                "a geometry with Z or M values cannot be converted or taken apart without losing them",
            ));
        }
        Ok(&self.geometry)
    }
}

/// The literal for a geometry. GeoJSON is always in CRS84.
pub(super) fn write(mut geometry: Geometry, system: &System, format: Format) -> Result<Value<'static>> {
    let (text, datatype) = match format {
        Format::Wkt => {
            swap_axes_for(system, &mut geometry);
            (format!("<{}> {}", system.iri(), geometry.wkt_string()), "wktLiteral")
        }
        Format::GeoJson => {
            system.check_same(&System::Crs84)?;
            (geojson::Geometry::from(&geometry).to_string(), "geoJSONLiteral")
        }
    };
    if text.len() > longest_string() {
        return Err(past_limit(format!("a computed geometry is longer than {} bytes", longest_string())).into());
    }
    Ok(Value::owned(Term::typed(&text, &format!("{ONTOLOGY}{datatype}"))))
}

fn swap_axes_for(system: &System, geometry: &mut Geometry) {
    if system.has_latitude_first() {
        geometry.map_coords_in_place(|Coord { x, y }| Coord { x: y, y: x });
    }
}

fn from_wkt(text: &str) -> Option<(Geometry, Dimension)> {
    let wkt: Wkt = text.parse().ok()?;
    let dimension = wkt.dimension();
    Some((wkt.try_into().ok()?, dimension))
}

fn from_geojson(text: &str) -> Option<(Geometry, Dimension)> {
    fn has_z(json: &serde_json::Value) -> bool {
        use serde_json::Value::{Array, Object};
        match json {
            Array(items) => items.len() > 2 && items[0].is_number() || items.iter().any(has_z),
            Object(members) => members.iter().any(|(name, it)| !["bbox", "properties"].contains(&&**name) && has_z(it)),
            _ => false,
        }
    }
    let json: serde_json::Value = serde_json::from_str(text).ok()?;
    let dimension = if has_z(&json) { Dimension::XYZ } else { Dimension::XY };
    Some((serde_json::from_value::<GeoJson>(json).ok()?.try_into().ok()?, dimension))
}

/// Limits the nesting of WKT, and refuses text after its end, which its parser would pass over. JSON's does both itself.
fn check_brackets(text: &str) -> Result<()> {
    let mut depth = 0_usize;
    for (index, byte) in text.bytes().enumerate().filter(|_| !text.starts_with('{')) {
        match byte {
            b'(' if depth == DEEPEST => {
                return Err(past_limit(format!("a geometry has brackets more than {DEEPEST} deep")).into());
            }
            b'(' => depth += 1,
            b')' if depth <= 1 && index + 1 < text.len() => return Err(MALFORMED),
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
