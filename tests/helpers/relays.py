"""Machines that share a project with a team server."""

import pytest


@pytest.fixture
def alice(server):
    return server.user("alice")


@pytest.fixture
def pair(server, alice):
    """Alice's machine and Bob's, with one memory that both have."""
    hers, his = server.machine(alice), server.machine(server.user("bob"))
    memory = hers.remember("The port is 5432.")
    hers.exchange(), his.exchange()
    return hers, his, memory


def texts(machine, type="fact"):
    return sorted((each.text, each.status.value) for each in machine.learned(type))
