"""PyTorch's CUDA graphs on the virtual device. Runs inside a worker, as a module."""

import copy

import torch
from torch import nn
from torch_operators import FUNCTIONS, MODULES, NEED_THE_HOST, compare, fails


def captured(function, *arguments, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        assert torch.cuda.is_current_stream_capturing()
        result = function(*arguments)
    assert not torch.cuda.is_current_stream_capturing()
    return graph, result


def refused(function, message, *arguments):
    """The stream must be put back by hand, as on a GPU."""
    fails(lambda: captured(function, *arguments), message)
    torch.cuda.set_stream(torch.cuda.default_stream())


def check_replays():
    """Each is captured on other values than it is replayed on."""
    for function in FUNCTIONS:
        x, static = torch.randn(4, 6), torch.zeros(4, 6, device="cuda")
        if function in NEED_THE_HOST:
            refused(function, "", static)
            continue
        graph, result = captured(function, static)
        assert not static.any()
        static.copy_(x)
        graph.replay()
        compare(result, function(x))
    for make, shape in MODULES:
        module, x, static = make(), torch.randn(shape), torch.zeros(shape, device="cuda")
        moved = copy.deepcopy(module).cuda()
        graph, result = captured(moved, static)
        static.copy_(x)
        graph.replay()
        compare([result, *moved.buffers()], [module(x), *module.buffers()])


def check_what_is_kept():
    total, factor = torch.ones(3, device="cuda"), torch.tensor(2.0)
    pinned = torch.ones(3).pin_memory()
    graph, _ = captured(lambda: total.mul_(factor).add_(pinned.cuda(non_blocking=True) * 1))
    factor.fill_(100)
    pinned.fill_(3)
    graph.replay()
    graph.replay()
    assert total.tolist() == [13] * 3
    second, doubled = captured(lambda: total * 2, pool=graph.pool(), capture_error_mode="relaxed")
    graph.reset()
    second.replay()
    assert doubled.tolist() == [26] * 3
    fails(graph.replay, "needs a capture")
    layer = nn.Linear(3, 2).cuda()
    expected = layer(doubled).cpu()
    compare(torch.cuda.make_graphed_callables(layer, (torch.zeros_like(total),))(doubled), expected)


def check_refusals():
    x, side = torch.ones(4, device="cuda"), torch.cuda.Stream()

    def forked():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            return x + 1

    def swallowed():
        fails(x.sum().item, "not permitted while a stream is capturing")

    for function in (swallowed, torch.cuda.synchronize, x.nonzero, x.unique, lambda: x[x > 0]):
        refused(function, "spoiled the capture")
    for function in (x.cpu, x.tolist, lambda: torch.tensor([1.0], device="cuda")):
        refused(function, "only if it is pinned")
    refused(forked, "never joined")
    refused(lambda: x + torch.ones(4), "same device")
    refused(lambda: x + x[:3], "size")
    fails(torch.cuda.CUDAGraph().capture_begin, "non-default stream")
    graph, _ = captured(torch.neg, x)
    refused(graph.replay, "spoiled the capture")
    with torch.cuda.stream(side):
        fails(graph.capture_begin, "captured already")
