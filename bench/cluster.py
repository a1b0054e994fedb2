"""What replicas.py runs on: PostgreSQL, `serve` replicas and nginx with TLS, all real and all on loopback."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PATIENCE = 90  # seconds; a bound on hangs
NGINX_FRAME = """
daemon off;
pid nginx.pid;
events {{}}
http {{
    log_format calls '$http_x_call $upstream_addr';
    access_log access.log calls;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    {site}
}}
"""


def wait_for(what: str, check: Callable[[], object]) -> float:
    """The milliseconds until `check` gives something true."""
    start = time.monotonic()
    while not check():
        if time.monotonic() - start > PATIENCE:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.01)
    return round((time.monotonic() - start) * 1000, 1)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def output_of(*argv: object, **options: Any) -> str:
    done = subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.PIPE, text=True, **options)
    return str(done.stdout).strip()


@dataclass
class Cluster:
    binary: Path
    folder: Path
    processes: dict[int, subprocess.Popen[bytes]] = field(default_factory=dict)  # by port

    def __post_init__(self) -> None:
        self.front, database_port, *self.ports = free_ports(5)
        self.certificate = self.folder / "certificate.pem"
        self.database = output_of(ROOT / "tests/support/postgres.sh", "new", database_port)
        self.environment = {
            **os.environ,
            "SWITCHBOARD_STORE": self.postgres("url"),
            "SWITCHBOARD_KEY_FILE": str(self.folder / "sealing.key"),
        }

    def postgres(self, action: str) -> str:
        return output_of(ROOT / "tests/support/postgres.sh", action, self.database)

    def argv(self, state: str, *words: str) -> list[str]:
        return [str(self.binary), *words, "--config", "config.json", "--state-dir", state]

    def command(self, *words: str) -> str:
        return output_of(*self.argv("operator", *words), cwd=self.folder, env=self.environment)

    def spawn(self, port: int, argv: list[str]) -> None:
        environment = self.environment | {"SWITCHBOARD_LOG": "debug"}  # which says what is embedded
        with (self.folder / f"{port}.log").open("ab") as log:
            self.processes[port] = subprocess.Popen(argv, cwd=self.folder, env=environment, stderr=log)

    def log(self, port: int) -> str:
        return (self.folder / f"{port}.log").read_text(errors="replace")

    def await_open(self, port: int) -> None:
        wait_for(f"port {port}", lambda: self.processes[port].poll() is not None or is_open(port))
        if self.processes[port].poll() is not None:
            raise SystemExit(self.log(port))

    def start_replicas(self, *ports: int) -> None:
        """They share the config, the key and the database, and no other file."""
        for port in ports:
            self.spawn(port, self.argv(f"state-{port}", "serve", "--listen", f"127.0.0.1:{port}"))
        for port in ports:
            self.await_open(port)

    def start_nginx(self) -> None:
        """With the example's settings, and only its addresses and files replaced."""
        key = self.folder / "key.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate]
        output_of("openssl", *request.split(), *files, stderr=subprocess.DEVNULL)
        replacements = {
            "listen 443": f"listen 127.0.0.1:{self.front}",
            "/etc/ssl/certs/sb.example.pem": str(self.certificate),
            "/etc/ssl/private/sb.example.key": str(key),
            **{f"10.0.0.{n}:7700": f"127.0.0.1:{port}" for n, port in enumerate(self.ports, 1)},
        }
        site = (ROOT / "examples/nginx.conf").read_text()
        for old, new in replacements.items():
            if old not in site:
                raise SystemExit(f"examples/nginx.conf no longer has {old}")
            site = site.replace(old, new)
        (self.folder / "nginx.conf").write_text(NGINX_FRAME.format(site=site))
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        self.spawn(self.front, [nginx, "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"])
        self.await_open(self.front)

    def stop(self, port: int) -> int:
        self.processes[port].terminate()
        return self.processes[port].wait(PATIENCE)

    def last_upstreams(self) -> dict[str, str]:
        """For each X-Call header, the address that nginx tried last."""
        lines = (self.folder / "access.log").read_text().splitlines()
        return {line.split()[0]: line.split()[-1] for line in lines}


@contextlib.contextmanager
def cluster(binary: Path, folder: Path, config: dict[str, Any]) -> Iterator[Cluster]:
    (folder / "config.json").write_text(json.dumps(config))
    made = Cluster(binary, folder)
    try:
        yield made
    finally:
        for port in made.processes:
            made.stop(port)
        made.postgres("remove")
