"""Three replicas on PostgreSQL behind nginx, under load, through a kill, an outage and a rolling restart.

Sign-in, an access rule and the audit log are on. Only calls in flight on the killed replica may fail, none
may run twice, and each that ran must have its record. It prints one JSON object, and exits with 1 if a check
fails. Times are reported, not checked.
"""

import argparse
import contextlib
import functools
import http.client
import itertools
import json
import re
import ssl
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cluster import PATIENCE, ROOT, Cluster, cluster, wait_for
from cluster_peers import LEGACY, MODERN, Backend, Client, Json
from hot_add import TOOLS
from issuer import Issuer, running_issuer

CALLS_PER_SESSION = 10
USERS = ["ana", "bo", "cy"]  # the last holds a token of ours, and the others sign in
LATE_TOOL = {"name": "get_late", "description": "Get what came late", "inputSchema": {"type": "object"}}


@dataclass
class Outcome:
    name: str
    phase: str
    began: float
    seconds: float
    error: str | None


class Trial:
    def __init__(self, site: Cluster, backend: Backend, issuer: Issuer, options: argparse.Namespace) -> None:
        self.site = site
        self.backend = backend
        self.issuer = issuer
        self.options = options
        self.token = issuer.token("operator", "staff", "platform")
        self.doomed = self.site.command("token", "create", "--service", "doomed")
        self.outcomes: list[Outcome] = []
        self.phase = "steady"
        self.killing_at = self.killed_at = 0.0
        self.figures: Json = {}
        self.checks: dict[str, bool] = {}

    def work(self, number: int, token: str, over: threading.Event) -> None:
        context = ssl.create_default_context(cafile=self.site.certificate)
        link = http.client.HTTPSConnection("127.0.0.1", self.site.front, timeout=PATIENCE, context=context)
        client = Client(link, token, MODERN if number % 2 else LEGACY)
        steps = [client.greet, client.confirm, *[client.search, client.invoke] * CALLS_PER_SESSION]
        names = (f"{number}-{count}" for count in itertools.count())
        while not over.is_set():
            for step in steps:
                client.name, phase, began, error = next(names), self.phase, time.monotonic(), None
                try:
                    step()
                except Exception as problem:  # whatever it is, it is counted
                    error = f"{step.__name__}: {type(problem).__name__}: {problem}"
                self.outcomes.append(Outcome(client.name, phase, began, time.monotonic() - began, error))
                if over.wait(self.options.pause) or error:
                    break
            link.close()

    @contextlib.contextmanager
    def load(self) -> Iterator[None]:
        tokens = [self.issuer.token(user, "staff") for user in USERS[:-1]]
        tokens.append(self.site.command("token", "create", "--user", USERS[-1]))
        over = threading.Event()
        threads = [
            threading.Thread(target=self.work, args=(number, tokens[number % len(tokens)], over))
            for number in range(self.options.clients)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            over.set()
            for thread in threads:
                thread.join()

    def let_run(self) -> None:
        goal = len(self.outcomes) + self.options.calls
        wait_for(f"requests in the phase '{self.phase}'", lambda: len(self.outcomes) >= goal)

    @contextlib.contextmanager
    def direct(self, port: int, token: str = "") -> Iterator[Client]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as link:
            yield Client(link, token or self.token)

    def admin(self, port: int, method: str, path: str, body: Json | None = None) -> tuple[int, str]:
        with self.direct(port) as client:
            return client.send(method, f"/admin/backends{path}", body, {})

    def add(self, port: int, product: str) -> tuple[int, str]:
        return self.admin(port, "POST", "", {"server_id": product, "url": self.backend.url(product)})

    def offers(self, port: int, tool_id: str) -> bool:
        with self.direct(port) as client:
            return client.offers(tool_id)

    def accepts(self, port: int, token: str) -> bool:
        with self.direct(port, token) as client:
            return client.send("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}, {})[0] != 401

    def on_all(self, what: str, check: Callable[[int], bool]) -> float:
        """The milliseconds until it has held on each replica."""
        start = time.monotonic()
        for port in self.site.ports:
            wait_for(what, functools.partial(check, port))
        return round((time.monotonic() - start) * 1000, 1)

    def until_offered(self, tool_id: str, offered: bool = True) -> float:
        return self.on_all(f"{tool_id} to come or go", lambda port: self.offers(port, tool_id) == offered)

    def embedded(self, product: str) -> list[int]:
        pattern = rf'server "{product}": embedded (\d+) of'
        return [sum(map(int, re.findall(pattern, self.site.log(port)))) for port in self.site.ports]

    def spread_changes(self) -> None:
        """Each is timed from the answer of the replica that made it."""
        added, removed, embedded = [], [], [self.embedded("base")]
        for number in range(self.options.changes):
            product, port = f"product{number}", self.site.ports[number % 3]
            status, text = self.add(port, product)
            if status != 201:
                raise SystemExit(text)
            added.append(self.until_offered(f"{product}.get_lease"))
            embedded.append(self.embedded(product))
            self.admin(port, "DELETE", f"/{product}")
            removed.append(self.until_offered(f"{product}.get_lease", False))
        self.figures["live_on_all_ms_max"] = {"added": max(added), "removed": max(removed)}
        self.figures["tools_embedded_by_replica"] = embedded
        self.checks["one_replica_embedded"] = all(sorted(counts) == [0, 0, TOOLS] for counts in embedded)

    def kill_replica(self) -> None:
        victim = self.site.processes[self.site.ports[0]]
        self.backend.flowing.clear()
        goal = len(self.backend.ran) + self.options.clients // 2
        deadline = time.monotonic() + 2
        wait_for("calls to pile up", lambda: len(self.backend.ran) >= goal or time.monotonic() > deadline)
        self.killing_at = time.monotonic()
        victim.kill()
        victim.wait()
        self.killed_at = time.monotonic()
        self.backend.flowing.set()
        self.let_run()
        self.site.start_replicas(self.site.ports[0])

    def stop_postgres(self) -> None:
        self.site.postgres("stop")
        start = time.monotonic()
        answers = [self.add(port, "refused") for port in self.site.ports]
        self.figures["admin_write_in_outage"] = {
            "statuses": [status for status, _ in answers],
            "error": json.loads(answers[0][1]).get("error"),
            "ms": round((time.monotonic() - start) * 1000 / len(answers), 1),
        }
        self.checks["admin_writes_refused"] = all(
            status == 503 and "nothing was changed: store unavailable" in text for status, text in answers
        )
        self.backend.more_tools = [LATE_TOOL]
        self.until_offered("base.get_late")  # they go on polling
        self.let_run()

    def start_postgres(self) -> None:
        self.site.postgres("start")
        # Removing what is not there changes nothing, and is 404 only once the store answers.
        back = self.on_all("admin writes", lambda port: self.admin(port, "DELETE", "/absent")[0] == 404)
        self.checks["token_worked"] = all(self.accepts(port, self.doomed) for port in self.site.ports)
        self.site.command("token", "revoke", self.doomed)
        revoked = self.on_all("the revocation", lambda port: not self.accepts(port, self.doomed))
        self.checks["admin_write_accepted"] = self.add(self.site.ports[1], "after")[0] == 201
        added = self.until_offered("after.get_lease")
        self.figures["after_outage_ms"] = {
            "admin_writes": back,
            "revoked_on_all": revoked,
            "added_on_all": added,
        }
        wait_for("what was learnt in the outage to be stored", lambda: self.stored().get("base") == TOOLS + 1)
        self.checks["refused_write_left_nothing"] = sorted(self.stored()) == ["after", "base"]

    def stored(self) -> dict[str, int]:
        backends = json.loads(self.site.command("mcp", "list", "--json"))["backends"]
        return {backend["server_id"]: backend["tools"] for backend in backends}

    def roll_replica(self) -> None:
        self.checks["term_exits_cleanly"] = self.site.stop(self.site.ports[1]) == 0
        self.site.start_replicas(self.site.ports[1])

    def run(self) -> None:
        self.site.start_replicas(*self.site.ports)
        self.site.start_nginx()
        self.until_offered("base.get_lease")
        phases = [self.spread_changes, self.roll_replica, self.kill_replica, self.stop_postgres]
        with self.load():
            for phase in [*phases, self.start_postgres]:
                self.phase = phase.__name__
                phase()
                self.let_run()
        self.checks["all_exit_cleanly"] = not any(map(self.site.stop, list(self.site.processes)))

    def audited(self, *filters: str) -> list[Json]:
        return [json.loads(line) for line in self.site.command("audit", "--json", *filters).splitlines()]

    def check_audit(self) -> None:
        """The operator has a state folder of their own, so they read only what the replicas have stored."""
        calls = self.audited("--action", "call")
        recorded = {record["arguments"]["id"]: record for record in calls}
        actors = {name: USERS[int(name.split("-")[0]) % len(USERS)] for name in self.backend.ran}
        answered = {it.name for it in self.outcomes if not it.error} & set(actors)
        self.figures["audit"] = {"ran": len(actors), **Counter(record["outcome"] for record in calls)}
        self.checks["every_call_that_ran_has_one_record"] = len(recorded) == len(calls) and all(
            recorded.get(name, {}).get("actor") == user for name, user in actors.items()
        )
        ended = {name for name, record in recorded.items() if record["outcome"] == "ok"}
        self.checks["records_have_their_outcomes"] = bool(answered) and answered <= ended <= set(actors)
        added = self.audited("--action", "backend.add", "--outcome", "ok", "--actor", "operator")
        self.checks["changes_name_their_admin"] = len(added) == self.options.changes + 1

    def report(self) -> Json:
        self.check_audit()
        upstreams = self.site.last_upstreams()
        victim = f"127.0.0.1:{self.site.ports[0]}"
        failures = Counter(
            "in flight on the killed replica"
            if upstreams.get(it.name) == victim
            and it.began < self.killed_at
            and self.killing_at < it.began + it.seconds
            else f"{it.phase}: {it.error}"
            for it in self.outcomes
            if it.error
        )
        self.checks["only_calls_in_flight_failed"] = set(failures) <= {"in flight on the killed replica"}
        self.checks["no_call_ran_twice"] = len(set(self.backend.ran)) == len(self.backend.ran)
        self.checks["every_replica_served"] = all(
            f"127.0.0.1:{port}" in upstreams.values() for port in self.site.ports
        )
        slowest: dict[str, float] = {}
        for it in self.outcomes:
            slowest[it.phase] = max(slowest.get(it.phase, 0), round(it.seconds * 1000))
        return {
            "clients": self.options.clients,
            "requests": dict(Counter(it.phase for it in self.outcomes)),
            "slowest_ms": slowest,
            "failures": dict(failures),
            **self.figures,
            "checks": self.checks,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/switchboard")
    parser.add_argument("--clients", type=int, default=24, help="half of them legacy, half modern")
    parser.add_argument("--calls", type=int, default=1000, help="requests after each event")
    parser.add_argument("--changes", type=int, default=6, help="backends to add and remove")
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between a client's requests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Backend() as backend, running_issuer() as issuer:
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        config = {
            "mcpServers": {"base": {"url": backend.url("base")}},
            "switchboard": {"poll_seconds": 1, "audit_arguments": True},  # which name each call
            "auth": {**issuer.auth(), "admin_group": "platform"},
            "access": [{"tools": ["base.*"], "groups": ["staff"]}],
            "users": {USERS[-1]: {"groups": ["staff"]}},
        }
        with cluster(options.binary.resolve(), Path(folder), config) as site:
            site.command("model", "fetch")
            trial = Trial(site, backend, issuer, options)
            try:
                trial.run()
                print(json.dumps(trial.report()))
            finally:
                lines = "".join(map(site.log, site.processes)).splitlines(keepends=True)
                sys.stderr.writelines(line for line in lines if "debug" not in line)
        backend.shutdown()
    sys.exit(not all(trial.checks.values()))


if __name__ == "__main__":
    main()
