"""`python -m benchmarks [WORD...]`: measure every row, or those with one of the words in their title."""

import importlib
import pkgutil
import sys
from pathlib import Path

from .harness import ROWS

PACKAGE = Path(__file__).resolve().parent


def main(words):
    sys.path.append(str(PACKAGE.parents[1] / ".ansible/collections"))
    for module in pkgutil.iter_modules([str(PACKAGE)]):
        if not module.name.startswith("_"):
            importlib.import_module(f".{module.name}", __package__)
    rows = [row for row in ROWS if not words or any(word.lower() in row.title.lower() for word in words)]
    if not rows:
        return f"No row's title has any of: {', '.join(words)}"
    width = max(len(row.title) for row in rows)
    print(f"{'Work':{width}}  {'Measured':>10}  {'Target':>10}")
    missed = False
    for row in rows:
        figure = row.measure()
        missed |= not row.is_met(figure)
        measured, target = f"{figure.value:.2f} {row.unit}", f"{'>=' if row.is_floor else '<='} {row.target} {row.unit}"
        verdict = "met" if row.is_met(figure) else "MISSED"
        if row.target is None:
            target = verdict = ""
        print(f"{row.title:{width}}  {measured:>10}  {target:>10}  {verdict:6}  {figure.detail}".rstrip(), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
