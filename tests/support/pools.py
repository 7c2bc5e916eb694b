"""What the scenarios of pod pools assert, from the guest's kernel."""

import json

from lab.pools import WATCHER
from lab.witness import cpu_list, cpus

from support.guests import eventually

PLATFORM, APPLICATION, ISOLATED = "0-1", "2-5", "6-7"


def expected_pools(seen, platform=PLATFORM, application=APPLICATION):
    def pool(name, namespace):
        is_isolated = namespace == "ran" and name.startswith("du-")
        return platform if namespace == "kube-system" else ISOLATED if is_isolated else application

    return {name: pool(name, pod.namespace) for name, pod in seen.pods.items()}


def assert_in_pools(guest):
    """Every thread of every pod, its sandbox's too, at once: nothing is waited for."""
    seen = guest.witness()
    assert seen.pod_cpus == expected_pools(seen)
    sandboxes = {name: pod.sandbox.cpus for name, pod in seen.pods.items() if pod.sandbox}
    assert sandboxes
    assert sandboxes.items() <= expected_pools(seen).items()


def assert_exclusive_and_shared(guest, holders, platform=PLATFORM, application=APPLICATION):
    """The holders run on just what the kubelet's checkpoint gives them, and the others in the rest of their pools."""
    seen = guest.witness()
    entries = json.loads(guest.read("/var/lib/kubelet/cpu_manager_state"))["entries"]
    exclusive = {
        name: containers["main"]
        for uid, containers in entries.items()
        for name, pod in seen.pods.items()
        if uid in pod.cgroup.replace("_", "-")
    }
    assert set(exclusive) == holders
    shared = cpu_list(cpus(application) - cpus(",".join(exclusive.values())))
    eventually(lambda: guest.witness().pod_cpus, {**expected_pools(seen, platform, shared), **exclusive})
    return exclusive


def leftovers(guest):
    """The files and the service of pools, and any CPU list that systemd still has for a pod's slice."""
    names = "-name '*coresplit-pool*' -o -name '*coresplit-w*' -o -name pools.json"
    script = f"""find /etc/systemd /var/lib/coresplit {names}
        find /run/systemd -path '*kubepods*pod*.slice.d/50-AllowedCPUs.conf' -not -path '*/kubepods.slice.d/*'
        ls -d /sys/fs/cgroup/system.slice/{WATCHER}"""
    return guest.run(script, check=False).stdout.split()
