import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._system import bus
from support.daemons import Systemd, serving


@pytest.fixture(autouse=True)
def socket(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(bus, "SOCKET", str(tmp_path_factory.mktemp("bus") / "s"))


def test_many_units_share_one_connection_and_each_refusal_is_told():
    units = {f"{'p' * size}.slice": {"CPUQuotaPeriodUSec": size, "Other": bus.INFINITY} for size in range(1, 151)}
    with serving(Systemd(bus.SOCKET, lambda unit, _: "Unit is masked." if unit == "pp.slice" else None)) as systemd:
        assert bus.set_properties(units) == {"pp.slice": "Unit is masked."}
    assert (dict(systemd.calls), systemd.connections) == (units, 1)


def test_being_turned_away_is_a_failure():
    with serving(Systemd(bus.SOCKET, greeting=b"REJECTED\r\n")), pytest.raises(Failure, match="did not accept"):
        bus.set_properties({"a.slice": {"Other": 1}})


def test_a_copy_of_a_host_has_no_systemd(tree):
    assert not bus.is_available(tree.write(bus.SOCKET).machine())
