import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import (
    KUBELET_RESTART,
    POD_DISRUPTION,
    POD_MOVE,
    WILL_NOT_FIT,
    AffectedPod,
    missing_consents,
    require_consent,
)


def test_given_consent_passes():
    require_consent([KUBELET_RESTART], [KUBELET_RESTART, POD_DISRUPTION], "allow")


def test_missing_consent_names_the_pods_and_the_whole_list_to_set():
    pod = AffectedPod("db", "main", WILL_NOT_FIT, "needs 2 CPUs")
    with pytest.raises(Refusal) as refusal:
        require_consent([POD_DISRUPTION], [KUBELET_RESTART], "allow", [pod])
    assert "db/main (will not fit: needs 2 CPUs)" in str(refusal.value)
    assert "set allow: [kubelet_restart, pod_disruption]" in str(refusal.value)


@pytest.mark.parametrize(
    ("needs", "allowed", "missing"),
    [
        ([POD_MOVE], [], [POD_MOVE]),
        ([POD_MOVE], [POD_MOVE], []),
        ([POD_MOVE], [POD_DISRUPTION], []),
        ([POD_DISRUPTION], [POD_MOVE], [POD_DISRUPTION]),
        ([POD_MOVE, POD_DISRUPTION], [], [POD_DISRUPTION]),
    ],
)
def test_consent_to_fail_pods_covers_moving_them(needs, allowed, missing):
    assert missing_consents(needs, allowed) == missing
