//! The stages that a pipeline can have. One table checks their parameters, gives the defaults, and is served to clients.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Algorithm {
    StandardScaler,
    MinMaxScaler,
    OneHotEncoder,
    Imputer,
    LinearRegression,
    LogisticRegression,
    LinearSvm,
    NaiveBayes,
    DecisionTree,
    RandomForest,
    GradientBoosting,
    KMeans,
    IsolationForest,
}

/// What an estimator answers.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Task {
    Classification,
    Regression,
    Clustering,
    Anomaly,
}

pub(super) struct StageType {
    pub name: &'static str,
    pub algorithm: Algorithm,
    /// A transformer has none.
    pub tasks: &'static [Task],
    about: &'static str,
    parameters: &'static [Parameter],
}

/// Its name, its values, and what it is for.
struct Parameter(&'static str, Domain, &'static str);

/// The values of a parameter. Numbers have their least, their most, and their default if that is a constant.
enum Domain {
    Integer(u32, u32, Option<u32>),
    Number(f64, f64, Option<f64>),
    Choice(&'static [&'static str]),
    Features,
}

use Domain::{Choice, Features, Integer, Number};

const COLUMNS: Parameter =
    Parameter("columns", Features, "The features that it applies to; by default all that it can");
const C: Parameter = Parameter("c", Number(1e-6, 1e9, Some(1.0)), "The inverse strength of the L2 penalty");
const ITERATIONS: Parameter = Parameter("iterations", Integer(1, 100_000, Some(500)), "The most steps of L-BFGS");
const TASK: Parameter = Parameter(
    "task",
    Choice(&["classification", "regression"]),
    "By default regression for numbers, unless they are up to 20 distinct integers",
);
const TREES: Parameter = Parameter("trees", Integer(1, 2000, Some(100)), "The number of trees");
const MIN_LEAF: Parameter = Parameter("minLeaf", Integer(1, u32::MAX, Some(1)), "The fewest rows in a leaf");

const fn max_depth(default: Option<u32>) -> Parameter {
    Parameter("maxDepth", Integer(1, 1000, default), "The most splits between the root and a leaf")
}

const fn max_leaves(default: u32) -> Parameter {
    Parameter("maxLeaves", Integer(2, 1 << 20, Some(default)), "The most leaves in a tree; the best splits come first")
}

const EITHER: &[Task] = &[Task::Classification, Task::Regression];

