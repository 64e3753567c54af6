"""What the two clients share: their settings, and the requests that they send."""

import os
import ssl
import uuid
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypedDict, Unpack
from urllib.parse import quote

import httpx

from ._encode import duration
from ._login import Login
from ._retry import Retry
from ._stream import EVENT_STREAM, OnStatus, Stream
from ._template import Bindings, bind, bind_each


class Settings(TypedDict, total=False):
    #: Credentials for which the client fetches and renews tokens.
    client_id: str | None
    client_secret: str | None
    #: Where it fetches them, by default from the broker, and what it asks for.
    token_url: str
    scope: str
    audience: str
    #: A token, or a function that is asked for one before each request.
    token: str | Callable[[], Any] | None
    #: A PEM file to trust besides the usual authorities, or what httpx takes under this name.
    verify: str | os.PathLike[str] | ssl.SSLContext | bool
    #: The seconds of silence after which a connection counts as dead.
    timeout: float
    #: The seconds for which a request, or the start of a subscription, is tried again.
    retry_for: float
    #: With ``False``, every typed literal is a `Literal`, as it is spelled.
    native: bool


class Dataset(TypedDict, total=False):
    #: An IRI or several, in place of the text's own FROM or USING.
    default_graphs: str | Iterable[str]
    #: The same for FROM NAMED or USING NAMED.
    named_graphs: str | Iterable[str]


def _refuse_unknown(given: Mapping[str, Any], known: Any) -> None:
    if unknown := given.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def _graphs(dataset: Dataset, default: str, named: str) -> dict[str, list[str]]:
    _refuse_unknown(dataset, Dataset)
    given = {default: dataset.get("default_graphs", ()), named: dataset.get("named_graphs", ())}
    return {name: [it] if isinstance(it, str) else list(it) for name, it in given.items()}


def _pacing(interval: float | timedelta | None) -> dict[str, str]:
    if not interval:
        return {}
    length = interval if isinstance(interval, timedelta) else timedelta(seconds=interval)
    return {"minInterval": duration(length)}


def _http_options(settings: Settings) -> dict[str, Any]:
    verify = settings.get("verify", True)
    if isinstance(verify, str | os.PathLike):
        file, verify = verify, httpx.create_ssl_context()
        verify.load_verify_locations(file)
    # The broker gives a query 60 s, and sends a quiet stream a comment every 25 s.
    silence = settings.get("timeout", 70.0)
    timeout = httpx.Timeout(silence, connect=min(silence, 10.0))
    # Each subscription holds a connection, so a limit on those would block all other requests.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    return {"verify": verify, "timeout": timeout, "limits": limits}


class Requests:
    """Builds each request, with the state of its attempts."""

    def __init__(self, url: str, settings: Settings) -> None:
        _refuse_unknown(settings, Settings)
        self._url = url.rstrip("/")
        token_url = httpx.URL(settings.get("token_url") or f"{self._url}/oauth/token")
        for given in (httpx.URL(url), token_url):
            if given.scheme not in ("http", "https") or not given.host:
                raise ValueError(f"a URL must be such as http://localhost:8000, not {given}")
        form = {"scope": settings.get("scope"), "audience": settings.get("audience")}
        self.login = Login(
            token_url,
            settings.get("client_id"),
            settings.get("client_secret"),
            {name: value for name, value in form.items() if value},
            settings.get("token"),
        )
        self.http_options = _http_options(settings)
        self.native = settings.get("native", True)
        self._retry_for = settings.get("retry_for", 30.0)

    def query(
        self, sparql: str, bindings: Bindings | None, **dataset: Unpack[Dataset]
    ) -> tuple[httpx.Request, Retry]:
        request = self._query(
            bind(sparql, bindings), dataset, "application/sparql-results+json", {}
        )
        return request, Retry(self.login, self._retry_for)

    def update(
        self,
        sparql: str,
        bindings: Bindings | Iterable[Bindings] | None,
        key: str | None,
        **dataset: Unpack[Dataset],
    ) -> tuple[httpx.Request, Retry]:
        if bindings is None or isinstance(bindings, Mapping):
            text = bind(sparql, bindings)
        else:
            text = bind_each(sparql, bindings)
        key = str(uuid.uuid4()) if key is None else key
        if not (key.isascii() and key.isprintable() and key == key.strip()):
            raise ValueError("a key must be printable ASCII, with no space at either end")
        headers = {"content-type": "application/sparql-update", "idempotency-key": key}
        graphs = _graphs(dataset, "using-graph-uri", "using-named-graph-uri")
        request = self._request("POST", "/update", graphs, headers, text)
        return request, Retry(self.login, self._retry_for, key)

    def live(
        self,
        sparql: str,
        bindings: Bindings | None,
        min_interval: float | timedelta | None,
        on_status: OnStatus | None,
        **dataset: Unpack[Dataset],
    ) -> Stream:
        options = {"ordered": "true", **_pacing(min_interval)}
        request = self._query(bind(sparql, bindings), dataset, EVENT_STREAM, options)
        return Stream(request, Retry(self.login, self._retry_for), on_status)

    def feed(
        self,
        name: str,
        after: str | None,
        min_interval: float | timedelta | None,
        on_status: OnStatus | None,
    ) -> Stream:
        path = f"/subscriptions/{quote(name, safe='')}/events"
        options = _pacing(min_interval) | ({"after": after} if after else {})
        request = self._request("GET", path, options, {"accept": EVENT_STREAM})
        return Stream(request, Retry(self.login, self._retry_for), on_status)

    def _query(
        self, text: str, dataset: Dataset, accept: str, options: dict[str, str]
    ) -> httpx.Request:
        headers = {"content-type": "application/sparql-query", "accept": accept}
        graphs = _graphs(dataset, "default-graph-uri", "named-graph-uri")
        return self._request("POST", "/query", {**graphs, **options}, headers, text)

    def _request(
        self, method: str, path: str, params: Any, headers: dict[str, str], text: str = ""
    ) -> httpx.Request:
        return httpx.Request(
            method,
            self._url + path,
            params=params,
            headers=headers,
            content=text.encode(),
            extensions={"timeout": self.http_options["timeout"].as_dict()},
        )
