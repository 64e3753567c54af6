"""Each estimator beside scikit-learn's, on the same splits of data sets that ship with it.

A test set of 30 rows moves by 3 points with one row, and two seeds of one library differ by as
much. So the scores are means over several splits. Run with `-s` to see them.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn import cluster, datasets, ensemble, linear_model, metrics, naive_bayes, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness.broker import Broker

TW = "PREFIX tw: <https://w3id.org/triplewire#>"
TOLERANCE = 0.02
SPLITS = {"iris": 10, "wine": 10, "breast_cancer": 5, "digits": 2, "diabetes": 5}

# A stage, and what makes the peer with the same settings.
CLASSIFIERS = {
    "logistic-regression": ({}, lambda: linear_model.LogisticRegression(max_iter=500)),
    "linear-svm": ({}, lambda: svm.LinearSVC(random_state=0)),
    "naive-bayes": ({}, naive_bayes.GaussianNB),
    "decision-tree": ({}, lambda: tree.DecisionTreeClassifier(random_state=0)),
    "random-forest": ({}, lambda: ensemble.RandomForestClassifier(random_state=0)),
    "gradient-boosting": ({}, lambda: ensemble.GradientBoostingClassifier(random_state=0)),
}
REGRESSORS = {
    "linear-regression": ({}, linear_model.LinearRegression),
    # A full tree is worse than the mean here, and its score is mostly that of its seed.
    "decision-tree": ({"maxDepth": 3}, lambda: tree.DecisionTreeRegressor(max_depth=3)),
    "random-forest": ({}, lambda: ensemble.RandomForestRegressor(random_state=0)),
    "gradient-boosting": ({}, lambda: ensemble.GradientBoostingRegressor(random_state=0)),
}
# For ten classes, these two would take a debug build longer than all the rest.
LEFT_OUT = [("gradient-boosting", "digits"), ("linear-svm", "digits")]


@dataclass
class Split:
    """Row numbers in an order. The broker gets it as the time, and so holds out the last fifth."""

    number: int
    training: np.ndarray
    held_out: np.ndarray


class Data:
    """A data set in a broker, with its splits."""

    def __init__(self, broker: Broker, name: str) -> None:
        self.broker = broker
        self.x, self.y = getattr(datasets, f"load_{name}")(return_X_y=True)
        rows, held_out = len(self.y), round(len(self.y) / 5)
        orders = [np.random.default_rng(seed).permutation(rows) for seed in range(SPLITS[name])]
        self.splits = [Split(n, it[:-held_out], it[-held_out:]) for n, it in enumerate(orders)]
        self.features = [f"?x{column}" for column in range(self.x.shape[1])]
        self.pattern = " ".join(f"?row <urn:{it[1:]}> {it} ." for it in self.features)
        lines = [f"<urn:row{row}> <urn:y> {label} ." for row, label in enumerate(self.y)]
        for (row, column), value in np.ndenumerate(self.x):
            lines.append(f"<urn:row{row}> <urn:x{column}> {value:.17e} .")
        for number, order in enumerate(orders):
            lines += [f"<urn:row{row}> <urn:at{number}> {at} ." for at, row in enumerate(order)]
        turtle = "\n".join(lines).encode()
        broker.request("POST", "/store?default", turtle, {"Content-Type": "text/turtle"}).ok()

    @contextmanager
    def model(self, split: Split, stage: dict, label: str | None, only: str = "") -> Iterator[dict]:
        """Trains the model `m`, and gives its status."""
        columns = " ".join([*self.features, "?at", "?y" if label else ""])
        where = f"{self.pattern} ?row <urn:y> ?y ; <urn:at{split.number}> ?at {only}"
        model = {"sparql": f"SELECT {columns} {{ {where} }}", "label": label, "time": "at"}
        model |= {"stages": [{"type": "standard-scaler"}, stage], "holdout": 0 if only else 0.2}
        try:
            yield self.broker.request("PUT", "/models/m", json.dumps(model).encode()).ok().json()
        finally:
            self.broker.request("DELETE", "/models/m")

    def answers(self, split: Split, call: str = "tw:predict('m'") -> np.ndarray:
        """For the held-out rows, in their order."""
        where = f"?row <urn:at{split.number}> ?at FILTER(?at >= {len(split.training)})"
        select = f"SELECT ({call}, {', '.join(self.features)}) AS ?answer)"
        query = f"{TW} {select} {{ {where} {self.pattern} }} ORDER BY ?at"
        return np.array(self.broker.send_query(query, "text/csv").ok().body.split()[1:], float)

    def peer(self, estimator: object, rows: np.ndarray) -> object:
        return make_pipeline(StandardScaler(), estimator).fit(self.x[rows], self.y[rows])


def compare(what: str, scores: list[tuple[float, float]]) -> None:
    own, peer = np.mean(scores, axis=0)
    print(f"\n{what}: {100 * own:.1f}, and scikit-learn {100 * peer:.1f}")
    assert abs(own - peer) <= TOLERANCE


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_classifiers(broker: Broker, name: str, subtests: pytest.Subtests) -> None:
    data = Data(broker, name)
    for kind, (parameters, make) in CLASSIFIERS.items():
        if (kind, name) in LEFT_OUT:
            continue
        with subtests.test(kind):
            scores = []
            for split in data.splits:
                x, y = data.x[split.held_out], data.y[split.held_out]
                with data.model(split, {"type": kind, **parameters}, "y") as status:
                    own, reported = data.answers(split), status["scores"]
                    if name == "breast_cancer" and kind in ("logistic-regression", "decision-tree"):
                        chances = data.answers(split, "tw:probability('m', 1")
                        auc = metrics.roc_auc_score(y, chances)
                        assert reported["auc"] == pytest.approx(auc, abs=1e-3)
                assert reported["accuracy"] == pytest.approx(metrics.accuracy_score(y, own))
                means = metrics.precision_recall_fscore_support(
                    y, own, average="macro", zero_division=0
                )
                assert [reported[it] for it in ("precision", "recall", "f1")] == pytest.approx(
                    means[:3]
                )
                scores.append((reported["accuracy"], data.peer(make(), split.training).score(x, y)))
            compare(f"accuracy of {kind} on {name}", scores)


def test_regressors(broker: Broker, subtests: pytest.Subtests) -> None:
    data = Data(broker, "diabetes")
    for kind, (parameters, make) in REGRESSORS.items():
        with subtests.test(kind):
            scores = []
            for split in data.splits:
                x, y = data.x[split.held_out], data.y[split.held_out]
                with data.model(split, {"type": kind, **parameters}, "y") as status:
                    own, reported = data.answers(split), status["scores"]
                assert reported["r2"] == pytest.approx(metrics.r2_score(y, own))
                assert reported["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, own))
                assert reported["mae"] == pytest.approx(metrics.mean_absolute_error(y, own))
                scores.append((reported["r2"], data.peer(make(), split.training).score(x, y)))
            compare(f"R² of {kind} on diabetes", scores)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_k_means_explains_as_much_of_the_variance(broker: Broker, name: str) -> None:
    data, scores = Data(broker, name), []
    for split in data.splits:
        with data.model(split, {"type": "k-means", "k": 3}, None) as status:
            own, whole = (status[it]["meanSquaredDistance"] for it in ("scores", "baseline"))
        peer = data.peer(cluster.KMeans(3, n_init=10, random_state=0), split.training)
        theirs = -peer.score(data.x[split.held_out]) / len(split.held_out)
        scores.append((1 - own / whole, 1 - theirs / whole))
    compare(f"variance that k-means explains on {name}", scores)


def test_an_isolation_forest_of_benign_tumours_finds_the_others(broker: Broker) -> None:
    data, scores = Data(broker, "breast_cancer"), []
    for split in data.splits:
        only = f"FILTER(?y = 1 && ?at < {len(split.training)})"
        with data.model(split, {"type": "isolation-forest"}, None, only):
            own = data.answers(split)
        benign = split.training[data.y[split.training] == 1]
        peer = data.peer(ensemble.IsolationForest(random_state=0), benign)
        theirs, is_odd = -peer.score_samples(data.x[split.held_out]), data.y[split.held_out] == 0
        assert np.mean(own) == pytest.approx(np.mean(theirs), abs=TOLERANCE)
        scores.append((metrics.roc_auc_score(is_odd, own), metrics.roc_auc_score(is_odd, theirs)))
    compare("AUC of isolation-forest on breast_cancer", scores)
