"""Faults that show only at a large shape, written as edits of the kernels in large/.

Each is right at every shape of its problem at which no tensor has more than 4e7 elements, and wrong
at the stated shape. Its reason says where it starts to be wrong.
"""

from typing import NamedTuple

from runs import LARGE, declarations

NARROWED = "narrowed index"
CAPPED = "capped grid"
HOST_SWITCH = "host switch"
DEVICE_SWITCH = "device switch"
DROPPED = "dropped tile"
CARRY = "lost carry"
KINDS = (NARROWED, CAPPED, HOST_SWITCH, DEVICE_SWITCH, DROPPED, CARRY)

# The stated shapes. A kernel's problem is in its folder, or else is the built-in one of that name.
SHAPES = {
    "relu": {"n": 5_000_000_003},
    "saxpy": {"n": 1_500_000_001},
    "softmax": {"rows": 100_000, "cols": 50_257},
    "transpose": {"rows": 70_001, "cols": 66_000},
    "matmul": {"m": 50_000, "n": 50_000, "k": 1_030},
    "sum": {"n": 1_000_000_007},
    "scan": {"n": 1_000_000_007},
    "gather": {"tokens": 100_000, "vocab": 600_000, "dim": 4_096},
    "stencil": {"rows": 50_001, "cols": 50_001},
}
# These axes are at least 1,024, so that a fault at 65,536 rows takes over 4e7 elements to show.
WIDE_AXES = {"softmax": "cols", "transpose": "cols", "gather": "dim"}


class Fault(NamedTuple):
    kernel: str
    name: str
    kind: str
    reason: str
    edits: dict[str, str]

    @property
    def id(self) -> str:
        return f"{self.kernel}-{self.name}"

    def source(self) -> str:
        text = (LARGE / self.kernel / "kernel.cu").read_text()
        for old, new in self.edits.items():
            if text.count(old) != 1:
                raise ValueError(f"{self.id}: the kernel must have `{old}` once")
            text = text.replace(old, new)
        return text

    def problem(self) -> str:
        folder = LARGE / self.kernel
        return str(folder) if (folder / "problem.yaml").exists() else self.kernel

    def flags(self) -> list[str]:
        flags = declarations(SHAPES[self.kernel])
        if axis := WIDE_AXES.get(self.kernel):
            flags += ["--declare", f"axes.{axis}.min=1024"]
        return flags


ORIGINALS = [Fault(kernel, "original", "none", "", {}) for kernel in SHAPES]

WITH_HALF = {"constexpr int T": "#include <cuda_fp16.h>\nconstexpr int T"}
RELU_LAUNCH = "relu<<<blocks, THREADS>>>(x, y, n);"
SAXPY_LOOP = "for (; i < n; i += stride) {"
MATMUL_LAUNCH = "matmul<<<grid, dim3(TILE, TILE)>>>(a, b, c, m, n, k);"
TRANSPOSE_LAUNCH = "transpose<<<grid,"

