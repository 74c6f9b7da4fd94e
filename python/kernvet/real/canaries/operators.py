"""PyTorch's own kernels, and cuBLAS."""

import torch

from kernvet.errors import MissingTool


def solve() -> None:
    host = torch.arange(16.0).reshape(4, 4)
    x = host.cuda()
    if not torch.equal((torch.relu(x - 2) @ x).cpu(), torch.relu(host - 2) @ host):
        raise MissingTool("its operators give wrong values")
