//! What a root page says about its stream: how to find a message's member, its place in the order, and its entity.

use std::time::Duration;

use super::key::{Key, Sequence, Time};
use super::message::{Message, Path, distinct, only};
use crate::formats::ldes::vocabulary::{Name, draft, ldes, rdf, tree, tw};
use crate::rdf::{Kind, Quad, Term};

/// The start of the edition of a stream of LDES 1.0.
pub(super) const VERSION_1: &str = "1.0 ";

enum Membership {
    Direct,
    Graph,
    Type(Term),
    Path(Path),
}

/// How a stream of versions marks them.
pub(super) struct Versions {
    pub entity: Path,
    /// A deletion has this object at this path.
    pub deletion: Option<(Path, Term)>,
}

/// What only a Triplewire broker's stream has.
pub(super) struct Origin {
    pub epoch: String,
    /// The epochs before it, each with the last sequence that the stream still stands by.
    pub earlier: Vec<(String, u64)>,
    /// The start of the IRIs that stand for its blank nodes.
    pub genid: String,
}

pub(super) struct Stream {
    pub iri: Term,
    pub is_of_version_1: bool,
    membership: Membership,
    time: Option<Path>,
    sequence: Option<Path>,
    zone: Option<String>,
    pub versions: Option<Versions>,
    pub origin: Option<Origin>,
    pub polling_interval: Option<Duration>,
}

/// Fails if a page's description has the links or members of LDES 1.0, which a stream of 2.0 would pass over.
pub(super) fn refuse_version_1(description: &Message) -> Result<(), String> {
    let is_used = |name: &Name| description.pairs(name.iri).next().is_some();
    match [tree::VIEW, tree::MEMBER, tree::RELATION].into_iter().find(is_used) {
        Some(name) => Err(format!("it has {}, so it is of LDES 1.0, but its stream is of 2.0", name.short)),
        None => Ok(()),
    }
}

fn path_of(root: &Message, stream: &Term, name: Name) -> Result<Option<Path>, String> {
    let unsupported = || format!("its {} is neither a predicate nor a list of predicates", name.short);
    root.value(stream, name).map(|node| root.path(node).ok_or_else(unsupported)).transpose()
}

impl Stream {
    /// `zone` overrides the stream's default for times without one.
    pub(super) fn described_in(root: &Message, zone: Option<&str>) -> Result<Self, String> {
        refuse_version_1(root)?;
        let iri = only(root.instances(ldes::EVENT_STREAM.iri), "ldes:EventStream in the root's first message")?;
        let (text, path) = (|name| root.value(iri, name).map(Term::text), |name| path_of(root, iri, name));
        let class = root.value(iri, draft::MEMBER_TYPE).cloned();
        let membership = match (root.is_true(iri, draft::MEMBER_GRAPH), class, path(draft::MEMBER_PATH)?) {
            (false, None, None) => Membership::Direct,
            (true, None, None) => Membership::Graph,
            (false, Some(class), None) => Membership::Type(class),
            (false, None, Some(path)) => Membership::Path(path),
            _ => return Err("it has more than one of ldes:memberGraph, ldes:memberType and ldes:memberPath".into()),
        };
        let stream = Self::common(root, iri, zone)?;
        for (name, usual) in
            [(ldes::VERSION_TIMESTAMP_PATH, &stream.time), (ldes::VERSION_SEQUENCE_PATH, &stream.sequence)]
        {
            if path(name)?.is_some_and(|path| Some(&path) != usual.as_ref()) {
                return Err(format!(
                    "it publishes versions out of order ({}), which a mirror follows only in LDES 1.0",
                    name.short
                ));
            }
        }
        let subscription = text(tw::SUBSCRIPTION);
        let base = subscription.as_ref().and_then(|iri| iri.rsplit_once("/subscriptions/")).map(|(base, _)| base);
        let earlier = |node| {
            Some((
                root.value(node, tw::EPOCH)?.text().into(),
                root.value(node, tw::LAST_SEQUENCE)?.text().parse().ok()?,
            ))
        };
        let origin = text(tw::EPOCH).zip(base).map(|(epoch, base)| Origin {
            epoch: epoch.into(),
            earlier: root.objects(iri, tw::CONTINUES.iri).filter_map(earlier).collect(),
            genid: format!("{base}/.well-known/genid/"),
        });
        Ok(Self { membership, origin, ..stream })
    }

