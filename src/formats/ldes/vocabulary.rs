//! Every term that streams are written and read with. Names that the draft of LDES 2.0 may change are here alone.

/// The line that announces a log of RDF Messages holds this label, as does the media type's `version` parameter.
pub const MESSAGES_VERSION: &str = "1.2-messages";
/// The directive that ends a message.
pub const DELIMITER: &str = "MESSAGE";
/// The media type's `profile` parameter that marks a page of LDES 2.0.
pub const PROFILE: &str = "https://w3id.org/ldes/specification";

/// A term of a vocabulary, in both of its spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    /// The whole IRI.
    pub iri: &'static str,
    /// The prefixed name.
    pub short: &'static str,
}

macro_rules! vocabulary {
    ($(#[$doc:meta])* $module:ident, $prefix:literal, $namespace:literal, $($constant:ident $local:literal)*) => {
        $(#[$doc])*
        pub mod $module {
            /// The prefix and the namespace.
            #[allow(dead_code, reason = "not every vocabulary is abbreviated")]
            pub const PREFIX: (&str, &str) = ($prefix, $namespace);
            $(
                #[doc = concat!("`", $prefix, ":", $local, "`")]
                pub const $constant: super::Name =
                    super::Name { iri: concat!($namespace, $local), short: concat!($prefix, ":", $local) };
            )*
        }
    };
}

vocabulary! {
    /// Linked Data Event Streams, where both versions agree.
    ldes, "ldes", "https://w3id.org/ldes#",
    EVENT_STREAM "EventStream"
    IMMUTABLE "immutable"
    TIMESTAMP_PATH "timestampPath"
    SEQUENCE_PATH "sequencePath"
    POLLING_INTERVAL "pollingInterval"
    RETENTION_POLICY "retentionPolicy"
    FULL_LOG_DURATION "fullLogDuration"
    STARTING_FROM "startingFrom"
    VERSION_AMOUNT "versionAmount"
    VERSION_DELETE_DURATION "versionDeleteDuration"
    VERSION_TIMESTAMP_PATH "versionTimestampPath"
    VERSION_SEQUENCE_PATH "versionSequencePath"
    VERSION_DELETE_PATH "versionDeletePath"
    VERSION_OF_PATH "versionOfPath"
    VERSION_DELETE_OBJECT "versionDeleteObject"
}

vocabulary! {
    /// What the draft of LDES 2.0 adds. It may still rename these.
    draft, "ldes", "https://w3id.org/ldes#",
    PAGE_CLASS "Page"
    RELATION "relation"
    PAGE "page"
    MEMBER "member"
    MEMBER_TYPE "memberType"
    MEMBER_GRAPH "memberGraph"
    MEMBER_PATH "memberPath"
    TIME_FROM "timeFrom"
    TIME_UNTIL "timeUntil"
    SEQUENCE_FROM "sequenceFrom"
    SEQUENCE_UNTIL "sequenceUntil"
    PAGE_NUMBER "pageNumber"
    PAGE_NUMBER_UNTIL "pageNumberUntil"
    DEFAULT_TIMEZONE "defaultTimezone"
}

vocabulary! {
    /// The hypermedia of LDES 1.0.
    tree, "tree", "https://w3id.org/tree#",
    NODE_CLASS "Node"
    VIEW "view"
    SHAPE "shape"
    MEMBER "member"
    RELATION "relation"
    NODE "node"
    PATH "path"
    VALUE "value"
    GREATER_THAN_OR_EQUAL_TO_RELATION "GreaterThanOrEqualToRelation"
    LESS_THAN_RELATION "LessThanRelation"
}

vocabulary! {
    /// What a stream's shape says of the extent of its members.
    sh, "sh", "http://www.w3.org/ns/shacl#",
    PROPERTY "property"
    PATH "path"
    NODE "node"
    AND "and"
    OR "or"
    XONE "xone"
}

vocabulary! {
    /// The broker's own terms, which it describes at `/ns`.
    tw, "tw", "https://w3id.org/triplewire#",
    NOTIFICATION "Notification"
    SNAPSHOT "Snapshot"
    VERSION "Version"
    SEQUENCE "sequence"
    TIMESTAMP "timestamp"
    ADDED "added"
    REMOVED "removed"
    SUBSCRIPTION "subscription"
    POSITION "position"
    EPOCH "epoch"
    CONTINUES "continues"
    LAST_SEQUENCE "lastSequence"
    QUOTED "quoted"
    SUBSCRIBE "Subscribe"
    INGEST "Ingest"
}

vocabulary! {
    /// The envelopes in which pipelines carry a stream's members.
    sds, "sds", "https://w3id.org/sds#",
    DATA_DESCRIPTION "DataDescription"
    STREAM "stream"
    PAYLOAD "payload"
}

vocabulary! {
    /// Query results as RDF.
    rs, "rs", "http://www.w3.org/2001/sw/DataAccess/tests/result-set#",
    RESULT_SET "ResultSet"
    RESULT_VARIABLE "resultVariable"
    SOLUTION "solution"
    BINDING "binding"
    VARIABLE "variable"
    VALUE "value"
}

vocabulary! {
    /// Types and reified triples.
    rdf, "rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    TYPE "type"
    FIRST "first"
    REST "rest"
    STATEMENT "Statement"
    SUBJECT "subject"
    PREDICATE "predicate"
    OBJECT "object"
}

vocabulary! {
    /// Datatypes.
    xsd, "xsd", "http://www.w3.org/2001/XMLSchema#",
    INTEGER "integer"
    BOOLEAN "boolean"
    DATE_TIME "dateTime"
    DURATION "duration"
}

vocabulary! {
    /// Provenance.
    prov, "prov", "http://www.w3.org/ns/prov#",
    GENERATED_AT_TIME "generatedAtTime"
}

vocabulary! {
    /// Dublin Core.
    dct, "dct", "http://purl.org/dc/terms/",
    IS_VERSION_OF "isVersionOf"
    IDENTIFIER "identifier"
    TITLE "title"
    DESCRIPTION "description"
    LICENSE "license"
    PUBLISHER "publisher"
    LICENSE_DOCUMENT "LicenseDocument"
}

vocabulary! {
    /// Catalogues.
    dcat, "dcat", "http://www.w3.org/ns/dcat#",
    CATALOG "Catalog"
    DATASET_CLASS "Dataset"
    DISTRIBUTION_CLASS "Distribution"
    DATASET "dataset"
    DISTRIBUTION "distribution"
    ACCESS_URL "accessURL"
}

vocabulary! {
    /// Activity Streams.
    activity, "as", "https://www.w3.org/ns/activitystreams#",
    DELETE "Delete"
}

vocabulary! {
    /// Publishers.
    foaf, "foaf", "http://xmlns.com/foaf/0.1/",
    AGENT "Agent"
    NAME "name"
}
