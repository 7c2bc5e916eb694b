# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher's variables, and its unit."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from ...._core import inputs
from ...._core.declaration import DEFAULT_AREAS
from ...._core.errors import Refusal, quoted
from ...._core.option import Option, flag
from ...._system import program
from ..pods.declared import asks_for_pools

SERVICE = "coresplit-watch.service"
OWN_WEIGHTS = "/run/coresplit-watch/weights"  # While it steers them: a line of "WEIGHT FILE" for each.


def _metrics_file(value: object, name: str) -> str:
    """Empty turns it off. The ending is what the textfile collector reads, and keeps any other file from being lost."""
    path = value.strip() if isinstance(value, str) else None
    if path is None or (path and not (path.startswith("/") and path.endswith(".prom") and path.isprintable())):
        raise Refusal(
            f"{name} {quoted(value)} is not an absolute path that ends in .prom. "
            'Write it like "/var/lib/prometheus/node-exporter/coresplit.prom", or "" for no file.'
        )
    return path and posixpath.normpath(path)


def _finding_ids(value: object, name: str) -> list[str]:
    return sorted({word.lower().replace("_", "-") for word in inputs.words(value, name)})


OPTIONS = {
    "watch": flag(
        "Whether [the watcher](watcher.md), a service on the host, keeps the split between runs.",
        unset="`true` wherever it has a job",
        since="1.1.0",
    ),
    "metrics_file": Option(
        "str",
        _metrics_file,
        'A `.prom` file on the host, which the watcher keeps fresh. `""` turns it off.',
        since="1.1.0",
    ),
    "ignore_findings": Option(
        "list",
        _finding_ids,
        "Ids of findings that do not count against a host. That holds in an audit, in a converge's result, and in "
        "the watcher's metrics. They are still listed.",
        since="2.0.0",
    ),
}


def asks_for_watch(settings: Mapping[str, Any]) -> bool:
    """Whether a variable asks for the watcher, beyond the default."""
    return bool(settings.get("watch", settings.get("metrics_file")))


def lifts_new_quota(options: Mapping[str, Any]) -> bool:
    return options.get("cfs_quota") == "exclusive_exempt"


def keeps_split(options: Mapping[str, Any]) -> bool:
    """By default, wherever something new can escape. Turned off beside pools, the watcher serves only them."""
    if "watch" in options:
        return bool(options["watch"])
    areas = options.get("manage", DEFAULT_AREAS)
    can_drift = "daemons" in areas or "irqs" in areas or ("quota" in areas and lifts_new_quota(options))
    return can_drift or asks_for_watch(options) or asks_for_pools(options)


def unit() -> program.Unit:
    text = f"""[Unit]
Description=Watch the split between platform and application cores
StartLimitIntervalSec=0

[Service]
# Nothing waits for a simple service, so it cannot delay a boot or a pod.
Type=simple
ExecStart={program.command(program.WATCH)}
# A watcher that was killed may have left the daemons with a CPU weight that no longer suits.
ExecStopPost=-/bin/sh -c 'test ! -e {OWN_WEIGHTS} || while read -r w f; do echo "$$w" >"$$f"; done <{OWN_WEIGHTS}'
RuntimeDirectory=coresplit-watch
Restart=always
RestartSec=2
SyslogIdentifier=coresplit-watch

[Install]
WantedBy=multi-user.target
"""
    return program.Unit(SERVICE, text, resident=True)
