PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready
LINK := .ansible/collections/ansible_collections/coresplit/aio
SCENARIOS ?= $(filter-out default,$(patsubst extensions/molecule/%/molecule.yml,%,$(wildcard extensions/molecule/*/molecule.yml)))
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/tests
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.ansible/collections
export LC_ALL := C.UTF-8

.PHONY: help setup preview demo test lint unit lab scenarios bench oldest matrix lock clean

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

setup: $(READY) | $(LINK) ## Make the virtual environment; the other targets do this by themselves

$(READY): tests/requirements.txt
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(SUDO) apt-get update && $(SUDO) apt-get install -y python3-venv; }
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(LINK):
	mkdir -p $(@D)
	ln -s ../../../.. $@

preview: setup ## Show a plan from a bundled capture: no VM, no root
	@ansible-playbook coresplit.aio.converge --check --diff --inventory tests/preview/inventory.yml

demo: setup ## Boot a guest with the three faults, mend them, and measure before and after
	@python -m lab demo

test: lint unit ## Everything that needs no VM, root or network
	molecule test

lint: setup ## ruff, mypy and ansible-lint
	ruff check .
	ruff format --check .
	mypy
	ansible-lint --offline

unit: setup ## Unit, property, playbook and packaging tests
	pytest --quiet --numprocesses auto --dist loadgroup

lab: setup ## The molecule scenarios on guests; SCENARIOS picks some
	python -m lab build $$(sed -n 's/.*CORESPLIT_LAB_SETUP: //p' $(SCENARIOS:%=extensions/molecule/%/molecule.yml) | sort -u)
	set -e; for scenario in $(SCENARIOS); do molecule test --scenario-name $$scenario; done

scenarios: ## List those scenarios
	@echo $(SCENARIOS)

bench: setup ## Speed, as ratios measured in one run
	python -m benchmarks

oldest: setup ## The tests on the oldest Python and ansible-core that are supported
	$(call test_with,3.9,,tests/unit/module_utils)
	CORESPLIT_HOST_PYTHON=$$(uv python find 3.9) $(call test_with,3.10,ansible-core==2.17.*,$(CONTROLLER_TESTS))

matrix: oldest ## The same, and on the newest
	$(call test_with,3.13,ansible-core==2.21.*,tests/unit/module_utils $(CONTROLLER_TESTS))

# Those left out need the pinned tools.
CONTROLLER_TESTS := tests/unit/filter tests/unit/plugin_utils $(wildcard tests/unit/test_*.py) tests/integration \
	$(addprefix --ignore tests/integration/,test_packaging.py test_lab_keeper.py)

# Python, ansible-core and what to test. uv finds that Python on the machine, or downloads it.
test_with = uv run --quiet --isolated --no-project --python $(1) $(if $(2),--with '$(2)') \
	$(addprefix --with ,ansible-runner cryptography hypothesis jmespath jsonschema psutil pytest pytest-xdist PyYAML) \
	python -m pytest --quiet --numprocesses auto $(3)

lock: setup ## Pin tests/requirements.in again
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
		tests/requirements.in --output-file tests/requirements.txt

clean: ## Remove all that the targets made, but for the lab's images
	rm -rf $(VENV) .ansible .cache .hypothesis .mypy_cache .pytest_cache .ruff_cache
