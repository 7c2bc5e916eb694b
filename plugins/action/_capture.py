# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Save a host's capture on the controller. It travels in the module's result, so the host keeps no file of it."""

from __future__ import annotations

import base64
import math
from pathlib import Path

from ..module_utils._core.wording import plain
from ..plugin_utils._action import Action, Result
from ..plugin_utils._reports.files import file_stem, save
from ..plugin_utils._variables import read_variables


class ActionModule(Action):
    def main(self) -> Result:
        variables = read_variables(self.vars, self._templar)
        info = self.read({"capture": True}, variables.root)
        if info.get("failed") or info.get("unreachable"):
            return info
        archive = base64.b64decode(info["archive"])
        path = Path(variables.capture_dir, f"{file_stem(self.host)}.tar.gz").absolute()
        save(path, archive, 0o600, "coresplit_capture_dir")
        source = f", from {variables.root}" if variables.root else ""
        self.show([plain(f"{self.host}: saved {path} ({math.ceil(len(archive) / 1024)} KiB{source})")])
        return {"path": str(path)}
