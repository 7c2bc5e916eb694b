# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher's variables, and its unit."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from ..._core import inputs
from ..._core.declaration import Reader
from ..._core.errors import Refusal, quoted
from ..._system import program
from ..pods.declared import asks_for_pools

SERVICE = "coresplit-watch.service"


def _metrics_file(value: object, name: str) -> str:
    """Empty turns it off. The ending is what the textfile collector reads, and keeps any other file from being lost."""
    path = value.strip() if isinstance(value, str) else None
    if path is None or (path and not (path.startswith("/") and path.endswith(".prom") and path.isprintable())):
        raise Refusal(
            f"{name} {quoted(value)} is not an absolute path that ends in .prom. "
            'Write it like "/var/lib/prometheus/node-exporter/coresplit.prom", or "" for no file.'
        )
    return path and posixpath.normpath(path)


OPTIONS: Mapping[str, Reader] = {"watch": inputs.boolean, "metrics_file": _metrics_file}


def asks_for_watch(settings: Mapping[str, Any]) -> bool:
    """Whether the watcher is wanted for more than pools."""
    return bool(settings.get("watch", settings.get("metrics_file")))


def keeps_split(settings: Mapping[str, Any]) -> bool:
    """Pools imply it. Where it is turned off beside them, the watcher only places pods."""
    return asks_for_watch(settings) or (asks_for_pools(settings) and "watch" not in settings)


def unit() -> program.Unit:
    text = f"""[Unit]
Description=Watch the split between platform and application cores
StartLimitIntervalSec=0

[Service]
# Nothing waits for a simple service, so it cannot delay a boot or a pod.
Type=simple
ExecStart={program.command(program.WATCH)}
Restart=always
RestartSec=2
SyslogIdentifier=coresplit-watch

[Install]
WantedBy=multi-user.target
"""
    return program.Unit(SERVICE, text, resident=True)
