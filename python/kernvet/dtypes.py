"""The types of problem files, by our names and by those of PyTorch and NumPy."""

THEIR_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f4e2m1": "float4_e2m1fn_x2",  # each of whose elements is two of ours
    "e8m0": "float8_e8m0fnu",
    "i64": "int64",
    "i32": "int32",
    "i16": "int16",
    "i8": "int8",
    "u64": "uint64",
    "u32": "uint32",
    "u16": "uint16",
    "u8": "uint8",
    "bool": "bool",
}
# Floats of a byte or less, in which values are stored but not computed with.
QUANTISED = ("f8e4m3", "f8e5m2", "f4e2m1", "e8m0")
PACKED = "f4e2m1"
OUR_NAMES = {theirs: ours for ours, theirs in THEIR_NAMES.items()}
OUR_NAMES["float4_e2m1"] = PACKED  # FlashInfer-Bench's
