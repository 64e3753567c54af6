"""Takes lamps across a threshold under a Drasi query for each road. Prints the updates a second."""

import asyncio
import os
import random
import sys
import time
from typing import Any

from drasi import Drasi

LAMPS_A_ROAD = 10
THRESHOLD = 1000
IN_FLIGHT = 64


async def measure(roads: int, seconds: float) -> None:
    is_bright = [False] * (roads * LAMPS_A_ROAD)
    loop = asyncio.get_running_loop()
    places = asyncio.Semaphore(IN_FLIGHT)

    def on_results(event: Any) -> None:
        for _ in event["results"]:
            loop.call_soon_threadsafe(places.release)

    async with await Drasi.create("lamps") as drasi:

        async def write(operation: Any, lamp: int) -> None:
            properties = {"id": lamp, "road": lamp % roads, "dim": THRESHOLD * is_bright[lamp]}
            await drasi.push_change(
                "city",
                {"op": operation, "id": str(lamp), "labels": ["Lamp"], "properties": properties},
            )

        async def run(length: float) -> float:
            started, updates = time.monotonic(), 0
            while time.monotonic() - started < length:
                await places.acquire()
                lamp = random.randrange(len(is_bright))
                is_bright[lamp] ^= True
                await write("update", lamp)
                updates += 1
            # Each update changes one row, so all places are free once every result has come.
            for _ in range(IN_FLIGHT):
                await places.acquire()
            for _ in range(IN_FLIGHT):
                places.release()
            return updates / (time.monotonic() - started)

        await drasi.start()
        await drasi.add_python_source("city")
        names = [f"road{road}" for road in range(roads)]
        for road, name in enumerate(names):
            query = (
                f"MATCH (l:Lamp) WHERE l.road = {road} AND l.dim >= {THRESHOLD} RETURN l.id AS id"
            )
            await drasi.add_query(name, query, ["city"])
        await drasi.add_python_reaction("reader", names, on_results)
        for lamp in range(len(is_bright)):
            await write("insert", lamp)
        await run(seconds / 5)
        rate = await run(seconds)
        found = [row["id"] for name in names for row in await drasi.get_query_results(name)]
        if sorted(found) != [lamp for lamp, bright in enumerate(is_bright) if bright]:
            raise RuntimeError("the results are not those of the updates")
        print(rate, flush=True)
        # A worker of Drasi can crash in Python, so the process ends without shutting it down.
        os._exit(0)


random.seed(1)
length = float(sys.argv[2])
asyncio.run(asyncio.wait_for(measure(int(sys.argv[1]), length), 120 + 2 * length))
