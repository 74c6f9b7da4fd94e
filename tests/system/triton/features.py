"""Triton's features on the virtual GPU, compared with NumPy. One process, and no PyTorch.

Usage: features.py RUNTIME ARCHITECTURE WORK [NAME ...]

It serves every version of Triton. A test of what a version lacks says so, and is not run.
"""

import ctypes
import math
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
from kernvet import probe
from kernvet.calling import variants
from kernvet.virtual import triton_driver

RUNTIME, ARCHITECTURE, WORK = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
RELEASE = probe.release("triton")
cuda = ctypes.CDLL(RUNTIME)


def host_bytes(size, **_):
    room = np.zeros(2 * size, np.uint8)
    return SimpleNamespace(data_ptr=lambda: room.ctypes.data + -room.ctypes.data % size)


# What Triton's driver asks of PyTorch.
torch = sys.modules["torch"] = ModuleType("torch")
vars(torch).update(Tensor=type("Tensor", (), {}), empty=host_bytes, uint8=None)
torch.version = SimpleNamespace(hip=None)
torch.cuda = SimpleNamespace(
    is_available=lambda: True,
    get_device_capability=lambda device: divmod(ARCHITECTURE, 10),
    current_device=lambda: 0,
    set_device=None,
    current_stream=lambda device: SimpleNamespace(cuda_stream=0),
)
setting = SimpleNamespace(runtime=RUNTIME, architecture=ARCHITECTURE, work=WORK, prepared=WORK)
triton_driver.install(SimpleNamespace(**vars(setting), triton_cache=None, is_session=False))
assert "triton" not in sys.modules

import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from triton.language.extra import libdevice  # noqa: E402

if RELEASE >= (3, 4):
    from triton.tools.tensor_descriptor import TensorDescriptor

random = np.random.default_rng(1)
HOST_TO_DEVICE, DEVICE_TO_HOST, ON_DEVICE = 1, 2, 3


class Buffer:
    """What Triton needs of a tensor."""

    def __init__(self, values):
        self.host = np.array(values)
        self.dtype = getattr(tl, self.host.dtype.name)
        self.address, self.size = ctypes.c_void_p(), ctypes.c_size_t(self.host.nbytes)
        assert cuda.cudaMalloc(ctypes.byref(self.address), self.size) == 0
        assert cuda.cudaMemcpy(self.address, self.host.ctypes, self.size, HOST_TO_DEVICE) == 0

    def data_ptr(self):
        return self.address.value

    def element_size(self):
        return self.host.itemsize

    def clone(self):
        return Buffer(self.read())

    def copy_(self, other):
        assert cuda.cudaMemcpy(self.address, other.address, self.size, ON_DEVICE) == 0

    def zero_(self):
        assert cuda.cudaMemset(self.address, 0, self.size) == 0

    def read(self):
        values = np.empty_like(self.host)
        assert cuda.cudaMemcpy(values.ctypes, self.address, self.size, DEVICE_TO_HOST) == 0
        return values


def needs(since=(3, 3), before=(99, 0), architecture=80):
    def mark(test):
        test.applies = since <= RELEASE < before and architecture <= ARCHITECTURE
        return test

    return mark


def normal(*shape, dtype=np.float32):
    return Buffer(random.normal(size=shape).astype(dtype))


def zeros(*shape, dtype=np.float32):
    return Buffer(np.zeros(shape, dtype))


def close(buffer, expected, tolerance=1e-5):
    np.testing.assert_allclose(buffer.read(), expected, rtol=tolerance, atol=tolerance)


def raises(kind, text, action):
    try:
        action()
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


@triton.jit
def scalars_kernel(out, one, small, large, flag, nothing, pair, half: tl.float16, wide: tl.float64):
    tl.static_assert(nothing is None)
    total = tl.load(pair[0]).to(tl.float64) * pair[1] + one + small + large + flag + half + wide
    tl.store(out, total)


def test_kinds_of_argument():
    out, x = zeros(1, dtype=np.float64), Buffer(np.float32([3]))
    scalars_kernel[(1,)](out, 1, -7, 2**40, True, None, (x, 0.5), 0.25, 1e-3)
    assert out.read()[0] == 1.5 + 1 - 7 + 2**40 + 1 + 0.25 + 1e-3


