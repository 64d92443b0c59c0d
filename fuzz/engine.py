"""Runs targets under atheris, each in a process of its own. A finding is saved, and the run goes on."""

import io
import itertools
import os
import random
import re
import resource
from contextlib import redirect_stderr

import atheris

from fuzz.findings import Findings
from fuzz.mutations import mutated

with atheris.instrument_imports(include=["afterword"]), redirect_stderr(io.StringIO()):
    from fuzz.targets import TARGETS
    from fuzz.trial import Place, TooSlow

# A store that has grown is slow, and makes findings hard to replay.
_TRIALS_IN_A_PLACE = 300
_MEMORY = 4 * 2**30


def run(names, scratch, keep, seconds, seed):
    failures = 0
    for name in names:
        findings, kept, log = Findings(keep / name), keep / name / "inputs", keep / name / "log"
        kept.mkdir(exist_ok=True)
        if not (child := os.fork()):
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            _fuzz(TARGETS[name], scratch / name, kept, findings, seconds, seed)
        _, status, usage = os.wait4(child, 0)
        runs = re.findall(r"Done (\d+) runs", log.read_text(errors="replace"))
        outcome = f"{int(runs[0]):,} inputs" if runs and not status else f"it crashed (see {log})"
        failures += bool(status) + findings.report(f"{name}: {outcome}, {usage.ru_utime + usage.ru_stime:.0f} CPU s")
    return int(bool(failures))


def _fuzz(target, folder, kept, findings, seconds, seed):
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    folder.mkdir()
    with Place(folder / "place") as place:
        for number, sample in enumerate(target.samples(place)):
            (kept / f"seed-{number}").write_bytes(sample)
    trials, place = itertools.count(1), Place(folder / "place")

    def trial(data):
        nonlocal place
        try:
            target.trial(place, data)
            is_spent = next(trials) % _TRIALS_IN_A_PLACE == 0
        except (Exception, TooSlow) as error:
            findings.add(error, data)
            is_spent = True
        if is_spent and "inside" in vars(place):
            place.__exit__()
            place = Place(folder / "place")

    def mutator(data, room, seed):
        def mutate_bytes(raw):
            return atheris.Mutate(raw, len(raw) + 64)

        return mutated(data, random.Random(seed), target.longest, mutate_bytes)[:room]

    flags = {
        "max_total_time": seconds,
        "max_len": 4 * target.longest,
        "len_control": 0,
        "seed": seed,
        "timeout": 120,
        "entropic_scale_per_exec_time": 1,
        "artifact_prefix": f"{kept.parent}/",
    }
    arguments = ["fuzz", str(kept), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(arguments, trial, custom_mutator=mutator)
    atheris.Fuzz()
