"""Seeded integer functions, each compiled for the device and for the host, must agree."""

import os
import random

from support import Test

FUNCTIONS = 24
VARIABLES = 6
TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]

# Each helper is defined for all operands, so no program has undefined behaviour.
PRELUDE = """
#include <cstdint>
#include <cstdio>
#include <type_traits>
#define BOTH __host__ __device__
template <class T> using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T> BOTH T plus(T a, T b) { return T(Word<T>(a) + Word<T>(b)); }
template <class T> BOTH T minus(T a, T b) { return T(Word<T>(a) - Word<T>(b)); }
template <class T> BOTH T times(T a, T b) { return T(Word<T>(a) * Word<T>(b)); }
template <class T> BOTH T over(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b); }
template <class T> BOTH T modulo(T a, T b) { return b == 0 || b == T(-1) ? a : T(a % b); }
template <class T> BOTH T left(T a, T b) { return T(Word<T>(a) << (b & (8 * sizeof a - 1))); }
template <class T> BOTH T right(T a, T b) { return T(a >> (b & (8 * sizeof a - 1))); }
template <class T> BOTH T least(T a, T b) { return a < b ? a : b; }
template <class T> BOTH T most(T a, T b) { return a > b ? a : b; }
template <class T> BOTH T high(T a, T b) { return T((unsigned __int128)a * b >> 8 * sizeof a); }
BOTH __noinline__ uint64_t descend(uint64_t a, unsigned depth) {
    return depth == 0 ? a : descend(a * 5 + 1, depth - 1) ^ descend(a >> 3, depth / 2);
}
"""
HELPERS = ["plus", "minus", "times", "over", "modulo", "left", "right", "least", "most", "high"]

DRIVER = """
constexpr int THREADS = 96;
BOTH uint64_t input(uint64_t thread, int which) {
    uint64_t bits = (thread * 8 + which + 1) * 0x9e3779b97f4a7c15;
    return bits >> 61 == 0 ? (bits >> 20 & 3) - 2 : bits >> (bits >> 40 & 1 ? bits >> 8 & 63 : 0);
}
template <uint64_t (*function)(int)> __global__ void kernel(uint64_t *out) {
    out[threadIdx.x] = function(threadIdx.x);
}
template <uint64_t (*function)(int)> void compare(const char *name, uint64_t *device) {
    uint64_t results[THREADS];
    kernel<function><<<1, THREADS>>>(device);
    cudaMemcpy(results, device, sizeof results, cudaMemcpyDeviceToHost);
    int thread = 0;
    while (thread < THREADS && results[thread] == function(thread)) thread++;
    printf(thread == THREADS ? "%s agrees\\n" : "%s differs in thread %d\\n", name, thread);
}
"""


class Generator(random.Random):
    def variable(self):
        return f"v{self.randrange(VARIABLES)}"

    def constant(self):
        power = 1 << self.randrange(64)
        return f"{self.choice([self.randrange(40), power, power - 1, self.getrandbits(64)])}ULL"

    def condition(self, depth):
        kind, relation = self.choice(TYPES), self.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{kind}({self.expression(depth)}) {relation} {kind}({self.expression(depth)})"

    def expression(self, depth):
        if depth == 0:
            return self.variable() if self.random() < 0.75 else self.constant()
        first, second = self.expression(depth - 1), self.expression(self.randrange(depth))
        match self.randrange(8):
            case 0:
                return f"({first} {self.choice('&|^')} ~{second})"
            case 1:
                return f"({self.condition(0)} ? {first} : {second})"
            case 2:
                return f"table[{first} & 7]"
            case _:
                return f"{self.choice(HELPERS)}<{self.choice(TYPES)}>({first}, {second})"

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.randint(1, 3))) + "\n}"

    def statement(self, depth):
        match self.randrange(8 if depth else 4):
            case 0:
                return f"table[{self.variable()} & 7] = {self.expression(2)};"
            case 4:
                return f"if ({self.condition(1)}) {self.block(depth - 1)} else {self.block(0)}"
            case 5:
                leave = f"if ({self.condition(0)}) {self.choice(['break', 'continue'])};"
                body = f"{self.block(depth - 1)} {leave} {self.statement(0)}"
                return f"for (int i = {self.variable()} & 7; i > 0; i--) {{ {body} }}"
            case 6:
                cases = " ".join(f"case {i}: {self.statement(0)} break;" for i in range(5))
                return f"switch ({self.variable()} & 7) {{ {cases} }}"
            case 7:
                return f"{self.variable()} = descend({self.variable()}, {self.variable()} & 3);"
            case _:
                return f"{self.variable()} ^= {self.expression(3)};"

    def function(self, name):
        """It folds every variable into its result after each statement, so that none is lost."""
        names = [f"v{i}" for i in range(VARIABLES)]
        fold = "".join(f"sum = sum * 1000003 + {variable};" for variable in names)
        lines = [f"{self.choice(TYPES)} {v} = input(thread, {i});" for i, v in enumerate(names)]
        lines.append(f"{self.choice(TYPES)} table[8] = {{1, 2, 3}}; uint64_t sum = 0;")
        lines += [self.statement(2) + fold for _ in range(5)]
        lines.append("return sum + table[thread & 7];")
        return f"BOTH uint64_t {name}(int thread) {{\n" + "\n".join(lines) + "\n}\n"


def program(seed):
    generator = Generator(seed)
    names = [f"function{i}" for i in range(FUNCTIONS)]
    functions = "".join(generator.function(name) for name in names)
    calls = "".join(f'compare<{name}>("{name}", device);\n' for name in names)
    main = f"int main() {{ uint64_t *device; cudaMalloc(&device, 8 * THREADS);\n{calls}}}\n"
    return PRELUDE + DRIVER + functions + main


class RandomPrograms(Test):
    def test_device_and_host_agree(self):
        seed = int(os.environ.get("KERNVET_TEST_SEED", "1"))
        run = self.kernvet("run", self.write("random.cu", program(seed)))
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertEqual(run.stdout.count(" agrees\n"), FUNCTIONS, f"seed {seed}\n{run.stdout}")
