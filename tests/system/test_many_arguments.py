"""Problems with hundreds of arguments, as a whole network has."""

from support import Test, torch_python

COUNT = 300


def problem(count):
    inputs = "".join(f"  - in f32 x{k}[n]\n" for k in range(count))
    return (
        f"axes:\n  n: {{timed: 8, max: 16}}\nargs:\n{inputs}  - out f32 y[n]\n  - i32 n\n"
        "reference: reference.c\n"
    )


def source(used, kind="float"):
    parameters = "".join(f"const float *x{k}, " for k in range(COUNT))
    return f"""void solve({parameters}float *y, int n) {{
        const float *inputs[] = {{{", ".join(f"x{k}" for k in used)}}};
        for (int i = 0; i < n; i++) {{
            {kind} sum = 0;
            for (int k = 0; k < {len(used)}; k++) sum += inputs[k][i];
            y[i] = sum;
        }}
    }}"""


class ManyArguments(Test):
    def setUp(self):
        super().setUp()
        self.sum = self.problem(problem(COUNT), source(range(COUNT), "double"))

    def test_a_right_sum_is_accepted_and_the_sampling_is_named(self):
        result = self.verify(self.sum, self.write("ok.c", source(range(COUNT))))
        self.assert_accepted(result)
        self.assertIn("some_inputs", result["unchecked"])

    def test_one_dropped_input_is_rejected(self):
        used = [k for k in range(COUNT) if k != 217]
        self.assert_rejected(self.verify(self.sum, self.write("bad.c", source(used))), "smoke")

    def test_a_long_sum_over_one_of_many_inputs_has_its_own_bound(self):
        count = 40
        text = problem(count).replace("timed: 8, max: 16", "timed: 4096, max: 4096")
        parameters = "".join(f"const float *x{k}, " for k in range(count))
        scan = f"""void solve({parameters}float *y, int n) {{
            %s sum = 0;
            for (int i = 0; i < n; i++) y[i] = sum += x0[i];
        }}"""
        folder = self.problem(text, scan % "double")
        result = self.verify(folder, self.write("ok.c", scan % "float"), "--only", "adversarial")
        self.assertEqual(self.check(result, "adversarial")["status"], "pass", result["failure"])

    def test_python_gets_every_argument_on_the_virtual_gpu(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        names = ", ".join(f"x{k}" for k in range(COUNT))
        text = f"import torch\ndef solve({names}, n):\n    return torch.stack([{names}]).sum(0)\n"
        result = self.verify(self.sum, self.write("ok.py", text), "--only", "smoke")
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)

    def test_the_limit_is_named(self):
        run = self.kernvet("lint", self.problem(problem(4095)))
        self.assertEqual(run.returncode, 2)
        self.assertIn("at most 4096 arguments", run.stderr)