@triton.jit
def spare_warps_kernel(a, b, c):
    i = tl.arange(0, 16)
    square = i[:, None] * 16 + i[None, :]
    product = tl.dot(tl.load(a + square), tl.load(b + square))
    tl.store(c + square, product - tl.max(product, 1)[:, None])


def test_spare_warps_store_the_same_values_in_shared_memory():
    """Only the first warning is shown, so this comes before the test that gives one."""
    a, b, c = normal(16, 16, dtype=np.float16), normal(16, 16, dtype=np.float16), zeros(16, 16)
    spare_warps_kernel[(1,)](a, b, c, num_warps=8)
    product = a.host.astype(float) @ b.host
    close(c, product - product.max(1, keepdims=True), 1e-4)


@triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["n"])})
@triton.jit
def double_kernel(x, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, 2 * tl.load(x + i, i < n), i < n)


def test_in_place_with_more_threads_than_elements():
    x = normal(13)
    double_kernel[(1,)](x, 13)
    double_kernel[(0,)](x, 13)
    close(x, 2 * x.host)


@triton.jit
def relay_kernel(cells, out, BARRIER: tl.constexpr):
    program = tl.program_id(0)
    tl.store(cells + program, 1)
    if BARRIER:
        tl.debug_barrier()
    tl.store(out + program * 128 + tl.arange(0, 128), tl.load(cells + program))


def test_a_barrier_orders_a_store_in_global_memory():
    out = zeros(16, 128)
    relay_kernel[(16,)](zeros(16), out, True)
    assert out.read().all()


def test_host_memory_is_refused():
    host = np.zeros(13, np.float32)
    tensor = SimpleNamespace(dtype=tl.float32, data_ptr=lambda: host.ctypes.data)
    raises(ValueError, "(cpu tensor?)", lambda: double_kernel[(1,)](tensor, 13))


def test_do_bench_runs_once():
    x = normal(13)
    times = triton.testing.do_bench(lambda: double_kernel[(1,)](x, 13), quantiles=(0.5, 0.2))
    assert len(times) == 2
    assert variants.known.pop() == "another choice by do_bench"
    close(x, 2 * x.host)


@triton.jit
def library_kernel(x, out):
    i = tl.arange(0, 128)
    v = tl.load(x + i)
    tl.store(out + i, libdevice.tanh(v) + tl.erf(v) + tl.sin(v) + libdevice.pow(tl.abs(v), 1.5))


def test_libdevice():
    x, out = normal(128), zeros(128)
    library_kernel[(1,)](x, out)
    v = x.host.astype(float)
    close(out, np.tanh(v) + np.vectorize(math.erf)(v) + np.sin(v) + np.abs(v) ** 1.5)


@triton.jit
def rows_kernel(x, sums, places, ordered, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row, column = tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    offsets = row[:, None] * COLUMNS + column[None, :]
    v = tl.load(x + offsets)
    tl.store(sums + offsets, tl.cumsum(v, 1))
    tl.store(places + row, tl.argmax(v, 1))
    tl.store(ordered + column, tl.sort(tl.max(v, 0)))
    tl.atomic_add(columns + column, tl.sum(v, 0))


def test_scans_reductions_and_atomics():
    x, sums, places = normal(4, 16), zeros(4, 16), zeros(4, dtype=np.int32)
    ordered, columns = zeros(16), zeros(16)
    rows_kernel[(1,)](x, sums, places, ordered, columns, 4, 16)
    close(sums, x.host.cumsum(1))
    close(places, x.host.argmax(1))
    close(ordered, np.sort(x.host.max(0)))
    close(columns, x.host.sum(0))


@triton.jit
def locked_kernel(lock, total):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total, tl.load(total) + tl.program_id(0))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_lock():
    total = zeros(1)
    locked_kernel[(5,)](zeros(1, dtype=np.int32), total)
    close(total, [10])


@triton.jit
def matmul_kernel(a, b, c, k, TILE: tl.constexpr, STEP: tl.constexpr):
    i, j = tl.arange(0, TILE), tl.arange(0, STEP)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        left = tl.load(a + i[:, None] * k + start + j[None, :], start + j[None, :] < k, 0)
        right = tl.load(b + (start + j[:, None]) * TILE + i[None, :], start + j[:, None] < k, 0)
        total = tl.dot(left, right, total)
    tl.store(c + i[:, None] * TILE + i[None, :], total)


