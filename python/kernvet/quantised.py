"""Values in fp8, fp4 and e8m0 as ordinary tensors, and back. PyTorch converts all but fp4."""

from collections.abc import Sequence
from typing import Any

import torch

from kernvet.dtypes import OUR_NAMES, PACKED, QUANTISED

# By their bits, to which the sign adds 8.
FP4_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)

# Tensor cores take block scales in tiles of 128 rows and 4 columns, each stored as 32 x 4 x 4.
TILE_ROWS, TILE_COLUMNS, TILE = 128, 4, (32, 4, 4)


def _our_name(dtype: Any) -> str | None:
    return OUR_NAMES.get(str(dtype).removeprefix("torch."))


def is_quantised(dtype: Any) -> bool:
    return _our_name(dtype) in QUANTISED


def is_packed(dtype: Any) -> bool:
    return _our_name(dtype) == PACKED


def packed_axis(tensor: Any) -> int:
    """The axis along which the two values of a byte are neighbours."""
    unit = [axis for axis in range(tensor.dim()) if tensor.stride(axis) == 1]
    return ([axis for axis in unit if tensor.shape[axis] > 1] or unit or [tensor.dim() - 1])[-1]


def unpack_fp4(packed: Any, axis: int, dtype: Any) -> Any:
    signed = [*FP4_MAGNITUDES, *(-magnitude for magnitude in FP4_MAGNITUDES)]
    pairs = [(low, high) for high in signed for low in signed]
    table = torch.tensor(pairs, dtype=dtype, device=packed.device)
    rows = packed.view(torch.uint8).movedim(axis, -1)
    values = table.index_select(0, rows.flatten().int())
    return values.view(*rows.shape[:-1], -1).movedim(-1, axis)


def pack_fp4(values: Any, axis: int) -> Any:
    """As bytes. Rounds to nearest, ties to even, and saturates."""
    values = values.movedim(axis, -1)
    size = values.abs().nan_to_num_()
    # The bits rise by one for each 0.5 up to 2, for each 1 up to 4, and for each 2 beyond.
    steps = (2 * size).clamp_(max=size + 2).clamp_(max=size / 2 + 4).clamp_(max=7).round_()
    codes = steps.to(torch.uint8) | values.signbit().to(torch.uint8) << 3
    return (codes[..., ::2] | codes[..., 1::2] << 4).contiguous().movedim(-1, axis)


def _halved_axis(packed: Any, shape: Sequence[int]) -> int:
    halved = [axis for axis, size in enumerate(packed.shape[: len(shape)]) if size != shape[axis]]
    return halved[0] if halved else packed.dim() - 1


def decode(tensor: Any, dtype: Any, shape: Sequence[int]) -> Any:
    """In a type that can be computed with. `shape` is the one that counts values, not pairs."""
    if is_packed(tensor.dtype):
        return unpack_fp4(tensor, _halved_axis(tensor, shape), dtype)
    return tensor.to(dtype)


def encode(values: Any, dtype: Any) -> Any:
    """The reverse, for values that are laid out as `decode` leaves them."""
    if is_packed(dtype) and values.dtype != dtype:
        return pack_fp4(values, packed_axis(values)).view(dtype)
    return values.to(dtype)


def store(buffer: Any, values: Any) -> None:
    if is_packed(buffer.dtype):
        buffer.view(torch.uint8).copy_(pack_fp4(values, _halved_axis(buffer, values.shape)))
    else:
        buffer.copy_(values)


def to_tiles(scales: Any) -> Any:
    """A matrix of block scales as tensor cores take it, padded with zeros."""
    rows, columns = scales.shape
    padded = torch.nn.functional.pad(scales, (0, -columns % TILE_COLUMNS, 0, -rows % TILE_ROWS))
    split = padded.view(-1, TILE[1], TILE[0], padded.shape[1] // TILE_COLUMNS, TILE_COLUMNS)
    return split.permute(0, 3, 2, 1, 4)


def from_tiles(tiles: Any, rows: int, columns: int) -> Any:
    across = -(-columns // TILE_COLUMNS)
    padded = tiles.reshape(-1, across, *TILE).permute(0, 3, 2, 1, 4)
    return padded.reshape(-1, across * TILE_COLUMNS)[:rows, :columns]


def scale_blocks(values: Any, scales: Any) -> Any:
    """Each scale goes with an equal stretch of its row."""
    return (values.unflatten(-1, (scales.shape[-1], -1)) * scales[..., None]).flatten(-2)


def _block_scaled(rows: Any, tiles: Any) -> Any:
    values = unpack_fp4(rows, 1, torch.float64) if is_packed(rows.dtype) else rows.double()
    block = 32 if _our_name(tiles.dtype) == "e8m0" else 16
    return scale_blocks(values, from_tiles(tiles.double(), len(values), values.shape[1] // block))


def scaled_mm(a: Any, b: Any, scale_a: Any, scale_b: Any, *more: Any, **options: Any) -> Any:
    """torch._scaled_mm on a CPU, where PyTorch's own has neither block scales nor f64 ones."""
    options |= dict(zip(("bias", "scale_result", "out_dtype"), more, strict=False))
    if is_quantised(scale_a.dtype):
        result = _block_scaled(a, scale_a) @ _block_scaled(b.t(), scale_b).t()
    else:
        result = (a.double() * scale_a) @ (b.double() * scale_b)
    if options.get("bias") is not None:
        result += options["bias"]
    if options.get("scale_result") is not None:
        raise NotImplementedError("kernvet's torch._scaled_mm takes no scale_result")
    return result.to(options.get("out_dtype") or a.dtype)