const TYPES: &[StageType] = &[
    StageType {
        name: "standard-scaler",
        algorithm: Algorithm::StandardScaler,
        tasks: &[],
        about: "Gives numbers a mean of 0 and a standard deviation of 1",
        parameters: &[COLUMNS],
    },
    StageType {
        name: "min-max-scaler",
        algorithm: Algorithm::MinMaxScaler,
        tasks: &[],
        about: "Maps the range of the training rows to that from 0 to 1",
        parameters: &[COLUMNS],
    },
    StageType {
        name: "one-hot-encoder",
        algorithm: Algorithm::OneHotEncoder,
        tasks: &[],
        about: "Gives each term of a feature a column of its own",
        parameters: &[
            Parameter(
                "columns",
                Features,
                "The features that it applies to; by default those that are mostly not numbers",
            ),
            Parameter("maxCategories", Integer(1, 1024, Some(64)), "How many of the commonest terms get a column"),
        ],
    },
    StageType {
        name: "imputer",
        algorithm: Algorithm::Imputer,
        tasks: &[],
        about: "Fills in unbound features; a category gets its commonest term",
        parameters: &[
            COLUMNS,
            Parameter(
                "strategy",
                Choice(&["mean", "median", "most-frequent"]),
                "What a number gets; by default the mean",
            ),
            Parameter(
                "value",
                Number(-1e100, 1e100, None),
                "What a number gets in place of a strategy; a category then gets 0 in all columns",
            ),
        ],
    },
    StageType {
        name: "linear-regression",
        algorithm: Algorithm::LinearRegression,
        tasks: &[Task::Regression],
        about: "Least squares",
        parameters: &[Parameter("alpha", Number(0.0, 1e12, Some(0.0)), "The strength of a ridge penalty")],
    },
    StageType {
        name: "logistic-regression",
        algorithm: Algorithm::LogisticRegression,
        tasks: &[Task::Classification],
        about: "Multinomial logistic regression",
        parameters: &[C, ITERATIONS],
    },
    StageType {
        name: "linear-svm",
        algorithm: Algorithm::LinearSvm,
        tasks: &[Task::Classification],
        about: "One against the rest, with the squared hinge loss; it gives no probabilities",
        parameters: &[C, ITERATIONS],
    },
    StageType {
        name: "naive-bayes",
        algorithm: Algorithm::NaiveBayes,
        tasks: &[Task::Classification],
        about: "Gaussian naive Bayes",
        parameters: &[Parameter(
            "smoothing",
            Number(1e-15, 1.0, Some(1e-9)),
            "The share of the largest variance added to all",
        )],
    },
    StageType {
        name: "decision-tree",
        algorithm: Algorithm::DecisionTree,
        tasks: EITHER,
        about: "One tree, by Gini impurity or squared error",
        parameters: &[TASK, max_depth(None), max_leaves(8192), MIN_LEAF],
    },
    StageType {
        name: "random-forest",
        algorithm: Algorithm::RandomForest,
        tasks: EITHER,
        about: "The mean of trees on bootstrap samples",
        parameters: &[
            TASK,
            TREES,
            max_depth(None),
            max_leaves(1024),
            MIN_LEAF,
            Parameter(
                "maxFeatures",
                Integer(1, 1024, None),
                "The columns tried for a split; by default all, or for classes their square root",
            ),
        ],
    },
    StageType {
        name: "gradient-boosting",
        algorithm: Algorithm::GradientBoosting,
        tasks: EITHER,
        about: "Small trees that each correct those before, by log loss or squared error",
        parameters: &[
            TASK,
            Parameter(
                "trees",
                Integer(1, 2000, Some(100)),
                "The number of trees, for each class if there are over two",
            ),
            Parameter("learningRate", Number(1e-4, 1.0, Some(0.1)), "The share of each tree that counts"),
            max_depth(Some(3)),
            max_leaves(1024),
            MIN_LEAF,
        ],
    },
    StageType {
        name: "k-means",
        algorithm: Algorithm::KMeans,
        tasks: &[Task::Clustering],
        about: "The number of the nearest centre, from 0",
        parameters: &[
            Parameter("k", Integer(2, 256, Some(8)), "The number of clusters"),
            Parameter("restarts", Integer(1, 100, Some(10)), "The runs from other starts, of which the best counts"),
        ],
    },
    StageType {
        name: "isolation-forest",
        algorithm: Algorithm::IsolationForest,
        tasks: &[Task::Anomaly],
        about: "An anomaly score from 0 to 1; usual rows have about 0.5 or less",
        parameters: &[
            TREES,
            Parameter("sampleSize", Integer(2, 65_536, Some(256)), "The rows that each tree is grown on"),
        ],
    },
];

impl Parameter {
    fn default(&self) -> Value {
        match self.1 {
            Integer(.., default) => json!(default),
            Number(.., default) => json!(default),
            Choice(_) | Features => Value::Null,
        }
    }

    /// The value in the one spelling that is stored, or else what it should have been.
    fn read(&self, value: &Value) -> Result<Value, String> {
        match self.1 {
            Integer(least, most, _) => {
                let number = value.as_f64().filter(|it| it.fract() == 0.0 && (least.into()..=most.into()).contains(it));
                number.map(|it| json!(it as u32)).ok_or_else(|| format!("an integer from {least} to {most}"))
            }
            Number(least, most, _) => {
                let number = value.as_f64().filter(|it| (least..=most).contains(it));
                number.map(Value::from).ok_or_else(|| format!("a number from {least:?} to {most:?}"))
            }
            Choice(choices) => {
                let choice = value.as_str().filter(|it| choices.contains(it));
                choice.map(Value::from).ok_or_else(|| format!("one of {}", choices.join(", ")))
            }
            Features => {
                let name = |name: &Value| name.as_str().map(variable_name).map(Value::from);
                let names = value.as_array().filter(|it| !it.is_empty()).and_then(|it| it.iter().map(name).collect());
                names.ok_or_else(|| "an array of the names of features".into())
            }
        }
    }

