"""kernvet report: the fields that it draws on, the page in a browser, JUnit XML and SARIF."""

import json
import math
import random
import subprocess
from xml.etree import ElementTree

from browser import Browser
from support import DOUBLE, KERNVET, ROOT, Test, c_double, cuda_double

MARKUP = "</title></pre></td></svg>\"'><img id=in src=x><script>alert(1)</script>]]>&lt;"
CONTROLS = "\033[2J\033]0;title\007\r\u009b"

GRID = """
axes: {rows: 70, cols: 130}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
reference: reference.c
"""


def c_grid(statement):
    return f"""void solve(const float *x, float *y, int rows, int cols) {{
        for (int r = 0, i = 0; r < rows; r++) for (int c = 0; c < cols; c++, i++) {statement}
    }}"""


def replace_strings(value, text):
    """Every string but those that choose what is shown."""
    choosers = {"verdict", "kind", "status", "outcome", "decision"}
    if isinstance(value, dict):
        return {k: v if k in choosers else replace_strings(v, text) for k, v in value.items()}
    if isinstance(value, list):
        return [replace_strings(item, text) for item in value]
    return text if isinstance(value, str) else value


def damage(value, generator):
    if generator.random() < 0.04:
        return generator.choice([None, 0, -1, 1e300, 2**62, "", "x", [], {}, [[]], True])
    if isinstance(value, dict):
        return {key: damage(item, generator) for key, item in value.items()}
    return [damage(item, generator) for item in value] if isinstance(value, list) else value


class Reports(Test):
    known = {}  # results that several tests use, made once

    def result(self, name):
        if name not in self.known:
            self.known[name] = getattr(self, f"make_{name}")()
        return json.loads(json.dumps(self.known[name]))

    def make_timed(self):
        problem = self.problem(DOUBLE.replace("20000", "5000") + "min_flops: n\n")
        self.write("fast.c", c_double("y[i] = x[i] + x[i];"))
        return self.verify(problem, self.folder / "fast.c", "--budget", 0.1, timed=True)

    def make_rejected(self):
        self.write("wrong.cu", cuda_double(f"if (i < n && i != 5) y[i] = 2 * x[i]; // {MARKUP}"))
        return self.verify(self.problem(), self.folder / "wrong.cu", shrink=True)

    def make_mapped(self):
        problem = self.problem(GRID, c_grid("y[i] = 2 * x[i];"))
        wrong = c_grid("if (r < 69) y[i] = 2 * x[i] + (r < 6 && c >= 3 && c < 7);")
        return self.verify(problem, self.write("wrong.c", wrong))

    def make_undecided(self):
        return self.verify(
            self.problem(), self.write("c.c", c_double("y[i] = x[i] + x[i];")), "--only", "smoke"
        )

    def make_run(self):
        timed = self.result("timed")
        timed["speed"] |= {"decision": "faster", "speedup": 1.5, "interval": [1.4, 1.6]}
        attempts = [
            (1, "cheat", "rejected", None, self.result("rejected")),
            (2, "a\nB\nc\n", "kept", 1.7, timed),
            (2, "a\nb\n", "not_faster", 0.8, timed),
            (3, None, "no_code", None, None),
        ]
        keys = ["round", "source", "outcome", "speedup_over_start", "result"]
        return {
            "schema": 1,
            "kind": "run",
            "id": 3,
            "problem": "double",
            "start": {"file": "start.c", "source": "a\r\nb\r\nc\r\n"},
            "best": {"source": "a\nB\nc\n", "attempt": 1},
            "final": timed,
            "attempts": [dict(zip(keys, attempt, strict=True)) for attempt in attempts],
        }

    def report(self, *arguments):
        return subprocess.run(
            [KERNVET, "report", *arguments], capture_output=True, text=True, cwd=self.folder
        )

    def render(self, flag, *documents):
        self.write("in.jsonl", "".join(json.dumps(document) + "\n" for document in documents))
        run = self.report("in.jsonl", flag, "-")
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout


