from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.fit import (
    pods_that_will_not_fit,
    static_pods_shortfall,
)


def spec(name, millicores=0, memory=0, static=False, **more):
    return PodSpec(name, "shop", name, static, millicores, memory, **more)


def failed(specs, millicores=2000, memory=GI):
    return {pod.name: pod.detail for pod in pods_that_will_not_fit(specs, millicores, memory)}


def test_the_oldest_are_admitted_first_and_a_failed_pod_takes_nothing():
    specs = [spec("new", 500, created="3"), spec("big", 1000, created="2"), spec("old", 1500, created="1")]
    assert failed(specs) == {"big": "requests 1000m of CPU, with 500m left"}


def test_static_and_critical_pods_displace_older_ones():
    specs = [
        spec("old", 1, created="1"),
        spec("dns", 1000, created="2", critical=True),
        spec("etcd", 1000, static=True),
    ]
    assert list(failed(specs)) == ["old"]


def test_what_is_unknown_or_estimated_says_so():
    assert failed([spec("a", 10, None), spec("b", 0, 2 * GI, estimated=True)]) == {
        "a": "its request for memory is unknown",
        "b": "may request 2Gi of memory, with 1Gi left at worst",
    }


def test_only_known_requests_of_static_pods_make_a_shortfall():
    specs = [spec("etcd", 600, static=True), spec("web", 9000), spec("guess", 9000, static=True, estimated=True)]
    assert static_pods_shortfall(specs, 600, 0) is None
    assert (
        static_pods_shortfall(specs, 500, 0) == "the static pods (shop/etcd) request 600m of CPU, with 500m allocatable"
    )
