"""One page of headless Chromium, driven by Playwright in browser.js."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from harness.support import NODE, PATIENCE, eventually


class Browser:
    """Use it in a `with`."""

    def __enter__(self):
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on PATH"
        argv = [NODE, Path(__file__).with_name("browser.js"), chromium]
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=PATIENCE)

    def evaluate(self, expression):
        print(json.dumps(expression), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def do(self, method, *args):
        """Calls a method of Playwright's Page."""
        return self.evaluate(f"page.{method}(...{json.dumps(args)})")

    def open(self, url):
        """Forgets what earlier pages did, and returns the HTTP status."""
        self.do("goto", "about:blank")
        self.evaluate("seen.problems.length = seen.requests.length = 0")
        return self.evaluate(f"page.goto({json.dumps(url)}).then((response) => response.status())")

    def wait_for_text(self, selector, text):
        with contextlib.suppress(AssertionError):
            return eventually(lambda: text in self.do("textContent", selector))
        raise AssertionError(f"{text!r} never came in {self.do('textContent', selector)!r}")