    /// Its keys order the versions of an entity, and nothing else.
    pub(super) fn of_version_1(root: &Message, iri: &Term, zone: Option<&str>) -> Result<Self, String> {
        let stream = Self { is_of_version_1: true, ..Self::common(root, iri, zone)? };
        Ok(
            match (path_of(root, iri, ldes::VERSION_TIMESTAMP_PATH)?, path_of(root, iri, ldes::VERSION_SEQUENCE_PATH)?)
            {
                (None, None) => stream,
                (time, sequence) => Self { time, sequence, ..stream },
            },
        )
    }

    /// What both versions of LDES say alike.
    fn common(root: &Message, iri: &Term, zone: Option<&str>) -> Result<Self, String> {
        let (text, path) = (|name| root.value(iri, name).map(Term::text), |name| path_of(root, iri, name));
        let deletion_path = path(ldes::VERSION_DELETE_PATH)?.unwrap_or_else(|| vec![Term::iri(rdf::TYPE.iri)]);
        let deletion = root.value(iri, ldes::VERSION_DELETE_OBJECT).map(|object| (deletion_path, object.clone()));
        Ok(Self {
            iri: iri.clone(),
            is_of_version_1: false,
            membership: Membership::Direct,
            time: path(ldes::TIMESTAMP_PATH)?,
            sequence: path(ldes::SEQUENCE_PATH)?,
            zone: zone.or(text(draft::DEFAULT_TIMEZONE).as_deref()).map(Into::into),
            versions: path(ldes::VERSION_OF_PATH)?.map(|entity| Versions { entity, deletion }),
            origin: None,
            polling_interval: text(ldes::POLLING_INTERVAL)
                .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok()),
        })
    }

    /// What a bookmark that is set now depends on.
    pub(super) fn edition(&self) -> String {
        if self.is_of_version_1 {
            let order = self.versions.as_ref().map(|versions| (&versions.entity, &self.time, &self.sequence));
            return format!("{VERSION_1}{order:?}");
        }
        self.edition_in(self.origin.as_ref().map_or("", |origin| &origin.epoch))
    }

    fn edition_in(&self, epoch: &str) -> String {
        format!("{epoch} {:?} {:?} {:?}", self.time, self.sequence, self.zone)
    }

    /// Whether a bookmark still holds that was set in `edition`, after the member with this sequence.
    pub(super) fn continues(&self, edition: &str, sequence: Option<u64>) -> bool {
        let mut earlier = self.origin.iter().flat_map(|origin| &origin.earlier);
        edition == self.edition()
            || earlier.any(|(epoch, last)| sequence <= Some(*last) && edition == self.edition_in(epoch))
    }

    /// Whether members are ordered by their page and their place in it.
    pub(super) fn has_implicit_order(&self) -> bool {
        self.time.is_none() && self.sequence.is_none()
    }

    /// Whether the quad only says that something is a member.
    pub(super) fn is_membership(&self, quad: &Quad) -> bool {
        quad.0[0] == self.iri && quad.0[1].text() == draft::MEMBER.iri
    }

    /// All that the stream's rule of membership picks out.
    pub(super) fn members_in<'a>(&'a self, message: &'a Message) -> Vec<&'a Term> {
        let place = |place: usize| message.quads().iter().map(move |quad| &quad.0[place]);
        match &self.membership {
            Membership::Direct => distinct(message.objects(&self.iri, draft::MEMBER.iri)),
            Membership::Graph => distinct(place(3).filter(|graph| !graph.is_default_graph())),
            Membership::Type(class) => distinct(message.instances(&class.text())),
            Membership::Path(path) => {
                distinct(place(0)).into_iter().filter(|subject| !message.follow(subject, path).is_empty()).collect()
            }
        }
    }

    pub(super) fn member_of<'a>(&'a self, message: &'a Message) -> Result<&'a Term, String> {
        let member = only(self.members_in(message), "member in a message")?;
        if member.kind() == Kind::Iri { Ok(member) } else { Err("a member has no IRI".into()) }
    }

    pub(super) fn key_of(&self, member: &Term, message: &Message) -> Result<Key, String> {
        let value = |path: &Option<Path>, what| {
            let found = path.as_ref().map(|path| only(message.follow(member, path), what).cloned());
            found.transpose().map_err(|cause| format!("{cause}, for the member {member}"))
        };
        self.key(value(&self.time, "timestamp")?.as_ref(), value(&self.sequence, "sequence")?.as_ref())
    }

    /// As [`Self::key_of`], where a part that is missing or unreadable is the lowest, and of several the greatest counts.
    pub(super) fn version_key(&self, member: &Term, message: &Message) -> Key {
        let values = |path: &Option<Path>| {
            path.iter().flat_map(|path| message.follow(member, path)).cloned().collect::<Vec<_>>()
        };
        let time = |time: &Term| {
            let (text, zone) = (time.text(), self.zone.as_deref());
            let start_of_day = || text.split_at_checked(10).map(|(date, zone)| format!("{date}T00:00:00{zone}"));
            Time::parse(&text, zone).or_else(|| Time::parse(&start_of_day()?, zone))
        };
        let sequence = values(&self.sequence).iter().filter_map(|it| self.key(None, Some(it)).ok()?.sequence).max();
        Key { time: values(&self.time).iter().filter_map(time).max(), sequence, index: 0 }
    }

    /// What a member is a version of. In LDES 1.0, one that names no entity is a plain member.
    pub(super) fn entity_of<'a>(&'a self, member: &'a Term, message: &'a Message) -> Result<Option<&'a Term>, String> {
        let Some(entities) = self.versions.as_ref().map(|it| message.follow(member, &it.entity)) else {
            return Ok(None);
        };
        if entities.is_empty() && self.is_of_version_1 {
            return Ok(None);
        }
        let entity = only(entities, &format!("entity that {member} is a version of"))?;
        if entity.kind() != Kind::Iri {
            return Err(format!("the member {member} is a version of something without an IRI"));
        }
        Ok(Some(entity))
    }

    /// A relation's lower bound and its upper one.
    pub(super) fn bounds_of(&self, relation: &Term, page: &Message) -> Result<[Option<Key>; 2], String> {
        let bound = |[time, sequence, number]: [Name; 3]| {
            let value = |name, applies: bool| page.value(relation, name).filter(|_| applies);
            let (time, sequence) = (value(time, self.time.is_some()), value(sequence, self.sequence.is_some()));
            match (time, sequence.or(value(number, self.has_implicit_order()))) {
                (None, None) => Ok(None),
                (None, Some(_)) if self.time.is_some() => Err("a sequence bound lacks its time bound".into()),
                (time, sequence) => self.key(time, sequence).map(Some),
            }
        };
        Ok([
            bound([draft::TIME_FROM, draft::SEQUENCE_FROM, draft::PAGE_NUMBER])?,
            bound([draft::TIME_UNTIL, draft::SEQUENCE_UNTIL, draft::PAGE_NUMBER_UNTIL])?,
        ])
    }

    fn key(&self, time: Option<&Term>, sequence: Option<&Term>) -> Result<Key, String> {
        let time = time.map(|time| {
            let parsed = Time::parse(&time.text(), self.zone.as_deref()).filter(|_| time.is_literal());
            parsed.ok_or_else(|| format!("{time} is not an xsd:dateTime, or the default zone is not Z or an offset"))
        });
        let sequence = sequence.map(|sequence| match sequence.kind() {
            Kind::Typed(_) if let Some(number) = Sequence::number(&sequence.text()) => Ok(number),
            _ if sequence.is_literal() => Ok(Sequence::Text(sequence.text().into())),
            _ => Err(format!("the sequence {sequence} is not a literal")),
        });
        Ok(Key { time: time.transpose()?, sequence: sequence.transpose()?, index: 0 })
    }
}
