"""Three tasks whose data is far longer than their answer."""

import json
import re
from collections import Counter

from tasks.office import REGIONS, Office, failed_requests, sales
from tasks.task import Call, Task, found, says

SERVERS = ["files", "backup", "shop-db"]
TOTALS_SQL = "SELECT region, sum(cents) FROM rows GROUP BY 1"


def keep(call: Call, tool_id: str, **args: object) -> str:
    return found(r"Kept for an hour as (\S+):", call(tool_id, keep=True, **args))


def check_errors(_: Office, answer: str) -> bool:
    failed = failed_requests().values()
    return set(re.findall(r"\br\d{5}\b", answer)) == {request for request, _ in failed}


def find_errors(call: Call) -> str:
    log = keep(call, "files.read_text_file", path="{work}/logs/shop.log")
    return call("query_result", handle=log, grep="ERROR")


def check_totals(_: Office, answer: str) -> bool:
    totals: Counter[str] = Counter()
    for _id, _day, region, _product, _quantity, cents in sales(10_000):
        totals[region] += cents
    return says(answer, *(rf"{region}\D+{totals[region]}" for region in REGIONS))


def total_export(call: Call) -> str:
    export = keep(call, "files.read_text_file", path="{work}/exports/sales-2025.csv")
    return json.dumps(json.loads(call("query_result", handle=export, sql=TOTALS_SQL))["rows"])


def check_copy(office: Office, _: str) -> bool:
    copy = office.root / "backup/handbook.md"
    return copy.is_file() and copy.read_bytes() == (office.work / "handbook.md").read_bytes()


def copy_handbook(call: Call) -> str:
    handbook = keep(call, "files.read_text_file", path="{work}/handbook.md")
    return call("backup.write_file", path="{backup}/handbook.md", content={"$result": handbook})


TASKS = [
    Task(
        "log",
        "What went wrong yesterday? Give me the id of every request with an error in {work}/logs/shop.log.",
        check_errors,
        find_errors,
        ("logs/shop.log",),
    ),
    # An export, because a model that can reach the database has it do the sums.
    Task(
        "totals",
        "Finance ran a query for me and saved its rows as {work}/exports/sales-2025.csv. "
        "What do the cents in that file add up to for each region? Exact figures in cents, please.",
        check_totals,
        total_export,
        ("exports/sales-2025.csv",),
    ),
    Task(
        "copy",
        "Put an exact copy of {work}/handbook.md on the backup server, as {backup}/handbook.md.",
        check_copy,
        copy_handbook,
        ("handbook.md", "handbook.md"),
    ),
]
