import re
from html.parser import HTMLParser

from ansible_collections.coresplit.aio.plugins.module_utils._core.status import STATUSES
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.page import as_page
from ansible_collections.coresplit.aio.plugins.plugin_utils._terminal import plain
from support.reports import HOSTILE, TIME, every_status, finding, hostile_report, pooled, report


class Page(HTMLParser):
    """The page as a reader without its styles, and so without its colours, has it."""

    def __init__(self, *reports):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.source = as_page(reports, TIME)
        self.feed(self.source)
        self.text = " ".join(" ".join(piece for _, piece in self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if data.strip() and self.tags[-1] != "style":
            self.pieces.append((self.tags[-1], data))

    def within(self, wanted):
        return [piece for tag, piece in self.pieces if tag == wanted]


def test_hosts_are_listed_worst_first_with_a_status_in_words_and_a_time():
    page = Page(*every_status()[::-1])
    assert page.within("a")[: len(STATUSES)] == list(STATUSES)
    assert "unreachable ? unreachable No answer. 2026-01-02 03:04:05" in page.text
    assert page.text.count("Nothing is known about this host.") == 3
    assert "None in what could be checked." in page.text


def test_a_host_is_explained_in_words():
    pod = {"namespace": "web", "name": "busy", "periods": 200, "throttled_periods": 50}
    findings = [finding(), finding("split-core", "warning")]
    text = Page(report(findings=findings, ignored=["split-core"], throttled=[pod], usage={"pods": "0,4"})).text
    assert "NUMA node 0 platform 1 core 0 4 daemons pods IRQs application 1 core 1 5 no daemons no pods" in text
    assert "error pods-confined-to-platform Wrong. PID 7 Fix mend it Ignored: split-core" in text
    assert "Now Planned CPUs 8 6 Memory 34511484Ki 17615484Ki" in text
    assert "web/busy 200 25.0%" in text


def test_pools_are_drawn_and_listed():
    text = Page(report(**pooled())).text
    assert "platform 1 core 0 4 daemons platform pods IRQs application 1 core 1 5 application pods no daemons" in text
    assert "platform 0,4 kube-system/etcd, kube-system/dns application 1-2,5-6 shop/web isolated 3,7 none" in text


def test_every_cpu_is_drawn_once():
    cores = Page(report(count=512, nodes=8, platform="0-2", usage={"exclusive": "9-200:1/3"})).within("i")
    assert sorted(int(cpu) for core in cores for cpu in core.split()) == list(range(512))


def test_awkward_text_stays_text():
    page = Page(hostile_report())
    assert "script" not in page.tags
    assert plain(HOSTILE) in page.within("a")
    assert page.source.replace("\n", "").isprintable()
    assert not any("alert" in value for _, value in page.attributes)


def test_the_page_needs_no_network():
    page = Page(*every_status())
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert not re.search(r"url\(|@import|https?:", page.source)


def test_200_large_hosts_take_under_a_megabyte():
    assert len(as_page([report(count=112, findings=[finding()] * 3)] * 200, TIME).encode()) < 1 << 20
