"""cpu_split_info, run in this process on a tree."""

from ansible_collections.coresplit.aio.plugins.module_utils._host.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._host.session import Session
from ansible_collections.coresplit.aio.plugins.module_utils._ops import info


def split_info(root, **options):
    return info.run(Session(Machine(str(root)), check_mode=True), {"root": str(root), **options})


def stages(result):
    return [step["stage"] for step in result["steps"]]
