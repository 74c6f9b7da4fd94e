"""The rules that an extension's build shares with any other: see src/run/build/for_python.h."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_size_t
from typing import TYPE_CHECKING

from kernvet.errors import Faulty, Unsupported

if TYPE_CHECKING:
    from kernvet.virtual import Setting

MESSAGE_BYTES = 1024


class Rules:
    def __init__(self, setting: Setting) -> None:
        self.library = ctypes.CDLL(str(setting.runtime.with_name("libkernvet-python.so")))
        self.runtime = ctypes.CDLL(str(setting.runtime))
        self.library.kernvet_is_plain.restype = c_bool
        self.library.kernvet_is_vendor_name.restype = c_bool
        self.library.kernvet_may_probe_library.restype = c_bool
        self.library.kernvet_stubs.restype = c_size_t
        self.library.kernvet_explain_symbol.restype = c_bool

    def is_plain(self, text: str) -> bool:
        """Whether it is safe with the shell that nvcc hands its words to."""
        return bool(self.library.kernvet_is_plain(os.fsencode(text)))

    def is_vendor_library(self, name: str) -> bool:
        """Whether it is cuBLAS or its like. The name is as after -l."""
        return bool(self.library.kernvet_is_vendor_name(os.fsencode(name.removeprefix(":lib"))))

    def may_probe_library(self, text: str) -> bool:
        """Whether C++ could tell a part of the standard library from the whole."""
        encoded = text.replace("\0", " ").encode(errors="replace")
        return bool(self.library.kernvet_may_probe_library(encoded))

    def stubs(self, undefined: Sequence[str]) -> str:
        """C++ that defines the vendors' symbols that the runtime lacks; empty if there are none."""
        undefined = [name for name in undefined if not hasattr(self.runtime, name)]
        symbols = (c_char_p * len(undefined))(*map(os.fsencode, undefined))
        count = c_size_t(len(undefined))
        length = self.library.kernvet_stubs(symbols, count, None, c_size_t(0))
        text = ctypes.create_string_buffer(length + 1)
        self.library.kernvet_stubs(symbols, count, text, c_size_t(len(text)))
        return f'extern "C" {{\n{text.value.decode()}}}\n' if length else ""

    def explain_missing(self, symbol: str) -> Exception:
        message = ctypes.create_string_buffer(MESSAGE_BYTES)
        is_faulty = self.library.kernvet_explain_symbol(
            os.fsencode(symbol), message, c_size_t(len(message))
        )
        return (Faulty if is_faulty else Unsupported)(os.fsdecode(message.value))
