"""A broker that needs credentials, reached over TLS: its own, or that of nginx."""

import json
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from .broker import Broker
from .environment import BINARY, PATIENCE, ROOT, missing, without_settings

# Seconds that a token lasts.
TOKEN_LIFETIME = 3

# What Debian's /etc/nginx/nginx.conf would supply, kept inside one folder.
NGINX_MAIN = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    include site.conf;
}
"""


@dataclass(frozen=True)
class Site:
    url: str
    data: Path

    @property
    def certificate(self) -> Path:
        return self.data / "tls/cert.pem"

    def client(self, *arguments: str) -> str:
        """Runs `triplewire client`, and returns what it prints."""
        command = [str(BINARY), "client", *arguments, "--data", str(self.data)]
        return subprocess.check_output(command, env=without_settings(), text=True).strip()

    def node_environment(self) -> dict[str, str]:
        return {
            "TRIPLEWIRE_URL": self.url,
            "NODE_EXTRA_CA_CERTS": str(self.certificate),
            "CLIENT_SECRET": (self.data.parent / "secret").read_text(),
            "TOKEN_LIFETIME": str(TOKEN_LIFETIME),
        }

    def connect(self) -> closing[HTTPSConnection]:
        trust = ssl.create_default_context(cafile=self.certificate)
        return closing(HTTPSConnection(urlsplit(self.url).netloc, context=trust, timeout=PATIENCE))


@contextmanager
def _serving(data: Path, *flags: str) -> Iterator[Broker]:
    broker = Broker("--data", str(data), "--token-lifetime", f"{TOKEN_LIFETIME}s", *flags)
    try:
        yield broker
    finally:
        healthy, log = broker.is_healthy(), broker.stop()
    assert healthy, log


@contextmanager
def direct() -> Iterator[Site]:
    """Knows the client `app`, and lets `oven` register once and `lamp` any number of times."""
    with _data_folder() as data, _serving(data, "--secure") as broker:
        yield Site(broker.url, data)


@contextmanager
def behind_nginx() -> Iterator[Site]:
    """As `direct`, through deploy/nginx.conf with only its addresses and certificate replaced."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or missing("nginx")
    with _data_folder() as data, socket.socket() as reserved:
        with _serving(data, "--secure"):
            pass  # It has left a certificate for nginx.
        # Bound but not listening, the port is free for nginx and given to nobody else.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        url = f"https://{address}/plant"
        with _serving(
            data, "--auth", "--public-url", url, "--trusted-proxy", "127.0.0.1"
        ) as broker:
            config = (ROOT / "deploy/nginx.conf").read_text()
            for shipped, ours in {
                "listen 443 ": f"listen {address} ",
                "server 127.0.0.1:8000;": f"server {broker.address};",
                "/etc/ssl/triplewire": str(data / "tls"),
            }.items():
                assert shipped in config, shipped
                config = config.replace(shipped, ours)
            with _nginx(nginx, config):
                yield Site(url, data)


@contextmanager
def _data_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        site, rights = Site("", Path(folder) / "data"), ("--scope", "read,write")
        secret = json.loads(site.client("add", "app", *rights))["client_secret"]
        (site.data.parent / "secret").write_text(secret)
        site.client("approve", "oven", *rights)
        site.client("approve", "lamp", "--reusable", *rights)
        yield site.data


@contextmanager
def _nginx(program: str, site: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.conf").write_text(site)
        (folder / "nginx.conf").write_text(NGINX_MAIN)
        command = [program, "-p", name, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command) as process:
            try:
                # It writes this file once it listens.
                deadline = time.monotonic() + PATIENCE
                while not (folder / "nginx.pid").exists():
                    assert process.poll() is None, (folder / "error.log").read_text()
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
                yield
            finally:
                process.kill()
