"""The manual's commands print what it shows, and its links lead somewhere."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import NODE, ROOT
from harness.installation import SANITIZER_REPORT
from harness.support import BINARY, PATIENCE

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
NEXT = "-- next command --"


def is_shown(shown, printed):
    """`…` stands for the rest of a line or, on a line of its own, for any lines."""
    lines = [
        r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
        for line in shown.splitlines()
    ]
    return re.fullmatch("".join(lines), printed)


# The README's `sh` block would build, and change the real hosts' files.
@pytest.mark.parametrize(
    ("page", "kinds"), [("README.md", ["console"]), ("docs/tutorial.md", ["sh", "console"])]
)
def test_commands_print_what_the_page_shows(tmp_path, page, kinds):
    steps = []
    for kind, block in FENCE.findall((ROOT / page).read_text()):
        if kind in kinds:
            steps += [(block, "")] if kind == "sh" else re.findall(r"^\$ (.*\n)((?:[^$].*\n)*)", block, re.M)
    assert steps

    # A stand-in for the clone. npx finds the servers in its node_modules, and so needs no network.
    (tmp_path / "build").mkdir()
    (tmp_path / "build/switchboard").symlink_to(BINARY)
    for name in "examples", "node_modules":
        (tmp_path / name).symlink_to(ROOT / name)
    env = os.environ | {
        "PATH": f"{Path(NODE).parent}:{os.environ['PATH']}",
        "TMPDIR": tmp_path,
        "XDG_STATE_HOME": tmp_path,
        "SWITCHBOARD_LOG": "warn",
        "npm_config_offline": "true",
    }
    script = "".join(f"{command}echo '{NEXT}'\n" for command, _ in steps)
    output = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE * 3,
        check=True,
    ).stdout
    assert not SANITIZER_REPORT.search(output), output
    for (command, shown), printed in zip(steps, output.split(f"{NEXT}\n")[:-1], strict=True):
        assert is_shown(shown, printed), f"$ {command}{printed}"


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    folders = ["docs", "models", "training", "tests/suite"]
    pages = [*ROOT.glob("*.md"), *(page for folder in folders for page in (ROOT / folder).rglob("*.md"))]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))]
    assert links

    def resolves(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert not [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not resolves(page, link)]
