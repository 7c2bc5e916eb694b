---
name: Test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [test, matrix]
    steps:
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}

  scenarios:
    name: List the scenarios
    runs-on: ubuntu-24.04
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: echo "names=$(make --silent scenarios | jq --raw-input --compact-output 'split(" ")')" >> "$GITHUB_OUTPUT"

  lab:
    name: Scenario ${{ matrix.scenario }}
    needs: scenarios
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        scenario: ${{ fromJSON(needs.scenarios.outputs.names) }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The scenario `upgrade` installs earlier releases from the history.
      - run: make lab SCENARIOS=${{ matrix.scenario }}