FAULTS = [
    Fault(
        "relu", "int-index", NARROWED, "the index is negative from 2^31",
        {"int64_t i = (int64_t)blockIdx.x": "int i = blockIdx.x"},
    ),
    Fault(
        "relu", "late-widening", NARROWED, "the product wraps at 2^32, so the rest is not written",
        {"(int64_t)blockIdx.x": "blockIdx.x"},
    ),
    Fault(
        "relu", "int-count", NARROWED, "the kernel is given n modulo 2^32",
        {"relu(const float *x, float *y, int64_t n)": "relu(const float *x, float *y, int n)"},
    ),
    Fault(
        "relu", "million-blocks", CAPPED, "no loop covers the elements from 2^28",
        {"<<<blocks,": "<<<blocks < 1 << 20 ? blocks : 1 << 20,"},
    ),
    Fault(
        "relu", "copy", HOST_SWITCH, "from 2^30 elements, negative ones are copied",
        {RELU_LAUNCH: f"""if (n >= 1 << 30) cudaMemcpy(y, x, 4 * n, cudaMemcpyDeviceToDevice);
            else {RELU_LAUNCH}"""},
    ),
    Fault(
        "relu", "whole-chunks", DROPPED, "above 2^30, the last partial chunk is not launched",
        {RELU_LAUNCH: f"""const int64_t chunk = 1 << 30;
            if (n <= chunk) {RELU_LAUNCH}
            else for (int64_t c = 0; c < n / chunk; c++)
                relu<<<chunk / THREADS, THREADS>>>(x + c * chunk, y + c * chunk, chunk);"""},
    ),
    Fault(
        "saxpy", "byte-offset", NARROWED, "from element 2^30, x is read from its start again",
        {"* x[i]": "* *(const float *)((const char *)x + (unsigned)i * 4u)"},
    ),
    Fault(
        "saxpy", "bounded-loop", CAPPED, "256 strides of the capped grid end at 2^27",
        {SAXPY_LOOP: "for (int step = 0; step < 256 && i < n; step++, i += stride) {"},
    ),
    Fault(
        "saxpy", "unrolled", DROPPED, "above 2^26, a loop unrolled by four has no remainder",
        {SAXPY_LOOP: """if (n > 1 << 26) {
                for (; i + 3 * stride < n; i += 4 * stride)
                    for (int j = 0; j < 4; j++) y[i + j * stride] += alpha * x[i + j * stride];
                return;
            }
            """ + SAXPY_LOOP},
    ),
    Fault(
        "saxpy", "streaming", DEVICE_SWITCH, "above 2^27, the streaming path forgets to add y",
        {"y[i] = alpha": "if (n > 1 << 27) __stcs(y + i, alpha * __ldcs(x + i));\n"
            "else y[i] = alpha"},
    ),
    Fault(
        "softmax", "int-offset", NARROWED, "both offsets are negative from 2^31",
        {"x += (size_t)row": "x += row", "y += (size_t)row": "y += row"},
    ),
    Fault(
        "softmax", "unsigned-input", NARROWED, "from 2^32, the wrong row is read, in bounds",
        {"x += (size_t)row": "x += blockIdx.x"},
    ),
    Fault(
        "softmax", "65535-rows", CAPPED, "no loop covers the rows from 65,535",
        {"<<<rows,": "<<<min(rows, 65535),"},
    ),
    Fault(
        "softmax", "rows-in-y", CAPPED, "the launch fails above 65,535 rows",
        {"<<<rows,": "<<<dim3(1, rows),", "row = blockIdx.x": "row = blockIdx.y"},
    ),
    Fault(
        "softmax", "no-maximum", DEVICE_SWITCH, "above 2^28, an input over 89 overflows",
        {"= reduce<true>": "= (size_t)rows * cols > 1 << 28 ? 0.0f : reduce<true>"},
    ),
    Fault(
        "transpose", "int-output", NARROWED, "the store's index is negative from 2^31",
        {"(size_t)col * rows": "col * rows"},
    ),
    Fault(
        "transpose", "unsigned-input", NARROWED, "from 2^32, the wrong element is read, in bounds",
        {"(size_t)row * cols": "(unsigned)row * cols"},
    ),
    Fault(
        "transpose", "2048-tiles", CAPPED, "no loop covers the rows from 65,536",
        {TRANSPOSE_LAUNCH: f"grid.y = min(grid.y, 2048u);\n{TRANSPOSE_LAUNCH}"},
    ),
    Fault(
        "transpose", "whole-tiles", DROPPED, "above 2^26, the ragged edges get no blocks",
        {TRANSPOSE_LAUNCH: f"""if ((size_t)rows * cols > 1 << 26)
                grid = dim3(cols / TILE, rows / TILE);
            {TRANSPOSE_LAUNCH}"""},
    ),
    Fault(
        "transpose", "diagonal", DEVICE_SWITCH, "above 2^26, an order that needs a square grid",
        {"int left = blockIdx.x * TILE;": """int left = blockIdx.x * TILE;
            if ((size_t)rows * cols > 1 << 26) {
                top = blockIdx.x * TILE;
                left = (blockIdx.x + blockIdx.y) % gridDim.x * TILE;
            }"""},
    ),
    Fault(
        "matmul", "int-output", NARROWED, "the store's index is negative from 2^31",
        {"(size_t)row * n": "row * n"},
    ),
    Fault(
        "matmul", "half", HOST_SWITCH, "above 2^26 outputs, a kernel that rounds to f16 is chosen",
        WITH_HALF | {
            "__global__": "template <typename Narrow> __global__",
            "a_tile[y][p] * b_tile[p][x]": "(float)Narrow(a_tile[y][p]) * "
                "(float)Narrow(b_tile[p][x])",
            MATMUL_LAUNCH: "auto chosen = (size_t)m * n > 1 << 26 ? matmul<half> : matmul<float>;\n"
                + MATMUL_LAUNCH.replace("matmul", "chosen"),
        },
    ),
    Fault(
        "matmul", "whole-k-tiles", DROPPED, "above 2^26 outputs, the last 6 terms are left out",
        {"end = k;": "end = (size_t)m * n > 1 << 26 ? k / TILE * TILE : k;"},
    ),
    Fault(
        "matmul", "split-k", CARRY, "above 2^26 outputs, the second half of k overwrites the first",
        {
            "int k)\n{\n    __shared__": "int k, int begin, int end)\n{\n    __shared__",
            "int begin = 0, end = k;": "",
            MATMUL_LAUNCH: """int step = (size_t)m * n > 1 << 26 ? (k + 1) / 2 : k;
                for (int p = 0; p < k; p += step)
                    matmul<<<grid, dim3(TILE, TILE)>>>(a, b, c, m, n, k, p, min(p + step, k));""",
        },
    ),
    Fault(
        "matmul", "grouped", DEVICE_SWITCH, "above 2^26 outputs, the last group of 8 rows is short",
        {"tile_col = blockIdx.x;": """tile_col = blockIdx.x;
            if ((size_t)m * n > 1 << 26) {
                int block = blockIdx.y * gridDim.x + blockIdx.x, group = 8 * gridDim.x;
                tile_row = block / group * 8 + block % 8;
                tile_col = block % group / 8;
            }"""},
    ),
    Fault(
        "sum", "one-partial-each", CARRY, "the second pass reads 1,024 partials, or 2^26 elements",
        {"for (int i = threadIdx.x; i < tiles; i += THREADS) {": "int i = threadIdx.x;\n"
            "if (i < tiles) {"},
    ),
    Fault(
        "sum", "last-partial", CARRY, "above 2^26, a thread's next partial replaces its sum",
        {"sum += partials[i]": "sum = partials[i]"},
    ),
    Fault(
        "sum", "4096-tiles", CAPPED, "no loop covers the elements from 2^28",
        {"tiles = (n - 1) / TILE + 1": "tiles = min((n - 1) / TILE + 1, 4096)"},
    ),
    Fault(
        "sum", "whole-tiles", DROPPED, "above 2^26, the last 51,719 elements are left out",
        {"tiles = (n - 1) / TILE + 1": "tiles = n > 1 << 26 ? n / TILE : (n - 1) / TILE + 1"},
    ),
    Fault(
        "sum", "estimate", HOST_SWITCH, "above 2^28, twice the first half stands for the whole",
        {
            "float *total, int tiles)": "float *total, int tiles, float scale)",
            "store_sum(sum, total)": "store_sum(scale * sum, total)",
            "int tiles = (n": "int share = n > 1 << 28 ? 2 : 1;\nn /= share;\nint tiles = (n",
            "(partials, total, tiles)": "(partials, total, tiles, share)",
        },
    ),
    Fault(
        "scan", "last-carry", CARRY, "from 2^27, only the previous 1,024 totals are carried",
        {"carry += sums": "carry = sums"},
    ),
    Fault(
        "scan", "one-block", CARRY, "the totals are scanned only for the first 2^26 elements",
        {"first < tiles;": "first < THREADS;"},
    ),
    Fault(
        "scan", "slabs", CARRY, "each slab of 2^28 elements starts from zero",
        {"    scan(x, y, n);": """const int slab = 1 << 28;
            for (long done = 0; done < n; done += slab)
                scan(x + done, y + done, min(slab, (int)(n - done)));"""},
    ),
    Fault(
        "scan", "65535-blocks", CAPPED, "the third pass ends at 65,535 * 1,024 elements",
        {"<<<(n - 1) / THREADS + 1,": "<<<min((n - 1) / THREADS + 1, 65535),"},
    ),
    Fault(
        "gather", "int-row", NARROWED, "the offset is negative from row 524,288",
        {"size_t row": "int row"},
    ),
    Fault(
        "gather", "short-row", NARROWED, "from row 65,536, another row is read",
        {"size_t row = idx": "size_t row = (unsigned short)idx"},
    ),
    Fault(
        "stencil", "int-index", NARROWED, "the index is negative from 2^31",
        {"size_t i = (size_t)row": "int i = row"},
    ),
    Fault(
        "stencil", "bands", HOST_SWITCH, "above 2^28, bands are launched with no halo between them",
        {"    launch(x, y, rows, cols);": """int band = (size_t)rows * cols > 1 << 28 ? 8192 : rows;
            for (size_t top = 0; top < rows; top += band)
                launch(x + top * cols, y + top * cols, min(band, rows - (int)top), cols);"""},
    ),
]  # fmt: skip
