//! Each function's name, parameters and result.

use geo::dimensions::Dimensions;
use geo::{Area, BoundingRect, Centroid, ConvexHull, Geometry, HasDimensions, LineString, OpType, Polygon};

use super::literal::{Format, Shape, write};
use super::overlay::{dissolve, overlay};
use super::parts::{Parts, charge_close_pairs, members};
use super::relation::{self, charge_pair, relate};
use super::units::Unit;
use super::{ANY_URI, Argument, Fault, Result, measure};
use crate::engine::Budget;
use crate::engine::scalar::Value;
use crate::rdf::Term;

const EMPTY: Fault = Fault::Data("a geometry that is not empty");

#[derive(Debug, Clone, Copy)]
pub(super) enum Parameter {
    Shape,
    Unit,
    Number,
    Pattern,
    System,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Operation {
    Property(fn(&Shape) -> Result<Value<'static>>),
    /// Gives a geometry in the system and the format of its argument.
    Derive(fn(&Geometry) -> Geometry),
    Relation(relation::Test),
    Overlay(OpType),
    Relate,
    IsSimple,
    Member,
    Transform,
    Distance,
    Length,
    Area,
    Buffer,
}

impl Operation {
    pub(super) fn named(name: &str) -> Option<(Self, &'static [Parameter])> {
        use Parameter::{Number, Pattern, Shape, System, Unit};
        let property = |read| (Self::Property(read), &[Shape][..]);
        let derive = |make| (Self::Derive(make), &[Shape][..]);
        Some(match name {
            "relate" => (Self::Relate, &[Shape, Shape, Pattern]),
            "intersection" => (Self::Overlay(OpType::Intersection), &[Shape, Shape]),
            "union" => (Self::Overlay(OpType::Union), &[Shape, Shape]),
            "difference" => (Self::Overlay(OpType::Difference), &[Shape, Shape]),
            "symDifference" => (Self::Overlay(OpType::Xor), &[Shape, Shape]),
            "distance" => (Self::Distance, &[Shape, Shape, Unit]),
            "metricDistance" => (Self::Distance, &[Shape, Shape]),
            "length" | "perimeter" => (Self::Length, &[Shape, Unit]),
            "metricLength" | "metricPerimeter" => (Self::Length, &[Shape]),
            "area" => (Self::Area, &[Shape, Unit]),
            "metricArea" => (Self::Area, &[Shape]),
            "buffer" => (Self::Buffer, &[Shape, Number, Unit]),
            "metricBuffer" => (Self::Buffer, &[Shape, Number]),
            "geometryN" => (Self::Member, &[Shape, Number]),
            "transform" => (Self::Transform, &[Shape, System]),
            "isSimple" => (Self::IsSimple, &[Shape]),
            "boundary" => derive(|it| Parts::of(it).boundary().into_geometry()),
            "centroid" => derive(|it| it.centroid().map_or_else(|| Parts::default().into_geometry(), Into::into)),
            "convexHull" => derive(|it| convex(Some(it.convex_hull()))),
            "envelope" => derive(|it| convex(it.bounding_rect().map(|bounds| bounds.to_polygon()))),
            "asWKT" => property(|it| write(it.whole()?.clone(), &it.system, Format::Wkt)),
            "asGeoJSON" => property(|it| write(it.whole()?.clone(), &it.system, Format::GeoJson)),
            "getSRID" => property(|it| Ok(any_uri(&it.system.iri()))),
            "geometryType" => property(|it| Ok(geometry_type(&it.geometry))),
            "isEmpty" => property(|it| Ok(Value::Boolean(it.geometry.is_empty()))),
            "is3D" => property(|it| Ok(Value::Boolean(it.has_z))),
            "isMeasured" => property(|it| Ok(Value::Boolean(it.has_m))),
            "dimension" => property(|it| Ok(dimension(&it.geometry))),
            "spatialDimension" => property(|it| Ok(Value::Integer(2 + i128::from(it.has_z)))),
            "coordinateDimension" => property(|it| Ok(Value::Integer(2 + i128::from(it.has_z) + i128::from(it.has_m)))),
            "numGeometries" => {
                property(|it| Ok(Value::Integer(members(&it.geometry).map_or(1, |it| it.len() as i128))))
            }
            "minX" => property(|it| extreme(it, 0, f64::min)),
            "maxX" => property(|it| extreme(it, 0, f64::max)),
            "minY" => property(|it| extreme(it, 1, f64::min)),
            "maxY" => property(|it| extreme(it, 1, f64::max)),
            _ => (Self::Relation(relation::named(name)?), &[Shape, Shape]),
        })
    }

    /// The arguments are of the kinds that [`Self::named`] gave.
    pub(super) fn apply(self, arguments: &[&Argument], budget: &Budget) -> Result<Value<'static>> {
        use Argument::{Number, Pattern, Shape, System};
        let unfit = Fault::Data("of another kind");
        let [Shape(shape), rest @ ..] = arguments else { return Err(unfit) };
        let unit = if let Some(Argument::Unit(unit)) = rest.last() { *unit } else { Unit::METRE };
        let like_first = |geometry| write(geometry, &shape.system, shape.format);
        match (self, rest) {
            (Self::Property(read), _) => read(shape),
            (Self::Derive(make), _) => like_first(make(&shape.geometry)),
            (Self::Relation(holds), [Shape(other)]) => Ok(Value::Boolean(holds(&relate(shape, other, budget)?))),
            (Self::Relate, [Shape(other), Pattern(pattern)]) => {
                Ok(Value::Boolean(relation::matches(&relate(shape, other, budget)?, pattern)))
            }
            (Self::Overlay(operation), [Shape(other)]) => {
                let [left, right] = charge_pair(shape, other, budget)?.map(dissolve);
                let format = if shape.format == other.format { shape.format } else { Format::Wkt };
                write(overlay(operation, &left, &right).into_geometry(), &shape.system, format)
            }
            (Self::IsSimple, _) => {
                let parts = Parts::of(&shape.geometry);
                charge_close_pairs(parts.edges().collect(), 0.0, budget)?;
                Ok(Value::Boolean(parts.is_simple()))
            }
            (Self::Member, [Number(place)]) => {
                let all = members(shape.whole()?).unwrap_or_else(|| vec![shape.geometry.clone()]);
                let member = all.into_iter().zip(1_u32..).find(|(_, number)| f64::from(*number) == *place);
                like_first(member.ok_or(Fault::Data("the place of a member, from 1"))?.0)
            }
            (Self::Transform, [System(system)]) => {
                shape.system.check_same(system)?;
                write(shape.whole()?.clone(), system, if *system == shape.system { shape.format } else { Format::Wkt })
            }
            (Self::Distance, [Shape(other), ..]) => measure::distance(shape, other, unit, budget).map(Value::Double),
            (Self::Length, _) => measure::length(shape, unit).map(Value::Double),
            (Self::Area, _) => measure::area(shape, unit, budget).map(Value::Double),
            (Self::Buffer, [Number(radius), ..]) => like_first(measure::buffer(shape, *radius, unit, budget)?),
            _ => Err(unfit),
        }
    }
}

fn any_uri(iri: &str) -> Value<'static> {
    Value::owned(Term::typed(iri, ANY_URI))
}

