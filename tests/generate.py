"""Writes all that follows from the declarations of options and findings. Run `python tests/generate.py`."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def files():
    """The text that each generated file should have, by path."""
    from support import converge_tasks, findings_page, option_docs

    return {
        **option_docs.files(CHECKOUT),
        CHECKOUT / "docs/findings.md": findings_page.render(),
        CHECKOUT / "roles/converge/tasks/main.yml": converge_tasks.render(),
    }


if __name__ == "__main__":
    sys.path.insert(0, str(CHECKOUT / ".ansible/collections"))
    for path, text in files().items():
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
            print(path.relative_to(CHECKOUT))
