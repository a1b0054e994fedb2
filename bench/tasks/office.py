"""What the tasks work on: one person's files, repositories, database, workbooks and notes."""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
from driving import ROOT, Json

NODE = str(ROOT / ".deps/node/bin/node")
APP_INI = "[server]\nport = 8080\ntimeout = 30\n\n[cache]\nmax_entries = 300\nttl = 30\n"
BILLING_COMMITS = [
    "Start billing",
    "Round cents half up",
    "Add credit notes",
    "Email invoices",
    "Retry failed cards",
]
PRODUCTS = [
    (1, "Sencha", "tea", 850, 400),
    (2, "Assam", "tea", 720, 310),
    (3, "Espresso beans", "coffee", 1400, 690),
    (4, "Filter beans", "coffee", 1250, 610),
    (5, "Teapot", "ware", 3200, 1500),
]
CUSTOMERS = [
    "Cafe Luna",
    "Harbour Deli",
    "The Mill",
    "Corner Books",
    "Hotel Astra",
    "Green Room",
    "Studio Nine",
]
REGIONS = ["north", "south", "east", "west", "islands"]
SALES_COLUMNS = ("id", "sold_on", "region", "product", "quantity", "cents")
FACTS = {
    "Priya": ["Runs the support desk", "Allergic to hazelnuts"],
    "Marco": ["Works on the Search team", "Prefers morning meetings"],
    "Lena": ["Keeps the books", "Allergic to shellfish"],
}


@dataclass(frozen=True)
class Office:
    root: Path

    @property
    def work(self) -> Path:
        return self.root / "work"

    def fill(self, text: str, site: str = "") -> str:
        for name, value in ("work", self.work), ("backup", self.root / "backup"), ("site", site):
            text = text.replace(f"{{{name}}}", str(value))
        return text

    def read(self, name: str) -> str:
        path = self.work / name
        return path.read_text(encoding="utf-8") if path.is_file() else ""

    def write(self, name: str, text: str) -> None:
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def git(self, repository: str, *words: str) -> str:
        argv = ["git", "-C", str(self.work / repository), *words]
        return subprocess.check_output(argv, env={"HOME": str(self.root)}, text=True).rstrip()

    def sql(self, statement: str) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.root / "shop.db")) as database:
            return database.execute(statement).fetchall()

    def sheet(self, name: str) -> Any:
        return openpyxl.load_workbook(self.work / name).active

    def servers(self, names: Sequence[str]) -> Json:
        """Config entries, under names that a person might choose."""
        reference = str(ROOT / "node_modules/@modelcontextprotocol/server-{}/dist/index.js")
        commands = {
            "files": [NODE, reference.format("filesystem"), self.work],
            "backup": [NODE, reference.format("filesystem"), self.root / "backup"],
            "repos": [ROOT / ".deps/bench/bin/mcp-server-git"],
            "shop-db": [
                ROOT / ".deps/servers/venv/bin/mcp-server-sqlite",
                "--db-path",
                self.root / "shop.db",
            ],
            "sheets": [ROOT / ".deps/bench/bin/excel-mcp-server", "stdio", "--allow-dir", self.work],
            "web": [
                *(NODE, ROOT / ".deps/servers/node_modules/@playwright/mcp/cli.js"),
                *("--headless", "--isolated", "--no-sandbox", "--executable-path", shutil.which("chromium")),
                *("--allowed-origins", "http://127.0.0.1:*"),
            ],
            "brain": [NODE, reference.format("memory")],
        }
        env = {"HOME": str(self.root), "MEMORY_FILE_PATH": str(self.root / "memory.jsonl")}
        entries = {}
        for name in names:
            command, *args = map(str, commands[name])  # type: ignore[call-overload]
            entries[name] = {"command": command, "args": args, "env": env, "cwd": str(self.work)}
        return entries


def furnish(root: Path) -> Office:
    """The same office every time."""
    office = Office(root)
    (root / "backup").mkdir(parents=True)
    for add in add_files, add_long_files, add_repositories, add_database, add_workbooks, add_memory:
        add(office)
    return office


def add_files(office: Office) -> None:
    for name, text in {
        "notes/2026/february/planning-02-17.md": "# Planning\n\nLaunch pencilled in for 31 March.\n",
        "notes/2026/march/planning-03-03.md": "# Planning\n\nDecided: launch moves to 14 April.\n",
        "notes/2026/march/support-03-10.md": "# Support\n\nNew rota from 23 March.\n",
        "config/app.ini": APP_INI,
        "inbox/taxi.pdf": "%PDF-1.4 taxi",
        "inbox/hotel.pdf": "%PDF-1.4 hotel",
        "inbox/todo.txt": "Call the roaster\n",
        "media/banner.png": "x" * 41_000,
        "media/interview.wav": "x" * 230_000,
        "media/teaser.mp4": "x" * 96_000,
        "team/whats-new.md": "# What's new\n",
    }.items():
        office.write(name, text)


def failed_requests() -> dict[int, tuple[str, str]]:
    """By line of the log: the request, and why it failed."""
    chance = random.Random(1)
    causes = ["card gateway timed out", "stock row is locked", "address lookup refused"]
    return {
        line: (f"r{line:05}", chance.choice(causes)) for line in sorted(chance.sample(range(1, 8001), 12))
    }


