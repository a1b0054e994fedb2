"""A company's identity provider, as far as the benchmarks need one: keys on loopback, and tokens."""

import contextlib
import functools
import json
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

AUDIENCE = "switchboard"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@dataclass
class Issuer:
    url: str
    key: rsa.RSAPrivateKey

    def auth(self) -> dict[str, str]:
        """The config's section."""
        return {"issuer": self.url, "audience": AUDIENCE, "jwks_url": f"{self.url}/keys"}

    def token(self, user: str, *groups: str) -> str:
        """A new one each time."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": user, "groups": groups, "exp": time.time() + 3600}
        return jwt.encode({**claims, "jti": secrets.token_hex(8)}, self.key, "RS256")


@contextlib.contextmanager
def running_issuer() -> Iterator[Issuer]:
    key = rsa.generate_private_key(65537, 2048)
    with tempfile.TemporaryDirectory() as folder:
        public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
        Path(folder, "keys").write_text(json.dumps({"keys": [public]}))
        handler = functools.partial(QuietHandler, directory=folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield Issuer(f"http://127.0.0.1:{server.server_port}", key)
            finally:
                server.shutdown()
