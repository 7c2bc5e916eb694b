import contextlib
import shutil

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs import confining
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions import floating
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.kernels import Kernel
from support.slices import run_cpusets
from support.watcher import Watched


@pytest.fixture(autouse=True)
def _watching(host):
    host.record("daemons", exempt_units=["ovs.service"])
    host.run()


def test_a_scope_every_two_seconds_starts_no_process(host):
    host.machine.commands.clear()
    for number in range(30):
        scope = host.unit(f"/system.slice/run-{number}.scope")
        host.run(2)
        assert host.machine.effective(scope) == "0-1"
    assert (host.calls(), host.machine.commands) == ([], [])


@pytest.mark.parametrize("ending", ["removed", "stale"])
def test_a_new_scope_floats_for_as_long_as_starlingx_spreads_its_tasks(host, ending):
    marker = host.tree.write(floating.MARKER).path(floating.MARKER)
    scope = host.unit("/system.slice/run-1.scope")
    host.run(2 * confining.RECHECK)
    assert (host.machine.effective(scope), host.calls()) == ("0-7", [])

    if ending == "removed":
        marker.unlink()
    else:
        host.tree.write("/proc/uptime", f"{floating.STALE_AFTER_SECONDS + 1}.0 0.0\n")
    host.run(confining.RECHECK)
    assert host.machine.effective(scope) == "0-1"


def test_a_podman_container_is_confined_and_the_vm_beside_it_is_not(host):
    host.unit("/machine.slice/machine-qemu.scope", "qemu-kvm")
    host.run(2)
    host.unit("/machine.slice/libpod-0123.scope", "nginx")
    host.run(2)

    names = ("", "/machine-qemu.scope", "/libpod-0123.scope")
    assert [host.machine.effective(f"/machine.slice{name}") for name in names] == ["0-7", "0-7", "0-1"]


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("/system.slice/ovs.service", {}),
        ("/system.slice/pinned.scope", {"cpus": "6"}),
        ("/system.slice/half.scope", {"cpus": "0-3"}),
        ("/own.slice/thread.scope", {"threads": [(9001, "worker", "5")]}),
    ],
)
def test_what_is_exempt_or_chose_its_cpus_keeps_them(host, path, settings):
    host.unit(path, **settings)
    host.run(200)
    assert (host.machine.effective(path), host.calls()) == ("0-7", [])


def test_a_service_that_converge_spared_for_its_poll_threads_may_start_before_them(host):
    host.tree.write("/etc/systemd/system/vpp.service.d/zz-coresplit-all.conf")
    service = host.unit("/system.slice/vpp.service")
    host.run(200)
    assert (host.machine.effective(service), host.calls()) == ("0-7", [])


def test_a_new_slice_is_confined_at_once_and_gets_its_drop_in_if_it_lasts(host):
    lasting, brief = host.unit("/batch.slice/job.scope"), host.unit("/brief.slice/job.scope")
    host.run(2)
    assert ([host.machine.effective(path) for path in (lasting, brief)], host.calls()) == (["0-1", "0-1"], [])
    shutil.rmtree(host.tree.path(f"/sys/fs/cgroup{brief}"))

    host.run(confining.LASTING + 2 * confining.RECHECK)

    assert host.calls() == ["daemons"]
    assert host.log()[-1] == "Applying the area daemons again, for /batch.slice."


def test_a_slice_that_was_empty_is_confined_with_its_first_scope(host):
    host.tree.cgroup("/batch.slice", {"cpuset.cpus": "", "cpuset.cpus.effective": "0-7"})
    host.run(60)
    scope = host.unit("/batch.slice/job.scope")
    host.run(2)
    assert host.machine.effective(scope) == "0-1"


def test_a_write_that_a_reload_undid_is_made_again(host):
    scope = host.unit("/system.slice/job.scope")
    host.run(60)
    host.machine.set_value(f"/sys/fs/cgroup{scope}/cpuset.cpus", "")
    host.run(confining.RECHECK)
    assert host.machine.effective(scope) == "0-1"


def test_a_scope_that_one_write_cannot_confine_is_handed_to_the_rule_once(host):
    host.unit("/system.slice/system-cron.slice/job.scope", controller=False)
    host.run(200)
    assert host.calls() == ["daemons"]


def test_the_rule_is_not_run_while_it_would_take_cpus_that_a_new_unit_chose(host):
    pinned = host.unit("/system.slice/pinned.scope", cpus="6")
    host.unit("/system.slice/system-cron.slice/job.scope", controller=False)
    host.run(100)
    assert host.calls() == []

    shutil.rmtree(host.tree.path(f"/sys/fs/cgroup{pinned}"))
    host.run(confining.RECHECK)

    assert host.calls() == ["daemons"]


def test_on_cgroup_v1_a_new_podman_container_is_handed_to_the_rule(tree, capsys, monkeypatch):
    shutil.rmtree(tree.path("/sys/fs/cgroup"))
    host, container = Watched(Kernel(tree), capsys, monkeypatch), "/machine.slice/libpod-0123.scope"
    with contextlib.closing(host.watcher):
        tree.cgroup("/machine.slice", {"cpuset.effective_cpus": "0-7"}, "cpuset")
        host.run()
        tree.cgroup(container, {"cpuset.effective_cpus": "0-7", "cgroup.procs": 700}, "cpuset")
        tree.process(700, "nginx", "0-7", container, cpuset=container)
        host.run(60)
    assert host.calls() == ["daemons"]


def test_a_failed_child_is_tried_again_ever_less_often_and_plain_scopes_go_on(host):
    host.tree.write("/fails-daemons").write("/prints-daemons", "No space left on device.\n")
    host.unit("/system.slice/system-cron.slice/job.scope", controller=False)
    host.run(100)
    scope = host.unit("/system.slice/plain.scope")
    host.run(2)
    assert (host.calls(), host.machine.effective(scope)) == (["daemons"] * 5, "0-1")
    assert "Could not confine new units, and will try again. No space left on device." in host.log()

    host.tree.path("/fails-daemons").unlink()
    host.run(190)
    assert host.calls() == ["daemons"]


def test_costly_children_take_a_twentieth_of_the_time_at_most(host):
    host.child_cost = 5
    for number in range(75):
        host.unit(f"/system.slice/system-cron.slice/run-{number}.scope", controller=False)
        host.run(2)
    assert host.calls() == ["daemons"] * 2


def test_scopes_that_the_rule_has_confined_do_not_pile_up_in_the_record(host):
    def confine(name):
        host.tree.cgroup(f"/{name}.scope", {"cpuset.cpus": "", "cpuset.cpus.effective": "0-7"})
        run_cpusets(host.machine, {"path": f"/{name}.scope", "cpus": "0-1"})
        return {entry.target for entry in record.load(host.machine).of_kind("cpuset")} & {"/a.scope", "/b.scope"}

    assert confine("a") == {"/a.scope"}
    shutil.rmtree(host.tree.path("/sys/fs/cgroup/a.scope"))
    assert confine("b") == {"/b.scope"}
