"""Adding the toy concern to a copy of the collection, as a maintainer would add a real one."""

import shutil
from pathlib import Path

SUPPORT = Path(__file__).resolve().parent


def add_concern(plugins):
    """Its folder, and its entry in the registry."""
    registry = plugins / "module_utils/_concerns/registry.py"
    shutil.copytree(SUPPORT / "motd", registry.parent / "motd")
    text = registry.read_text().replace("\nfrom .quota.", "\nfrom .motd.concern import Motd\nfrom .quota.", 1)
    registry.write_text(text.replace("\n    Quota(", "\n    Motd(),\n    Quota(", 1))


def add_role(roles):
    shutil.copytree(SUPPORT / "motd_role", roles / "motd")