def test_pipelined_matmul():
    a, b, c = normal(64, 144, dtype=np.float16), normal(144, 64, dtype=np.float16), zeros(64, 64)
    matmul_kernel[(1,)](a, b, c, 144, 64, 32)
    close(c, a.host.astype(float) @ b.host, 1e-4)


@triton.jit
def scaled_matmul_kernel(a, b, c, k):
    i, j = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        left = 2 * tl.load(a + i[:, None] * k + start + j[None, :])
        total = tl.dot(left, tl.load(b + (start + j[:, None]) * 64 + i[None, :]), total)
    tl.store(c + i[:, None] * 64 + i[None, :], total)


def test_matmul_from_registers():
    a, b, c = normal(64, 128, dtype=np.float16), normal(128, 64, dtype=np.float16), zeros(64, 64)
    scaled_matmul_kernel[(1,)](a, b, c, 128)
    close(c, 2 * a.host.astype(float) @ b.host, 1e-4)


def test_too_much_shared_memory():
    a, b, c = normal(16, 64), normal(64, 16), zeros(16, 16)
    raises(
        triton.OutOfResources,
        f"Hardware limit: { {80: 163, 120: 99}.get(ARCHITECTURE, 227) * 1024 }",
        lambda: matmul_kernel[(1,)](a, b, c, 64, 16, 256, num_stages=9, num_warps=8),
    )


@triton.jit
def described_kernel(a, b, c, m, k):
    """Two descriptors come from the host, and the kernel makes the third."""
    out = tl.make_tensor_descriptor(c, [m, 64], [64, 1], [64, 64])
    row = tl.program_id(0) * 64
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        total = tl.dot(a.load([row, start]), b.load([start, 0]), total)
    out.store([row, 0], total)


@triton.jit
def summing_kernel(x, total):
    total.atomic_add([0, 0], x.load([tl.program_id(0) * 8, 0]))


@needs(since=(3, 4))
def test_tensor_descriptors():
    triton.set_allocator(lambda size, alignment, stream: zeros(size, dtype=np.int8))
    a, b, c = normal(70, 104, dtype=np.float16), normal(104, 64, dtype=np.float16), zeros(70, 64)
    left = TensorDescriptor(a, [70, 104], [104, 1], [64, 32])
    right = TensorDescriptor(b, [104, 64], [64, 1], [32, 64])
    kernel = described_kernel[(2,)](left, right, c, 70, 104)
    assert ("cp.async.bulk.tensor" in kernel.asm["ptx"]) == (ARCHITECTURE >= 90)
    close(c, a.host.astype(float) @ b.host, 1e-4)


@needs(since=(3, 4))
def test_sums_through_a_descriptor():
    x, total = normal(24, 28), normal(8, 28)
    described = (TensorDescriptor(b, list(b.host.shape), [28, 1], [8, 32]) for b in (x, total))
    summing_kernel[(3,)](*described)
    close(total, total.host + x.host.reshape(3, 8, 28).sum(0))


@triton.jit
def early_described_kernel(x, out):
    tile = tl._experimental_descriptor_load(x, [0, 0], [16, 32], tl.float32)
    tl._experimental_make_tensor_descriptor(out, [12, 32], [32, 1], [16, 32]).store([0, 0], -tile)


@needs(before=(3, 4), architecture=90)
def test_experimental_descriptors():
    from triton.tools.experimental_descriptor import create_2d_tma_descriptor

    triton.set_allocator(lambda size, alignment, stream: zeros(size, dtype=np.int8))
    x, out = normal(12, 32), zeros(12, 32)
    early_described_kernel[(1,)](create_2d_tma_descriptor(x.data_ptr(), 12, 32, 16, 32, 4), out)
    close(out, -x.host)


@needs(since=(3, 4), architecture=90)
def test_a_small_tensor_keeps_every_bit_of_its_address():
    """Some versions clear bit 21 of a tensor map's second word."""
    large = normal(1 << 20)
    skipped = 0 if large.data_ptr() & 1 << 21 else 1 << 19
    x = SimpleNamespace(dtype=tl.float32, element_size=large.element_size)
    x.data_ptr = lambda: large.data_ptr() + 4 * skipped
    total = zeros(8, 28)
    summing_kernel[(1,)](*(TensorDescriptor(b, [8, 28], [28, 1], [8, 32]) for b in (x, total)))
    close(total, large.host[skipped:][: 8 * 28].reshape(8, 28))


