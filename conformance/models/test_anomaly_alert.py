"""examples/anomaly-alert from CSV to a webhook, beside a plain threshold.

The series and their labelled windows are those of the Numenta Anomaly Benchmark (NAB), whose
authors labelled them: https://github.com/numenta/NAB. The settings of both alerts are chosen on
one series alone. The first 15% of a series is history, and the rest is replayed, with a new
version of the model for each of its weeks. Run with `-s` to see the counts.
"""

import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, groupby
from pathlib import Path
from statistics import fmean

import pytest

from harness.broker import Broker
from harness.environment import BINARY, PATIENCE, ROOT, missing, without_settings

NAB = Path(os.environ.get("TRIPLEWIRE_SHARED") or ROOT.parent / "shared") / "data/nab"
EXAMPLE = (ROOT / "examples/anomaly-alert/sensor.toml").read_text(encoding="utf-8-sig")
TUNING = "machine_temperature_system_failure"
JUDGING = ["ambient_temperature_system_failure", "nyc_taxi"]

# The hours of a window, and the score or the number of standard deviations that raises an alarm.
MODEL_SETTINGS = (6, 0.65)
PLAIN_SETTINGS = (6, 2.5)
HOURS = [3, 6, 12, 24]
SCORES = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75]
DEVIATIONS = [1.5, 2, 2.5, 3, 3.5, 4]
# What a false alarm costs, beside 1 for a window that is caught.
FALSE_ALARM = 0.11
EPOCH = datetime(1970, 1, 1)
XSD = "http://www.w3.org/2001/XMLSchema#"

PLAIN = """
  PREFIX tw: <https://w3id.org/triplewire#>
  PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
  SELECT ?latest ?mean {
    <urn:sensor> <urn:latest> ?latest
    BIND(tw:bucket(?latest, WINDOW) - WINDOW AS ?window)
    { SELECT ?window (AVG(?value) AS ?mean) { [] <urn:at> ?at ; <urn:value> ?value }
      GROUP BY (tw:bucket(?at, WINDOW) AS ?window) }
    { SELECT (AVG(?value) AS ?usual) (tw:stddev(?value) AS ?spread) { [] <urn:value> ?value } }
    FILTER(ABS(?mean - ?usual) > LIMIT * ?spread) }"""


@dataclass(frozen=True)
class Reading:
    at: datetime
    value: float
    line: str


