"""Pod pools on one running host. The tests share the guest and run in file order."""

from types import SimpleNamespace

import pytest
from lab import pools
from lab.waiting import wait_until
from support.guests import audit, audit_report, errors, eventually, failure
from support.pools import APPLICATION, ISOLATED, PLATFORM, assert_exclusive_and_shared, assert_in_pools, leftovers

METRICS = "/var/lib/prometheus/node-exporter/coresplit.prom"
DECLARATION = {**pools.DECLARATION, "coresplit_metrics_file": METRICS}


@pytest.fixture(autouse=True)
def _show_watcher_log(guest):
    yield
    print("\n".join(pools.watcher_log(guest)))


@pytest.fixture(scope="module")
def start(guest):
    """Beside the standard pods, which are one application pod of each class and a static platform pod."""
    platform = {"kube-system/sys-old": "besteffort", "kube-system/sys-whole": "whole"}
    pools.start(guest, {**platform, "ran/du-old": "burstable", "ran/du-twin": "besteffort"})
    return SimpleNamespace(container_pids=guest.witness().container_pids, fingerprint=guest.fingerprint())


def test_moving_pods_needs_consent_and_each_is_named(start, guest, controller):
    message = failure(controller.run("converge", {**DECLARATION, "coresplit_allow": ["kubelet_restart"]}))

    assert "pod_move" in message
    for pod, cpus in {
        "kube-system/sys-old": PLATFORM,
        "ran/du-old": ISOLATED,
        "controller-0/busy": APPLICATION,
    }.items():
        assert f"{pod} (moved: to CPUs {cpus})" in message
    assert guest.fingerprint().changes_since(start.fingerprint, ignore=("irq:",)) == {}


def test_running_pods_move_to_their_pools_with_no_restart(start, guest, controller):
    controller.run("converge", DECLARATION).succeeded()

    assert_in_pools(guest)
    seen = guest.witness()
    assert seen.container_pids == start.container_pids
    assert seen.cpus_of(pools.WATCHER) == PLATFORM


def test_new_pods_of_each_class_run_their_first_instruction_in_their_pool(guest):
    new = {"kube-system/sys-static": "static", "kube-system/sys-guaranteed": "guaranteed", "ran/du-new": "besteffort"}
    new["ran/cu"] = "burstable"

    first = pools.first_cpus(pools.start(guest, new))

    assert first == {"sys-static": PLATFORM, "sys-guaranteed": PLATFORM, "du-new": ISOLATED, "cu": APPLICATION}


def test_a_spinning_application_is_never_seen_outside_its_pool(guest):
    printed = pools.start(guest, {"shop/spin-watched": "besteffort"}, pools.SPIN)

    assert pools.first_cpus(printed) == {"spin-watched": APPLICATION}
    assert pools.cpus_sampled(printed) == {2, 3, 4, 5}


def test_the_watcher_confines_a_new_scope_and_a_new_slice(guest):
    # Debian's stopped vswitch is exempt, so system.slice is wide, and no drop-in reaches a scope.
    for options in ("--unit=adhoc", "--unit=job --slice=batch"):
        guest.run(f"systemd-run --scope {options} sleep 2147483647 </dev/null >/dev/null 2>&1 &")

    def cpus():
        sleeping = (each for each in guest.witness().daemons if each.cgroup.endswith(("/adhoc.scope", "/job.scope")))
        return [each.threads[0].cpus for each in sleeping]

    eventually(cpus, [PLATFORM, PLATFORM])
    guest.run("systemctl stop adhoc.scope job.scope")


def test_it_writes_the_metrics_and_logs_what_it_leaves_alone(guest):
    wait_until(lambda: any(line.startswith("isolated-cpus-shared:") for line in pools.watcher_log(guest)), interval=3)

    metrics = guest.read(METRICS)
    assert 'coresplit_pool_cpus{host="controller-0",pool="isolated"} 2\n' in metrics
    assert 'coresplit_finding{host="controller-0",id="isolated-cpus-shared",severity="warning"} 1\n' in metrics
    assert guest.host.file(METRICS).mode == 0o644  # The exporter does not run as root.


