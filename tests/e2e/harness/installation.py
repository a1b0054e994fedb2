"""One user's Switchboard: a config file, a state folder, and the processes that run on them."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.hosts import HttpHost, StdioHost, http
from harness.support import BINARY, PATIENCE, eventually

ADMIN_TOKEN = "admin-token-of-the-tests"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:|-CRITICAL \*\*|assertion failed")


@dataclass
class Serving:
    process: subprocess.Popen
    url: str

    def host(self, token=None):
        return HttpHost(f"{self.url}/mcp", token)

    def http(self, method, path, body=None, token=None, headers=None):
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return http(method, self.url + path, body, {**bearer, **(headers or {})})

    def admin(self, method, path, body=None):
        return self.http(method, path, body, headers={"X-Admin-Token": ADMIN_TOKEN})

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)


class Installation:
    """Change `env`, `state_dir` or `store` (a PostgreSQL URL) before starting what should see it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = self.folder / "config.json"
        self.state_dir = self.folder / "state"
        self.store = None
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        self.env["ROUTER_ADMIN_TOKEN"] = ADMIN_TOKEN
        self._log = self.folder / "stderr.log"
        self._log.touch()
        self._processes = []
        self.configure()

    def configure(self, servers=None, **sections):
        """Replaces the config file in one step."""
        draft = self.config.with_suffix(".draft")
        draft.write_text(json.dumps({"mcpServers": servers or {}, **sections}, default=str))
        draft.replace(self.config)
        return self

    def argv(self, *args):
        """The command line, with this installation's options ahead of any `--`."""
        words = list(map(str, args))
        cut = words.index("--") if "--" in words else len(words)
        options = ["--config", str(self.config), "--state-dir", str(self.state_dir)]
        return [
            BINARY,
            *words[:cut],
            *options,
            *(["--store", self.store] if self.store else []),
            *words[cut:],
        ]

    def run(self, *args, status=0, stdin=None):
        """Runs a command to its end. `status=None` accepts any."""
        done = subprocess.run(
            self.argv(*args),
            input=stdin or "",
            capture_output=True,
            text=True,
            env=self.env,
            cwd=self.folder,
            timeout=PATIENCE,
        )
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, command, *args, status=0):
        """`command` may have two words."""
        return json.loads(self.run(*command.split(), "--json", *args, status=status).stdout)

    def spawn(self, *args):
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                self.argv(*args),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.env,
                cwd=self.folder,
            )
        self._processes.append(process)
        return process

    def stdio(self, *args, initialize=True, **handshake):
        host = StdioHost(self.spawn("stdio", *args))
        return host.initialize(**handshake) if initialize else host

    def serve(self, *args, listen="127.0.0.1:0"):
        logged = len(self.log())
        process = self.spawn("serve", "--listen", listen, *args)

        def address():
            assert process.poll() is None, self.log()
            return re.search(r"listening on (http://[^\s/]+)", self.log()[logged:])

        return Serving(process, eventually(address)[1])

    def log(self):
        """What the spawned processes have written to standard error."""
        return self._log.read_text(errors="replace")

    def query(self, sql, *values):
        """Rows of the SQLite store."""
        (path,) = self.state_dir.glob("*.db")
        with contextlib.closing(sqlite3.connect(path, timeout=PATIENCE)) as database, database:
            return database.execute(sql, values).fetchall()

    def close(self):
        """Stops what still runs, and fails if anything hung, crashed or upset a sanitizer."""
        running = [process for process in self._processes if process.poll() is None]
        for process in running:
            process.terminate()
        try:
            statuses = [process.wait(PATIENCE) for process in running]
        finally:
            for process in running:
                process.kill()
        print(self.log())
        assert not SANITIZER_REPORT.search(self.log())
        assert not any(statuses), statuses
