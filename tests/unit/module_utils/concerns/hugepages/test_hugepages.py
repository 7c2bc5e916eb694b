import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.hugepages import module
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.hugepages.concern import set_at_boot
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from support.cases import audit, capture
from support.low_latency import RIGHT, PageKernel, call, counts, host, set_pages


@pytest.fixture(autouse=True)
def pods(tree):
    return host(tree)


def run(tree, pages, most=None, check=False, **params):
    return call(module.run, PageKernel(tree, most), {"pages": pages, **params}, check)


def steps(tree, **params):
    return {step["stage"]: step for step in audit(tree.root, **{**RIGHT, **params})["steps"]}


@pytest.mark.parametrize(
    ("pages", "wanted"),
    [
        ({"2Mi": 513}, [257, 256]),
        ({"2M": {"1": "512"}}, [0, 512]),
        ({"2048kB": {"ens2f0": 8, "AF:00.0": 2, 0: 1}}, [1, 10]),
    ],
)
def test_check_apply_check(tree, pages, wanted):
    set_pages(tree, 0, "2M", 3)
    set_pages(tree, 0, "1G", 1)

    assert run(tree, pages, check=True)[1].changes
    assert counts(tree, "2M") == [3, 0]
    assert run(tree, pages)[0]["memory_taken_ki"] == (sum(wanted) - 3) * 2048
    assert (counts(tree, "2M"), counts(tree, "1G")) == (wanted, [1, 0])
    assert not run(tree, pages)[1].changes


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ({"4Mi": 1}, "4Mi, which this kernel lacks. Choose from: 2Mi, 1Gi"),
        ({"big": 1}, '"big", which is not a page size'),
        ({"2Mi": 1, "2M": 1}, "2Mi twice"),
        ({"2Mi": -1}, "not a count"),
        ({"2Mi": {2: 1}}, "node 2, which has no memory here"),
        ({"2Mi": {"eth9": 1}}, '"eth9", which is no NIC .* ens1f0, ens2f0'),
        ({"1Gi": {0: 8}}, "8192Mi on NUMA node 0, which has 8192Mi"),
        ({"1Gi": 14, "2Mi": 512}, "pods would have no memory"),
        ({"1Gi": 14}, "only 14336Mi is available"),
    ],
)
def test_bad_input_changes_nothing(tree, pages, message):
    before = tree.snapshot()
    with pytest.raises(Refusal, match=message):
        run(tree, pages)
    assert tree.snapshot() == before


def test_a_shortfall_puts_every_count_back_and_leaves_nothing_to_undo(tree):
    set_pages(tree, 0, "2M", 10)

    with pytest.raises(Failure, match=r"only 1Gi: 1 on node 1, of 1Gi: 2 on node 1.* old counts are back.* at boot"):
        run(tree, {"2Mi": 2, "1Gi": 4}, most={(1, "1G"): 1})

    assert (counts(tree, "2M"), counts(tree, "1G")) == ([10, 0], [0, 0])
    assert call(reset.run, PageKernel(tree), {}, check=True)[0]["steps"] == []


def test_pages_in_use_or_promised_are_never_taken(tree):
    set_pages(tree, 0, "2M", 10, in_use=4)
    with pytest.raises(Refusal, match="in use: 4 on that node"):
        run(tree, {"2Mi": {0: 3, 1: 20}})
    tree.write("/sys/kernel/mm/hugepages/hugepages-2048kB/resv_hugepages", "3\n")
    with pytest.raises(Refusal, match="and 7 on the host"):
        run(tree, {"2Mi": {0: 6}})
    assert run(tree, {"2Mi": {0: 7}})[1].changes


def test_a_pod_that_requests_more_pages_than_are_left_needs_consent(tree, pods):
    set_pages(tree, 1, "1G", 4)
    du = pods.add("du", "ran", "Guaranteed", millicores=1000, memory=1 << 20)
    tree.cgroup(du.cgroup, {"hugetlb.1GB.max": 3 << 30})

    with pytest.raises(Refusal, match=r"ran/du .*requests 3 pages of 1Gi, with 2 left"):
        run(tree, {"1Gi": {1: 2}})
    assert run(tree, {"1Gi": {1: 3}})[0]["affected_pods"] == []


def test_the_plan_shows_what_allocatable_loses_and_who_no_longer_fits(tree, pods):
    pods.add("db", "shop", "Guaranteed", millicores=1000, memory=12 << 30)

    result = audit(tree.root, **RIGHT, hugepages={"1Gi": 4})

    pages, kubelet, _state = result["steps"]
    current, planned = (result["allocatable"][when]["memory_ki"] for when in ("current", "planned"))
    assert current - planned == 4 << 20
    assert pages["summary"].endswith("Allocatable memory loses 4Gi")
    assert [pod["name"] for pod in pages["affected_pods"]] == ["db"]
    assert kubelet["needs"] == ["kubelet_restart", "pod_disruption"]
    assert "hugepages-differ" in result["findings"]


def test_a_kubelet_is_restarted_exactly_while_it_has_other_counts_than_the_declared(tree, pods, tmp_path_factory):
    set_pages(tree, 0, "2M", 64)
    declared = {"hugepages": {"2Mi": {0: 64}}}
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(tree.root))

    assert "kubelet" not in steps(tree)
    assert steps(tree, **declared)["kubelet"]["needs"] == ["kubelet_restart"]
    assert "kubelet-change-pending" in audit(archive, **RIGHT, **declared)["findings"]
    tree.cgroup(pods.root, {"hugetlb.2MB.max": 128 << 20})
    assert list(steps(tree, **declared)) == ["state"]


def test_the_role_alone_leaves_the_kubelet_and_says_so(tree):
    found = steps(tree, hugepages={"2Mi": 2}, only=["hugepages"])

    assert list(found) == ["hugepages", "state"]
    assert "only after a restart" in found["hugepages"]["warnings"][0]


def test_a_boot_sets_them_with_no_need_of_the_nic_and_reset_knows_the_first_counts(tree):
    set_pages(tree, 0, "2M", 5)
    run(tree, {"2Mi": {"ens2f0": 8}})
    call(state.run, PageKernel(tree), {"declaration": {**RIGHT, "hugepages": {"2Mi": {"ens2f0": 8}}}})
    tree.write("/proc/sys/kernel/random/boot_id", "second\n").path("/sys/class/net/ens2f0/device").unlink()
    set_pages(tree, 1, "2M", 0)

    set_at_boot(PageKernel(tree))
    assert counts(tree, "2M") == [0, 8]

    set_pages(tree, 1, "2M", 8, in_use=2)
    tree.cgroup("/kubepods.slice", {"hugetlb.2MB.max": 14 << 20})
    session = call(reset.run, PageKernel(tree), {})[1]
    assert counts(tree, "2M") == [5, 2]
    assert "stays at 2, not 0" in session.warnings[0]
