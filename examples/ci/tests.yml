# For GitHub Actions: copy this to .github/workflows/, to run a library's GPU tests with no GPU.
name: gpu-tests
on: [push, pull_request]

permissions:
  contents: read

jobs:
  pytest:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # Set these two variables in the repository's settings: OWNER/NAME, and a commit.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.KERNVET_REPOSITORY }}
          ref: ${{ vars.KERNVET_COMMIT }}
          path: .kernvet
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Keep compiled kernels between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/kernvet
          key: kernvet-${{ vars.KERNVET_COMMIT }}-${{ github.sha }}
          restore-keys: kernvet-${{ vars.KERNVET_COMMIT }}-

      - name: Build kernvet
        run: make -C .kernvet

      - name: Install the library as usual
        run: pip install -e . pytest pytest-xdist

      - name: Run its tests on the virtual GPU
        run: .kernvet/build/kernvet run -m pytest -- -n 2 tests/