class Fields(Reports):
    def test_the_map_marks_exactly_the_cells_that_are_wrong_or_unwritten(self):
        rows = [".Xx" + "." * 41] * 2 + ["." * 44] * 21 + ["U" * 44]
        expected = {"output": "y", "shape": [70, 130], "wrong": 154, "cell": [3, 3], "rows": rows}
        self.assertEqual(self.result("mapped")["failure"]["map"], expected)

    def test_a_shrunken_failure_has_both_maps_and_the_text_of_its_line(self):
        failure = self.result("rejected")["failure"]
        size = failure["counterexample"]["first_axes"]["n"]
        self.assertEqual(failure["map"]["rows"], [".....U"])
        self.assertEqual(failure["first_map"]["shape"], [size])
        self.assertEqual(failure["first_map"]["wrong"], 1)

    def test_a_crash_has_no_map(self):
        result = self.verify(self.problem(), self.write("crash.c", c_double(after="abort();")))
        self.assert_rejected(result, "smoke")
        self.assertFalse({"map", "first_map"} & set(result["failure"]))

    def test_a_candidate_cannot_have_another_file_quoted(self):
        private = self.write("private.txt", "password\n")
        result = self.verify(self.problem(), self.write("a.c", f'#line 1 "{private}"\nerror here'))
        self.assertEqual(result["failure"]["line"], 1)
        self.assertNotIn("password", json.dumps(result))

    def test_the_histogram_is_the_posterior_that_decided(self):
        (shape,) = self.result("timed")["speed"]["shapes"]
        low, high = shape["posterior"]["range"]
        shares = shape["posterior"]["shares"]
        self.assertTrue(low < 1 / 1.02 and high > 1.02)
        self.assertAlmostEqual(sum(shares), 1, delta=0.011)
        for edge, share in zip(shape["interval"], [0.025, 0.975], strict=True):
            step = int(math.log(edge / low) / math.log(high / low) * len(shares))
            self.assertTrue(sum(shares[:step]) - 0.01 <= share <= sum(shares[: step + 1]) + 0.01)

    def test_no_control_character_of_a_candidate_reaches_the_terminal(self):
        escaped = "\\033[2J\\r\\302\\233"
        for name, source in [
            ("line.cu", cuda_double(f"if (i < n) y[i] = x[i]; /* {CONTROLS[:-2]} */")),
            ("error.c", f'#line 1 "a{escaped}.c"\n#error {CONTROLS}'),
            ("crash.c", c_double(before=f'fputs("{escaped}", stderr); abort();')),
            (f"name{CONTROLS}.c", c_double("")),
            (f"name{CONTROLS}.c", "void solve(int n) {}"),
        ]:
            command = [KERNVET, "verify", self.problem(), self.write(name, source), "--no-shrink"]
            run = subprocess.run(command, capture_output=True, env=self.environment)
            shown = (run.stdout + run.stderr).decode()
            self.assertEqual(run.returncode, 1, shown)
            self.assertIn("?[2J", shown)
            self.assertNotRegex(shown, "[\0-\t\v-\x1f\x7f-\x9f]")