def test_with_the_watcher_killed_applications_stay_in_and_the_audit_tells(guest, controller):
    guest.run(f"systemctl kill --signal KILL {pools.WATCHER}; systemctl stop {pools.WATCHER}")

    pools.submit(guest, "kube-system/sys-late")
    printed = pools.start(guest, {"shop/spin-alone": "burstable"}, pools.SPIN)

    assert pools.first_cpus(printed) == {"spin-alone": APPLICATION}
    assert pools.cpus_sampled(printed) == {2, 3, 4, 5}
    assert pools.first_cpus(pools.reports(guest, ["sys-late"])) == {"sys-late": APPLICATION}
    found = errors(audit(controller))
    assert set(found) == {"watcher-not-running", "pod-outside-pool"}
    assert [line.split()[0] for line in found["pod-outside-pool"]] == ["kube-system/sys-late"]


def test_a_restarted_watcher_catches_up(guest):
    guest.run(f"systemctl start {pools.WATCHER}")

    eventually(lambda: guest.witness().pod_cpus["sys-late"], PLATFORM)


def test_systemd_alone_keeps_the_pools_through_a_reload_and_restarts(start, guest):
    guest.run(f"systemctl stop {pools.WATCHER}; mv /var/lib/coresplit/boot.pyz /root")

    try:
        guest.run("systemctl daemon-reload && systemctl restart containerd")
        guest.restart_kubelet()

        assert_in_pools(guest)
        assert start.container_pids.items() <= guest.witness().container_pids.items()
    finally:
        guest.run(f"mv /root/boot.pyz /var/lib/coresplit; systemctl reset-failed; systemctl start {pools.WATCHER}")


def test_a_second_run_changes_nothing_and_the_audit_passes(start, guest, controller):
    pools.delete(guest, ["ran/du-twin", "ran/du-new", "ran/cu", "shop/spin-watched", "shop/spin-alone"])
    del start.container_pids["du-twin/main"]
    wait_until(lambda: not {"du-twin", "du-new"} & set(guest.witness().pods), "the pods to end", interval=2)

    assert controller.run("converge", DECLARATION).succeeded().recap.changed == 0

    report = audit_report(controller)
    assert [each["id"] for each in report["findings"] if each["severity"] != "info"] == ["boot-arguments-differ"]
    assert [(pool["name"], pool["usage"]) for pool in report["host"]["pools"]] == [
        ("platform", PLATFORM),
        ("application", APPLICATION),
        ("isolated", ISOLATED),
    ]


def test_under_the_static_policy_exclusive_cpus_outrank_a_pattern(start, guest, controller):
    controller.run("converge", {**DECLARATION, "coresplit_cpu_manager_policy": "static"}).succeeded()
    new = {"kube-system/sys-new": "burstable", "ran/du-whole": "whole", "ran/du-part": "guaranteed"}

    first = pools.first_cpus(pools.start(guest, new))

    exclusive = assert_exclusive_and_shared(guest, {"guaranteed", "sys-whole", "du-whole"})
    assert first == {"sys-new": PLATFORM, "du-whole": exclusive["du-whole"], "du-part": ISOLATED}
    assert start.container_pids.items() <= guest.witness().container_pids.items()


def test_reset_leaves_nothing_behind(start, guest, controller):
    controller.run("reset", {"coresplit_allow": DECLARATION["coresplit_allow"]}).succeeded()

    assert set(guest.witness().pod_cpus.values()) == {"0-7"}
    assert leftovers(guest) == []
    assert guest.run(f"find /etc /run {METRICS} /var/lib/coresplit -name '*coresplit*'", check=False).stdout == ""
    assert start.container_pids.items() <= guest.witness().container_pids.items()
