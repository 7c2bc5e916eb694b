# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Parts of a fix. Text from the host appears only as a quoted word, never in a comment."""

from __future__ import annotations

import shlex

from ..._core.pods import Pod
from ..._core.wording import plain
from ..audit_context import AuditContext

UNNAMED_HOST = "HOST"  # An empty --limit would mean every host.
_MAX_WORD = 300
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def word(text: str) -> str:
    return shlex.quote(plain(text[:_MAX_WORD]))


def host_word(context: AuditContext) -> str:
    return word(context.host.name or UNNAMED_HOST)


def is_control_plane(pod: Pod) -> bool:
    return pod.namespace.startswith(("kube-system", "openshift-")) and pod.name.startswith(_CONTROL_PLANE)