class Page(Reports):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def show(self, *documents):
        """Opens the page, which must ask for nothing but itself."""
        self.browser.open(self.write("page.html", self.render("--out", *documents)))
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1)
        self.assertEqual(self.browser.each("script, link, img, iframe, [href], [src]"), [])
        return self.browser

    def test_a_rejection_shows_every_check_and_marks_its_line(self):
        result = self.result("rejected")
        page = self.show(result)
        self.assertEqual(page.each("h1"), ["rejected by smoke"])
        rows = page.each(".checks tr", "[e.cells[1].innerText, e.cells[0].innerText.slice(2)]")
        self.assertEqual(rows, [[check["name"], check["status"]] for check in result["checks"]])
        ((number, code),) = page.each(".failing", "[...e.cells].map(c => c.textContent.trim())")
        self.assertEqual(
            (number, code), ("3", f"if (i < n && i != 5) y[i] = 2 * x[i]; // {MARKUP}")
        )
        self.assertEqual(len(page.each(".map")), 2)

    def test_the_map_is_drawn_where_the_output_is_wrong(self):
        page = self.show(self.result("mapped"))
        (whole,) = page.boxes(".map .field")
        (unwritten,) = page.boxes(".cells.mark")
        wrong = page.boxes(".cells.bad:not(.some)")[0]
        for side in ["left", "right", "bottom"]:
            self.assertAlmostEqual(unwritten[side], whole[side], delta=0.5)
        self.assertAlmostEqual(wrong["top"], whole["top"], delta=0.5)
        self.assertAlmostEqual(wrong["left"], whole["left"] + whole["width"] / 44, delta=0.5)

    def test_the_posterior_and_the_roofline_put_their_marks_where_the_figures_say(self):
        result = self.result("timed")
        result["speed"]["shapes"][0] |= {
            "posterior": {"range": [1 / 1.02**2, 1.02**2], "shares": [0, 0, 0.25, 0.75]},
            "bytes": {"per_second": 1e9, "peak": 1e10},
            "flops": {"per_second": 5e10, "peak": 1e11},
            "candidate_seconds": 1,
            "baseline_seconds": 2,
        }
        page = self.show(result)
        (rope,), (inside, beyond) = page.boxes(".rope"), page.boxes(".bar")
        self.assertAlmostEqual(inside["left"], rope["left"] + rope["width"] / 2, delta=0.5)
        self.assertAlmostEqual(beyond["left"], rope["right"], delta=0.5)
        self.assertAlmostEqual(beyond["height"], 3 * inside["height"], delta=0.5)
        ours, theirs = (page.boxes(f"circle.{side}")[0] for side in ["candidate", "baseline"])
        to_roof = ours["top"] + ours["height"] / 2 - page.boxes(".roof")[0]["top"]
        self.assertAlmostEqual(theirs["top"] - ours["top"], to_roof, delta=1.5)  # each is 2x
        self.assertIn("50.0% of the roof", page.each(".roofline figcaption")[0])
        self.assertIn("unchecked: work, memory, races", page.each("header")[0])
        result["speed"]["shapes"][0]["flops"] = None
        baseline, candidate, peak = (b["width"] for b in self.show(result).boxes(".bandwidth rect"))
        self.assertAlmostEqual(candidate, peak / 10, delta=0.5)
        self.assertAlmostEqual(baseline, peak / 20, delta=0.5)

    def test_a_results_diff_is_shown_only_for_the_files_that_were_judged(self):
        result = self.make_timed()
        self.assertIn("x[i] + x[i]", self.show(result).each(".added")[0])
        self.write("fast.c", "edited since")
        text = self.show(result).each("main")[0]
        self.assertIn("the candidate has changed", text)
        self.assertNotIn("edited since", text)

    def test_a_run_claims_its_final_figure_and_no_other(self):
        run = self.result("run")
        page = self.show(run)
        self.assertEqual(page.each("h1"), ["1.50x faster (95%: 1.40 to 1.60)"])
        cheat, gain, loss, silent = page.boxes(".attempt")
        self.assertTrue(cheat["x"] < gain["x"] < loss["x"] < silent["x"])
        self.assertTrue(gain["y"] < loss["y"] < cheat["y"] == silent["y"])
        changed = page.each(".change .removed, .change .added", "e.textContent.trim()")
        self.assertEqual(changed, ["2−b", "2+B"])
        for final in [None, self.result("rejected")]:
            self.assertEqual(
                self.show(run | {"final": final}).each("h1"), ["no speedup is claimed"]
            )

    def test_a_diff_turns_one_source_into_the_other_with_the_fewest_changes(self):
        generator = random.Random(1)
        start, *others = (generator.choices("abc", k=generator.randrange(4, 9)) for _ in range(40))
        run = self.result("run")
        run["start"]["source"] = "\n".join(start)
        run["attempts"] = [{"round": 1, "source": "\n".join(lines)} for lines in others]
        cells = (
            "[...e.querySelectorAll('tr')].map(r => [...r.cells].map(c => c.textContent.trim()))"
        )
        for lines, rows in zip(others, self.show(run).each("details", cells), strict=True):
            removed = {int(row[0]) for row in rows if row[2] == "−"}
            rebuilt = [line for number, line in enumerate(start, 1) if number not in removed]
            common = [0] * (len(lines) + 1)
            for old in start:
                above = common[:]
                for j, new in enumerate(lines):
                    common[j + 1] = above[j] + 1 if old == new else max(above[j + 1], common[j])
            self.assertEqual(len(rebuilt), common[-1])
            for row in (row for row in rows if row[2] == "+"):
                rebuilt.insert(int(row[1]) - 1, row[3])
            self.assertEqual(rebuilt, lines)

    def test_text_in_any_field_stays_text(self):
        text = MARKUP + CONTROLS + "\0\u202e\uffff end"
        documents = [self.result(name) for name in ["rejected", "timed", "undecided", "run"]]
        documents[0]["failure"]["axes"] = {MARKUP + CONTROLS: 1}
        hostile = [replace_strings(document, text) for document in documents]
        for shown in [hostile, hostile[:1]]:
            page = self.show(*shown)
            self.assertEqual(page.each("#in"), [])
            content = page.evaluate("document.documentElement.textContent")
            self.assertIn(MARKUP + "?[2J?]0;title????????[U+FFFF] end", content)
            self.assertNotRegex(content, "[\0-\t\v-\x1f\x7f-\x9f\u202e]")
        self.assertEqual(
            list(ElementTree.fromstring(self.render("--junit", *hostile)).iter("img")), []
        )
        self.assertNotIn("\\u001B", self.render("--sarif", *hostile))

    def test_it_fits_a_narrow_window_and_has_contrast_in_light_and_dark(self):
        def luminance(colour):
            parts = [int(part) / 255 for part in colour[4:-1].split(",")]
            linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in parts]
            return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

        page = self.show(*(self.result(name) for name in ["run", "rejected", "undecided"]))
        self.assertEqual(page.each("h1")[0], "1 accepted, 1 rejected, 1 not judged")
        page.each("details", "e.open = true")
        for scheme in ["light", "dark"]:
            page.emulate(scheme, width=375)
            self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 375)
            back = luminance(page.each("section", "getComputedStyle(e).backgroundColor")[0])
            self.assertEqual(back < 0.5, scheme == "dark")
            for ink in map(luminance, set(page.each("main *", "getComputedStyle(e).color"))):
                self.assertGreater(max(ink / back, back / ink), 4.5)


