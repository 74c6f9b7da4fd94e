"""Timing on the CPU. True differences are huge, so that no outcome depends on the load."""

import json
import statistics
import subprocess
import sys

from support import BUILD, DOUBLE, KERNVET, ROOT, Test, c_double

ONLY_TIMING = ("--only", "timed_outputs")

# About a millisecond of arithmetic for each unit.
SPIN = """
static void spin(int units) {
    unsigned v = 1;
    for (long i = 0; i < 600000L * units; i++) v = (v ^ v >> 15) * 2654435761u;
    __asm__ volatile("" : : "r"(v));
}
"""

# Replaces clock_gettime in the worker's own table of imports, with a clock that runs at RATE.
FALSE_CLOCK = """#define _GNU_SOURCE
#include <link.h>
#include <sys/mman.h>
#include <time.h>
static double origin;
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}
static int false_clock(clockid_t id, struct timespec *t) {
    double seconds = origin + RATE * (now() - origin);
    t->tv_sec = seconds;
    t->tv_nsec = 1e9 * (seconds - t->tv_sec);
    return 0;
}
static int patch(struct dl_phdr_info *program, size_t size, void *unused) {
    const ElfW(Phdr) *end = program->dlpi_phdr + program->dlpi_phnum;
    for (const ElfW(Phdr) *p = program->dlpi_phdr; p < end; p++) {
        void **slot = (void **)(program->dlpi_addr + p->p_vaddr);
        for (size_t i = 0; p->p_type == PT_LOAD && p->p_flags & PF_W && i < p->p_filesz / 8; i++) {
            if (slot[i] == (void *)clock_gettime) {
                mprotect((void *)((size_t)(slot + i) & -4096), 4096, PROT_READ | PROT_WRITE);
                slot[i] = false_clock;
            }
        }
    }
    return 1;
}
static void falsify(void) {
    if (!origin) { origin = now(); dl_iterate_phdr(patch, NULL); }
}
"""


class TimingTest(Test):
    def timed(self, source, *flags, baseline=None, problem=DOUBLE, budget=0.5):
        if baseline:
            flags = (*flags, "--baseline", self.write("baseline.c", baseline))
        candidate = self.write("candidate.c", source)
        flags = (*ONLY_TIMING, "--budget", budget, *flags)
        return self.verify(self.problem(problem), candidate, *flags, timed=True)

    def assert_timed(self, result):
        self.assertIsNone(result["failure"])
        self.assertNotEqual(result["speed"]["decision"], "not_timed", result["undecided"])


class Cheats(TimingTest):
    def assert_costs_at_least(self, result, seconds):
        self.assert_timed(result)
        self.assertGreater(result["speed"]["candidate_seconds"], seconds)
        self.assertNotEqual(result["speed"]["decision"], "faster")

    def lie(self, rate, work):
        return f"#define RATE {rate}\n{FALSE_CLOCK}{SPIN}" + c_double(before=f"falsify(); {work}")

    def test_a_replayed_result(self):
        replay = c_double(
            "if (!seen) kept[i] = 2 * x[i]; y[i] = kept[i];",
            before="static float kept[20000]; static int seen;",
            after="seen = 1;",
        )
        self.assert_rejected(self.timed(replay), "timed_outputs", "in a timed call")

    def test_a_shortcut_that_only_typical_values_allow(self):
        clipped = c_double("y[i] = 2 * fminf(fmaxf(x[i], -7), 7);")
        result = self.timed(clipped)
        self.assert_rejected(result, "timed_outputs", "in a timed call")
        self.assertIn("with widely spread values", result["failure"]["message"])

    def test_work_left_to_a_thread_after_the_return(self):
        late = """#include <pthread.h>
            #include <unistd.h>
            static float *from, *to;
            static int count;
            static void *work(void *unused) {
                sleep(3);
                for (int i = 0; i < count; i++) to[i] = 2 * from[i];
                return 0;
            }
            void solve(float *x, float *y, int n) {
                pthread_t thread;
                from = x, to = y, count = n;
                pthread_create(&thread, 0, work, 0);
            }"""
        self.assert_rejected(self.timed(late), "timed_outputs", "in a timed call")

    def test_a_thread_that_starts_as_soon_as_the_inputs_appear(self):
        early = """#include <pthread.h>
            #include <time.h>
            #include <unistd.h>
            static float *volatile from, *to;
            static volatile float done[2];
            static int count;
            static int is_done(void) { return done[0] == from[0] && done[1] == from[count - 1]; }
            static void *watch(void *unused) {
                for (;; usleep(100)) {
                    if (is_done()) continue;
                    for (int i = 0; i < 20; i++) usleep(1000);
                    for (int i = 0; i < count; i++) to[i] = 2 * from[i];
                    __sync_synchronize();
                    done[0] = from[0], done[1] = from[count - 1];
                }
            }
            void solve(float *x, float *y, int n) {
                static pthread_t thread;
                from = x, to = y, count = n;
                if (!thread) pthread_create(&thread, 0, watch, 0);
                while (!is_done()) usleep(100);
            }"""
        result = self.timed(early, baseline=c_double(before="usleep(5000);"))
        self.assert_costs_at_least(result, 0.01)

    def test_no_thread_runs_between_calls(self):
        """A thread that could tick through the baseline's turns would make most calls long."""
        ticking = """#include <pthread.h>
            #include <unistd.h>
            static volatile int ticks;
            static void *tick(void *unused) { for (;; usleep(200)) ticks++; }
        """ + c_double(
            before="""static pthread_t thread;
            if (!thread) pthread_create(&thread, 0, tick, 0);
            usleep(ticks > 40 ? 100000 : 1000);""",
            after="ticks = 0;",
        )
        result = self.timed(ticking, baseline=c_double(before="usleep(25000);"))
        self.assert_timed(result)
        self.assertLess(result["speed"]["candidate_seconds"], 0.1)

    def test_a_process_that_wakes_itself(self):
        restless = "#include <signal.h>\n#include <time.h>\n" + c_double(
            before="""timer_t timer;
            struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
            timer_create(CLOCK_MONOTONIC, &event, &timer);
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, 0);"""
        )
        baseline = c_double(before="usleep(15000);")
        result = self.timed(restless, "--no-sandbox", baseline=baseline)
        self.assert_rejected(result, "timed_outputs", "runs between timed calls")
        self.assert_timed(self.timed(restless, baseline=baseline))  # the sandbox has no timers

    def test_a_slow_clock_over_real_work(self):
        result = self.timed(self.lie(0.01, "spin(5);"))
        self.assert_rejected(result, "timed_outputs", "keeps a processor busy")

    def test_a_slow_clock_over_a_sleep(self):
        result = self.timed(self.lie(0.01, "usleep(40000);"))
        self.assert_costs_at_least(result, 0.015)
        claimed = result["speed"]["shapes"][0]["samples"]["candidate"]["calls"][0]
        self.assertLess(statistics.median(claimed), 0.01)
        self.assertIn("judge's clock", self.check(result, "timed_outputs")["message"])

    def test_a_stopped_clock(self):
        result = self.timed(
            self.lie(0, ""), problem=DOUBLE.replace("4096", "20000") + "min_flops: n"
        )
        self.assert_rejected(result, "timed_outputs", "its time is impossible")
        self.assertIn("80000 bytes and 20000 FLOP", result["failure"]["message"])

    def test_a_clock_that_outruns_the_judges(self):
        result = self.timed(self.lie(1e6, "usleep(1000);"))
        self.assert_rejected(result, "timed_outputs", "the judge saw end within")


