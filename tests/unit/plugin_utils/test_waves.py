import queue

import pytest
from ansible_collections.coresplit.aio.plugins.plugin_utils import _holds, _progress, _schedule, _waves
from ansible_collections.coresplit.aio.plugins.plugin_utils._holds import PeerCheck
from ansible_collections.coresplit.aio.plugins.plugin_utils._progress import wave_lines
from ansible_collections.coresplit.aio.plugins.plugin_utils._waves import Member
from hypothesis import given
from hypothesis import strategies as st

DEGRADED = ("degraded_peer",)


def disruptive(name, site=None, **fields):
    return Member(name, site, disruptive=True, **fields)


def pairs(count, **fields):
    return [disruptive(f"{number}{side}", f"s{number}", **fields) for number in range(count) for side in "ab"]


def slots(members):
    """A soak has a ~ before its hosts."""
    queued = (slot for slot in _schedule.slots(members) if not slot.spare)
    return ["~" * (slot.tasks == _schedule.SOAK) + " ".join(slot.hosts) for slot in queued]


def test_three_hundred_pairs_take_a_canary_a_tenth_and_the_rest_with_every_standby_first():
    members = [disruptive(f"{n}-{side}", f"s{n}", active=n % 2 == side) for side in (0, 1) for n in range(300)]
    turns = [turn for sites in _waves.batches(members) for turn in _waves.turns(sites)]
    assert [len(turn) for turn in turns] == [1, 1, 30, 30, 269, 269]
    assert [{each.active for each in turn} for turn in turns] == [{False}, {True}] * 3
    assert [_waves.waves(members)[name] for name in ("0-0", "0-1", "1-0", "31-1")] == [1, 1, 2, 3]


@pytest.mark.parametrize("site", ["x", None])
@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ({}, {}, "ab"),
        ({"active": True}, {}, "ba"),
        ({}, {"active": False}, "ba"),
        ({"active": False}, {"active": True, "unhealthy": True}, "ba"),
    ],
)
def test_order_within_a_pair_declared_or_not(site, first, second, order):
    assert slots([disruptive("a", site, **first), disruptive("b", site, **second)]) == list(order)


def test_every_change_takes_a_turn_and_only_a_disruption_with_no_site_goes_alone():
    idle = [disruptive("lost", state=_waves.UNPLANNED), Member("right", state=_waves.RIGHT)]
    calm = [Member("canary"), Member("next"), Member("calm"), Member("p", "x"), Member("q", "x")]
    assert wave_lines([*idle, *calm, *map(disruptive, "abc")]) == [
        "Wave 1: canary",
        "Wave 2: next",
        "Wave 3: calm, p, a; then q, b; then c",
    ]


def test_a_host_with_no_site_is_apart_from_a_site_of_its_name():
    assert _waves.waves([Member("x"), Member("a", "x")]) == {"x": 1, "a": 2}


@pytest.mark.parametrize("peer", [{"state": _waves.UNPLANNED}, {"state": _waves.RIGHT, "unhealthy": True}])
def test_a_site_that_will_be_held_is_not_the_canary(peer):
    assert slots([disruptive("a", "x"), Member("b", "x", **peer), disruptive("c")]) == ["c", "a"]


def test_spare_canaries_follow_a_canary_that_may_be_held():
    queued = _schedule.slots(pairs(40))
    assert [(slot.wave, len(slot.hosts)) for slot in queued if not slot.spare] == [
        (wave, size) for wave, size in ((1, 1), (2, 4), (3, 35)) for _ in "ab"
    ]
    assert [slot.hosts[0] for slot in queued[2:8] if slot.spare] == ["1a", "1b", "2a", "2b", "3a", "3b"]
    assert not any(slot.spare for slot in _schedule.slots([disruptive("alone"), *pairs(40)]))


def test_a_wave_soaks_at_its_end_and_before_the_second_hosts_of_its_pairs():
    members = [*pairs(2, soak_seconds=5), *(disruptive(name, soak_seconds=5) for name in "cd"), disruptive("e")]
    assert slots(members) == ["0a", "~0a", "0b", "~0a 0b", "1a", "~1a", "1b", "~1a 1b", "c", "d", "e", "~c d"]


ROWS = st.lists(st.tuples(st.sampled_from([None, *"vwxyz"]), st.booleans(), st.none() | st.booleans(), st.booleans()))


def drawn(rows):
    return [
        disruptive(str(number), site, unhealthy=ill, active=active, soak_seconds=int(soaks))
        for number, (site, ill, active, soaks) in enumerate(rows)
    ]


@given(ROWS)
def test_each_host_has_one_turn_and_no_turn_has_two_of_a_site(rows):
    members = drawn(rows)
    turns = [turn for sites in _waves.batches(members) for turn in _waves.turns(sites)]
    assert sorted(each.name for turn in turns for each in turn) == sorted(each.name for each in members)
    assert all(len({each.site for each in turn}) == len(turn) for turn in turns)


@given(ROWS)
def test_slots_are_first_included_in_order_and_at_little_cost(rows):
    members = drawn(rows)
    queued = _schedule.slots(members)
    included = _schedule.includes(queued, [each.name for each in members])
    seen = [number for numbers in included.values() for number in numbers]
    assert list(dict.fromkeys(seen)) == list(range(len(queued)))
    assert all(number in included[name] for number, slot in enumerate(queued) for name in slot.hosts)
    assert all(name in queued[numbers[-1]].hosts for name, numbers in included.items())
    assert len(seen) <= sum(len(slot.hosts) + 1 for slot in queued)


