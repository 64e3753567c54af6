"""Each test that takes `connect` or `client` runs with both clients."""

import asyncio
import inspect
import os
import signal
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, cast

import pytest
from rig import Broker, Relay

from triplewire import AsyncClient, Client

os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

Connect = Callable[..., Client]
Serve = Callable[..., Broker]


class Blocking:
    """Gives an `AsyncClient` the methods of a `Client`."""

    def __init__(self, url: str, **settings: Any) -> None:
        self._client, self._runner = AsyncClient(url, **settings), asyncio.Runner()

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            outcome = getattr(self._client, name)(*arguments, **options)
            return (
                self._items(outcome) if inspect.isasyncgen(outcome) else self._runner.run(outcome)
            )

        return call

    def _items(self, items: AsyncGenerator[Any, Any]) -> Generator[Any, None, None]:
        async def step() -> Any:
            return await anext(items, None)

        while (item := self._runner.run(step())) is not None:
            try:
                yield item
            except GeneratorExit:
                if not self._client._http.is_closed:
                    self._runner.run(items.aclose())
                raise

    def close(self) -> None:
        self._runner.run(self._client.aclose())
        self._runner.close()


@pytest.fixture(autouse=True)
def _time_limit() -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(90)
    yield
    signal.alarm(0)


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack: ExitStack, tmp_path: Path) -> Serve:
    def start(*flags: str) -> Broker:
        broker = Broker(tmp_path / "data", *flags)
        stack.callback(broker.kill)
        return broker

    return start


@pytest.fixture
def broker(serve: Serve) -> Broker:
    return serve()


@pytest.fixture
def relay(stack: ExitStack, broker: Broker) -> Relay:
    return stack.enter_context(closing(Relay(broker)))


@pytest.fixture(params=[Client, Blocking], ids=["sync", "async"])
def connect(stack: ExitStack, request: pytest.FixtureRequest) -> Connect:
    def make(url: str, **settings: Any) -> Client:
        return cast(Client, stack.enter_context(closing(request.param(url, **settings))))

    return make


@pytest.fixture
def client(connect: Connect, broker: Broker) -> Client:
    return connect(broker.url)