@triton.jit
def specialised_kernel(a, b, c, k):
    left = tl.make_tensor_descriptor(a, [128, k], [k, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [128, k], [k, 1], [128, 64])
    out = tl.make_tensor_descriptor(c, [128, 128], [128, 1], [128, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for start in tl.range(0, k, 64, warp_specialize=True):
        total = tl.dot(left.load([row, start]), right.load([column, start]).T, total)
    out.store([row, column], total.to(tl.float16))


@needs(since=(3, 5), architecture=90)
def test_warp_specialisation():
    triton.set_allocator(lambda size, alignment, stream: zeros(size, dtype=np.int8))
    a, b = normal(128, 256, dtype=np.float16), normal(128, 256, dtype=np.float16)
    c = zeros(128, 128, dtype=np.float16)
    kernel = specialised_kernel[(1,)](a, b, c, 256, num_stages=2)
    assert kernel.metadata.num_warps > 4
    close(c, a.host.astype(float) @ b.host.T, 2e-3)


@needs(architecture=90)
def test_a_cluster():
    a, b, c = normal(128, 64, dtype=np.float16), normal(64, 128, dtype=np.float16), zeros(128, 128)
    matmul_kernel[(1,)](a, b, c, 64, 128, 32, num_ctas=2)
    close(c, a.host.astype(float) @ b.host, 1e-4)


@triton.jit
def dependent_kernel(x, out, WAITS: tl.constexpr):
    i = tl.arange(0, 128)
    if WAITS:
        tl.extra.cuda.gdc_wait()
    tl.extra.cuda.gdc_launch_dependents()
    tl.store(out + i, tl.load(x + i) + 1)


def launch_dependents(waits):
    x, y, z = normal(128), zeros(128), zeros(128)
    dependent_kernel[(1,)](x, y, True, launch_pdl=True)
    dependent_kernel[(1,)](y, z, waits, launch_pdl=True)
    close(z, x.host + 2)


@needs(since=(3, 5), architecture=90)  # 3.4 cannot compile its own gdc_wait
def test_a_dependent_launch():
    launch_dependents(waits=True)


def hasty_dependent():
    launch_dependents(waits=False)


@triton.jit
def block_scaled_kernel(a, a_scales, b, b_scales, c, k):
    i, pairs, blocks = tl.arange(0, 128)[:, None], tl.arange(0, 64), tl.arange(0, 4)
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, k, 128):
        at, scale_at = (i * k + start) // 2 + pairs, (i * k + start) // 32 + blocks
        left = tl.load(a + at), tl.load(a_scales + scale_at)
        right = tl.load(b + at).T, tl.load(b_scales + scale_at)
        total = tl.dot_scaled(left[0], left[1], "e2m1", right[0], right[1], "e2m1", total)
    tl.store(c + i * 128 + i.T, total)


@needs(architecture=100)
def test_block_scaled_fp4():
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    operands, values = [], []
    for _ in range(2):
        codes = random.integers(16, size=(128, 256), dtype=np.uint8)
        scales = random.integers(125, 129, size=(128, 8), dtype=np.uint8)
        operands += [Buffer(codes[:, ::2] | codes[:, 1::2] << 4), Buffer(scales)]
        factors = np.exp2(scales - 127.0).repeat(32, 1)
        values.append(np.concatenate([magnitudes, -magnitudes])[codes] * factors)
    c = zeros(128, 128)
    assert "block_scale" in block_scaled_kernel[(1,)](*operands, c, 256).asm["ptx"]
    close(c, values[0] @ values[1].T, 1e-6)


@triton.jit
def block_pointer_kernel(x, out):
    source = tl.make_block_ptr(x, (13, 20), (20, 1), (0, 0), (16, 16), (1, 0))
    tile = tl.load(tl.advance(source, (0, 16)), boundary_check=(0, 1), padding_option="zero")
    tl.store(tl.make_block_ptr(out, (16, 16), (16, 1), (0, 0), (16, 16), (1, 0)), tile)


@needs(before=(3, 9))
def test_block_pointers():
    x, out = normal(13, 20), normal(16, 16)
    block_pointer_kernel[(1,)](x, out)
    close(out, np.pad(x.host[:, 16:], ((0, 3), (0, 12))))


def test_launching_what_was_compiled_before():
    x = normal(13)
    kernel = double_kernel.fn.warmup(x, 13, 16, grid=(1,))
    kernel[1, 1, 1](x, 13, 16)
    kernel.run(1, 1, 1, 0, kernel.function, kernel.packed_metadata, None, None, None, x, 13, 16)
    kernel[1, 1, 1](x.data_ptr(), 13, 16)
    double_kernel.run(x, 13, grid=(1,), warmup=False)
    close(x, 16 * x.host)
    utilities = triton.runtime.driver.active.utils
    utilities.set_printf_fifo_size(1 << 22)
    assert utilities.get_device_properties(0)["multiprocessor_count"] > 100


@triton.jit
def shift_kernel(x):
    i = tl.arange(0, 128)
    tl.store(x + i, tl.load(x + i + 1))


def racy_shift():
    shift_kernel[(1,)](normal(129))


def tuned(**settings):
    """A kernel that adds its configuration's number to a total. Number 4 does not compile."""

    @triton.autotune(
        [triton.Config({"NUMBER": number}) for number in (8, 2, 4, 1)], key=["key"], **settings
    )
    @triton.jit(do_not_specialize=["key"])
    def add(total, key, NUMBER: tl.constexpr):
        tl.static_assert(NUMBER != 4)
        tl.atomic_add(total, NUMBER)

    def call(wanted, key=0):
        total = Buffer([100])
        variants.begin_call(wanted)
        add[(1,)](total, key)
        return total.read()[0]

    return call


def test_autotuning_obeys_and_skips_what_does_not_compile():
    call = tuned()
    assert [call(wanted) for wanted in (None, 1, 2, 3)] == [101, 102, 108, 108]
    assert variants.running == ["add(NUMBER=8, num_warps=4, num_stages=3)"]
    assert (variants.count, len(variants.known), len(variants.ran)) == (4, 4, 3)


def test_tuning_launches_again_unless_the_output_is_restored():
    assert tuned()(0) == 102
    assert tuned(restore_value=["total"])(0) == 101


def test_only_tuning_resets_to_zero():
    call = tuned(reset_to_zero=["total"])
    assert [call(None), call(None), call(None, key=1), call(0)] == [1, 101, 1, 1]


def test_pruning_and_the_hook_of_a_configuration():
    hooked = triton.Config({"NUMBER": 2}, pre_hook=lambda arguments: arguments["total"].zero_())
    call = tuned(prune_configs_by={"early_config_prune": lambda *_, **__: [hooked]})
    assert call(None) == 2
    assert variants.count == 1


def test_a_lone_survivor_of_pruning_is_tuned_only_where_triton_would():
    call = tuned(prune_configs_by={"early_config_prune": lambda configs, *_, **__: configs[:1]})
    assert call(0) == (116 if RELEASE < (3, 8) else 108)


# Each needs another architecture.
TOO_NEW = tl.constexpr(
    {
        80: "{.reg .pred p; elect.sync $0|p, -1;}",
        100: "wgmma.fence.sync.aligned; mov.b32 $0, 0;",
    }.get(ARCHITECTURE, "tcgen05.fence::before_thread_sync; mov.b32 $0, 0;")
)


@triton.jit
def electing_kernel(x, ELECTS: tl.constexpr):
    if ELECTS:
        tl.inline_asm_elementwise(TOO_NEW, "=r", [], tl.int32, False, 1)
    tl.store(x, ELECTS)


def electing(*choices):
    configs = [triton.Config({"ELECTS": choice}) for choice in choices]
    tuner, x = triton.autotune(configs, key=[])(electing_kernel), Buffer([7])
    for _ in range(2):
        variants.begin_call(len(choices) - 1)
        tuner[(1,)](x)
    return x.read()[0]


def test_tuning_skips_what_does_not_assemble():
    assert electing(0, 2) == 0


def nothing_assembles():
    electing(2, 3)


def test_registers_are_the_assemblers():
    a, b, c = normal(64, 144, dtype=np.float16), normal(144, 64, dtype=np.float16), zeros(64, 64)
    kernel = matmul_kernel[(1,)](a, b, c, 144, 64, 32)
    assert 32 < kernel.n_regs <= 255
    if RELEASE >= (3, 4):
        assert (kernel.n_max_threads < 1024) == (kernel.n_regs > 64)


for name in sys.argv[4:] or [name for name in globals() if name.startswith("test_")]:
    applies = getattr(globals()[name], "applies", True)
    if applies:
        globals()[name]()
    print(name if applies else f"({name})", flush=True)