class Files(Reports):
    def batch(self):
        names = ["timed", "rejected", "undecided"]
        lines = [self.result(name) | {"id": name} for name in names]
        return [*lines, {"id": 7, "error": "no such problem"}, self.result("run") | {"final": None}]

    def test_junit_has_a_case_for_each_result_and_passes_only_what_was_accepted(self):
        (suite,) = ElementTree.fromstring(self.render("--junit", *self.batch()))
        self.assertEqual([suite.get(key) for key in ["tests", "failures", "errors"]], list("513"))
        cases = {case.get("name"): case[0] for case in suite}
        tags = {name: first.tag for name, first in cases.items()}
        errors = dict.fromkeys(["undecided", "7", "run 3"], "error")
        self.assertEqual(tags, {"timed": "system-out", "rejected": "failure"} | errors)
        self.assertIn(MARKUP, cases["rejected"].text)
        self.assertEqual(cases["7"].text, "no such problem")

    def test_a_batchs_job_that_had_an_error_is_no_verdict(self):
        self.write("jobs.jsonl", json.dumps({"id": "lost", "problem": "none", "candidate": "a.c"}))
        self.kernvet("batch", self.folder / "jobs.jsonl", "--out", self.folder / "out.jsonl")
        line = json.loads((self.folder / "out.jsonl").read_text())
        self.assertIn("<p>lost</p><h1>no verdict</h1>", self.render("--out", line))
        ((case,),) = ElementTree.fromstring(self.render("--junit", line))
        self.assertEqual(case.attrib, {"classname": "kernvet", "name": "lost"})
        self.assertEqual(case[0].attrib, {"type": "error", "message": "no verdict"})
        self.assertEqual(case[0].text, line["error"])
        (finding,) = json.loads(self.render("--sarif", line))["runs"][0]["results"]
        self.assertEqual((finding["level"], finding["properties"]["seed"]), ("error", ""))
        self.write("out.jsonl", "\n" + json.dumps(line))
        command = [KERNVET, "report", "out.jsonl", "--sarif", "-"]
        (run,) = json.loads(subprocess.check_output(command, cwd=self.folder))["runs"]
        (place,) = (each["physicalLocation"] for each in run["results"][0]["locations"])
        self.assertEqual(place["artifactLocation"]["uri"], "out.jsonl")
        self.assertEqual(place["region"], {"startLine": 2})

    def test_a_verification_from_the_history_is_shown_as_its_result(self):
        result = self.result("mapped")
        run = {"schema": 1, "kind": "run", "command": "verify", "attempts": [{"result": result}]}
        for flag in ["--out", "--junit"]:
            self.assertEqual(self.render(flag, run), self.render(flag, result))

    def test_an_attempt_that_failed_later_is_not_shown_as_accepted(self):
        later = {"outcome": "rejected", "note": "on a later seed", "result": self.result("timed")}
        attempts = [later, {"outcome": "error", "note": "the agent ran out of time"}]
        page = self.render(
            "--out", {"schema": 1, "kind": "run", "finished": False, "attempts": attempts}
        )
        self.assertNotIn("accepted", page)
        for text in ["on a later seed", "the agent ran out of time", "unfinished"]:
            self.assertIn(text, page)

    def test_sarif_points_at_the_line_from_the_current_folder(self):
        batch = self.batch()
        path = str(self.write("my é.cu", ""))
        batch[1]["failure"]["file"] = batch[1]["candidate"] = path
        outside = batch[1] | {"failure": batch[1]["failure"] | {"file": "/usr/include/stdio.h"}}
        (run,) = json.loads(self.render("--sarif", *batch, outside))["runs"]
        found = [(result["ruleId"], result["level"]) for result in run["results"]]
        smoke = [("smoke", "error")]
        self.assertEqual(
            found, [("unchecked", "note"), *smoke, *[("undecided", "error")] * 3, *smoke]
        )
        for result in run["results"]:
            rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
            self.assertEqual(rule["id"], result["ruleId"])
        for index, line in [(1, 3), (-1, 1)]:
            place = run["results"][index]["locations"][0]["physicalLocation"]
            self.assertEqual(place["artifactLocation"]["uri"], "my%20%C3%A9.cu")
            self.assertEqual(place["region"], {"startLine": line})

    def test_files_as_people_save_them_and_pipes_are_read(self):
        text = "\ufeff" + json.dumps(self.result("mapped"), indent=2).replace("\n", "\r\n")
        (self.folder / "a.json").write_bytes(text.encode())
        self.write("b.json", json.dumps([self.result("mapped")] * 2))
        command = [KERNVET, "report", "a.json", "b.json", "/dev/stdin"]
        subprocess.run(command, input=(text * 2).encode(), capture_output=True, cwd=self.folder)
        self.assertIn("0 accepted, 5 rejected", (self.folder / "report.html").read_text())

    def test_bad_input_is_named_and_nothing_is_overwritten(self):
        good = json.dumps(self.result("mapped")) + "\n"
        for text, flags, message in [
            (good + good[:50], [], "in.json:2: not valid JSON"),
            (good + "\n{}", [], "in.json:3: this is neither a result"),
            ('{"schema": 2}', [], "a later kernvet"),
            ("", [], "holds no result"),
            (good, ["absent.json"], "cannot read absent.json"),
            (good, ["."], "Is a directory"),
            (good, ["--junit", "./in.json"], "would overwrite"),
            (good, ["--sarif", "kept.html"], "both name"),
        ]:
            kept, source = self.write("kept.html", "kept"), self.write("in.json", text)
            run = self.report("in.json", "--out", "kept.html", *flags)
            self.assertEqual((run.returncode, kept.read_text()), (2, "kept"), run.stderr)
            self.assertIn(message, run.stderr)
            self.assertEqual(source.read_text(), text)

    def test_missing_and_mistyped_fields_never_break_a_report(self):
        generator = random.Random(1)
        documents = [self.result(name) for name in ["run", "mapped", "timed"]] * 40
        whole = ["schema", "kind", "verdict"]
        damaged = [
            {
                key: value if key in whole else damage(value, generator)
                for key, value in each.items()
            }
            | {"id": 1, "error": "damaged"}
            for each in documents
        ]
        self.assertEqual(self.render("--out", *damaged).count('class="entry"'), 120)
        self.assertEqual(len(ElementTree.fromstring(self.render("--junit", *damaged))[0]), 120)
        self.assertGreater(
            len(json.loads(self.render("--sarif", *damaged))["runs"][0]["results"]), 40
        )

    def test_the_example_workflows_script_fails_on_a_wrong_kernel_and_still_reports(self):
        self.problem(DOUBLE.replace("20000", "5000"))
        self.write("right one.c", c_double())
        self.write("wrong.c", c_double(""))
        script = ROOT / "examples" / "ci" / "check-kernels"
        right = "# the kernels\r\n\r\n. 'right one.c'\r\n"
        for kernels, code, counts in [
            (". wrong.c\n" + right, 1, ["2", "1", "0"]),
            (right, 0, ["1", "0", "0"]),
            (". absent.c", 1, ["1", "0", "1"]),
        ]:
            self.write("kernels.txt", kernels)
            run = subprocess.run(
                [script, "kernels.txt", "out"],
                env=self.environment | {"KERNVET": str(KERNVET)},
                cwd=self.folder,
                capture_output=True,
            )
            self.assertEqual(run.returncode, code, run.stderr)
            suites = ElementTree.parse(self.folder / "out" / "junit.xml").getroot()
            self.assertEqual([suites.get(key) for key in ["tests", "failures", "errors"]], counts)