class Series:
    def __init__(self, name: str) -> None:
        if not NAB.is_dir():
            missing(f"the NAB series at {NAB}; TRIPLEWIRE_SHARED names the folder above `data`")
        lines = (NAB / f"{name}.csv").read_text().splitlines()[1:]
        self.readings = sorted(
            (Reading(datetime.fromisoformat(it[:19]), float(it[20:]), it) for it in lines),
            key=lambda reading: reading.at,
        )
        self.start = len(lines) * 15 // 100
        windows = json.loads((NAB / "combined_windows.json").read_text())
        labelled = [
            list(map(datetime.fromisoformat, it)) for it in windows[f"realKnownCause/{name}.csv"]
        ]
        self.labelled = [
            (begin, end) for begin, end in labelled if end > self.readings[self.start].at
        ]

    def weeks(self, hours: int) -> list[list[int]]:
        """After the history, the place of each reading that ends a window by opening the next."""
        windows = [window_of(reading.at, hours) for reading in self.readings]
        firsts = [it for it in range(self.start, len(windows)) if windows[it] != windows[it - 1]]
        first = self.readings[self.start].at
        return [
            list(it)
            for _, it in groupby(firsts, lambda it: (self.readings[it].at - first).days // 7)
        ]

    def judge(self, alarms: list[datetime]) -> tuple[int, int]:
        """The labelled windows in which an alarm is raised, and the alarms outside them all."""
        caught = sum(any(begin <= at <= end for at in alarms) for begin, end in self.labelled)
        false = sum(not any(begin <= at <= end for begin, end in self.labelled) for at in alarms)
        return caught, false


def window_of(at: datetime, hours: int) -> datetime:
    return at - (at - EPOCH) % timedelta(hours=hours)


class Replay:
    """A broker with the example's definitions, which has had a series' history."""

    def __init__(self, broker: Broker, series: Series, file: str) -> None:
        self.broker, self.series, self.posted = broker, series, 0
        assert "can use 0 of the query's 0" in self.apply(file).stderr
        self.post_up_to(series.start - 1)
        assert (applied := self.apply(file)).returncode == 0, applied.stderr

    def apply(self, file: str) -> subprocess.CompletedProcess[str]:
        command = [str(BINARY), "apply", "-", "--url", self.broker.url]
        return subprocess.run(
            command, input=file, env=without_settings(), capture_output=True, text=True
        )

    def post_up_to(self, place: int) -> None:
        lines = [reading.line for reading in self.series.readings[self.posted : place + 1]]
        body = "\n".join(["timestamp,value", *lines]).encode()
        self.broker.request(
            "POST", "/sources/readings/records", body, {"Content-Type": "text/csv"}
        ).ok()
        self.posted = place + 1

    def retrain(self) -> None:
        self.broker.request("POST", "/models/usual/train").ok()


@contextmanager
def fresh_broker() -> Iterator[Broker]:
    broker = Broker("--memory", "--allow-outbound", "127.0.0.1")
    try:
        yield broker
    finally:
        broker.stop()


@contextmanager
def webhook() -> Iterator[tuple[str, dict[str, list[datetime]]]]:
    """Its URL, and by path, the times that the messages end with."""
    received: dict[str, list[datetime]] = {"/model": [], "/plain": []}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received[self.path].append(datetime.fromisoformat(message["text"].split()[-1]))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def model_scores(series: Series, hours: int) -> list[tuple[datetime, float]]:
    """When each window ends, and its score by the version of that time."""
    file = EXAMPLE.partition("\n# The last window")[0].replace(
        f"PT{MODEL_SETTINGS[0]}H", f"PT{hours}H"
    )
    query = f"""PREFIX tw: <https://w3id.org/triplewire#>
        SELECT ?window (tw:predict("usual", AVG(?value), tw:stddev(?value)) AS ?score)
        {{ ?reading <urn:at> ?at ; <urn:value> ?value FILTER(?at >= "SINCE"^^<{XSD}dateTime>) }}
        GROUP BY (tw:bucket(?at, "PT{hours}H"^^<{XSD}dayTimeDuration>) AS ?window)"""
    scored, length = [], timedelta(hours=hours)
    with fresh_broker() as broker:
        replay = Replay(broker, series, file)
        for week in series.weeks(hours):
            ends = [series.readings[place].at for place in week]
            replay.post_up_to(week[-1])
            since = (window_of(ends[0], hours) - length).isoformat()
            rows = broker.send_query(query.replace("SINCE", since), "text/csv").ok().body.decode()
            scores = dict(row.split("Z,") for row in rows.split()[1:])
            scored += [
                (at, float(scores[(window_of(at, hours) - length).isoformat()] or 0)) for at in ends
            ]
            replay.retrain()
    return scored


def deviations(series: Series, hours: int) -> list[tuple[datetime, float]]:
    """When each window ends, and how far its mean is from that of all readings so far."""
    windows = groupby(series.readings, lambda reading: window_of(reading.at, hours))
    means = {window: fmean(it.value for it in readings) for window, readings in windows}
    sums = list(accumulate(it.value for it in series.readings))
    squares = list(accumulate(it.value**2 for it in series.readings))
    scored = []
    for place in (place for week in series.weeks(hours) for place in week):
        at, usual = series.readings[place].at, sums[place] / (place + 1)
        spread = ((squares[place] - usual * sums[place]) / place) ** 0.5
        scored.append(
            (at, abs(means[window_of(at, hours) - timedelta(hours=hours)] - usual) / spread)
        )
    return scored


def onsets(scored: list[tuple[datetime, float]], limit: float) -> list[datetime]:
    return [next(run)[0] for is_over, run in groupby(scored, lambda it: it[1] > limit) if is_over]


def test_the_settings_are_the_best_on_the_tuning_series() -> None:
    """Of equally good settings, those with the shortest window and the highest limit win."""
    series = Series(TUNING)
    assert f"PT{MODEL_SETTINGS[0]}H" in EXAMPLE
    assert f"?score > {MODEL_SETTINGS[1]})" in EXAMPLE
    best = []
    for score, limits in [(model_scores, SCORES), (deviations, DEVIATIONS)]:
        worth = {}
        for hours in HOURS:
            scored = score(series, hours)
            for limit in reversed(limits):
                caught, false = series.judge(onsets(scored, limit))
                worth[hours, limit] = caught - FALSE_ALARM * false
        best.append(max(worth, key=worth.__getitem__))
    assert best == [MODEL_SETTINGS, PLAIN_SETTINGS]


@pytest.mark.parametrize("name", [TUNING, *JUDGING])
def test_the_alert_runs_from_csv_to_a_webhook(name: str) -> None:
    series, (hours, limit) = Series(name), PLAIN_SETTINGS
    plain = PLAIN.replace("WINDOW", f'"PT{hours}H"^^xsd:dayTimeDuration').replace(
        "LIMIT", str(limit)
    )
    with fresh_broker() as broker, webhook() as (url, received):
        file = EXAMPLE.replace("https://chat.example/hook", f"{url}/model") + (
            f"[subscriptions.plain]\nsparql = '''{plain}'''\nalert = {{ key = [] }}\n"
            f"push = {{ url = '{url}/plain', body = {{ text = '{{{{latest}}}}' }} }}\n"
        )
        replay = Replay(broker, series, file)
        for week in series.weeks(min(MODEL_SETTINGS[0], hours)):
            for place in week:
                replay.post_up_to(place)
            replay.retrain()
        deadline = time.monotonic() + PATIENCE
        for subscription in ("unusual", "plain"):
            while True:
                status = broker.request("GET", f"/subscriptions/{subscription}").ok().json()
                assert status["strategy"] == "incremental"
                assert time.monotonic() < deadline, status
                if status["push"]["delivered"] == status["sequence"]:
                    break
    (caught, false), (plain_caught, plain_false) = (series.judge(it) for it in received.values())
    print(
        f"\n{name}, {len(series.labelled)} labelled windows: the model catches {caught} with "
        f"{false} false alarms, and the threshold {plain_caught} with {plain_false}"
    )
    assert caught > 0
