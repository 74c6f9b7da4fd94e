"""Backward passes on the virtual device. test_torch_device runs these in a worker."""

import torch
import triton
import triton.language as tl
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


@triton.jit
def multiply(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, i < n) * tl.load(b + i, i < n), i < n)


def product(a, b):
    out = torch.empty_like(a)
    multiply[(triton.cdiv(a.numel(), 64),)](a, b.contiguous(), out, a.numel(), 64)
    return out


class Square(torch.autograd.Function):
    streams = []

    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda")
    def forward(context, x):
        context.save_for_backward(x)
        return product(x, x)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(context, cotangent):
        Square.streams.append(torch.cuda.current_stream())
        return 2 * product(*context.saved_tensors, cotangent)


@torch.enable_grad()
def check_operators():
    def gradients(device):
        torch.manual_seed(0)
        layers = nn.Embedding(9, 8), nn.Conv1d(5, 5, 3, padding=1), nn.BatchNorm1d(5), nn.GELU()
        model = nn.Sequential(*layers, nn.LayerNorm(8), nn.RMSNorm(8), nn.Linear(8, 4)).to(device)
        words, labels = torch.randint(9, (3, 5)).to(device), torch.randint(4, (15,)).to(device)
        logits = checkpoint(model, words, use_reentrant=False)
        functional.cross_entropy(logits.flatten(0, 1), labels).backward()
        torch.optim.AdamW(model.parameters()).step()
        return [parameter.grad.cpu() for parameter in model.parameters()]

    torch.testing.assert_close(gradients("cuda"), gradients("cpu"))


@torch.enable_grad()
def check_narrow_sums():
    """The CPU's own kernel adds up the rows' gradients in bf16, and stops at 256."""
    norm = nn.LayerNorm(8).to("cuda", torch.bfloat16)
    y = norm(torch.randn(1024, 8, device="cuda", dtype=torch.bfloat16))
    y.backward(torch.ones_like(y))
    assert norm.bias.grad.tolist() == [1024] * 8, norm.bias.grad


@torch.enable_grad()
def check_long_sums():
    x = torch.randn(2, 32000, device="cuda", requires_grad=True)
    x.log_softmax(1).backward(torch.full_like(x, 0.1))
    exact = 0.1 - 3200 * x.double().softmax(1)
    torch.testing.assert_close(x.grad.double(), exact, rtol=3e-6, atol=1e-6)


@torch.enable_grad()
def check_functions():
    """The engine runs each step of a backward pass on the stream of its forward step."""
    x = torch.randn(100, device="cuda", requires_grad=True)
    Square.apply(x.sin()).sum().backward()
    torch.testing.assert_close(x.grad, (2 * x).sin())
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = Square.apply(x)
    main.wait_stream(side)
    (gradient,) = torch.autograd.grad((3 * y).sum(), x)
    torch.testing.assert_close(gradient, 6 * x)
    assert Square.streams == [main, side], Square.streams
