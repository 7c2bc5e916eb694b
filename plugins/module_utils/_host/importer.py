# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Halves the time that it takes to load these utils from a zip. Each entry point imports this before all else."""

from __future__ import annotations

import sys
import zipimport


class _CompilesOnce(zipimport.zipimporter):
    """Python's own importer compiles each file twice: the first time only to learn its name."""

    def get_filename(self, fullname: str) -> str:
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


if isinstance(__spec__.loader, zipimport.zipimporter):
    sys.path_hooks.insert(0, _CompilesOnce)
    sys.path_importer_cache.clear()
