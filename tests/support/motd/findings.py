from ..._core.findings import WARNING, Problem, check
from .. import remedies

PATH = "/etc/motd"


def wanted(context):
    return f"Platform CPUs: {context.layout.platform}\n" if context.declaration.settings.get("motd") else None


@check("motd-outdated", WARNING, "motd")
def motd_outdated(context, text):
    """The message of the day does not name the platform CPUs."""
    if wanted(context) in (None, text):
        return None
    return Problem("The message of the day is out of date.", [text.strip()], remedies.converge(context, "motd"))
