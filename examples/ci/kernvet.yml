# For GitHub Actions: copy this to .github/workflows/, and list your kernels in kernels.txt.
# The runner needs no GPU. Kernels run on the virtual one, so they are checked but not timed.
name: kernels
on: [push, pull_request]

permissions:
  contents: read
  actions: read
  security-events: write # for the SARIF file

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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

      - name: Build kernvet, which installs nvcc
        run: make -C .kernvet

      - name: Verify the kernels
        run: .kernvet/examples/ci/check-kernels kernels.txt kernvet-report
        env:
          KERNVET: .kernvet/build/kernvet

      - name: Keep the page and the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: kernvet-report
          path: kernvet-report

      - name: Mark the failing lines
        if: ${{ !cancelled() && hashFiles('kernvet-report/kernvet.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: kernvet-report/kernvet.sarif
          category: kernvet
