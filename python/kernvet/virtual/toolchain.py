"""Where the compilers are, and the flags with which C++ meets this PyTorch."""

from __future__ import annotations

import os
import re
import shutil
import sysconfig
from collections.abc import Mapping
from pathlib import Path

import torch

from kernvet.errors import MissingTool

NATIVE = Path(__file__).with_name("native")
DEVICE_LIBRARY = "libkernvet-torch.so"


def host_compiler(environment: Mapping[str, str] = os.environ) -> str:
    for name in [environment["CXX"]] if environment.get("CXX") else ["g++", "c++", "clang++"]:
        if path := shutil.which(name, path=environment.get("PATH", os.defpath)):
            return path
    raise MissingTool("no C++ compiler was found: put g++ on PATH, or set CXX")


def torch_folder() -> Path:
    return Path(torch.__file__).parent


def torch_headers() -> Path:
    """A wheel keeps them in the package, conda in the environment."""
    for folder in (torch_folder() / "include", Path(sysconfig.get_config_var("prefix"), "include")):
        if (folder / "ATen" / "ATen.h").is_file():
            return folder
    raise MissingTool(f"PyTorch's C++ headers were not found in {torch_folder() / 'include'}")


def allocator_overrides() -> str:
    """A body for each pure virtual function of the caching allocator. Each version has others."""
    classes = {
        "c10/core/CachingDeviceAllocator.h": "DeviceAllocator",
        "c10/cuda/CUDACachingAllocator.h": "CUDAAllocator",
    }
    overrides = []
    for header, name in classes.items():
        text = re.sub(r"//.*", "", (torch_headers() / header).read_text(encoding="utf-8"))
        body = re.split(rf"\b{name} : public", text, maxsplit=1)[-1].partition("\n};")[0]
        declared = re.findall(r"virtual ((?:[^;{}]|\{[^;]*?\})*?) = 0;", body)
        overrides += [f"{each} override {{ lack(__func__); }}\n" for each in declared]
    return "".join(overrides)


def standard_flag() -> str:
    """The one that torch.utils.cpp_extension passes, which is too slow to import for this."""
    text = (torch_folder() / "utils" / "cpp_extension.py").read_text(encoding="utf-8")
    return "-std=c++20" if "'-std=c++20'" in text else "-std=c++17"


def abi_flag() -> str:
    return f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"


def header_flags() -> list[str]:
    headers = torch_headers()
    folders = [headers, headers / "torch/csrc/api/include", sysconfig.get_path("include")]
    return [word for folder in folders for word in ("-isystem", str(folder))]


def compile_flags() -> list[str]:
    return [standard_flag(), abi_flag(), *header_flags()]


def link_flags(*libraries: str) -> list[str]:
    """No search path is recorded, since PyTorch has loaded them by then."""
    return [str(torch_folder() / "lib" / f"lib{name}.so") for name in libraries]
