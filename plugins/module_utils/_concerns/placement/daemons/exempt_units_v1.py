# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""On v1 a service is born in PID 1's cpuset, where an exempt unit's own CPUAffinity may not even be allowed."""

from __future__ import annotations

from collections.abc import Sequence

from ...._system import systemd
from ...._system.program import Unit, command

_RELEASE = "coresplit-release.service"
_RECAPTURE = "coresplit-recapture.service"


def way_out_units(cpuset_root: str, exempt: Sequence[str]) -> list[Unit]:
    release = f"""[Unit]
Description=Let an exempt unit start outside the platform cpuset

[Service]
Type=oneshot
ExecStart=-/bin/sh -c "echo 1 > {cpuset_root}/cgroup.procs"
"""
    recapture = f"""[Unit]
Description=Return daemons to the platform cpuset once an exempt unit has started
StartLimitIntervalSec=0

[Service]
Type=simple
ExecStart={command("daemons")}
SyslogIdentifier=coresplit
"""
    hook = f"""[Unit]
Wants={_RELEASE} {_RECAPTURE}
After={_RELEASE}
Before={_RECAPTURE} {systemd.BOOT_SERVICE}
"""
    hooks = (Unit(f"{unit}.d/coresplit-way-out.conf", hook) for unit in exempt)
    return [Unit(_RELEASE, release), Unit(_RECAPTURE, recapture), *hooks]
