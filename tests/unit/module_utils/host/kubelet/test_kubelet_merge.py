import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.planning.edit import place
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import fields
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.merge import merge, values_of
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import (
    CONFIG,
    DROP_IN,
    ENVIRONMENT,
    Source,
)
from hypothesis import given
from hypothesis import strategies as st

MAPS = st.dictionaries(st.sampled_from(["cpu", "memory", "pid"]), st.sampled_from(["1", "2", "3"]), min_size=1)
NODES = st.lists(st.fixed_dictionaries({"numaNode": st.integers(0, 3), "limits": MAPS}), min_size=1, max_size=2)
VALUES = {
    "reservedSystemCPUs": st.sampled_from(["0", "0-1", "2,4"]),
    "cpuCFSQuota": st.booleans(),
    "systemReserved": MAPS,
    "cpuManagerPolicyOptions": st.dictionaries(st.sampled_from("abc"), st.sampled_from(["true", "false"]), min_size=1),
    "reservedMemory": NODES,
}
SETTINGS = st.fixed_dictionaries({}, optional=VALUES)


def source(kind, values, path="", **options):
    if kind != ENVIRONMENT:
        return Source(kind, path, fields=values, **options)
    flags = [(fields.FIELDS[name].flag, text) for name in values for text in fields.to_flags(name, values[name])]
    return Source(kind, path, flags=tuple(flags), **options)


@given(SETTINGS)
def test_flags_round_trip(values):
    assert merge([source(ENVIRONMENT, values)]).values == values


@given(SETTINGS, SETTINGS, SETTINGS)
def test_drop_ins_patch_and_flags_replace(config, drop_in, flags):
    merged = merge([source(CONFIG, config, "a"), source(DROP_IN, drop_in, "b"), source(ENVIRONMENT, flags, "c")])
    patched = {name: {**config.get(name, {}), **value} for name, value in drop_in.items() if isinstance(value, dict)}
    assert merged.values == {**config, **drop_in, **patched, **flags}
    for name, origins in merged.origins.items():
        assert [each.path for each in origins] == [
            at for at, own in zip("abc", (config, drop_in, flags)) if name in own
        ]


@given(st.lists(SETTINGS, min_size=4, max_size=4), st.sampled_from(sorted(VALUES)), st.data())
def test_a_placed_value_wins_and_changes_nothing_else(contents, name, data):
    kinds = (CONFIG, DROP_IN, ENVIRONMENT, ENVIRONMENT)
    sources = [
        source(kind, values, str(rank), home=rank % 2 == 1, generated=rank % 2 == 0)
        for rank, (kind, values) in enumerate(zip(kinds, contents))
    ]
    before, wanted = merge(sources), data.draw(st.none() | VALUES[name])
    for edit in place(sources, before, {name: wanted}):
        values = {key: item for key, item in {**values_of(edit.source), name: edit.value}.items() if item is not None}
        sources[int(edit.source.path)] = source(edit.source.kind, values)
    after = merge(sources).values
    assert all(fields.same(key, after.get(key), {**before.values, name: wanted}.get(key)) for key in VALUES)


@given(st.sampled_from(sorted(fields.FIELDS)), st.lists(st.text("01a=,;:<- ", max_size=9), min_size=1, max_size=2))
def test_any_flag_is_read_or_refused(name, texts):
    with contextlib.suppress(Refusal):
        fields.same(name, fields.from_flags(name, texts, "path"), None)


@pytest.mark.parametrize(
    ("sources", "name", "expected"),
    [
        ([(CONFIG, {"cpuCFSQuota": False}), (DROP_IN, {"cpuCFSQuota": None})], "cpuCFSQuota", None),
        ([(CONFIG, {"kubeReserved": {"cpu": "1"}}), (DROP_IN, {"kubeReserved": {"cpu": None}})], "kubeReserved", {}),
        ([(ENVIRONMENT, {"kubeReserved": {key: "1"}}) for key in "ab"], "kubeReserved", {"a": "1", "b": "1"}),
        (
            [(CONFIG, {"featureGates": {"A": True}}), (ENVIRONMENT, {"featureGates": {"B": "1"}})],
            "featureGates",
            {"A": True, "B": "1"},
        ),
        ([(CONFIG, {"evictionHard": {"a": "1"}})], "evictionHard", {"a": "1"}),
        ([(DROP_IN, {"evictionHard": {"a": "1"}})], "evictionHard", {"a": "1"}),
        (
            [(CONFIG, {}), (DROP_IN, {"evictionHard": {"a": "1"}})],
            "evictionHard",
            {**fields.DEFAULT_EVICTION, "a": "1"},
        ),
        (
            [(CONFIG, {"evictionHard": {}, "mergeDefaultEvictionSettings": True})],
            "evictionHard",
            fields.DEFAULT_EVICTION,
        ),
    ],
)
def test_special_cases(sources, name, expected):
    assert merge([source(*each) for each in sources]).values.get(name) == expected


@pytest.mark.parametrize(
    ("kind", "given_path", "found"),
    [(CONFIG, "logs", "/etc/kube/logs"), (CONFIG, "/logs", "/logs"), (CONFIG, "", ""), (DROP_IN, "logs", "logs")],
)
def test_a_relative_path_in_the_config_file_starts_from_its_folder(kind, given_path, found):
    values = dict.fromkeys(["podLogsDir", "staticPodPath"], given_path)

    assert merge([source(kind, values, "/etc/kube/config.yaml")]).values == dict.fromkeys(values, found)
