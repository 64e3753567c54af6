"""What sensor readings cost in memory, and how costs grow with their number."""

from contextlib import closing
from pathlib import Path

from . import report, sensors
from .broker import Broker, command
from .files import scratch
from .store import RefusedError, timed

MIB = 1 << 20
LIMIT = ("--max-memory", "1GiB")
WITHIN_LIMIT = 6_000_000
STEP = 1_500_000
# Memory is measured after this too, in case that an index is built only when it is needed.
PROBES = """PREFIX : <http://example.org/plant/>
SELECT (COUNT(*) AS ?n) { ?o :by :s7 ; :val ?v ; :at ?t . ?p :at ?t . ?q :val 3.33 }"""


def bytes_a_quad() -> None:
    with scratch() as folder, closing(Broker(Path(folder), "--oxigraph-memory", "0")) as broker:
        empty = broker.memory()
        broker.load(sensors.readings(WITHIN_LIMIT))
        broker.query(PROBES, 60)
        # Freed memory goes back to the system within about a second of rest.
        for _ in range(4):
            broker.settle()
        each = (broker.memory() - empty) / broker.count()
        report.at_most("Resident bytes a quad, with --oxigraph-memory 0", each, 60)


def capacity() -> None:
    """Loads until the broker refuses."""
    with scratch() as folder, closing(Broker(Path(folder), *LIMIT)) as broker:
        try:
            for held in range(0, 20 * STEP, STEP):
                broker.load(sensors.readings(STEP, held))
                broker.settle()
        except RefusedError as error:
            print(f"The last load: {error}")
        what = f"Millions of quads that 1 GiB holds, in loads of {STEP:,}"
        report.at_least(what, broker.count() / 1e6, WITHIN_LIMIT // 10**6)
        report.at_most("Peak meanwhile, MiB", broker.memory("VmHWM") / MIB, 1024)


def life_cycle() -> None:
    """One load, a restart, a backup and a restore, all under the limit."""

    def finish(broker: Broker, what: str, seconds: float) -> None:
        broker.settle()
        report.check(broker.count() == WITHIN_LIMIT, f"quads are missing after {what}")
        peak = broker.memory("VmHWM") / MIB
        report.at_most(f"Peak of {what} ({seconds:.2f} s), MiB", peak, 1024)

    with scratch() as first, scratch() as second:
        backup = Path(second) / "backup"
        with closing(Broker(Path(first), *LIMIT)) as broker:
            seconds = broker.load(sensors.readings(WITHIN_LIMIT))
            finish(broker, f"one load of {WITHIN_LIMIT:,} quads", seconds)
        with closing(Broker(Path(first), *LIMIT)) as broker:
            finish(broker, "a restart", broker.start_seconds)
            finish(
                broker, "a backup", timed(lambda: command("backup", "--url", broker.url, backup))
            )
        seconds = timed(lambda: command("restore", "--data", Path(second) / "data", backup))
        with closing(Broker(Path(second), *LIMIT)) as broker:
            finish(broker, "a restore", seconds + broker.start_seconds)


def growth() -> None:
    times = []
    for quads in [5_000_001, 50_000_001]:
        file = sensors.readings(quads)
        with scratch() as folder:
            with closing(Broker(Path(folder))) as broker:
                load, peak = broker.load(file), broker.memory("VmHWM")
            with closing(Broker(Path(folder))) as broker:
                restart, again = broker.start_seconds, broker.memory("VmHWM")
                report.check(broker.count() == quads, "quads are missing after a restart")
        print(f"{quads:,} quads: load {load:.2f} s, peak {peak // MIB:,} MiB", end="; ")
        print(f"restart after a kill {restart:.2f} s, peak {again // MIB:,} MiB")
        times.append((load, restart))
    for what, small, large in zip(["load", "restart"], *times, strict=True):
        report.at_most(f"The {what} of ten times the data, over the first", large / small, 12)
