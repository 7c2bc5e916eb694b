"""Each role alone, and each tag alone, changes its own area and no other.

The roles go in one order and the tags in the reverse, so each area is changed while every other has work pending.
"""

import json
import re

import pytest
from support.guests import MEMORY, audit

DECLARATION = {
    **MEMORY,
    "coresplit_platform_cores": 1,
    "coresplit_vswitch_cpus": "2-3",
    "coresplit_cfs_quota": "disabled",
}
# The keys of a fingerprint that belong to each area.
AREAS = {
    "irqs": r"irq:|kthreadd|\w+:/etc/default/irqbalance",
    "quota": r"quota:/kubepods",
    "daemons": r"(cpuset|mask):/(init|system|user)\.|\w+:/etc/systemd/system/(init|system|user)\.\w+\.d/",
    "pods": r"mask:/kubepods|\w+:/etc/systemd/system/kubepods",
    "kubelet": r"kubelet:|\w+:/etc/default/kubelet|\w+:/var/lib/kubelet/config",
}


def state(guest):
    guest.wait_for_boot_service()
    return {**guest.fingerprint().facts, "kthreadd": guest.run("grep Cpus_allowed_list /proc/2/status").stdout}


def changes_by_area(before, after):
    # A service that started or ended in between has a mask on one side only.
    keys = [key for key in {*before, *after} if not key.startswith("mask:") or (key in before and key in after)]
    changes = {key: (before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)}
    found = {area: {key: changes[key] for key in changes if re.match(own, key)} for area, own in AREAS.items()}
    return {area: each for area, each in found.items() if each}


@pytest.mark.parametrize("way", ["role", "tag"])
def test_each_changes_its_own_area_and_together_they_converge(way, fresh_guest, controller, tmp_path):
    changed, before = {}, state(fresh_guest)
    for area in AREAS if way == "role" else reversed(AREAS):
        if way == "role":
            play = {"hosts": "coresplit", "gather_facts": False, "roles": [f"coresplit.aio.{area}"]}
            (tmp_path / "site.json").write_text(json.dumps([play]))
            run = controller.run(tmp_path / "site.json", DECLARATION)
        else:
            run = controller.run("converge", DECLARATION, arguments=["--tags", area])
        after = state(fresh_guest)
        changes = changes_by_area(before, after)
        print(run.output, changes)
        changed[area], before = (run.rc, list(changes)), after

    assert changed == {area: (0, [area]) for area in AREAS}
    # Only boot arguments could keep the kernel's own work off the vswitch's CPUs.
    assert set(audit(controller, DECLARATION)) == {"boot-arguments-differ", "managed-irqs-on-dedicated-cpus"}
