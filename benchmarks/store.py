"""How long lists take in a store of 100,000 runs, beside one of 10,000."""

from benchmarks.measuring import cpu_seconds
from rootstep.store import Query, Store
from rootstep.store.summaries import diagnosis_columns
from rootstep.workspace.workspace import Workspace
from tests.store.samples import exchange

PAGE = 50
QUERIES = {
    "newest first": Query(sort="time", descending=True),
    "least certain first": Query(blamed=True, labelled=False, sort="confidence"),
    "filtered, by id": Query(outcome="failed", agent="v3", sort="id"),
    "searched": Query(search="lamp 4711"),
    "searched in vain": Query(search="nowhere"),
}


def fill(store: Store, size: int) -> None:
    """The lists are what is measured, so every run gets a copy of one diagnosis."""
    task = "Exchange the lamp of order {} for the brighter one, and refund the difference to my card. " * 3
    runs = (exchange(f"run-{n}", agent=f"v{n % 5}", task=task.format(n, n, n)) for n in range(size))
    with store.database.writing():
        keys = store.add(runs)
        columns = diagnosis_columns(Workspace(store).diagnosed(keys[0])[1])
        for key in keys:
            store.update(key, columns | {"confidence": key % 97 / 100})


def list_seconds(store: Store, query: Query) -> float:
    def middle_page() -> None:
        store.summaries.page(query, limit=PAGE, offset=store.summaries.count(query) // 2)

    return cpu_seconds(middle_page)


def main() -> None:
    with Store(None) as small, Store(None) as large:
        fill(small, 10_000)
        fill(large, 100_000)
        print("A count and a page from the middle of 100,000 runs, in CPU time:")
        for name, query in QUERIES.items():
            few, many = list_seconds(small, query), list_seconds(large, query)
            print(f"  {name}: {many * 1000:.0f} ms ({many / few:.1f} times that of 10,000)")


if __name__ == "__main__":
    main()