@given(ROWS, st.data())
def test_a_plain_turn_is_included_only_by_hosts_that_go_in_it_and_in_no_other(rows, data):
    members = drawn(rows)
    names, queued = [each.name for each in members], _schedule.slots(members)
    included, plain = _schedule.includes(queued, names), [name for name in names if data.draw(st.booleans())]
    turns = [name for slot in queued if slot.tasks == _schedule.TURN for name in slot.hosts]
    for number, slot in enumerate(_schedule.with_plain_turns(queued, included, plain)):
        if slot.tasks == _schedule.PLAIN_TURN:
            assert {name for name in included if number in included[name]} == set(slot.hosts) <= set(plain)
            assert {turns.count(name) for name in slot.hosts} == {1}


def test_only_the_turn_of_a_host_with_hooks_chooses_for_each():
    queued = _schedule.slots([disruptive(name, wave_sizes=["1"]) for name in "abc"])
    found = _schedule.with_plain_turns(queued, _schedule.includes(queued, "abc"), plain="ac")
    assert [slot.tasks for slot in found] == [_schedule.PLAIN_TURN, _schedule.TURN, _schedule.PLAIN_TURN]


def test_a_claim_lasts_longer_where_hosts_wait_for_each_other():
    assert _schedule.rounds({**dict.fromkeys("abcdef", "restart"), "g": "reboot"}, forks=5) == 3


@pytest.mark.parametrize(
    ("sizes", "count", "shown"),
    [
        (["1", "10%", "100%"], 400, "Wave 1: 1 site. Wave 2: 40 sites. Wave 3: 359 sites."),
        (["1", "10%", "100%"], 5, "Waves 1-2: 1 site each. Wave 3: 3 sites."),
        (["1", "4"], 11, "Wave 1: 1 site. Waves 2-3: 4 sites each. Wave 4: 2 sites."),
    ],
)
def test_sizes_count_sites_and_the_last_repeats(sizes, count, shown):
    loose = [disruptive(str(number), wave_sizes=sizes) for number in range(count)]
    assert wave_lines(loose, brief=True) == wave_lines(pairs(count, wave_sizes=sizes), brief=True) == [shown]


def test_sizes_never_join_a_pair_and_the_most_careful_ones_win():
    loose = [disruptive(name, wave_sizes=["3"] if name == "e" else ["100%"]) for name in "cde"]
    assert slots([*pairs(1, wave_sizes=["100%"]), *loose]) == ["0a c d", "0b", "e"]


def test_a_long_step_says_that_it_is_alive(monkeypatch):
    monkeypatch.setattr(_progress, "TICK_SECONDS", 0.001)
    shown = queue.Queue()
    with _progress.ticking(shown.put, "a: rebooting"):
        lines = [*shown.get(), *shown.get()]
    assert all(line.startswith("a: rebooting (0:") and line.endswith(" so far)") for line in lines)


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
    assert bool(_holds.hold(disruptive("a", "x", allow=allow), [Member("b", "x", state)])) is held


@pytest.mark.parametrize(
    ("fields", "checks", "reason"),
    [
        ({}, [], None),
        ({}, [PeerCheck("b")], None),
        ({}, [PeerCheck("b", "is unreachable")], "its peer b is unreachable. Mend that first, or add degraded_peer"),
        ({"allow": DEGRADED}, [PeerCheck("b", "is unreachable")], None),
        ({"allow": DEGRADED}, [PeerCheck("b", busy=True)], "another run is changing its peer b"),
        ({"duplex": True}, [], 'no other host of the inventory has the site "x"'),
        ({"may_be_sliced": True}, [], "AWX hides a peer that is in another slice"),
        ({"may_be_sliced": True}, [PeerCheck("a"), PeerCheck("b")], None),
        ({"allow": DEGRADED}, [PeerCheck("a", "could not be claimed")], "it could not be claimed"),
        ({"allow": DEGRADED}, [PeerCheck("a", rival={"host": "b", "seconds_left": 9})], "expires in 9 seconds"),
    ],
)
def test_what_the_peer_says_now(fields, checks, reason):
    found = _holds.live_hold(Member("a", "x", **fields), checks)
    assert reason in found if reason else found is None


def test_by_default_only_a_failed_change_stops_the_rollout_and_a_limit_counts_every_failed_site():
    lost = [Member("a", "x", _waves.UNPLANNED), Member("b", "y", _waves.HELD), Member("c", None, _waves.UNPLANNED)]
    assert [bool(_holds.stop(lost, limit)) for limit in (None, 2, 1)] == [False, False, True]
    broken = [*lost, Member("d", "x", _waves.FAILED)]
    assert "the change failed at x." in _holds.stop(broken, None)
    assert _holds.stop(broken, 2) is None


def test_only_a_pair_is_warned_of_different_layouts():
    small, large = {"platform": "0-1", "vswitch": ""}, {"platform": "0-1", "vswitch": "2-3"}
    members = [Member("a", "x", layout=small), Member("b", "x", layout=large), Member("c", "x")]
    (warning,) = _waves.layout_warnings([*members, Member("d", layout=small), Member("e", layout=large)])
    assert warning.endswith(": vswitch is none on a and 2-3 on b.")
