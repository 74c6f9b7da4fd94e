"""Tests as a library would have them. test_session runs them, and expects what their names say."""

import contextlib

import kernels
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

KEPT = torch.arange(100.0, device="cuda")


def test_fails_by_an_overrun():
    kernels.twice(KEPT, more_written=1)


def test_passes_after_a_fault():
    assert torch.equal(kernels.twice(KEPT), 2 * KEPT)


def test_fails_though_it_catches_the_error():
    with contextlib.suppress(RuntimeError):
        kernels.twice(KEPT, more_written=1).cpu()


@pytest.mark.xfail
def test_fails_though_it_expects_to():
    kernels.twice(KEPT, more_written=1).cpu()


def test_passes_with_a_waived_race():
    assert kernels.collide().item() in (0, 1)


def test_fails_by_a_race_after_a_waived_one():
    kernels.collide(twice_over=True)


def test_passes_with_a_waived_read():
    assert torch.equal(kernels.twice(KEPT, more_read=5), 2 * KEPT)


def test_passes_with_most_blocks_unchecked():
    x = torch.randn(1 << 17, device="cuda")
    assert torch.equal(kernels.twice(x).cpu(), 2 * x.cpu())
    assert kernels.count(3000, 2) == 6000


def test_fails_by_a_race_in_a_large_launch():
    kernels.collide(blocks=5000, twice_over=True)


def test_skipped_over_budget():
    kernels.count(1 << 24, 2)


def test_skipped_for_an_endless_block():
    kernels.count(1, 1 << 30)


def test_skipped_as_unsupported():
    torch.batch_norm_stats(KEPT[None], 0.1)


def test_passes_with_what_suites_ask_of_cuda():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.empty(1024, device="cuda")
    assert torch.cuda.max_memory_allocated() - 4096 == torch.cuda.memory_allocated() == before
    draws = []
    for _ in range(2):
        torch.cuda.manual_seed(3)
        draws.append(torch.rand(4, device="cuda"))
    assert torch.equal(*draws)
    assert torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1)).is_cuda
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert torch.accelerator.device_count() == 1
    torch.accelerator.empty_cache()
    torch.accelerator.synchronize()
    with torch.autocast("cuda", torch.bfloat16), torch.cuda.device(0), torch.cuda.nvtx.range("a"):
        assert (KEPT[None] @ KEPT[:, None]).dtype == torch.bfloat16
