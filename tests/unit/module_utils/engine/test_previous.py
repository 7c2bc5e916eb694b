from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from support.cases import audit
from support.low_latency import RIGHT, call, host


def test_going_back_turns_off_what_the_last_declaration_turned_on(tree):
    host(tree)
    added = {"pod_placement": "pools", "watch": True, "irq_devices": {"ens2f0": "6"}, "boot_isolation": ["vswitch"]}
    machine = tree.machine()
    for declaration in (RIGHT, {**RIGHT, **added}):
        call(state.run, machine, {"declaration": declaration})

    previous = call(reset.run, machine, {}, check=True)[0]["previous"]

    values = {
        name: each["value"] for name, each in audit(tree.root, **previous)["declaration"].items() if name in added
    }
    assert values == {"pod_placement": "floating", "watch": False, "irq_devices": {}, "boot_isolation": []}
