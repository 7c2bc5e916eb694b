import pytest
from hypothesis import settings
from support.trees import Tree

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    return Tree(root)
