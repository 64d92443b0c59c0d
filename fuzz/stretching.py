"""Looks for time that grows with the square of an input's length, which coverage does not lead a fuzzer to."""

import random
import re
import time

from fuzz.findings import Findings
from fuzz.targets import TARGETS
from fuzz.trial import Place, TooSlow

# An input is tried at this length first, and at its target's longest only if that was slow.
_SHORT, _SUSPECT_SECONDS = 4000, 0.04
_TOKEN = re.compile(rb"\w+ ?|.", re.DOTALL)


def run(names, scratch, keep, seconds, seed):
    failures = 0
    for name in names:
        target, findings, tried = TARGETS[name], Findings(keep / f"{name}-stretched"), 0
        with Place(scratch / name) as place:
            cuts = list(dict.fromkeys(_cuts(target.samples(place))))
            random.Random(seed).shuffle(cuts)
            deadline = time.process_time() + seconds
            for before, piece, after in cuts:
                if time.process_time() > deadline:
                    break
                tried += 1
                for length in (min(_SHORT, target.longest), target.longest):
                    data, started = before + piece * (length // len(piece)) + after, time.process_time()
                    try:
                        target.trial(place, data)
                    except (Exception, TooSlow) as error:
                        findings.add(error, data)
                        break
                    if time.process_time() - started < _SUSPECT_SECONDS:
                        break
        failures += findings.report(f"{name}: {tried:,} of {len(cuts):,} inputs")
    return int(bool(failures))


def _cuts(seeds):
    """After each word or sign of a seed, that one over and over, or white space, or a letter."""
    for seed in seeds:
        for token in _TOKEN.finditer(seed):
            for piece in (token[0], b" ", b"\n", b"a", seed[max(0, token.start() - 4) : token.end()]):
                yield seed[: token.end()], piece, b"\xc2\xa7" + seed[token.end() :]
