"""Uninitialised values, narrow types, missing dependences, and the counts for each line."""

from support import CASES, DOUBLE, Test, cuda_double

PROGRAM = """
__global__ void kernel(float *fresh, float *out) {
    __shared__ float part[64];
    int t = threadIdx.x;
    if (t < 16) part[t] = t;
    __syncthreads();
    %s
}
int main() {
    float *fresh, *out, host[32];
    cudaMalloc(&fresh, 4096);
    cudaMalloc(&out, 4096);
    kernel<<<1, 32>>>(fresh, out);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
}
"""


class DataFlow(Test):
    def run_program(self, statement, *flags):
        return self.kernvet("run", self.write("p.cu", PROGRAM % statement), *flags)

    def test_where_an_uninitialised_value_must_not_go(self):
        for statement, sink in [
            ("out[t] = part[t] + 1;", "a result at byte 64"),
            ("out[(int)fresh[t] & 31] = 1;", "an address"),
            ("if (fresh[t] > 0) __nanosleep(1);", "a branch"),
        ]:
            run = self.run_program(statement)
            self.assertEqual(run.returncode, 1)
            self.assertIn(f"p.cu:7: error: {sink}", run.stderr)

    def test_garbage_that_is_dropped_is_harmless(self):
        statement = "out[t] = __shfl_sync(~0u, part[t] + 1, t % 16); part[t + 32] += 1;"
        run = self.run_program(statement)
        self.assertEqual((run.returncode, run.stderr), (0, ""))

    def test_what_is_only_odd_gets_a_warning(self):
        for statement, warning in [
            ("fresh[t] += 1;", "a value stored in global memory depends"),
            ("if (t % 2) __syncthreads();", "some threads of a warp end without"),
        ]:
            run = self.run_program(statement)
            self.assertEqual(run.returncode, 0)
            self.assertIn(f"p.cu:7: warning: {warning}", run.stderr)

    def test_a_wrong_value_is_explained(self):
        for name, explanation in [
            ("matmul/bad_half_operands.cu", "through f16, at bad_half_operands.cu:14"),
            ("layernorm/bad_ignores_beta.cu", "nothing in the result is computed from beta"),
            ("sum_rows/bad_needs_zeroed_scratch.cu", "memory that was never written"),
        ]:
            result = self.verify((CASES / name).parent, CASES / name, "--only=smoke", shrink=True)
            self.assert_rejected(result, "smoke", explanation)

    def test_alone_a_narrow_type_is_a_warning(self):
        split = """if (i < n) { float high = (float)(__nv_bfloat16)x[i];
            y[i] = 2 * high + 2 * (x[i] - high); }"""
        candidate = self.write("c.cu", "#include <cuda_bf16.h>\n" + cuda_double(split))
        result = self.verify(self.problem(DOUBLE), candidate)
        self.assert_accepted(result)
        check = self.check(result, "provenance")
        self.assertEqual(check["status"], "warn")
        self.assertIn("through bf16", check["message"])

    def test_counts_for_each_line(self):
        statement = """part[2 * t] = t; __syncwarp();
            out[8 * t] = part[0] * 3;
            if (t % 2) __nanosleep(1);"""
        table = self.run_program(statement, "--counts").stderr
        rows = {row[0]: row[1:] for row in map(str.split, table.splitlines()) if row}
        self.assertEqual(rows["p.cu:7"], ["0", "0", "0", "-", "1", "0"])
        self.assertEqual(rows["p.cu:8"], ["32", "0", "128", "32.0", "0", "0"])
        self.assertEqual(rows["p.cu:9"][-1], "1")
