import html
import re

from ansible_collections.coresplit.aio.plugins.plugin_utils._plan import Plan
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.page import as_plan_page
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.plan import planned
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare, collection_version
from support.planned_hosts import restart, step, survey
from support.reports import HOSTILE, TIME

FIRST_RECORD = {
    "before_header": "running host",
    "after_header": "running host",
    "before": "",
    "after": "declared split: x",
}


def entry(name, *steps, root=None, **fields):
    plan = Plan(survey(*steps, step("state", diff=[FIRST_RECORD])), ["kubelet_restart", "reboot"])
    return {**planned(name, root, plan), "collection_version": collection_version(), **fields}


def affecting(one, **fates):
    pods = [{"namespace": "shop", "name": name, "reason": reason, "detail": ""} for name, reason in fates.items()]
    return {**one, "affected_pods": pods}


def text_of(source):
    return " ".join(html.unescape(re.sub("(?s)<style>.*</style>|<[^>]*>", " ", source)).split())


def test_the_first_screen_answers_a_board_and_hosts_that_are_alike_appear_once():
    def kind(number):
        warned = {**step("daemons"), "warnings": [f"agent (PID {number}) loses its CPUs."]}
        return [
            [
                affecting(restart("pod_disruption"), db="will not fit", web="may fail"),
                affecting(step("pods"), db="moved"),
            ],
            [affecting(step("pods"), dns="moved"), warned],
            [step("boot_arguments", ["reboot"])],
        ][number % 3]

    hosts = [entry(f"h{n}", *kind(n), site=f"s{n // 2}", wave=min(n // 2 + 1, 6)) for n in range(30)]
    hosts[0]["root"] = "h0.tar.gz"
    version = {"collection_version": collection_version()}
    lost = [{**bare(name, TIME, "unreachable", f"No route to {name}"), **version} for name in "xy"]

    page = as_plan_page([*hosts, *lost], TIME)

    first = text_of(page.partition('<section class="host"')[0])
    for answer in (
        "30 hosts change in 15 sites and 6 waves 10 kubelet restarts in 10 sites 10 reboots",
        "1 1 2 1 0 s0 2 1 2 1 1 s1 3 1 2 0 1 s2 4-6 12 24 8 8 s3, s4 and 10 more",
        "Will fail: 10 shop/db on 10 hosts: will not fit May fail: 10 shop/web on 10 hosts: may fail Only move: 10",
        "10 hosts The consent pod_disruption is needed, and not yet given.",
        "2 hosts Not in this plan, since unreachable.",
        "10 hosts agent (PID 1) loses its CPUs.",
        "30 hosts : back to the state before coresplit. ansible-playbook coresplit.aio.reset",
        "From 29 live hosts and 1 capture",
        f"coresplit.aio {collection_version()}",
    ):
        assert answer in first
    assert re.fullmatch(r"\d+\.\d+\.\d+.*", collection_version())
    assert (page.count('<section class="host"'), page.count("Run the boot_arguments stage")) == (4, 1)
    assert "No route to y" in page


def test_awkward_text_stays_text():
    odd = {**affecting(restart(), **{HOSTILE: "will fail"}), "summary": HOSTILE, "warnings": [HOSTILE]}
    hosts = [entry(HOSTILE + name, odd, root=HOSTILE, site=HOSTILE, wave=1) for name in "ab"]

    page = as_plan_page([*hosts, bare(HOSTILE, TIME, "refused", HOSTILE)], TIME)

    assert "<script" not in page
    assert page.replace("\n", "").isprintable()