def log_text(lines: int) -> str:
    chance, failed = random.Random(2), failed_requests()
    text = []
    for n in range(1, lines + 1):
        page = chance.choice(["cart", "checkout", "products", "account"])
        usual = (
            f"{'WARN' if n % 97 == 0 else 'INFO'} r{n:05} GET /api/{page} 200 in {chance.randrange(900)} ms"
        )
        said = f"ERROR {failed[n][0]} {failed[n][1]}" if n in failed else usual
        text.append(f"2026-03-09T{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}Z shop {said}\n")
    return "".join(text)


def sales(count: int) -> list[tuple[int, str, str, str, int, int]]:
    chance = random.Random(3)
    rows = []
    for n in range(1, count + 1):
        product, quantity = chance.choice(PRODUCTS), chance.randrange(1, 9)
        day = f"2025-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02}"
        rows.append((n, day, chance.choice(REGIONS), product[1], quantity, quantity * product[3]))
    return rows


def add_long_files(office: Office) -> None:
    office.write("logs/shop.log", log_text(8000))
    rows = [SALES_COLUMNS, *sales(10_000)]
    office.write("exports/sales-2025.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))
    chance = random.Random(4)
    words = [
        "staff",
        "rinse",
        "the",
        "grinder",
        "before",
        "opening",
        "and",
        "weigh",
        "each",
        "café",
        '"order"',
    ]
    sections = (f"## Rule {n}\n\n{' '.join(chance.choices(words, k=60))}.\n\n" for n in range(1, 510))
    office.write("handbook.md", "".join(sections))


def add_repositories(office: Office) -> None:
    def commit(repository: str, author: str, subject: str, name: str, text: str) -> None:
        office.write(f"{repository}/{name}", text)
        if not (office.work / repository / ".git").exists():
            office.git(repository, "init", "-q", "-b", "main")
        office.git(repository, "add", name)
        office.git(repository, "commit", "-qm", subject, f"--author={author} <{author.lower()}@shop.example>")

    (office.root / ".gitconfig").write_text("[user]\nname = Sam\nemail = sam@shop.example\n")
    commit("webshop", "Sam", "Start the shop", "README.md", "# Webshop\n\nRun make.\n")
    commit("webshop", "Lena", "Add shipping rules", "shipping.py", "FREE_ABOVE = 40\nFEE = 5\n")
    commit(
        "webshop", "Marco", "Raise the free shipping threshold", "shipping.py", "FREE_ABOVE = 65\nFEE = 5\n"
    )
    commit("webshop", "Priya", "Add a cart", "cart.py", "ITEMS = []\n")
    office.write("webshop/README.md", "# Webshop\n\nRun make setup, then make.\n")
    office.write("webshop/cart.py", "ITEMS = []\nprint(ITEMS)\n")
    for number, subject in enumerate(BILLING_COMMITS):
        commit("billing", "Lena", subject, "billing.py", f"VERSION = {number}\n")


def add_database(office: Office) -> None:
    chance = random.Random(5)
    orders = [
        (
            n,
            chance.randrange(len(CUSTOMERS)) + 1,
            f"2026-{chance.randrange(1, 4):02}-{chance.randrange(1, 29):02}",
            chance.choice(["paid", "paid", "paid", "refunded"]),
            chance.randrange(500, 9000),
        )
        for n in range(1, 601)
    ]
    tables: dict[str, Sequence[Sequence[object]]] = {
        "products (id INTEGER PRIMARY KEY, name, category, price_cents, cost_cents)": PRODUCTS,
        "customers (id INTEGER PRIMARY KEY, name)": list(enumerate(CUSTOMERS, 1)),
        "orders (id INTEGER PRIMARY KEY, customer_id, placed_on, status, total_cents)": orders,
        f"till_sales_2025 ({', '.join(SALES_COLUMNS)})": sales(10_000),
    }
    with contextlib.closing(sqlite3.connect(office.root / "shop.db")) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            database.executemany(
                f"INSERT INTO {table.split()[0]} VALUES ({','.join('?' * len(rows[0]))})", rows
            )


def add_workbooks(office: Office) -> None:
    books: dict[str, list[list[object]]] = {
        "budget": [
            ["Team", "Q1", "Q2", "Q3", "Q4"],
            ["Support", 8100, 8300, 8600, 9000],
            ["Marketing", 12000, 15500, 18250, 21000],
            ["Warehouse", 9400, 9400, 9900, 13200],
        ],
        "expenses": [["Item", "Amount"], ["Train", 84], ["Hotel", 310], ["Stand", 1200], ["Samples", 146]],
        "visitors": [["Month", "Visitors"], ["Jan", 910], ["Feb", 1040], ["Mar", 1385], ["Apr", 1220]],
    }
    for name, rows in books.items():
        book = openpyxl.Workbook()
        book.active.title = name.title()
        for row in rows:
            book.active.append(row)
        book.save(office.work / f"{name}.xlsx")


def add_memory(office: Office) -> None:
    known = {**FACTS, "Release notes": [f"Kept in {office.work}/team/whats-new.md"]}
    entities = (
        {
            "type": "entity",
            "name": name,
            "entityType": "person" if name in FACTS else "document",
            "observations": facts,
        }
        for name, facts in known.items()
    )
    (office.root / "memory.jsonl").write_text("\n".join(map(json.dumps, entities)))
