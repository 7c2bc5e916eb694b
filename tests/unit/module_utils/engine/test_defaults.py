"""What a host is judged by when nothing is declared."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from support.cases import audit, kubeadm

CPUS = "/sys/devices/system/cpu"


def functions(result):
    return tuple(result["layout"][name] for name in ("platform", "vswitch", "isolated"))


@pytest.mark.parametrize(
    ("reserved", "kernel", "expected"),
    [
        ("4-5", {"nohz_full": "0-3,6-7"}, ("4-5", "", "")),
        ("0-3", {"nohz_full": "(null)"}, ("0-3", "", "")),
        ("0", {}, ("0", "", "")),
        ("0-1,6-7", {"isolated": "6-7"}, ("0-1", "", "6-7")),
        ("0-1,6-7", {"nohz_full": "2-7"}, ("0-1", "", "6-7")),
        ("2-3,12", {}, ("2-3", "", "")),
    ],
)
def test_the_cpus_that_the_kubelet_reserves_are_adopted(tree, reserved, kernel, expected):
    kubeadm(tree.cpus().memory(), f"--reserved-cpus={reserved}")
    for name, cpus in kernel.items():
        tree.write(f"{CPUS}/{name}", f"{cpus}\n")
    result = audit(tree.root, plan=False)
    assert functions(result) == expected
    assert result["declaration"]["platform"]["source"] == "running kubelet"


@pytest.mark.parametrize("reserved", ["0-7", "six", "6-7"], ids=["all", "malformed", "isolated only"])
def test_a_reservation_that_is_no_platform_is_not_adopted(tree, reserved):
    kubeadm(
        tree.cpus().memory().write(f"{CPUS}/isolated", "6-7" if reserved == "6-7" else ""),
        f"--reserved-cpus={reserved}",
    )
    assert audit(tree.root, plan=False)["declaration"]["platform"] == {"value": "0-1", "source": "default"}


def test_any_declared_cpus_end_the_adoption(tree):
    kubeadm(tree.cpus().memory(), "--reserved-cpus=0-3")
    assert functions(audit(tree.root, vswitch_cores=1)) == ("0-1", "2-3", "")


@pytest.mark.parametrize(("options", "platform"), [({}, "4-5"), ({"platform_cores": 2}, "0-1,4-5")])
def test_a_count_takes_tickless_cpus_last(tree, options, platform):
    tree.cpus().write(f"{CPUS}/nohz_full", "0-3,6-7\n")
    assert audit(tree.root, **options)["layout"]["platform"] == platform


@pytest.mark.parametrize(("count", "threads", "application"), [(2, 1, "1"), (2, 2, "1"), (4, 4, "1-3"), (1, 1, "")])
def test_a_small_host_is_audited(tree, count, threads, application):
    result = audit(kubeadm(tree.cpus(count, threads, nodes=1).memory(), "", on="0").root, plan=False)
    assert (result["layout"]["platform"], result["layout"]["application"]) == ("0", application)
    assert result["allocatable"]["current"]["cpu"] == count


def test_one_cpu_cannot_be_split(tree):
    with pytest.raises(Refusal, match="one online CPU"):
        audit(tree.cpus(1, 1, nodes=1).root)
