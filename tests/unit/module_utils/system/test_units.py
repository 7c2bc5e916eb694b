from ansible_collections.coresplit.aio.plugins.module_utils._core.tuning import Assignment
from ansible_collections.coresplit.aio.plugins.module_utils._system.units import read_manager, read_unit

ETC, RUN, USR = "/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system"


def write(tree, *paths):
    for path in paths:
        tree.write(path, "[Service]\nA=1\n")
    return tree.machine()


def paths(lines):
    return [line.path for line in lines]


def test_drop_ins_go_by_name_and_stronger_folders_hide_weaker(tree):
    read = [
        f"{ETC}/a-b.service",
        f"{USR}/a-b.service.d/1.conf",
        f"{USR}/service.d/2.conf",
        f"{RUN}/a-b.service.d/3.conf",
        f"{ETC}/a-.service.d/4.conf",
    ]
    hidden = [f"{USR}/a-b.service", f"{USR}/a-b.service.d/3.conf", f"{ETC}/a-b.service.d/5.conf.bak"]
    machine = write(tree, *read, *hidden, f"{ETC}/service.d/1.conf", f"{USR}/a-b.service.d/6.conf")
    tree.path(f"{ETC}/a-b.service.d/6.conf").symlink_to("/dev/null")
    assert paths(read_unit(machine, "a-b.service")) == read


def test_an_instance_reads_its_template(tree):
    read = [f"{USR}/a@.service", f"{USR}/a@.service.d/1.conf", f"{ETC}/a@x.service.d/2.conf"]
    assert paths(read_unit(write(tree, *read), "a@x.service")) == read


def test_a_slice_needs_no_file(tree):
    path = f"{ETC}.control/a.slice.d/1.conf"
    assert read_unit(write(tree, path), "a.slice") == [Assignment(path, "Service", "A", "1")]


def test_absent_and_masked_units_have_no_lines(tree):
    machine = write(tree, f"{ETC}/service.d/1.conf", f"{USR}/a.service")
    tree.path(f"{ETC}/a.service").symlink_to("/dev/null")
    assert read_unit(machine, "a.service") == read_unit(machine, "absent.service") == []


def test_the_manager(tree):
    read = [f"{ETC}.conf", f"{USR}.conf.d/1.conf", f"{ETC}.conf.d/2.conf"]
    assert paths(read_manager(write(tree, *read, f"{USR}.conf", f"{USR}.conf.d/2.conf"))) == read
