"""What a hook costs an agent, against a bare interpreter in the same run. Usage: python bench/hooks.py"""

import argparse
import random
import time
from collections import defaultdict

from afterword.agents.config.launchers import launchers_of

from harness import BARE, known_words, percentile, scratch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=150)
    options = parser.parse_args()
    chance, vocabulary = random.Random(1), known_words()[:1500]

    def words(count):
        return " ".join(chance.choice(vocabulary) for _ in range(count))

    with scratch() as place:
        project = place.command("remember", "Never push to main.", "--pin")["project"]
        for number in range(options.memories - 1):
            place.rest("POST", "/v1/memories", project=project, text=f"Note {number}: {words(25)}")
        place.settle()
        assert place.rest("GET", "/v1/status")["embedding"]["model"]
        times, hinted = defaultdict(list), 0

        def hook(label, name, session, *, shell=False, **fields):
            payload = {"session_id": session, "cwd": str(place.repo), "tool_use_id": str(chance.random()), **fields}
            direct = [place.home.hook_launcher, "claude-code", name]
            command = ["sh", "-c", launchers_of(place.home).hook_command("claude-code", name)] if shell else direct
            seconds, printed = place.timed(command, payload)
            times[label].append(seconds)
            return printed

        # Each round is a session that takes over from the last, so every start has a long episode to read.
        for number in range(options.rounds):
            session = f"session{number}"
            times["bare interpreter"].append(place.timed(BARE, {})[0])
            brief = hook("session start", "SessionStart", session, source="startup")
            assert "Never push to main." in brief and (number == 0 or "## Handoff" in brief)
            hinted += "may bear on this" in hook(
                "prompt, with hints", "UserPromptSubmit", session, prompt=f"Rework {words(12)}"
            )
            hook("tool: edit", "PostToolUse", session, tool_name="Edit", tool_input={"file_path": f"{words(1)}.py"})
            for label, shell in (("tool: command, 1 KB of output", False), ("the same, inside `sh -c`", True)):
                output = {"stdout": "\n".join(words(8) for _ in range(16))}
                call = {"tool_name": "Bash", "tool_input": {"command": f"pytest {words(1)}"}, "tool_response": output}
                hook(label, "PostToolUse", session, shell=shell, **call)
            time.sleep(0.3)  # An agent waits for its model.
        place.connect()
        status = place.rest("GET", "/v1/status")
        assert status["events"] == options.rounds * 5 and not any(place.home.spool.glob("*.json"))

        place.settle()
        for number in range(5):
            place.command("stop")
            assert "## Handoff" in hook(
                "session start, no server running", "SessionStart", f"cold{number}", source="startup"
            )

    bare = percentile(times["bare interpreter"], 50)
    print(f"{options.memories:,} memories, {options.rounds} rounds, hints in {hinted}\n")
    print("| Call | p50 ms | p95 ms | p50 ÷ bare |\n|---|---|---|---|")
    for label, values in times.items():
        median = percentile(values, 50)
        print(f"| {label} | {median * 1000:.1f} | {percentile(values, 95) * 1000:.1f} | {median / bare:.2f} |")


if __name__ == "__main__":
    main()
