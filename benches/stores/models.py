"""From stored data to a trained model, and to a million predictions.

The peer queries Oxigraph into scikit-learn by its quickest way: in one process, with results
written as CSV and parsed by NumPy. It has the same settings, and may use every core.
"""

import io
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyoxigraph as ox
from sklearn import ensemble, linear_model, metrics, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from . import files, report
from .broker import Broker
from .store import RefusedError

ROOMS = 1_000_000
# Every fifth has its labels.
LABELLED = 5
FEATURES = "?light ?co2 ?temp ?damp"
PATTERN = "?room :light ?light ; :co2 ?co2 ; :temp ?temp ; :damp ?damp"
PREFIXES = "PREFIX : <urn:x:> PREFIX tw: <https://w3id.org/triplewire#>"

# For each stage: its label, its parameters, and the peer's estimator.
ESTIMATORS: dict[str, tuple[str, dict[str, int], Callable[[], Any]]] = {
    "linear-regression": ("power", {}, linear_model.LinearRegression),
    "logistic-regression": ("busy", {}, linear_model.LogisticRegression),
    "decision-tree": ("busy", {"maxDepth": 10}, lambda: tree.DecisionTreeClassifier(max_depth=10)),
    "random-forest": (
        "busy",
        {},
        lambda: ensemble.RandomForestClassifier(max_leaf_nodes=1024, n_jobs=-1),
    ),
    "gradient-boosting": (
        "busy",
        {},
        lambda: ensemble.HistGradientBoostingClassifier(max_depth=3, early_stopping=False),
    ),
}


def readings() -> Any:
    """For each room: its four features, whether it is busy, and its power. They are made up."""
    random = np.random.default_rng(1)
    light, co2, temp, damp, noise, more = random.normal(size=(6, ROOMS))
    busy = light + 0.8 * co2 + 0.6 * temp * damp + 0.5 * noise > 0.3
    power = 200 + 40 * light - 25 * temp + 10 * np.abs(co2) + 10 * more
    columns = [400 + 100 * light, 700 + 120 * co2, 21 + 2 * temp, 45 + 8 * damp, busy, power]
    return np.column_stack(columns).round(2)


def lines() -> Iterator[str]:
    yield "PREFIX : <urn:x:>\n"
    for room, (light, co2, temp, damp, busy, power) in enumerate(readings().tolist()):
        labels = f" ; :busy {busy:.0f} ; :power {power}" if room % LABELLED == 0 else ""
        yield f":{room} :light {light} ; :co2 {co2} ; :temp {temp} ; :damp {damp}{labels} .\n"


def training_query(label: str) -> str:
    return f"{PREFIXES} SELECT {FEATURES} ?{label} {{ ?room :{label} ?{label} . {PATTERN} }}"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    outcome = work(*arguments)
    return time.perf_counter() - start, outcome


def score(label: str, rooms: Any, answers: Any) -> float:
    """Accuracy or R², on the rooms that had no labels."""
    unseen = rooms % LABELLED != 0
    truth = readings()[rooms[unseen], 4 if label == "busy" else 5]
    judge = metrics.accuracy_score if label == "busy" else metrics.r2_score
    return float(judge(truth, answers[unseen]))


def table(csv: bytes) -> Any:
    """A room becomes its number."""
    return np.loadtxt(io.BytesIO(csv.replace(b"urn:x:", b"")), delimiter=",", skiprows=1)


def broker_runs(data: Path) -> Iterator[tuple[float, float, float]]:
    """For each estimator: the seconds to train and to predict, and the score."""
    with files.scratch() as folder:
        broker = Broker(Path(folder))

        def send(method: str, path: str, media_type: str, body: str) -> bytes:
            headers = {"Content-Type": media_type, "Accept": "text/csv, application/json;q=0.5"}
            broker.connection.request(method, path, body.encode(), headers)
            response = broker.connection.getresponse()
            if response.status >= 300:
                raise RefusedError(response.read().decode())
            return response.read()

        def predict(name: str) -> Any:
            call = f"tw:predict('{name}', {FEATURES.replace(' ', ', ')})"
            query = f"{PREFIXES} SELECT ?room ({call} AS ?answer) {{ {PATTERN} }}"
            return table(send("POST", "/query", "application/sparql-query", query))

        try:
            broker.load(data)
            broker.settle()
            broker.connection.close()
            for name, (label, parameters, _) in ESTIMATORS.items():
                stages = [{"type": "standard-scaler"}, {"type": name, **parameters}]
                model = {"sparql": training_query(label), "label": label, "stages": stages}
                body = json.dumps(model | {"holdout": 0})
                training, _ = timed(send, "PUT", f"/models/{name}", "application/json", body)
                predicting, rows = timed(predict, name)
                report.check(len(rows) == ROOMS, f"{name}: {len(rows)} predictions")
                yield training, predicting, score(label, rows[:, 0].astype(int), rows[:, 1])
        finally:
            broker.close()


def peer_runs(data: Path) -> Iterator[tuple[float, float, float]]:
    """As `broker_runs`. Each query is timed once, and counts for every estimator that needs it."""
    store = ox.Store()
    store.bulk_load(path=data, format=ox.RdfFormat.TURTLE)

    def fetch(query: str) -> Any:
        solutions: Any = store.query(query)
        return table(solutions.serialize(format=ox.QueryResultsFormat.CSV))

    examples = {label: timed(fetch, training_query(label)) for label in ("busy", "power")}
    reading, rooms = timed(fetch, f"{PREFIXES} SELECT ?room {FEATURES} {{ {PATTERN} }}")
    print(f"Oxigraph's queries: {examples['busy'][0]:.2f} s to train, {reading:.2f} s to predict")
    for label, _, make in ESTIMATORS.values():
        (fetching, rows), model = examples[label], make_pipeline(StandardScaler(), make())
        fitting, _ = timed(model.fit, rows[:, :-1], rows[:, -1])
        predicting, answers = timed(model.predict, rooms[:, 1:])
        yield (
            fetching + fitting,
            reading + predicting,
            score(label, rooms[:, 0].astype(int), answers),
        )


def run(with_peer: bool) -> None:
    data = files.generated("rooms.ttl", lines, __file__)
    own = list(broker_runs(data))
    for name, (training, predicting, quality) in zip(ESTIMATORS, own, strict=True):
        print(
            f"{name}: {training:.2f} s to train, {predicting:.2f} s to predict, score {quality:.3f}"
        )
    if not with_peer:
        return
    for name, ours, theirs in zip(ESTIMATORS, own, peer_runs(data), strict=True):
        print(f"{name}, peer: {theirs[0]:.2f} s and {theirs[1]:.2f} s, score {theirs[2]:.3f}")
        report.at_least("  peer / broker, training", theirs[0] / ours[0], 2)
        report.at_least("  peer / broker, predictions", theirs[1] / ours[1], 2)
        report.check(ours[2] > theirs[2] - 0.02, f"{name} scores 2 points less than the peer")
