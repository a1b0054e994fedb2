import contextlib
import shlex

import pytest

pytest.register_assert_rewrite("harness")

from harness import Installation  # noqa: E402
from harness.oauth import BROWSER, Protected  # noqa: E402


@pytest.fixture
def install(tmp_path):
    """Makes further installations, each in a folder of the given name."""
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(Installation(tmp_path / name)))


@pytest.fixture
def sb(install):
    """A new installation with an empty config."""
    return install("sb")


@pytest.fixture
def lake(sb):
    """A backend of `sb` that wants a sign-in, and a browser that gives it."""
    with Protected() as server:
        sb.configure({"lake": server.entry})
        sb.env["BROWSER"] = shlex.join(BROWSER)
        yield server
