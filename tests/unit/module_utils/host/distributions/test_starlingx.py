import os
import time

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import read_options
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.floating import (
    MARKER,
    STALE_AFTER_SECONDS,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.starlingx import (
    PLATFORM_CONF,
    WORKER_RESERVED,
    read_starlingx,
)
from support.cases import audit, kubeadm

PLATFORM = """nodetype=controller
subfunction=controller,worker
system_type=All-in-one
security_feature="nopti nospectre_v2 mitigations=off"
system_mode=duplex
"""
RESERVED = """# Managed by Puppet. Don't edit.
WORKER_CPU_LIST="0-15"
PLATFORM_CPU_LIST="0-1"
WORKER_BASE_RESERVED=("node0:14500MB:1" "node1:2000MB:1")
COMPUTE_VSWITCH_CORES=("node0:1" "node1:0")
"""


@pytest.fixture
def host(tree):
    return tree.cpus(16).write(PLATFORM_CONF, PLATFORM).write(WORKER_RESERVED, RESERVED)


def declared(tree):
    options = read_starlingx(tree.machine()).declared
    read_options(options)
    return options


def as_live(tree, answer=b""):
    """A tree that passes for the running host, with its commands still answered by the test."""
    machine = tree.machine(respond=lambda command: answer)
    machine.live = True
    machine.locate = lambda path: str(tree.path(path))
    return machine


def test_other_hosts_are_not_starlingx(tree):
    assert read_starlingx(tree.cpus().machine()) is None


@pytest.mark.parametrize(
    "text",
    [
        RESERVED,
        "\ufeff" + RESERVED.replace("\n", "\r\n").rstrip(),
        RESERVED.replace('"0-1"', "0,1  # one core").replace("PLATFORM", "export PLATFORM"),
        RESERVED.replace('("', '(\n# per node\n  "').replace('" "', '" \\\n  "'),
    ],
)
def test_its_files_declare_the_split(host, text):
    assert declared(host.write(WORKER_RESERVED, text)) == {
        "platform_cpus": "0-1",
        "platform_memory": {"0": "14500Mi", "1": "2000Mi"},
        "vswitch_cores": {"0": 1},
        "isolated_cpus": "",
    }


@pytest.mark.parametrize(
    ("counts", "booted", "vswitch", "isolated"),
    [
        ('"node0:1"', "2-3", "2-3", ""),
        ('"node0:1"', "4-7,12-13", "4-5", "6-7,12-13"),
        ('"node0:1" "node1:1"', "2-5,12-15", "2-3,12-13", "4-5,14-15"),
        ('"node0:1"', "12-13", "2-3", "12-13"),
        ("", "2-5", "", "2-5"),
    ],
)
def test_the_vswitch_is_told_from_the_other_isolated_cpus(host, counts, booted, vswitch, isolated):
    host.write(WORKER_RESERVED, f"{RESERVED}COMPUTE_VSWITCH_CORES=({counts})\n")
    options = declared(host.write("/sys/devices/system/cpu/isolated", booted))
    assert (options["vswitch_cpus"], options["isolated_cpus"]) == (vswitch, isolated)
    assert "allow_split_cores" not in options


def test_its_own_half_core_is_allowed(host):
    assert declared(host.write(WORKER_RESERVED, 'PLATFORM_CPU_LIST="0,2"\n'))["allow_split_cores"] is True


def test_the_packaged_placeholder_declares_nothing(host):
    host.write(WORKER_RESERVED, 'WORKER_BASE_RESERVED=("node0:8000MB:1")\nWORKER_VSWITCH_CORES=("node0:2")\n')
    assert declared(host) == {}


@pytest.mark.parametrize("line", ['PLATFORM_CPU_LIST="0-x"', 'WORKER_BASE_RESERVED=("node0:9GB:1")'])
def test_a_bad_value_names_its_variable_and_file(host, line):
    with pytest.raises(Refusal, match=f"{line.partition('=')[0]} in {WORKER_RESERVED}"):
        declared(host.write(WORKER_RESERVED, RESERVED + line))


@pytest.mark.parametrize(
    ("line", "duplex"),
    [("", True), ("system_mode=duplex-direct", True), ("system_mode=simplex", False), ("nodetype=worker", False)],
)
def test_only_controllers_of_a_duplex_system_are_a_pair(host, line, duplex):
    assert read_starlingx(host.write(PLATFORM_CONF, PLATFORM + line).machine()).paired is duplex


@pytest.mark.parametrize(
    ("answer", "active"),
    [(b"controller-services active\n", True), (b"controller-services standby\n", False), (b"", None)],
)
def test_the_service_manager_tells_the_active_controller(host, answer, active):
    assert read_starlingx(as_live(host, answer)).active is active


def test_a_copy_runs_no_command(host):
    machine = host.machine()
    assert read_starlingx(machine).active is None
    assert machine.commands == []


@pytest.mark.parametrize(("age", "stale"), [(90, False), (STALE_AFTER_SECONDS + 60, True)])
def test_floating_is_a_transition_until_the_marker_is_stale(host, age, stale):
    assert not read_starlingx(host.machine()).floating
    host.write(MARKER)
    os.utime(host.path(MARKER), (time.time() - age,) * 2)
    live = read_starlingx(as_live(host))
    copy = read_starlingx(host.write("/proc/uptime", f"{age}.25 10.00\n").machine())
    for found in (live, copy):
        assert (found.floating, found.stale_marker) == (not stale, MARKER if stale else None)


@pytest.mark.parametrize(
    ("text", "is_worker"),
    [
        (PLATFORM, True),
        ("nodetype=worker\nsystem_type=Standard\n", True),
        ("nodetype=controller\nsubfunction=controller\n", False),
        ("nodetype=controller\nsystem_type=Standard\n", False),
        ("nodetype=storage\n", False),
    ],
)
def test_only_a_worker_is_told_to_modify_its_cpus(host, text, is_worker):
    kubeadm(host.memory(64 << 20).write(PLATFORM_CONF, text), "")
    findings = audit(host.root, plan=False)["findings"]
    assert "cpu-not-reserved" in findings
    assert any("host-cpu-modify" in finding["fix"] for finding in findings.values()) == is_worker
