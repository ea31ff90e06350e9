import pytest

from jaxnoise.runs import threads


@pytest.fixture
def fitted(monkeypatch):
    """Gives the count of the rows that this process has computed since it was last asked."""
    counts, run_chunk = [], threads.run_chunk

    def counting(plan, task):
        part = run_chunk(plan, task)
        counts.append(len(part["repeat"]))
        return part

    monkeypatch.setattr(threads, "run_chunk", counting)
    return lambda: sum(counts.pop() for _ in range(len(counts)))
