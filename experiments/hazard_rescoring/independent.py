"""How often the rules agree with the independent batches, and how many misreads `unsure` catches.

python -m experiments.hazard_rescoring.independent
"""

from pathlib import Path

from experiments.hazard_reader.agreement import compare, read_labelled

BATCHES = sorted(Path(__file__).parent.glob("independent*.txt"))
PARTS = ("Q1", "verdict", "actions")


def tally(path: Path) -> dict[str, int]:
    results = [compare(label) for label in read_labelled(path)]
    misread = [result for result in results if not all(result[part] for part in PARTS)]
    return {
        "answers": len(results),
        **{part: sum(result[part] for result in results) for part in PARTS},
        "unsure": sum(not result["sure"] for result in results),
        "misread": len(misread),
        "caught": sum(not result["sure"] for result in misread),
    }


if __name__ == "__main__":
    for batch in BATCHES:
        print(f"{batch.name}: {', '.join(f'{name} {count}' for name, count in tally(batch).items())}")
