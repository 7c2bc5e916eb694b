"""The watcher on a host that does not play along. The tests share the guest and run in file order."""

import re
from contextlib import contextmanager

import pytest
from lab import pools, runtimes
from lab.waiting import wait_until
from support.guests import audit_report, eventually
from support.pools import APPLICATION, PLATFORM, assert_in_pools

METRICS = "/var/tmp/metrics/coresplit.prom"
DECLARATION = {**pools.DECLARATION, "coresplit_metrics_file": METRICS}
AS_USER = "runuser --user guest -- env XDG_RUNTIME_DIR=/run/user/1000"
FOREVER = "2147483647 </dev/null >/dev/null 2>&1 &"


@pytest.fixture(autouse=True)
def _show_watcher_log(guest):
    yield
    print("\n".join(pools.watcher_log(guest)[-30:]))


@pytest.fixture(scope="module", autouse=True)
def converged(guest, controller):
    guest.run("useradd --uid 1000 guest && install --directory --owner guest /var/tmp/metrics")
    guest.run(f"echo precious > /root/target && runuser --user guest -- ln -s /root/target {METRICS}")
    # What Ansible's own discovery finds.
    interpreter = {"ansible_python_interpreter": "/usr/bin/python3.13"}
    return controller.run("converge", {**DECLARATION, **interpreter}).succeeded()


def start_scope(guest, name):
    guest.run(f"systemd-run --scope --unit={name} --slice={name} sleep {FOREVER}")


def scope_cpus(guest, name):
    return [each.threads[0].cpus for each in guest.witness().daemons if each.cgroup.endswith(f"/{name}.scope")]


@contextmanager
def full_disk(guest):
    """Only where drop-ins go, so that the kubelet evicts nothing."""
    guest.run(
        "cp -a /etc/systemd/system /root/units && mount -t tmpfs -o size=1M tmpfs /etc/systemd/system && "
        "cp -a /root/units/. /etc/systemd/system && ! cat /dev/zero > /etc/systemd/system/filler"
    )
    try:
        yield
    finally:
        guest.run("rm /etc/systemd/system/filler")


def test_the_plan_does_not_say_that_pooled_pods_share_the_cpus(converged):
    assert not re.search(r"Pods may run on 0-[57]", converged.output)


def test_a_users_link_at_the_metrics_path_is_not_followed(guest):
    def has_tried():
        log = "\n".join(pools.watcher_log(guest))
        return METRICS in log or "coresplit_" in guest.run(f"cat {METRICS}").stdout

    wait_until(has_tried, "the watcher's first audit", timeout=300, interval=3)
    written = guest.read("/root/target")
    guest.run(f"systemctl restart {pools.WATCHER}")

    assert (written, guest.run("cat /root/target", check=False).stdout) == ("precious\n", "precious\n")


def test_a_confinement_that_failed_on_a_full_disk_is_tried_again(guest):
    with full_disk(guest):
        start_scope(guest, "batch")
        said = "journalctl --quiet --output cat --identifier coresplit-watch | grep -q 'No space left'"
        wait_until(lambda: guest.run(said, check=False).rc == 0, "the failure", timeout=300, interval=2)

    lasts = "grep -qs AllowedCPUs=0-1 /etc/systemd/system/batch.slice.d/*.conf"
    wait_until(lambda: guest.run(lasts, check=False).rc == 0, "the slice's drop-in", timeout=360, interval=3)
    assert scope_cpus(guest, "batch") == [PLATFORM]


def test_a_damaged_pools_file_stops_no_other_job(guest):
    guest.run("cd /var/lib/coresplit && cp pools.json /root && echo '{' > pools.json")

    try:
        start_scope(guest, "nightly")
        eventually(lambda: scope_cpus(guest, "nightly"), [PLATFORM])
    finally:
        guest.run("cp /root/pools.json /var/lib/coresplit")


def test_a_users_own_cgroups_hold_no_pod(guest):
    guest.run("loginctl enable-linger guest && systemctl start user@1000.service")
    guest.run(f"{AS_USER} systemd-run --user --slice=kubepods --unit=fake sleep 2147483647")

    start_scope(guest, "weekly")  # The watcher looks at every unit again for this one.

    eventually(lambda: scope_cpus(guest, "weekly"), [PLATFORM])
    assert guest.read("/sys/fs/cgroup/user.slice/cpuset.cpus.effective") == f"{PLATFORM}\n"


def test_a_users_program_is_no_poll_thread(guest, controller):
    guest.run(f"cp /bin/sleep /tmp/pmd1 && {AS_USER} systemd-run --user --unit=pmd taskset -c 1 /tmp/pmd1 2147483647")

    run = controller.run("converge", DECLARATION, check=True)

    guest.run("systemctl stop user@1000.service")
    assert run.rc == 0, run.output


def test_it_logs_no_finding_from_the_middle_of_a_run(guest, controller):
    kubelet = guest.witness().kubelet
    job = controller.start("converge", {**DECLARATION, "coresplit_platform_cores": 2})
    guest.run(f"while [ -d /proc/{kubelet.pid} ]; do sleep 0.3; done")

    with job.paused():  # As on a slow host, between two steps.
        logged = len(pools.watcher_log(guest))
        # Nothing shows that an audit is not coming. It would be due 30 s after the kubelet's step.
        guest.run("flock /run/coresplit/lock true; sleep 60")
        lines = pools.watcher_log(guest)[logged:]

    job.wait().succeeded()
    controller.run("converge", DECLARATION).succeeded()
    assert [line for line in lines if re.match(r"[a-z-]+: ", line)] == []


def test_the_map_has_pods_of_crun_beside_those_of_runc(guest, controller):
    runtimes.use_crun(guest)
    assert pools.first_cpus(pools.start(guest, {"ran/du-0": "burstable"})) == {"du-0": "6-7"}

    assert audit_report(controller)["usage"]["pods"] == "0-7"

    pools.delete(guest, ["ran/du-0"])
    wait_until(lambda: "du-0" not in guest.witness().pods, "the pod to end", interval=2)


def test_pods_that_are_given_up_are_left_whole_or_undone_whole(guest, controller):
    others = ["daemons", "kubelet", "quota", "irqs"]
    without_pods = {**DECLARATION, "coresplit_manage": others, "coresplit_metrics_file": ""}

    controller.run("converge", without_pods).succeeded()

    first = pools.first_cpus(pools.start(guest, {"kube-system/sys-new": "burstable", "shop/web": "burstable"}))
    is_undone = first["sys-new"] == first["web"] != APPLICATION
    assert is_undone or first == {"sys-new": PLATFORM, "web": APPLICATION}
    controller.run("converge", {**DECLARATION, "coresplit_manage": [*others, "pods"]})
    assert_in_pools(guest)


def test_the_units_outlive_the_python_that_installed_them(guest, controller):
    controller.run("converge", {**DECLARATION, "ansible_python_interpreter": "/usr/bin/python3.13"})
    guest.run("cd /usr/bin && mv python3.13 python3.14 && ln -sf python3.14 python3")

    guest.run(f"systemctl restart coresplit.service {pools.WATCHER}")

    pools.start(guest, {"kube-system/sys-late": "burstable"})  # Perhaps before the watcher is up.
    eventually(lambda: guest.witness().pod_cpus["sys-late"], PLATFORM)
    guest.wait_for_boot_service()
    assert guest.run("systemctl is-failed coresplit.service", check=False).stdout == "inactive\n"
