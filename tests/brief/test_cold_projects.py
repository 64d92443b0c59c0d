"""Hooks that wait for one project's search corpus hold up no other project."""

from concurrent.futures import ThreadPoolExecutor

from tests.helpers.machine import eventually, repository

NOTE, PROMPT = "The walrus feed is rebuilt by make walrus.", "How is the walrus feed rebuilt?"


def test_a_project_gets_hints_while_anothers_corpus_is_loading(inside):
    blog = repository(inside.repo.with_name("blog"))
    other = inside.session("other", folder=blog)
    sessions = [inside.session(f"waiting{number}") for number in range(8)]
    for session in (other, *sessions):
        session.start()
    cold = inside.remember(NOTE).project
    inside.remember(NOTE, folder=blog)

    # Loading a corpus holds its lock.
    with ThreadPoolExecutor(8) as hooks, inside.store.unrestricted.corpus(cold):
        assert not any(NOTE in each for each in hooks.map(lambda session: session.prompt(PROMPT), sessions))
        eventually(lambda: NOTE in other.prompt(PROMPT), seconds=20)
