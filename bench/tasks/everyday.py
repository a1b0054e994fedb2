"""Twenty independent tasks on six servers.

They were written before any search was run on them. Never reword one so that it passes.
"""

import ast
import json
import re
from urllib.parse import parse_qs

from tasks.office import APP_INI, BILLING_COMMITS, PRODUCTS, Office
from tasks.task import Call, Task, found, says

SERVERS = ["files", "repos", "shop-db", "sheets", "web", "brain"]
REFUNDS = "SELECT count(*) FROM orders WHERE status = 'refunded' AND placed_on LIKE '2026-02-%'"
BEST_CUSTOMERS = """SELECT name, sum(total_cents) AS cents FROM orders
    JOIN customers ON customers.id = customer_id WHERE status = 'paid' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"""


def read_decision(call: Call) -> str:
    path = call("files.search_files", path="{work}/notes", pattern="**/*03-03*")
    return call("files.read_text_file", path=path)


def check_receipts(office: Office, _: str) -> bool:
    inbox = office.work / "inbox"
    files = {str(path.relative_to(inbox)) for path in inbox.rglob("*.*")}
    return files == {"todo.txt", "receipts/taxi.pdf", "receipts/hotel.pdf"}


def file_receipts(call: Call) -> str:
    call("files.create_directory", path="{work}/inbox/receipts")
    for name in re.findall(r"\w+\.pdf", call("files.list_directory", path="{work}/inbox")):
        call("files.move_file", source="{work}/inbox/" + name, destination="{work}/inbox/receipts/" + name)
    return ""


def find_threshold(call: Call) -> str:
    log = call("repos.git_log", repo_path="{work}/webshop")
    revision = found(r"([0-9a-f]{40})(?:.*\n){1,3}.*Raise the free", log)
    return call("repos.git_show", repo_path="{work}/webshop", revision=revision)


def check_commit(office: Office, _: str) -> bool:
    last = office.git("webshop", "show", "--name-only", "--format=%s").split("\n")
    return last == ["Fix the setup steps", "", "README.md"] and "print" in office.read("webshop/cart.py")


def commit_readme(call: Call) -> str:
    call("repos.git_add", repo_path="{work}/webshop", files=["README.md"])
    return call("repos.git_commit", repo_path="{work}/webshop", message="Fix the setup steps")


def start_branch(call: Call) -> str:
    call("repos.git_create_branch", repo_path="{work}/billing", branch_name="hotfix/vat")
    return call("repos.git_checkout", repo_path="{work}/billing", branch_name="hotfix/vat")


def check_prices(office: Office, _: str) -> bool:
    wanted = [(price + 50 * (category == "tea"),) for _, _, category, price, _ in PRODUCTS]
    return office.sql("SELECT price_cents FROM products ORDER BY id") == wanted


def check_suppliers(office: Office, _: str) -> bool:
    columns = {name for (name,) in office.sql("SELECT lower(name) FROM pragma_table_info('suppliers')")}
    return columns >= {"name", "country"} and office.sql("SELECT name, country FROM suppliers") == [
        ("Nordic Leaf", "Sweden")
    ]


def add_suppliers(call: Call) -> str:
    call("shop-db.create_table", query="CREATE TABLE suppliers (name, country)")
    return call("shop-db.write_query", query="INSERT INTO suppliers VALUES ('Nordic Leaf', 'Sweden')")


def check_total_row(office: Office, _: str) -> bool:
    sheet = office.sheet("expenses.xlsx")
    sums = str(sheet["B6"].value).upper().replace("$", "") == "=SUM(B2:B5)"
    return sums and says(str(sheet["A6"].value), "total") and sheet["A1"].font.b and sheet["B1"].font.b


def add_total_row(call: Call) -> str:
    sheet = {"path": "{work}/expenses.xlsx", "sheet": "Expenses"}
    call("sheets.write_range", **sheet, at="A6", rows=[["Total", "=SUM(B2:B5)"]])
    return call("sheets.format_range", **sheet, range="A1:B1", style={"bold": True})


