"""A company's identity provider, as far as a resource server sees one: its metadata, its keys and its tokens.

It is for faults and for tokens that no real provider would issue. sdk/sign_on.js runs a real one.
"""

import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness.fake_http import FakeHttp, Reply

_keys = {}


def private_key(name):
    """The name says the kind: "rsa…", "weak…" or, for P-256, anything else."""
    if name not in _keys:  # if the test and the server's thread both make one, the first stays
        bits = {"rsa": 2048, "weak": 1024}.get(name.split("-")[0])
        made = rsa.generate_private_key(65537, bits) if bits else ec.generate_private_key(ec.SECP256R1())
        _keys.setdefault(name, made)
    return _keys[name]


def public_jwk(name):
    algorithm = (
        jwt.algorithms.RSAAlgorithm if name.startswith(("rsa", "weak")) else jwt.algorithms.ECAlgorithm
    )
    return {**algorithm.to_jwk(private_key(name).public_key(), as_dict=True), "kid": name}


class Provider(FakeHttp):
    """Use it in a `with` block: `sb.configure(servers, **provider.sections())`, then `provider.token("ana")`.

    Change `published` to rotate keys, and set `outage` to the Reply that every request should get."""

    PUBLIC_URL = "https://switchboard.example"

    def __init__(self, path=""):
        self.published = ["rsa-1"]
        self.outage = None
        self.key_headers = {}
        self.path = path
        super().__init__(self._answer)
        self.issuer = self.url + path

    def _answer(self, request):
        if self.outage:
            return self.outage
        if request.path == f"{self.path}/.well-known/openid-configuration":
            return Reply({"issuer": self.issuer, "jwks_uri": f"{self.url}/keys"})
        if request.path == "/keys":
            return Reply({"keys": [public_jwk(name) for name in self.published]}, headers=self.key_headers)
        return Reply(status=404)

    def sections(self, switchboard=None, **auth):
        """The config's `auth` and `switchboard`."""
        return {
            "auth": {"issuer": self.issuer, **auth},
            "switchboard": {"public_url": self.PUBLIC_URL, **(switchboard or {})},
        }

    def token(self, user, key="rsa-1", algorithm=None, header=None, **claims):
        """A claim or a member of `header` that is None is left out."""
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": f"{self.PUBLIC_URL}/mcp", "iat": now, "exp": now + 3600}
        claims = {**usual, "sub": user, "client_id": "host", **claims}
        header = {"kid": key, "typ": "at+jwt", **(header or {})}
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            private_key(key),
            algorithm or ("RS256" if key.startswith(("rsa", "weak")) else "ES256"),
            {name: value for name, value in header.items() if value is not None},
        )
