"""The posterior and the decision, beside SciPy's on the same samples."""

import json
import subprocess
import sys

from support import BUILD, ROOT, Test

sys.path.append(str(ROOT / ".toolchain" / "scipy"))
sys.path.append(str(ROOT / "bench"))

import calibration  # noqa: E402
import numpy as np  # noqa: E402
from scipy import stats  # noqa: E402

ROPE = 0.02
WIDENING = 1.15
SHARES = {"faster": 0.9975, "slower": 0.9975, "equivalent": 0.99}
THEIR_DRAWS = 50000
OUR_DRAWS = 4000


def posterior(values):
    """As docs/internals/timing.md defines it."""
    count = len(values)
    kept = len(stats.trimboth(values, 0.2))
    winsorised = np.asarray(stats.mstats.winsorize(values, (0.2, 0.2)))
    weights = stats.dirichlet.rvs(np.ones(count), THEIR_DRAWS, random_state=1)
    spread = (kept - 1) / stats.chi2.rvs(kept - 1, size=THEIR_DRAWS, random_state=2)
    shifts = weights @ (winsorised - winsorised.mean()) * count / kept
    scales = WIDENING * np.sqrt(spread * (count + 1) / (count - 1))
    return stats.trim_mean(values, 0.2) + shifts * scales


def slack(share):
    """For the chance in a share of the draws."""
    return 5 * np.sqrt(share * (1 - share) / OUR_DRAWS) + 3 / OUR_DRAWS


def estimate(values):
    text = "".join(f"{value:.17g}\n" for value in values)
    command = [BUILD / "timing-driver", "estimate", str(ROPE)]
    return json.loads(subprocess.check_output(command, input=text, text=True))


class Posterior(Test):
    def assert_agrees(self, ours, values):
        """Returns SciPy's decision, or None if that hangs on the draws."""
        draws = posterior(values)
        edge = np.log1p(ROPE)
        regions = {
            "faster": draws > edge,
            "slower": draws < -edge,
            "equivalent": abs(draws) <= edge,
        }
        shares = {name: region.mean() for name, region in regions.items()}
        self.assertAlmostEqual(np.log(ours["speedup"]), stats.trim_mean(values, 0.2), 6)
        for name, share in shares.items():
            self.assertAlmostEqual(ours[f"p_{name}"], share, delta=slack(share))
        for end, share in zip(ours["interval"], (0.025, 0.975), strict=True):
            self.assertAlmostEqual((draws < np.log(end)).mean(), share, delta=slack(share))
        if any(abs(shares[name] - needed) < slack(shares[name]) for name, needed in SHARES.items()):
            return None
        return next((name for name in SHARES if shares[name] >= SHARES[name]), "inconclusive")

    def test_made_up_blocks(self):
        decisions = set()
        for seed, count in enumerate([6, 10, 15, 33, 109]):
            for centre, scale in [(0, 0.003), (0.02, 0.02), (0.2, 0.02), (-0.1, 0.01), (0, 0.3)]:
                values = stats.t.rvs(2, centre, scale, count, random_state=seed)
                ours = estimate(values)
                theirs = self.assert_agrees(ours, values)
                self.assertIn(theirs, (ours["decision"], None))
                decisions.add(theirs)
        self.assertEqual(decisions - {None}, {"faster", "slower", "equivalent", "inconclusive"})

    def test_the_interval_is_tukey_and_mclaughlins_widened(self):
        values = stats.norm.rvs(0.1, 0.03, 40, random_state=1)
        low, high = stats.mstats.trimmed_mean_ci(values, (0.2, 0.2))
        ours = np.diff(np.log(estimate(values)["interval"]))[0]
        self.assertAlmostEqual(ours / (high - low), WIDENING, delta=0.06)

    def test_the_samples_in_a_result(self):
        folder = ROOT / "bench" / "timed_kernel"
        flags = ("--only", "timed_outputs", "--budget", 0.5)
        speed = self.verify(folder, folder / "gain.c", *flags, timed=True)["speed"]
        shape = speed["shapes"][0]
        times = {side: np.array(each["blocks"]) for side, each in shape["samples"].items()}
        self.assertEqual(len(times["candidate"]), speed["blocks"])
        self.assert_agrees(shape["control"], np.log(times["baseline"] / times["control"]))
        theirs = self.assert_agrees(speed, np.log(times["baseline"] / times["candidate"]))
        if (speed["inconclusive"] or {}).get("cause") not in ("control", "resolution"):
            self.assertIn(theirs, (speed["decision"], None))

    def test_the_benchmarks_welch_test(self):
        for seed in range(100):
            left = stats.norm.rvs(1.04, 0.1, 30, random_state=seed)
            right = stats.norm.rvs(1, 0.05, 30, random_state=1000 + seed)
            differs = stats.ttest_ind(left, right, equal_var=False).pvalue < 0.05
            self.assertEqual(calibration.welch_test(list(left), list(right)) != "same", differs)
