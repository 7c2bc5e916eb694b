import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.coresplit.aio.plugins.module_utils._system import zipapp

IMPORT_ALL = """
import importlib, sys, zipfile
sys.path.insert(0, sys.argv[1])
for name in zipfile.ZipFile(sys.argv[1]).namelist():
    if name.startswith("coresplit/"):
        importlib.import_module(name[:-3].replace("/", ".").replace(".__init__", ""))
print(sorted(name for name in sys.modules if name.startswith("ansible")))
"""


def test_the_program_is_whole_and_needs_no_ansible(tmp_path):
    program = tmp_path / "boot.pyz"
    program.write_bytes(zipapp.build())
    assert {"__main__.py", "coresplit/_agent/main.py", "coresplit/_concerns/placement/cpusets/module.py"} <= set(
        zipfile.ZipFile(program).namelist()
    )
    assert subprocess.check_output([sys.executable, "-I", "-c", IMPORT_ALL, program], text=True) == "[]\n"


def test_the_program_holds_no_time_or_path_that_would_change_its_bytes(tmp_path):
    program = tmp_path / "boot.pyz"
    program.write_bytes(zipapp.build())
    members = zipfile.ZipFile(program).infolist()
    assert {member.date_time for member in members} == {(1980, 1, 1, 0, 0, 0)}
    assert [member.filename for member in members] == sorted(member.filename for member in members)


def test_a_loader_with_no_files_gives_the_same_program(monkeypatch):
    """Mitogen's has only `get_source`."""
    expected = zipapp.build()

    def without_files(module):
        return SimpleNamespace(get_source=lambda name: Path(sys.modules[name].__file__).read_text())

    monkeypatch.setattr(zipapp, "_loader", without_files)
    assert zipapp.build() == expected
