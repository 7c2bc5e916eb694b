import pytest
import role_specs


@pytest.mark.parametrize("area", role_specs.AREAS)
def test_a_roles_argument_spec_follows_converges(area):
    assert role_specs.path(area).read_text() == role_specs.spec(area), "Run: python tests/role_specs.py"
