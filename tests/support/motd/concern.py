"""A toy concern: /etc/motd names the platform CPUs. Its test copies this folder into _concerns."""

from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.option import flag
from ..._core.steps import OWN_MODULE, Step
from ..._system import files
from ..concern import Concern
from . import findings
from .findings import PATH, wanted


class Motd(Concern):
    name = area = "motd"
    options = {"motd": flag("Whether `/etc/motd` names the platform CPUs.", default=False, since="2.0.0")}  # noqa: RUF012
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put the message of the day back"

    def observe(self, machine):
        return machine.read(PATH) or ""

    def capture(self, machine, host):
        return {PATH: host.facts["motd"]}

    def plan(self, context):
        text = wanted(context)
        if text and (changes := files.file_changes(context.machine, {PATH: text})):
            yield Step("motd", OWN_MODULE, "Name the platform CPUs at login", {"text": text}, changes=tuple(changes))

    def apply(self, session, step):
        _write(session, step.args["text"])

    def undo(self, session, host, record, allow):
        for entry in record.of_concern(self.name, "file"):
            _write(session, entry.original)


def _write(session, text):
    if session.begin(files.file_changes(session.machine, {PATH: text})):
        files.put(session.machine, PATH, text)
