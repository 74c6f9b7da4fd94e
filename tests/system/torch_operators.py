"""Compares operators on the virtual device with the CPU. Runs inside a worker, as a module."""

import copy

import torch
from torch import nn
from torch.nn import functional


def assigned(x):
    x[1:3, ::2] = 5
    x[:, 1] += x[:, 2]
    x[x < -1] = 0
    x[torch.tensor([0, 3])] *= 2
    return x


def through_views(x):
    x.t()[2].mul_(3)
    x.view(-1)[5:9].zero_()
    x.diagonal().fill_(0.3)
    return x


def into_outputs(x):
    wide = x.new_zeros(4, 12)
    torch.add(x, 1, out=wide[:, 3:9])
    return wide, torch.mm(x, x.t(), out=x.new_empty(0)), torch.cumsum(x, 1, out=x)


def resized(x):
    return x.clone().resize_(5, 6)[:4]


def on_a_side_stream(x):
    if not x.is_cuda:
        return x * 2 + 1
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
        doubled = x * 2
    torch.cuda.current_stream().wait_event(side.record_event())
    return doubled + 1


# No graph can capture these.
NEED_THE_HOST = [
    assigned,
    torch.nonzero,
    lambda x: torch.tensor([1.0, 2.0], device=x.device),
    lambda x: x.new_tensor([x[1, 2].item(), float(x.sum()), *x[0].tolist()]),
]

FUNCTIONS = [
    *NEED_THE_HOST,
    through_views,
    into_outputs,
    resized,
    on_a_side_stream,
    lambda x: (x + 2) * x - torch.tensor(0.5) / x,
    lambda x: (2**x, 1 - x, x % 2, x.int() * 0.5, x.half() * 0.1, x.long() // 2, x.int() & 1),
    lambda x: torch.where(x > 0, x, 0.0),
    lambda x: (x.t().contiguous(), x.t().reshape(-1), x.expand(2, 4, 6).clone(), x.unfold(1, 2, 2)),
    lambda x: torch.ops.aten.mul.Scalar(x.bfloat16()[(0,) * x.dim()], 0.9),
    lambda x: (x.double(), x.to(torch.bfloat16), x.bool(), x.view(torch.int32)),
    lambda x: (torch.cat([x, x[:1]]), torch.stack([x, x], 2), x.repeat(2, 1), *x.chunk(2, 1)),
    lambda x: (x.sum(), x.mean(1), *x.max(0), x.var(), x.norm(dim=1), *x.topk(2), *x.sort()),
    lambda x: (x.softmax(1), x.half().softmax(1, dtype=torch.float32), x.logsumexp(0)),
    lambda x: (x @ x.t(), torch.einsum("ij,kj->ik", x, x), x[0] @ x[1], x.tril()),
    lambda x: (torch.ones_like(x), x.new_full((3,), 2.5), torch.arange(7, device=x.device)),
    lambda x: torch.eye(3, device=x.device),
    lambda x: (x[:0] + 1, x[:0].sum(), x.gather(1, x.argmax(1, keepdim=True))),
    lambda x: functional.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
    lambda x: functional.cross_entropy(x, x.argmin(1)),
    lambda x: functional.embedding(x.argmax(0), x),
    lambda x: torch.fft.irfft(torch.fft.rfft(x).conj()),
    lambda x: functional.gelu(x) + functional.mish(x),
]

MODULES = [
    (lambda: nn.Linear(6, 3), (2, 4, 6)),
    (lambda: nn.Conv1d(4, 4, 3, groups=4, padding="same"), (2, 4, 6)),
    (lambda: nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"), (2, 4, 5, 5)),
    (lambda: nn.ConvTranspose3d(2, 3, 2, stride=2), (1, 2, 3, 3, 3)),
    (lambda: nn.BatchNorm2d(4), (2, 4, 3, 3)),
    (lambda: nn.BatchNorm1d(4).eval(), (3, 4)),
    (lambda: nn.InstanceNorm2d(4, track_running_stats=True), (2, 4, 3, 3)),
    (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm(6), nn.RMSNorm(6)), (2, 4, 6)),
    (lambda: nn.Sequential(nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(2), nn.ReLU(True)), (1, 2, 6, 6)),
    (lambda: nn.Sequential(nn.MaxPool1d(2), nn.PReLU(), nn.Upsample(scale_factor=2)), (1, 2, 6)),
    (lambda: nn.LSTM(4, 3, 2, bidirectional=True), (5, 2, 4)),
    (lambda: nn.GRU(4, 3), (5, 2, 4)),
    (lambda: nn.GRUCell(4, 3), (2, 4)),
    (lambda: nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval(), (2, 3, 8)),
]


def flatten(value):
    return [value] if torch.is_tensor(value) else [part for item in value for part in flatten(item)]


def compare(found, expected):
    assert all(tensor.device == torch.device("cuda", 0) for tensor in flatten(found))
    torch.testing.assert_close([tensor.cpu() for tensor in flatten(found)], flatten(expected))


def fails(action, message):
    try:
        action()
    except RuntimeError as error:
        assert message in str(error), error
    else:
        raise AssertionError(f"no error: {message}")


def check_operators():
    torch.manual_seed(0)
    for function in FUNCTIONS:
        x = torch.randn(4, 6)
        compare(function(x.cuda()), function(x))
    for make, shape in MODULES:
        module, x = make(), torch.randn(shape)
        moved = copy.deepcopy(module).cuda()
        with torch.no_grad():
            compare([moved(x.cuda()), *moved.buffers()], [module(x), *module.buffers()])
        compare(moved(x.cuda()), module(x))


def check_device():
    x = torch.rand(4, 4, device="cuda")
    assert torch.cuda.is_available() and torch.version.cuda and "cuda:0" in repr(x)
    assert torch.cuda.get_device_capability() == (8, 0)
    assert torch.cuda.get_device_properties(x.device).multi_processor_count == 108
    assert torch.cuda.memory_allocated() >= x.nbytes
    with torch.autocast("cuda"), torch.cuda.device(0):
        assert (x @ x).dtype == torch.float16
    with torch.device("cuda"):
        assert (torch.ones(3) * 2).is_cuda
    compare(copy.deepcopy(x).to(0), x.to("cpu", non_blocking=True))
    cube = torch.arange(8.0, device="cuda").view(1, 2, 2, 2).half()
    compare(functional.avg_pool3d(cube, 2), torch.full((1, 1, 1, 1), 3.5).half())
    torch.backends.cudnn.benchmark = True
    narrow, one = x.repeat(4, 4).to(torch.float8_e4m3fn), x[0, 0]
    fails(lambda: torch._scaled_mm(narrow, narrow.t(), one, one), "sm_89")
    assert torch.cuda.initial_seed() == torch.initial_seed()
    assert not torch.cuda.current_stream().is_capturing()
    torch.backends.cuda.preferred_blas_library("cublaslt")
    generic = torch.Event("cuda")
    generic.record()
    generic.synchronize()
    assert generic.query()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    end.record()
    torch.cuda.synchronize()
    assert end.query() and start.elapsed_time(end) >= 0
    fails(lambda: x + torch.ones(4), "same device")
    fails(lambda: functional.conv1d(x, torch.ones(1, 4, 1)), "same device")
    fails(lambda: x[1:].copy_(x[:-1]), "single memory location")
    fails(lambda: torch.empty(1, device="cuda:1"), "invalid device ordinal")