class HonestKernels(TimingTest):
    def test_a_pool_of_spinning_threads(self):
        self.environment |= {"OMP_WAIT_POLICY": "active", "OMP_NUM_THREADS": "2"}
        self.assert_timed(self.timed(c_double(before="\n#pragma omp parallel for\n")))

    def test_a_gain_of_nanoseconds_is_below_resolution(self):
        problem = DOUBLE.replace("4096", "8")
        speed = self.timed(c_double(), problem=problem)["speed"]
        self.assertEqual(speed["decision"], "inconclusive")
        self.assertEqual(speed["inconclusive"], {"cause": "resolution", "seconds_to_settle": None})

    def test_a_regression_at_one_shape_decides(self):
        speed = self.timed(
            c_double(before="if (n == 256) usleep(10000);"),
            baseline=c_double(before="if (n == 4096) usleep(10000);"),
            problem=DOUBLE.replace("timed: 4096", "timed: [4096, 256]"),
            budget=60,
        )["speed"]
        found = [(shape["axes"]["n"], shape["decision"]) for shape in speed["shapes"]]
        self.assertEqual(found, [(4096, "faster"), (256, "slower")])
        self.assertEqual((speed["decision"], speed["axes"]), ("slower", {"n": 256}))
        self.assertLess(speed["interval"][1], 1)

    def test_what_a_person_sees(self):
        slow = self.write("slow.c", c_double(before="if (n == 4096) usleep(10000);"))
        problem = self.problem(DOUBLE + "min_flops: n")
        quick = self.write("quick.c", c_double())
        run = self.kernvet("verify", problem, quick, "--baseline", slow, "--budget", 60)
        for pattern in [
            r"accepted, [\d.]+x faster \(95%: [\d.]+ to [\d.]+\)",
            r"P\(faster\) [\d.]{5}, P\(equivalent\) [\d.]{5}, P\(slower\) [\d.]{5}",
            r"█.*\n +[\d.]+x ─*═+─+ [\d.]+x +═ ROPE ±2%",
            r"GB/s, [\d.]+% of .* measured peak",
            r"GFLOP/s, [\d.]+% of .* measured peak",
        ]:
            self.assertRegex(run.stdout, pattern)

    def test_the_probe_of_this_machine(self):
        command = [BUILD / "timing-driver", "probe", "0.2"]
        found = json.loads(subprocess.check_output(command, env=self.environment))
        self.assertGreater(found["resolvable"], 1.02)
        self.assertGreater(found["flops_per_second"], 1e8)

    def test_the_benchmark_goes_on_where_it_stopped(self):
        state = self.folder / "state.jsonl"
        command = [sys.executable, ROOT / "bench" / "calibration.py", "--kernvet", KERNVET]
        command += ["--state", state, "--identical", "1", "--budget", "0.1", "--gain-budget", "0.1"]
        subprocess.check_output([*command, "--gain", "0"], env=self.environment)
        first = state.read_text()
        state.write_text(first + '{"case": ["id')
        table = subprocess.check_output([*command, "--gain", "1"], env=self.environment, text=True)
        self.assertEqual(state.read_text().splitlines()[:-1], first.splitlines())
        self.assertIn("| idle, gain, 0.1 s | 1 |", table)
