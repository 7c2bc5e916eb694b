import pytest
from ansible_collections.coresplit.aio.plugins.plugin_utils import _waves
from ansible_collections.coresplit.aio.plugins.plugin_utils._summary import wave_lines
from ansible_collections.coresplit.aio.plugins.plugin_utils._waves import Member, PeerCheck
from hypothesis import given
from hypothesis import strategies as st

DEGRADED = ("degraded_peer",)


def disruptive(name, site=None, **fields):
    return Member(name, site, disruptive=True, **fields)


def test_a_hundred_sites_take_two_waves_with_every_standby_first():
    members = [disruptive(f"{n}-{side}", f"s{n}", active=n % 2 == side) for side in (0, 1) for n in range(100)]
    assert _waves.waves(members) == {member.name: 2 if member.active else 1 for member in members}


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ({}, {}, "ab"),
        ({"active": True}, {}, "ba"),
        ({}, {"active": False}, "ba"),
        ({"active": False}, {"active": True, "unhealthy": True}, "ba"),
    ],
)
def test_order_within_a_site(first, second, order):
    waves = _waves.waves([disruptive("a", "x", **first), disruptive("b", "x", **second)])
    assert waves == {order[0]: 1, order[1]: 2}


def test_hosts_with_no_site_go_one_at_a_time_and_others_take_no_turn():
    members = [disruptive("a"), Member("calm"), disruptive("lost", state=_waves.UNPLANNED), disruptive("b")]
    assert wave_lines(_waves.waves([*members, disruptive("c", "x")])) == ["Wave 1: a, c", "Wave 2: b"]


@given(st.lists(st.tuples(st.sampled_from([None, "x", "y"]), st.booleans(), st.none() | st.booleans())))
def test_no_wave_has_two_hosts_of_a_site(rows):
    members = [disruptive(str(n), site, unhealthy=ill, active=active) for n, (site, ill, active) in enumerate(rows)]
    waves = _waves.waves(members)
    assert len({(member.site, waves[member.name]) for member in members}) == len(members)


@given(st.lists(st.integers(0, 9)))
def test_waves_are_first_included_in_order_and_at_little_cost(order):
    turns = {str(number): wave for number, wave in enumerate(order)}
    included = _waves.includes(turns)
    seen = [wave for waves in included.values() for wave in waves]
    assert list(dict.fromkeys(seen)) == sorted(set(order))
    assert all(waves[-1] == turns[name] for name, waves in included.items())
    assert len(seen) <= len(order) + len(set(order))


@pytest.mark.parametrize(
    ("sizes", "count", "shown"),
    [
        (["1", "10%", "100%"], 400, "Wave 1: 1 host. Wave 2: 40 hosts. Wave 3: 359 hosts."),
        (["1", "10%", "100%"], 5, "Waves 1-2: 1 host each. Wave 3: 3 hosts."),
        (["1", "4"], 11, "Wave 1: 1 host. Waves 2-3: 4 hosts each. Wave 4: 2 hosts."),
    ],
)
def test_hosts_with_no_site_go_by_their_sizes_and_the_last_repeats(sizes, count, shown):
    waves = _waves.waves([disruptive(str(number), wave_sizes=sizes) for number in range(count)])
    assert wave_lines(waves, brief=True) == [shown]


def test_sizes_never_join_a_pair_and_the_most_careful_ones_win():
    pair = [disruptive(name, "x", wave_sizes=["100%"]) for name in "ab"]
    loose = [disruptive(name, wave_sizes=["2"] if name == "e" else ["100%"]) for name in "cde"]
    assert _waves.waves([*pair, *loose]) == {"a": 1, "b": 2, "c": 1, "d": 1, "e": 2}


@pytest.mark.parametrize(
    ("other", "refused"),
    [
        ("Edge-17", True),
        ("edge_17", True),
        ("edge17", True),
        ("edge-017", True),
        ("edge-1-7", False),
        ("edge-18", False),
    ],
)
def test_sites_that_are_spelt_nearly_alike(other, refused):
    found = _waves.misspelt_sites([Member("a", "edge-17"), Member("b", other), Member("c")])
    assert set(found) == ({"edge-17", other} if refused else set())


def test_a_site_with_one_host_is_warned_of_when_it_is_to_be_disrupted():
    members = [disruptive("a", "lone"), Member("b", "calm"), disruptive("c", "x"), Member("d", "x"), disruptive("e")]
    (warning,) = _waves.lone_site_warnings(members)
    assert "has the site lone, so no peer is checked" in warning


def test_peers_share_a_site():
    a, b = Member("a", "x"), Member("b", "x")
    assert _waves.peers([a, b, Member("c"), Member("d")]) == {"a": [b], "b": [a], "c": [], "d": []}


@pytest.mark.parametrize(
    ("state", "allow", "held"),
    [
        (_waves.DONE, (), False),
        (_waves.HELD, (), False),
        (_waves.ABSENT, (), False),
        (_waves.UNPLANNED, (), True),
        (_waves.UNPLANNED, DEGRADED, False),
        (_waves.FAILED, DEGRADED, True),
    ],
)
def test_what_the_run_saw_of_the_peer(state, allow, held):
    assert bool(_waves.hold(Member("a", "x", allow=allow), [Member("b", "x", state)])) is held


@pytest.mark.parametrize(
    ("fields", "checks", "reason"),
    [
        ({}, [], None),
        ({}, [PeerCheck("b")], None),
        ({}, [PeerCheck("b", "is unreachable")], "its peer b is unreachable. Mend that first, or add degraded_peer"),
        ({"allow": DEGRADED}, [PeerCheck("b", "is unreachable")], None),
        ({"allow": DEGRADED}, [PeerCheck("b", busy=True)], "another run is changing its peer b"),
        ({"duplex": True}, [], 'no other host of the inventory has the site "x"'),
    ],
)
def test_what_the_peer_says_now(fields, checks, reason):
    found = _waves.live_hold(Member("a", "x", **fields), checks)
    assert reason in found if reason else found is None


def test_failed_sites_are_counted_once_and_against_the_limit():
    members = [Member("a", "x", _waves.FAILED), Member("b", "x", _waves.UNPLANNED), Member("c", "y", _waves.HELD)]
    failed = _waves.failed_sites([*members, Member("d", None, _waves.FAILED)])
    assert failed == ["x", "d"]
    assert [bool(_waves.over_limit(failed, limit)) for limit in (None, 2, 1)] == [False, False, True]


def test_only_a_pair_is_warned_of_different_layouts():
    small, large = {"platform": "0-1", "vswitch": ""}, {"platform": "0-1", "vswitch": "2-3"}
    members = [Member("a", "x", layout=small), Member("b", "x", layout=large), Member("c", "x")]
    (warning,) = _waves.layout_warnings([*members, Member("d", layout=small), Member("e", layout=large)])
    assert warning.endswith(": vswitch is none on a and 2-3 on b.")
