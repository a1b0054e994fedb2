"""A private PostgreSQL, from tests/support/postgres.sh."""

import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "support" / "postgres.sh"


class Postgres:
    """Use it in a `with`, and set `Installation.store` to its `url`."""

    def __init__(self):
        self._folder = self._run("new")
        self.url = self._run("url", self._folder)

    @staticmethod
    def _run(*args):
        return subprocess.run([SCRIPT, *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def stop(self):
        self._run("stop", self._folder)

    def start(self):
        self._run("start", self._folder)

    def restart(self):
        self._run("restart", self._folder)

    def reset(self):
        """Drops the store."""
        self._run("reset", self._folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run("remove", self._folder)
