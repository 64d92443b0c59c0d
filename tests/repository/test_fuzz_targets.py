"""The fuzzer's targets still fit the product. This needs no atheris."""

import random
import shutil

import pytest

from fuzz.mutations import mutated
from fuzz.targets import TARGETS
from fuzz.trial import Place


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with Place(tmp_path_factory.mktemp("fuzz") / "place") as place:
        yield place


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_a_seed_and_its_mutation(place, patient, name):
    shutil.rmtree(place.folder / "repo", ignore_errors=True)
    target, seed = TARGETS[name], TARGETS[name].samples(place)[0]

    target.check(place, seed)  # Not even refused, or the fuzzer would start from nothing.
    target.trial(place, mutated(seed, random.Random(1), 500, lambda data: data[::-1]))
