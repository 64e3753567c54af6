//! The words of SPARQL 1.2, with LATERAL and ADJUST from its enhancement proposals.

const LONGEST: usize = "ENCODE_FOR_URI".len();

macro_rules! keywords {
    ($($variant:ident $spelling:literal)*; functions: $($function:literal)*) => {
        /// A word of the language. All but `a` may be written in any case.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Keyword {
            /// `a`, short for `rdf:type`.
            A,
            /// The name of a built-in function that has no variant of its own.
            Function,
            $(#[doc = concat!("The word spelled ", stringify!($spelling), ".")] $variant,)*
        }

        fn from_upper_case(word: &[u8]) -> Option<Keyword> {
            match word {
                $($spelling => Some(Keyword::$variant),)*
                $($function)|* => Some(Keyword::Function),
                _ => None,
            }
        }
    };
}

keywords! {
    Add b"ADD" All b"ALL" As b"AS" Asc b"ASC" Ask b"ASK" Avg b"AVG" Base b"BASE" Bind b"BIND"
    BNode b"BNODE" Bound b"BOUND" By b"BY" Clear b"CLEAR" Coalesce b"COALESCE" Concat b"CONCAT"
    Construct b"CONSTRUCT" Copy b"COPY" Count b"COUNT" Create b"CREATE" Data b"DATA"
    Default b"DEFAULT" Delete b"DELETE" Desc b"DESC" Describe b"DESCRIBE" Distinct b"DISTINCT"
    Drop b"DROP" Exists b"EXISTS" False b"FALSE" Filter b"FILTER" From b"FROM" Graph b"GRAPH"
    Group b"GROUP" GroupConcat b"GROUP_CONCAT" Having b"HAVING" In b"IN" Insert b"INSERT"
    Into b"INTO" Lateral b"LATERAL" Limit b"LIMIT" Load b"LOAD" Max b"MAX" Min b"MIN"
    Minus b"MINUS" Move b"MOVE" Named b"NAMED" Not b"NOT" Offset b"OFFSET" Optional b"OPTIONAL"
    Order b"ORDER" Prefix b"PREFIX" Reduced b"REDUCED" Regex b"REGEX" Replace b"REPLACE"
    Sample b"SAMPLE" Select b"SELECT" Separator b"SEPARATOR" Service b"SERVICE" Silent b"SILENT"
    Substr b"SUBSTR" Sum b"SUM" To b"TO" True b"TRUE" Undef b"UNDEF" Union b"UNION" Using b"USING"
    Values b"VALUES" Version b"VERSION" Where b"WHERE" With b"WITH";
    functions:
    b"ABS" b"ADJUST" b"CEIL" b"CONTAINS" b"DATATYPE" b"DAY" b"ENCODE_FOR_URI" b"FLOOR" b"HOURS"
    b"IF" b"IRI" b"ISBLANK" b"ISIRI" b"ISLITERAL" b"ISNUMERIC" b"ISURI" b"LANG" b"LANGMATCHES"
    b"LCASE" b"MD5" b"MINUTES" b"MONTH" b"NOW" b"RAND" b"ROUND" b"SAMETERM" b"SECONDS" b"SHA1"
    b"SHA256" b"SHA384" b"SHA512" b"STR" b"STRAFTER" b"STRBEFORE" b"STRDT" b"STRENDS" b"STRLANG"
    b"STRLEN" b"STRSTARTS" b"STRUUID" b"TIMEZONE" b"TZ" b"UCASE" b"URI" b"UUID" b"YEAR"
    b"HASLANG" b"HASLANGDIR" b"ISTRIPLE" b"LANGDIR" b"OBJECT" b"PREDICATE" b"STRLANGDIR" b"SUBJECT" b"TRIPLE"
}

impl Keyword {
    pub(super) fn parse(word: &[u8]) -> Option<Self> {
        if word == b"a" {
            return Some(Self::A);
        }
        let mut buffer = [0; LONGEST];
        let upper_case = buffer.get_mut(..word.len())?;
        upper_case.copy_from_slice(word);
        upper_case.make_ascii_uppercase();
        from_upper_case(upper_case)
    }

    /// Whether this names an aggregate.
    pub fn is_aggregate(self) -> bool {
        use Keyword::{Avg, Count, GroupConcat, Max, Min, Sample, Sum};
        matches!(self, Avg | Count | GroupConcat | Max | Min | Sample | Sum)
    }

    /// Whether a query can begin with this, after its prologue.
    pub fn begins_query(self) -> bool {
        matches!(self, Self::Select | Self::Construct | Self::Describe | Self::Ask)
    }

    /// Whether an update operation can begin with this.
    pub fn begins_update(self) -> bool {
        use Keyword::{Add, Clear, Copy, Create, Delete, Drop, Insert, Load, Move, With};
        matches!(self, Add | Clear | Copy | Create | Delete | Drop | Insert | Load | Move | With)
    }

    /// Whether spargebra allows no space between this word and its bracket.
    pub(super) fn must_touch_bracket(self) -> bool {
        matches!(self, Self::BNode | Self::Coalesce | Self::Concat)
    }
}
