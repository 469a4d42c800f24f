"""Contrast with twins against the tau2-bench oracle: `python -m benchmarks.twins [FOLDER]`.

Each airline and retail failure is contrasted with the successes of its task in its own file. The oracle,
derived by rule from the benchmark's expected actions, gives its first wrong write or its missing one.
The shipped weights saw those wrong writes, so the figure without twins is not held out.
"""

import json
from collections import Counter

import rootstep
from benchmarks.measuring import given_or_shared
from rootstep.links import link


def main() -> None:
    folder = given_or_shared("runs")
    rows = map(json.loads, (folder / "tau2-oracle.jsonl").read_text().splitlines())
    oracle = {(row["file"], row["run"]): row for row in rows}
    counts = Counter[str]()
    for file in sorted({file for file, _ in oracle}):
        for run, diagnosis in rootstep.diagnose_all(folder / file):
            if not diagnosis.twin or not (truth := oracle.get((file, run.id))):
                continue
            counts[truth["kind"]] += 1
            if truth["kind"] == "wrong_write":
                right = (truth["step"], truth["proposed_at"])
                first = next((a.position for a in link(run).actions if a.changed_state), None)
                counts["with twins"] += diagnosis.critical_step in right
                counts["without twins"] += rootstep.diagnose(run).critical_step in right
                counts["by taking the first write"] += first in right
            else:
                findings = (
                    f for error in diagnosis.errors for f in error.findings if f.kind == "missing-write"
                )
                counts["named"] += any(set(finding.expected) & set(truth["tools"]) for finding in findings)
    wrong, missing = counts["wrong_write"], counts["missing_write"]
    for method in ("with twins", "without twins", "by taking the first write"):
        print(f"points at the wrong write or its proposal, {method}: {counts[method] / wrong:.1%} of {wrong}")
    print(f"names the write that never came: {counts['named'] / missing:.1%} of {missing}")


if __name__ == "__main__":
    main()