/// A convex polygon, or the line or point that it is if it has no area.
fn convex(polygon: Option<Polygon>) -> Geometry {
    let Some(polygon) = polygon else { return Parts::default().into_geometry() };
    if polygon.unsigned_area() > 0.0 {
        return polygon.into();
    }
    let mut points = polygon.exterior().0.clone();
    points.sort_by(|one, other| one.x.total_cmp(&other.x).then(one.y.total_cmp(&other.y)));
    let ends: LineString = points.first().into_iter().chain(points.last()).copied().collect();
    Parts::of(&ends.into()).into_geometry()
}

/// The least or greatest value on an axis, counted in the order of the literal.
fn extreme(shape: &Shape, axis: usize, choose: fn(f64, f64) -> f64) -> Result<Value<'static>> {
    let bounds = shape.geometry.bounding_rect().ok_or(EMPTY)?;
    let axis = axis ^ usize::from(shape.system.has_latitude_first());
    let [low, high] = [bounds.min(), bounds.max()].map(|corner| [corner.x, corner.y][axis]);
    Ok(Value::Double(choose(low, high)))
}

fn dimension(geometry: &Geometry) -> Value<'static> {
    Value::Integer(match geometry.dimensions() {
        Dimensions::Empty => -1,
        Dimensions::ZeroDimensional => 0,
        Dimensions::OneDimensional => 1,
        Dimensions::TwoDimensional => 2,
    })
}

fn geometry_type(geometry: &Geometry) -> Value<'static> {
    let name = match geometry {
        Geometry::Point(_) => "Point",
        Geometry::Line(_) | Geometry::LineString(_) => "LineString",
        Geometry::Polygon(_) | Geometry::Rect(_) | Geometry::Triangle(_) => "Polygon",
        Geometry::MultiPoint(_) => "MultiPoint",
        Geometry::MultiLineString(_) => "MultiLineString",
        Geometry::MultiPolygon(_) => "MultiPolygon",
        Geometry::GeometryCollection(_) => "GeometryCollection",
    };
    any_uri(&format!("http://www.opengis.net/ont/sf#{name}"))
}
