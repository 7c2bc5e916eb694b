import pytest
from ansible_collections.coresplit.aio.plugins.plugin_utils._calls import module_calls
from ansible_collections.coresplit.aio.plugins.plugin_utils._plan import Plan
from ansible_collections.coresplit.aio.plugins.plugin_utils._plan_text import STAGED, diff, plan_lines, result_lines
from support.planned_hosts import kubelet, restart, step, survey

EVERYTHING = ("kubelet_restart", "pod_disruption", "override_owner", "degraded_peer", "install_packages")


def test_only_a_host_in_a_wave_hands_its_module_the_consent_to_disrupt():
    assert Plan(survey(restart()), EVERYTHING).module_consents == list(EVERYTHING[:3])
    assert Plan(survey(step("kubelet", ["override_owner"])), EVERYTHING).module_consents == ["override_owner"]


def test_a_duplex_host_needs_a_site_only_to_be_disrupted():
    duplex = {"duplex": True, "active": None}
    Plan(survey(step("irqs"), starlingx=duplex)).require_site(None)
    Plan(survey(restart(), starlingx=duplex)).require_site("x")


@pytest.mark.parametrize(
    ("found", "staged", "unhealthy"),
    [
        (kubelet(), False, False),
        (kubelet(healthy=False), False, True),
        (kubelet(healthy=False, running=False), True, True),
        (kubelet(healthy=False, initialised=False), True, False),
        (None, True, False),
    ],
)
def test_the_kubelets_state(found, staged, unhealthy):
    plan = Plan(survey(kubelet=found))
    assert (plan.staged, plan.unhealthy) == (staged, unhealthy)
    assert (STAGED in plan_lines("a", plan)) is staged
    assert result_lines("a", plan)[0] == f"Result for a: {'staged' if staged else 'converged'}"


def test_a_steps_warnings_are_in_the_plan():
    warned = {**step("daemons"), "warnings": ["l1\x1b.service loses CPU 3."]}
    assert "       warning: l1\\x1b.service loses CPU 3." in plan_lines("a", Plan(survey(warned)))


def test_a_capture_with_no_kubelet_is_not_called_staged():
    assert not Plan(survey(kubelet=None), live=False).staged


def test_a_plan_reads_from_layout_to_consent():
    lines = plan_lines("a", Plan(survey(restart("pod_disruption", pods=["web\n\x1b[2J"])), ["kubelet_restart"]))
    assert lines[:2] == ["Plan for a: 1 step pending", "  CPUs now:"]
    assert lines[-14:] == [
        "  Layout: platform 0-1; vswitch none; isolated none; application 2-7",
        "  Pods may run on 0-7; the kubelet reserves 0-1.",
        "  Values, by where they came from:",
        "    default: platform 0-1",
        "    declared: manage daemons, kubelet",
        "  Allocatable now: cpu 8, memory 4000000Ki",
        "  Allocatable planned: cpu 6, memory 3500000Ki",
        "  Steps:",
        "    1. kubelet_reserved: Run the kubelet stage",
        "       needs kubelet_restart (given), pod_disruption (MISSING)",
        r"       pod shop/web\n\x1b[2J (will not fit)",
        "  Missing consent: pod_disruption, because running pods may be failed.",
        "  Nothing is written without it.",
        "  To go ahead, set coresplit_allow: [kubelet_restart, pod_disruption].",
    ]


def test_a_plan_explains_the_planned_allocatable():
    terms = [
        {"name": "capacity", "cpu": 8, "memory_ki": 4000000, "source": "/proc/meminfo"},
        {"name": "kubeReserved", "cpu": 0, "memory_ki": -500000, "source": "kubeReserved in /etc/k.yaml"},
    ]
    lines = plan_lines("a", Plan({**survey(), "allocatable_terms": {"current": terms[:1], "planned": terms}}))
    assert [" ".join(line.split()) for line in lines[-3:]] == [
        "Allocatable planned: cpu 6, memory 3500000Ki, which is",
        "capacity 8 cpu 4000000Ki /proc/meminfo",
        "kubeReserved -500000Ki kubeReserved in /etc/k.yaml",
    ]


def test_a_step_with_no_work_is_run_but_not_listed():
    plan = Plan(survey(restart(), step("masks")))
    assert [line for line in plan_lines("a", plan) if "stage" in line] == [
        "    1. kubelet_reserved: Run the kubelet stage"
    ]
    assert [call.module for call in module_calls(plan.steps, undo=False)] == ["kubelet_reserved", "cpu_affinity"]


def test_a_diff_names_its_host_and_steps_and_cannot_drive_the_terminal():
    entry = {"before_header": "/x", "after_header": "/x", "before": "a\r\n", "after": "\x1b[2J\nb\n"}
    assert diff("a", Plan(survey(restart(diff=[entry])))) == {
        "before_header": "a",
        "after_header": "a",
        "before": "step 1: kubelet_reserved\n  /x: a\n",
        "after": "step 1: kubelet_reserved\n  /x: \\x1b[2J; b\n",
    }


def test_a_plan_says_why_it_could_not_check_everything():
    unchecked = ["platform-saturated: no sample was taken", "split-core, restart-pending: no kubelet was found"]
    lines = plan_lines("a", Plan({**survey(), "unchecked": unchecked}))
    assert [line for line in lines if "checked" in line] == ["  Not all was checked: no kubelet was found"]


def declaring(**values):
    found = survey()
    found["declaration"].update({name: {"value": value, "source": "declared"} for name, value in values.items()})
    return found


def test_a_narrow_run_names_the_area_that_would_mend_an_error():
    error = {"id": "pods-confined-to-platform", "severity": "error", "message": "", "evidence": [], "fix": ""}
    plan = Plan({**declaring(manage=["pods", "daemons"]), "findings": [error]}, areas=["daemons"])
    assert " ".join(" ".join(result_lines("a", plan)).split()).startswith(
        "Result for a: errors remain Still wrong: pods-confined-to-platform. The area pods would mend it, but this run"
    )


def test_under_pools_a_plan_says_where_each_kind_of_pod_runs():
    lines = plan_lines("a", Plan(declaring(pod_placement="pools")))
    assert "  Platform pods run on 0-1 and other pods on 2-7; the kubelet reserves 0-1." in lines
