import pytest

pytest_plugins = ["lab.fixtures"]
pytest.register_assert_rewrite("support.examples", "support.guests", "support.pools")
