from ansible_collections.coresplit.aio.plugins.module_utils._system import systemd


def test_show(tree):
    machine = tree.machine(respond=lambda command: b"MainPID=7\nEnvironment=A=b\n")
    assert systemd.show(machine, "a.service", "MainPID", "Environment") == {"MainPID": "7", "Environment": "A=b"}


def test_properties_last_until_the_next_boot(tree):
    machine = tree.machine()
    systemd.set_property(machine, "-.slice", "CPUQuota=")
    assert machine.commands == [["systemctl", "set-property", "--runtime", "--", "-.slice", "CPUQuota="]]


def test_the_boot_service_is_restarted_only_where_it_is_installed(tree):
    machine = tree.machine()
    systemd.reapply_split(machine)
    assert machine.commands == []
    tree.write(f"/etc/systemd/system/{systemd.BOOT_SERVICE}")
    systemd.reapply_split(machine)
    assert machine.commands == [["systemctl", "restart", "--no-block", systemd.BOOT_SERVICE]]
