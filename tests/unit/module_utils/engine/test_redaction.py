import contextlib

from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import redaction
from ansible_collections.coresplit.aio.plugins.module_utils._formats import envfile, flags
from hypothesis import given
from hypothesis import strategies as st

PIECES = [
    "[Service]\n",
    "ExecStart=",
    "Environment=",
    "A=",
    "--config",
    "--kubelet-arg",
    "-",
    "=",
    " ",
    "\n",
    '"',
    "$",
    "\\",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


def test_a_command_keeps_its_wrapper_and_the_flags_that_matter():
    text = "nsenter -- /usr/bin/kubelet --v 2 --reserved_cpus 0-1 --cpu-cfs-quota word --token=x -p y --config"
    kept = ["nsenter", "/usr/bin/kubelet", "--reserved_cpus=0-1", "--cpu-cfs-quota", "--config", ""]
    assert redaction.command_line(text).split("\0") == kept


@given(st.text(st.characters(exclude_characters="\0", codec="utf-8")))
def test_a_kept_value_survives_both_layers_of_quoting(value):
    line = flags.edit("--token=x", {"config": [value]})
    with contextlib.suppress(Refusal):
        text = redaction.environment_file(envfile.assign("", "ARGS", line, "f"), "f", ())
        assert flags.split(envfile.parse(text, "f")["ARGS"]) == [f"--config={value}"]


@given(texts)
def test_any_text_is_at_worst_refused(text):
    for redact in (redaction.command_line, redaction.flag_file, redaction.tuned_profile):
        redact(text)
    for redact in (redaction.environment_file, redaction.unit_file):
        with contextlib.suppress(Refusal):
            redact(text, "f", redaction.variables_in_flags([text]))