    fn describe(&self) -> Value {
        let mut object = match self.1 {
            Integer(least, most, _) => json!({ "type": "integer", "minimum": least, "maximum": most }),
            Number(least, most, _) => json!({ "type": "number", "minimum": least, "maximum": most }),
            Choice(choices) => json!({ "type": "string", "enum": choices }),
            Features => json!({ "type": "array", "items": { "type": "string" } }),
        };
        (object["default"], object["description"]) = (self.default(), self.2.into());
        object
    }
}

/// A variable may be written with its question mark.
pub(super) fn variable_name(name: &str) -> &str {
    name.strip_prefix(['?', '$']).unwrap_or(name)
}

/// Every type of stage, with its parameters in the words of JSON Schema.
pub(crate) fn describe_stages() -> Value {
    let describe = |it: &StageType| {
        let parameters: Map<_, _> = it.parameters.iter().map(|it| (it.0.into(), it.describe())).collect();
        let role = if it.tasks.is_empty() { "transformer" } else { "estimator" };
        json!({ "type": it.name, "role": role, "tasks": it.tasks, "description": it.about, "parameters": parameters })
    };
    TYPES.iter().map(describe).collect()
}

/// A stage whose parameters have been checked.
pub(super) struct Stage {
    pub kind: &'static StageType,
    /// Its type and the parameters that were given, in the order of the table.
    pub members: Map<String, Value>,
}

impl Stage {
    pub(super) fn read(given: &Value) -> Result<Self> {
        let Some(kind) = TYPES.iter().find(|it| given["type"] == it.name) else {
            let fault = given["type"].as_str().map_or_else(
                || "a stage is an object with a \"type\"".into(),
                |name| format!("there is no stage \"{name:.100}\""),
            );
            return Err(Error::Invalid(format!(
                "{fault}; the types are {}",
                TYPES.iter().map(|it| it.name).join(", ")
            )));
        };
        let is_known = |name: &&String| *name == "type" || kind.parameters.iter().any(|it| it.0 == *name);
        if let Some(name) = given.as_object().into_iter().flat_map(Map::keys).find(|name| !is_known(name)) {
            let choices = kind.parameters.iter().map(|it| it.0).join(", ");
            return Err(Error::Invalid(format!("{} has no parameter \"{name:.100}\"; it has {choices}", kind.name)));
        }
        let mut members = Map::from_iter([("type".into(), kind.name.into())]);
        for parameter @ Parameter(name, ..) in kind.parameters.iter().filter(|it| !given[it.0].is_null()) {
            let invalid = |expected| Error::Invalid(format!("\"{name}\" of {} must be {expected}", kind.name));
            members.insert((*name).into(), parameter.read(&given[name]).map_err(invalid)?);
        }
        if members.contains_key("strategy") && members.contains_key("value") {
            return Err(Error::Invalid("an imputer has either a \"strategy\" or a \"value\"".into()));
        }
        Ok(Self { kind, members })
    }

    /// The given value, or else the default.
    pub(super) fn number(&self, name: &str) -> Option<f64> {
        let default = || self.kind.parameters.iter().find(|it| it.0 == name)?.default().as_f64();
        self.members.get(name).and_then(Value::as_f64).or_else(default)
    }

    /// As [`Self::number`]. Without a value it sets no limit.
    pub(super) fn count(&self, name: &str) -> usize {
        self.number(name).map_or(usize::MAX, |it| it as usize)
    }

    pub(super) fn choice(&self, name: &str) -> Option<&str> {
        self.members.get(name)?.as_str()
    }

    /// `None` if it names no features.
    pub(super) fn columns(&self) -> Option<impl Iterator<Item = &str>> {
        Some(self.members.get("columns")?.as_array()?.iter().filter_map(Value::as_str))
    }

    /// `None` if it names no features.
    pub(super) fn names(&self, feature: &str) -> Option<bool> {
        self.columns().map(|mut names| names.contains(&feature))
    }
}
