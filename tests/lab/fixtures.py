"""The pytest plugin. A test module starts from the saved state, and its tests share the guests in file order."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from lab.controller import Controller
from lab.guest import Guest
from lab.session import Lab, session


@pytest.fixture(scope="session")
def lab() -> Iterator[Lab]:
    with session() as held:
        yield held


@pytest.fixture(scope="module")
def guests(lab: Lab, request: pytest.FixtureRequest) -> list[Guest]:
    """The guests of the set-up that the module names in `SETUP`: modern, by default."""
    return lab.use(getattr(request.module, "SETUP", "modern"))


@pytest.fixture(scope="module")
def guest(guests: list[Guest]) -> Guest:
    return guests[0]


@pytest.fixture(scope="module")
def controller(guests: list[Guest]) -> Controller:
    return Controller(*guests)


@pytest.fixture
def fresh_guest(lab: Lab, request: pytest.FixtureRequest, guest: Guest) -> Guest:
    """The module's guest, put back in its saved state for this test."""
    lab.use(getattr(request.module, "SETUP", "modern"))
    return guest
