"""Claims of docs/threats.md that no other test bears out."""

import pytest

from afterword.access.ops import users
from afterword.memories.ops import edit, snapshots
from afterword.model.errors import Invalid


def test_going_back_does_not_publish_what_was_personal(inside):
    memory = inside.remember("Dana's module is a mess, so test it twice.", scope="personal")
    inside.do(snapshots.take_snapshot, name="early")
    inside.do(users.add_user, name="dana")
    inside.do(edit.edit, id=memory.id, text="Test the module twice.")
    inside.do(edit.edit, id=memory.id, scope="project")
    inside.do(edit.edit, id=memory.id, text="Test the module thrice.")

    with pytest.raises(Invalid, match="was personal"):
        inside.do(edit.restore, id=memory.id, version=1)
    assert list(inside.do(snapshots.roll_back, name="early").left_alone) == [memory.id]

    assert inside.fresh(memory).text == "Test the module thrice."
    assert inside.do(edit.restore, id=memory.id, version=2).text == "Test the module twice."
