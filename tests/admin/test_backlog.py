"""What `status` counts as work that is not done yet."""

import pytest

from afterword.admin.ops import status
from afterword.model.memory import SERVER
from afterword.model.session import Consolidation

pytestmark = pytest.mark.contract


def test_a_session_with_a_page_but_no_turns_yet_is_backlog(inside):
    session = inside.session("one")
    session.start()
    inside.upkeep()
    inside.settle()
    session.prompt("Fix the sums")
    _, event = inside.events("one")
    waiting = inside.do(status.status).backlog
    # So does an earlier release leave its sessions.
    inside.store.commit([Consolidation(event.project, "one", 2)], SERVER)
    assert inside.do(status.status).backlog == waiting > 0

    inside.upkeep()
    inside.settle()

    assert inside.do(status.status).backlog == 0
