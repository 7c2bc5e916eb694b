import re
import shlex

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.wording import plain
from ansible_collections.coresplit.aio.plugins.plugin_utils._terminal import WIDTH, cpu_map, finding_lines, wrapped
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reports import HOSTILE, finding, pooled, survey


def cells(lines):
    return [re.sub(r"(\d) (core|CPU)", r"\1_\2", line).split() for line in lines[1:]]


def test_the_map_shows_trapped_pods():
    assert cpu_map(survey(usage={"daemons": "0-7", "pods": "0,4"})) == [
        "node  size     thread 0  thread 1  function     may run there now",
        "0     1 core   0         4         platform     daemons pods IRQs",
        "0     1 core   1         5         application  daemons -    -",
        "1     2 cores  2-3       6-7       application  daemons -    -",
    ]


def test_managed_irqs_show_where_no_other_may_fire():
    *table, note = cpu_map(survey(usage={"managed_irqs": "0-1,5"}))
    assert [(row[2], row[-1]) for row in cells(table)] == [("0", "IRQs"), ("1", "IRQ*"), ("2-3", "-")]
    assert "nothing moves on a running host" in note


def test_the_map_shows_pools_and_where_their_pods_meet():
    assert cpu_map(survey(**pooled(platform_usage="0-1,4-5")))[1:] == [
        "0     1 core  0         4         platform     daemons platform pods    IRQs",
        "0     1 core  1         5         application  -       mixed pods       -",
        "1     1 core  2         6         application  -       application pods -",
        "1     1 core  3         7         isolated     -       -                -",
        "platform pool: CPUs 0,4, for kube-system/etcd, kube-system/dns",
        "application pool: CPUs 1-2,5-6, for shop/web",
        "isolated pool: CPUs 3,7, for no pod yet",
    ]


def test_a_row_with_part_of_a_core_counts_cpus():
    rows = cells(cpu_map(survey(nodes=1, platform="0")))
    assert [row[:5] for row in rows] == [
        ["0", "1_CPU", "0", "-", "platform"],
        ["0", "7_CPUs", "1-3", "4-7", "application"],
    ]


@pytest.mark.parametrize(("threads", "platform"), [(1, "0"), (4, "0,2,4,6")])
def test_cores_that_are_not_pairs_have_one_column(threads, platform):
    lines = cpu_map(survey(threads=threads, nodes=1))
    assert lines[0].split()[2] == "CPUs"
    assert cells(lines)[0][:4] == ["0", "1_core", platform, "platform"]


def test_what_was_not_looked_at_is_said():
    info = survey(nodes=1)
    info["usage"] = dict.fromkeys(info["usage"])
    info["topology"]["nodes"][0]["id"] = None
    lines = cpu_map(info)
    assert cells(lines)[0] == ["-", "1_core", "0", "4", "platform", "?"]
    assert lines[-1] == "not known: daemons, pods, exclusive, VMs, polling, IRQs"


def test_512_cpus_take_a_row_for_each_node_and_function():
    assert len(cpu_map(survey(512, nodes=8, vswitch="1,257"))) == 1 + 8 + 2


@pytest.mark.parametrize(("cpus", "shown"), [("2-62:1/2", "2,4..62"), ("1,3,7-9,20,22,31,40", "1,3,7-9 +4")])
def test_a_long_list_is_shortened(cpus, shown):
    assert f"  {shown}  " in "\n".join(cpu_map(survey(128, nodes=1, isolated=cpus)))


@settings(max_examples=20)
@given(st.lists(st.integers(1, 2**512 - 1), min_size=6, max_size=6), st.sampled_from([1, 2, 4]))
def test_any_map_fits_and_counts_every_core(masks, threads):
    info = survey(512, threads, 8)
    info["usage"] |= {kind: str(CpuSet.parse_mask(f"{mask:x}")) for kind, mask in zip(info["usage"], masks)}
    lines = cpu_map(info)
    assert max(map(len, lines)) <= WIDTH
    assert sum(int(row[1].partition("_")[0]) * (threads if "core" in row[1] else 1) for row in cells(lines)) == 512


def test_a_finding_is_wrapped():
    assert finding_lines([finding("split-core", "warning", message="word " * 20, fix="# First:\nmend")]) == [
        "WARNING  split-core",
        "         " + " ".join(["word"] * 17),
        "         word word word",
        "           - PID 7",
        "         fix: # First:",
        "              mend",
    ]


def test_a_long_fix_fits_the_terminal_and_means_the_same():
    command = "mend " + "--this 'two  words' " * 12 + "now"
    lines = finding_lines([finding(evidence=["/long" * 50], fix=f"# {'word ' * 30}\n{command}")])
    pasted = "\n".join(lines).partition("fix: ")[2].replace("\\\n", "")
    assert max(map(len, lines)) <= WIDTH
    assert shlex.split(pasted, comments=True) == shlex.split(command)


def test_a_here_document_can_be_pasted():
    fix = ["oc apply -f - <<'EOF'", "spec:", "  a: 1", "EOF"]
    assert finding_lines([finding(fix="\n".join(fix))])[-4:] == fix


def test_a_long_fix_is_given_once():
    lines = finding_lines([finding("a", fix="one\ntwo"), finding("b", fix="one\ntwo"), finding("c"), finding("d")])
    assert [line.partition("fix: ")[2] for line in lines if "fix: " in line] == [
        "one",
        "as for a",
        "mend it",
        "mend it",
    ]


def test_control_characters_are_spelt_out():
    assert plain("né\n\x1b[2J\x9b\u202e\udcff") == r"né\n\x1b[2J\x9b\u202e\udcff"
    lines = finding_lines([finding(message=HOSTILE, evidence=[HOSTILE], fix=HOSTILE)])
    assert all(line.isprintable() for line in lines)


@given(st.text(st.characters()))
def test_any_text_becomes_one_printable_line(text):
    assert plain(text).isprintable()
    assert plain(plain(text)) == plain(text)


def test_a_long_cpu_list_is_broken_between_numbers():
    cpus = range(100, 400, 2)
    lines = wrapped(",".join(map(str, cpus)), "Layout: ")
    assert [int(number) for line in lines for number in re.findall(r"\d+", line)] == list(cpus)
