"""kernvet batch."""

import json
import os
import signal
import subprocess
import sys
import time

from support import BUILD, KERNVET, ROOT, Test, c_double, cuda_double

GOOD = c_double()
WRONG = c_double("y[i] = x[i];")
QUICK = ("--no-time", "--", "--no-shrink")


def job(name, source=GOOD, **more):
    return {"id": name, "problem": "problem.yaml", "source": source, "seed": 1} | more


class Batch(Test):
    def setUp(self):
        super().setUp()
        self.problem()
        self.out = self.folder / "results.jsonl"

    def manifest(self, lines):
        text = "".join(
            (line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines
        )
        (self.folder / "jobs.jsonl").write_text(text)
        return self.folder / "jobs.jsonl"

    def results(self):
        lines = [json.loads(line) for line in self.out.read_text().splitlines()]
        self.assertEqual(len({line["id"] for line in lines}), len(lines))
        return {line["id"]: line for line in lines}

    def verdicts(self):
        return {name: line["verdict"] for name, line in self.results().items()}

    def batch(self, manifest, *flags):
        run = self.kernvet("batch", manifest, "--out", self.out, *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout


class Local(Batch):
    def test_a_bad_line_or_candidate_costs_only_its_own_job(self):
        self.write("good.c", GOOD)
        summary = self.batch(
            self.manifest(
                [
                    {"id": 1, "problem": ".", "candidate": "good.c", "seed": 2**64 - 1},
                    job("wrong", WRONG),
                    job(
                        "loose",
                        c_double("y[i] = 2.001f * x[i];"),
                        options={"declare": {"tolerance": {"rtol": 0.01}}},
                    ),
                    job("crash", c_double(before="abort();")),
                    job("hang", c_double(before="pause();"), options=["--timeout", 0.3]),
                    "{not json",
                    "",
                    job("wrong"),
                    {"id": "no problem", "candidate": "good.c"},
                    {"id": "no file", "problem": ".", "candidate": "absent.c"},
                    job("bad flag", options=["--sed"]),
                ]
            ),
            *QUICK,
        )
        errors = ["line 6", "line 8", "no problem", "no file", "bad flag"]
        self.assertEqual(
            self.verdicts(),
            dict.fromkeys([1, "loose"], "accepted")
            | dict.fromkeys(["wrong", "crash", "hang"], "rejected")
            | dict.fromkeys(errors, "undecided"),
        )
        results = self.results()
        self.assertEqual(results[1]["seed"], str(2**64 - 1))
        self.assertIn('the same "id"', results["line 8"]["error"])
        self.assertIn("absent.c", results["no file"]["error"])
        self.assertRegex(summary, r"3 rejected: smoke 3\n *5 undecided: error 5")

    def test_it_goes_on_after_kills_and_leaves_nothing_behind(self):
        cache = self.folder / "cache"
        self.environment["KERNVET_CACHE"] = str(cache)
        manifest = self.manifest(job(i, WRONG + f"/* {i} */") for i in range(14))
        command = [KERNVET, "batch", manifest, "--out", self.out, "--jobs", "2", *QUICK]
        for lines, how in [(2, signal.SIGKILL), (6, signal.SIGTERM)]:
            with subprocess.Popen(
                command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as run:
                while run.poll() is None and (
                    not self.out.exists() or self.out.read_text().count("\n") < lines
                ):
                    time.sleep(0.005)
                run.send_signal(how)
        before = self.out.read_text()
        self.out.write_text(before + '{"id":13,"verdi')
        self.assertIn("14 rejected", self.batch(manifest, *QUICK))
        self.assertTrue(self.out.read_text().startswith(before))
        self.assertEqual(self.verdicts(), dict.fromkeys(range(14), "rejected"))
        self.assertEqual(sorted(path.suffix for path in cache.iterdir()), [".bin", ".manifest"])

    def test_a_line_is_reused_only_for_the_same_job(self):
        (self.folder / "headers").mkdir()
        self.write("headers/far.h", "#define FAR 1")
        self.write("near.h", "#include <far.h>")
        self.write("k.c", '#include "near.h"\n#error not yet')
        self.write("longer.yaml", "extends: problem.yaml")
        jobs = {
            "text": job("text", "#error a"),
            "file": {"id": "file", "problem": ".", "candidate": "k.c", "options": ["-Iheaders"]},
            "extended": job("extended", "#error b", problem="longer.yaml"),
        }

        def run_anew(*flags):
            """Lines that are kept still have the mark that they are given here."""
            self.batch(self.manifest(jobs.values()), *QUICK, *flags)
            lines = self.results()
            self.assertEqual(lines.keys(), jobs.keys())
            self.out.write_text("".join(json.dumps(x | {"old": 1}) + "\n" for x in lines.values()))
            return {name for name, line in lines.items() if "old" not in line}

        self.assertEqual(run_anew(), jobs.keys())
        self.assertEqual(run_anew(), set())
        jobs["text"]["source"] = "#error c"
        self.assertEqual(run_anew(), {"text"})
        self.write("headers/far.h", "#define FAR 2")
        self.assertEqual(run_anew(), {"file"})
        self.write("longer.yaml", "extends: problem.yaml\ndeterministic: false")
        self.assertEqual(run_anew(), {"extended"})
        self.write("reference.c", c_double("y[i] = x[i] + x[i];"))
        self.assertEqual(run_anew(), jobs.keys())
        self.assertEqual(run_anew("--thorough"), jobs.keys())
        self.assertEqual(self.out.with_suffix(".jsonl.replaced").read_text().count("\n"), 9)

    def test_another_file_is_never_overwritten(self):
        manifest = self.manifest([job("a")])
        before = manifest.read_text()
        run = self.kernvet("batch", manifest, "--out", manifest)
        self.assertEqual((run.returncode, manifest.read_text()), (2, before))
        self.assertIn("no result of a batch", run.stderr)

    def test_shards_of_a_manifest_from_windows(self):
        manifest = self.manifest(job(i, WRONG) for i in range(5))
        text = manifest.read_text().replace("\n", "\r\n")
        for shard, encoding, ids in [("0/2", "utf-16", {0, 2, 4}), ("1/2", "utf-8-sig", {1, 3})]:
            manifest.write_bytes(text.encode(encoding))
            self.out.unlink(missing_ok=True)
            self.batch(manifest, "--shard", shard, *QUICK)
            self.assertEqual(self.verdicts(), dict.fromkeys(ids, "rejected"))
        self.assertEqual(
            self.kernvet("batch", manifest, "--out", self.out, "--shard", "2/2").returncode, 2
        )

    def test_survivors_are_timed_after_the_gates(self):
        jobs = [job("a"), job("b", WRONG), job("c", options={"no_time": True})]
        summary = self.batch(self.manifest(jobs), "--", "--budget", "0.1", "--no-shrink")
        results = self.results()
        self.assertEqual(list(results)[-1], "a")
        self.assertIn("speedup", results["a"]["speed"])
        self.assertEqual(results["c"]["speed"]["decision"], "not_timed")
        self.assertIn("2 accepted: 1 timed", summary)

    def test_fast_p_counts_only_proven_gains(self):
        speeds = [("faster", 3), ("faster", 1.2), ("inconclusive", 9), ("equivalent", 1.01)]
        self.out.write_text(
            "".join(
                json.dumps({"id": i, "verdict": "accepted", "speed": {"decision": d, "speedup": s}})
                + "\n"
                for i, (d, s) in enumerate(speeds)
            )
        )
        summary = self.batch(self.manifest(job(i) for i in range(4)))
        self.assertIn("fast_1 0.500, fast_1.5 0.250, fast_2 0.250", summary)

    def test_only_survivors_reach_the_gpu(self):
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        self.environment["KERNVET_LOCKS"] = str(self.folder)
        self.environment["NVCC_APPEND_FLAGS"] = "-gencode arch=compute_89,code=compute_89"
        jobs = [job("good", cuda_double()), job("bad", cuda_double("if (i < n) y[i] = 0;"))]
        self.batch(self.manifest(jobs), "--", "--no-shrink")
        devices = {name: line["device"]["kind"] for name, line in self.results().items()}
        self.assertEqual(devices, {"good": "cuda", "bad": "virtual"})

    def test_kernelbench_run_folders(self):
        for folder in ("problems/level2", "run_level_2"):
            (self.folder / folder).mkdir(parents=True)
        self.write(
            "problems/level2/7_Double.py",
            """
            import torch
            class Model(torch.nn.Module):
                def forward(self, x):
                    return 2 * x
            n = 64
            def get_inputs():
                return [torch.rand(n)]
            def get_init_inputs():
                return []""",
        )
        names = ["level_2_problem_7_sample_0", "problem_7", "problem_70"]
        for name in names:
            self.write(f"run_level_2/{name}_kernel.py", "class ModelNew(:")
        self.batch(
            self.folder / "run_level_2",
            "--problems",
            self.folder / "problems",
            "--",
            "--device=cpu",
        )
        self.assertEqual(
            self.verdicts(), dict(zip(names, ["rejected", "rejected", "undecided"], strict=True))
        )


class Ray(Batch):
    def test_two_nodes_of_which_one_dies(self):
        self.write("factor.h", "#define TWO 2\n")
        self.write("good.c", '#include "factor.h"\n' + c_double("y[i] = TWO * x[i];"))
        jobs = [job(i, WRONG if i % 3 else GOOD) for i in range(16)]
        jobs += [
            {"id": "file", "problem": ".", "candidate": "good.c"},
            job("absent", problem="nothing"),
        ]
        self.write("thief.c", '#include "reference.c"\n')
        jobs += [{"id": "thief", "problem": ".", "candidate": "thief.c"}]
        manifest = self.manifest(jobs)
        self.batch(manifest, *QUICK)
        alone = self.verdicts()
        self.out.unlink()
        path = os.pathsep.join([str(ROOT / "python"), str(ROOT / ".toolchain" / "ray")])
        settings = {
            "PYTHONPATH": path,
            "KERNVET_PROGRAM": str(KERNVET),
            "KERNVET_CALLING_PYTHON": sys.executable,
        }
        run = subprocess.run(
            [
                "unshare",
                "--map-root-user",
                "--net",
                "--mount",
                sys.executable,
                ROOT / "tests/system/two_nodes.py",
                self.out,
                KERNVET,
                "batch",
                manifest,
                "--out",
                self.out,
                *QUICK,
            ],
            env=self.environment | settings,
            capture_output=True,
            text=True,
        )
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertEqual(self.verdicts(), alone)
        self.assertEqual(set(alone.values()), {"accepted", "rejected", "undecided"})

    def test_a_gpus_number_is_left_to_ray(self):
        asking = (
            "from kernvet.cluster.bridge import flags_for_node as f; print(*f(['--device=cuda:1']))"
        )
        settings = os.environ | {"PYTHONPATH": str(ROOT / "python")}
        printed = subprocess.check_output([sys.executable, "-Bc", asking], env=settings, text=True)
        self.assertEqual(printed, "--device cuda\n")