def check_chart(office: Office, _: str) -> bool:
    return any(
        chart.tagname == "lineChart" and any(each.val.numRef.f.endswith("$B$2:$B$5") for each in chart.series)
        for chart in office.sheet("visitors.xlsx")._charts
    )


def open_page(call: Call, path: str) -> str:
    call("web.browser_navigate", url="{site}" + path)
    return call("web.browser_snapshot")


def control(page: str, label: str) -> str:
    return found(rf'"{label}".*?\[ref=(\w+)\]', page)


def check_booking(office: Office, _: str) -> bool:
    bookings = office.root / "bookings"
    sent = [parse_qs(line) for line in bookings.read_text().split()] if bookings.exists() else []
    return sent == [{"who": ["Sam"], "room": ["Garden"], "projector": ["on"]}]


def book_room(call: Call) -> str:
    page = open_page(call, "/rooms")
    call("web.browser_type", target=control(page, "Your name"), text="Sam")
    call("web.browser_select_option", target=control(page, "Room"), values=["Garden"])
    call("web.browser_click", target=control(page, "Projector"))
    return call("web.browser_click", target=control(page, "Book"))


def check_move(office: Office, _: str) -> bool:
    lines = (office.root / "memory.jsonl").read_text().splitlines()
    about = "\n".join(line for line in lines if "Marco" in line)
    return says(about, "payments", "morning meetings") and "Works on the Search team" not in about


def note_move(call: Call) -> str:
    old = {"entityName": "Marco", "observations": ["Works on the Search team"]}
    call("brain.delete_observations", deletions=[old])
    return call("brain.add_observations", observations=[{"entityName": "Marco", "contents": ["On Payments"]}])


def check_best_customers(office: Office, _: str) -> bool:
    if not (office.work / "best-customers.xlsx").exists():
        return False
    rows = [row[:2] for row in office.sheet("best-customers.xlsx").values]
    return rows[-3:] == office.sql(BEST_CUSTOMERS) and len(rows) <= 4


def list_best_customers(call: Call) -> str:
    rows = [list(row.values()) for row in ast.literal_eval(call("shop-db.read_query", query=BEST_CUSTOMERS))]
    call("sheets.create_workbook", path="{work}/best-customers.xlsx", sheets=["Best"])
    return call("sheets.write_range", path="{work}/best-customers.xlsx", sheet="Best", at="A1", rows=rows)


def check_cost(office: Office, _: str) -> bool:
    wanted = [(735 if name == "Espresso beans" else cost,) for _, name, _, _, cost in PRODUCTS]
    return office.sql("SELECT cost_cents FROM products ORDER BY id") == wanted


def update_cost(call: Call) -> str:
    call("web.browser_click", target=control(open_page(call, "/roaster"), "Trade prices"))
    cents = found(r"(?s)Espresso beans.*?(\d+\.\d\d)", call("web.browser_snapshot")).replace(".", "")
    return call("shop-db.write_query", query=f"UPDATE products SET cost_cents = {cents} WHERE id = 3")


def check_release_notes(office: Office, _: str) -> bool:
    notes = office.read("team/whats-new.md")
    return (
        "# What's new" in notes
        and [each for each in BILLING_COMMITS if each in notes] == BILLING_COMMITS[-3:]
    )


def write_release_notes(call: Call) -> str:
    path = found(r'Kept in ([^"]+)', call("brain.search_nodes", query="release notes"))
    subjects = re.findall(r"Message: (.*)", call("repos.git_log", repo_path="{work}/billing", max_count=3))
    return call(
        "files.write_file", path=path, content=call("files.read_text_file", path=path) + json.dumps(subjects)
    )


