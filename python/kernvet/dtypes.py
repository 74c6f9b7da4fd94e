"""The types of problem files, by our names and by those of PyTorch and NumPy."""

THEIR_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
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
OUR_NAMES = {theirs: ours for ours, theirs in THEIR_NAMES.items()}
