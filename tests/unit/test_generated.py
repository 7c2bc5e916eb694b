import generate
import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.plugin_utils._variables import NAMES

FILES = {str(path.relative_to(generate.CHECKOUT)): text for path, text in generate.files().items()}


def options_of(role):
    return set(yaml.safe_load(FILES[f"roles/{role}/meta/argument_specs.yml"])["argument_specs"]["main"]["options"])


@pytest.mark.parametrize("path", FILES)
def test_a_generated_file_is_not_stale(path):
    assert (generate.CHECKOUT / path).read_text() == FILES[path], generate.__doc__


def test_a_role_lists_only_what_it_uses():
    assert options_of("quota") - options_of("hugepages") == {"coresplit_cfs_quota"}
    assert options_of("hugepages") - options_of("quota") == {"coresplit_hugepages"}
    assert "coresplit_platform_cores" in options_of("irqs") - options_of("quota")


def test_every_variable_belongs_to_a_role_or_to_the_playbooks():
    listed = set().union(*map(options_of, ("converge", "audit", "measure", "reset", "capture")))
    assert listed == set(NAMES) - {"coresplit_hosts"}