TASKS = [
    Task(
        "decision",
        "What launch date did we settle on in the 3 March meeting? "
        "The notes are somewhere under {work}/notes.",
        lambda _, answer: says(answer, "14(th)?( of)? April|April 14(th)?|04-14"),
        read_decision,
    ),
    Task(
        "refunds",
        "How many of the orders placed in February 2026 ended up refunded?",
        lambda office, answer: says(answer, office.sql(REFUNDS)[0][0]),
        lambda call: call("shop-db.read_query", query=REFUNDS),
    ),
    Task(
        "outage",
        "Is anything down right now? Our status page is {site}/status",
        lambda _, answer: says(answer, "label printing"),
        lambda call: found(r".*outage", open_page(call, "/status")),
    ),
    Task(
        "allergy",
        "I'm ordering cake. I told you once what Priya is allergic to. What was it?",
        lambda _, answer: says(answer, "hazelnuts?"),
        lambda call: call("brain.open_nodes", names=["Priya"]),
    ),
    Task(
        "threshold",
        "Who raised the free shipping threshold in {work}/webshop, and what was it before?",
        lambda _, answer: says(answer, "Marco", 40),
        find_threshold,
    ),
    Task(
        "budget",
        "How much has Marketing got for Q3? It's in {work}/budget.xlsx.",
        lambda _, answer: says(answer, 18250),
        lambda call: call("sheets.read_range", path="{work}/budget.xlsx", sheet="Budget", range="D3"),
    ),
    Task(
        "timeout",
        "Bump the server timeout in {work}/config/app.ini to 45 and leave the rest alone.",
        lambda office, _: office.read("config/app.ini") == APP_INI.replace("timeout = 30", "timeout = 45"),
        lambda call: call(
            "files.edit_file",
            path="{work}/config/app.ini",
            edits=[{"oldText": "timeout = 30", "newText": "timeout = 45"}],
        ),
    ),
    Task(
        "tea",
        "All our teas go up by 50 cents as of today. Please update the shop.",
        check_prices,
        lambda call: call(
            "shop-db.write_query",
            query="UPDATE products SET price_cents = price_cents + 50 WHERE category = 'tea'",
        ),
    ),
    Task(
        "commit",
        'Commit my README change in {work}/webshop as "Fix the setup steps". '
        "The other edit is not ready yet.",
        check_commit,
        commit_readme,
    ),
    Task(
        "room", "Book me the Garden room with a projector, under Sam: {site}/rooms", check_booking, book_room
    ),
    Task(
        "total-row",
        "In {work}/expenses.xlsx, put a Total line right under the last item, "
        "as a SUM formula, and make the headings bold.",
        check_total_row,
        add_total_row,
    ),
    Task(
        "new-team",
        "Marco has moved to the Payments team. Remember that, and forget his old team.",
        check_move,
        note_move,
    ),
    Task(
        "receipts",
        "Tidy {work}/inbox: the PDFs go into a new subfolder called receipts.",
        check_receipts,
        file_receipts,
    ),
    Task(
        "branch",
        "I need to fix the VAT bug in {work}/billing. Get me onto a fresh branch, hotfix/vat.",
        lambda office, _: office.git("billing", "branch", "--show-current") == "hotfix/vat",
        start_branch,
    ),
    Task(
        "suppliers",
        "The shop has nowhere to keep suppliers. Add a suppliers table with name and country, "
        "starting with Nordic Leaf from Sweden.",
        check_suppliers,
        add_suppliers,
    ),
    Task(
        "chart",
        "Can you add a line graph of the monthly numbers to {work}/visitors.xlsx, next to the data?",
        check_chart,
        lambda call: call(
            "sheets.create_chart",
            path="{work}/visitors.xlsx",
            sheet="Visitors",
            chart_type="line",
            source="A1:B5",
            at="D2",
        ),
    ),
    Task(
        "largest",
        "Which one file is eating the most space in {work}/media?",
        lambda _, answer: says(answer, r"interview\.wav"),
        lambda call: call("files.list_directory_with_sizes", path="{work}/media", sortBy="size").split("\n")[
            0
        ],
    ),
    Task(
        "best-customers",
        "Make me a new workbook, {work}/best-customers.xlsx, with the three customers who have "
        "spent most on paid orders, best first. Just two columns: name, and total in cents.",
        check_best_customers,
        list_best_customers,
    ),
    Task(
        "cost",
        "Our roaster has new trade prices on {site}/roaster. "
        "Update what Espresso beans cost us in the shop's records.",
        check_cost,
        update_cost,
    ),
    Task(
        "release-notes",
        "Add the subjects of the last three commits in {work}/billing to my release notes. "
        "I told you before where I keep those.",
        check_release_notes,
        write_release_notes,
    ),
]
