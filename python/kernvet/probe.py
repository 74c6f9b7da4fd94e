"""Describes this Python for src/run/build/python.c, without the slow import of torch."""

import glob
import importlib.util
import os
import re
import site
import sys

from kernvet import editable

PACKAGES = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

# The oldest and the newest release that the virtual GPU has been run with.
TESTED = {"torch": ((2, 10), (2, 16)), "triton": ((3, 3), (3, 9))}


def package_folder(package: str) -> str:
    spec = importlib.util.find_spec(package)
    return os.path.dirname(spec.origin) if spec and spec.origin else ""


def stated(package: str, file: str, name: str) -> str:
    """The text that a package's file assigns to a name; empty if there is none."""
    folder = package_folder(package)
    if not folder or not os.path.isfile(os.path.join(folder, file)):
        return ""
    with open(os.path.join(folder, file), encoding="utf-8") as source:
        found = re.search(rf"^{name}\b[^=\n]*= *['\"](.+)['\"]", source.read(), re.MULTILINE)
    return found[1] if found else ""


def version(package: str) -> str:
    return stated(package, "version.py" if package == "torch" else "__init__.py", "__version__")


def release(package: str) -> tuple[int, ...]:
    """The major and the minor version; empty if they are not known."""
    return tuple(map(int, re.findall(r"\d+", version(package))[:2]))


def is_tested(package: str) -> bool:
    oldest, newest = TESTED[package]
    return oldest <= release(package) <= newest


def tested_range(package: str) -> str:
    return " to ".join(f"{major}.{minor}" for major, minor in TESTED[package])


def torch_build() -> str:
    if stated("torch", "version.py", "cuda"):
        return "cuda"
    return "rocm" if stated("torch", "version.py", "hip") else "cpu"


def cuda_runtime() -> str:
    """The libcudart that a CUDA build loads, if wheels or conda have put one beside it."""
    major = stated("torch", "version.py", "cuda").partition(".")[0]
    if not major:
        return ""
    torch = package_folder("torch")
    places = [os.path.join(torch, "lib")]
    for root in (os.path.dirname(torch), *site.getsitepackages()):
        places += [os.path.join(root, "nvidia", at, "lib") for at in (f"cu{major}", "cuda_runtime")]
    for place in (*places, os.path.join(sys.prefix, "lib")):
        for path in glob.glob(os.path.join(glob.escape(place), f"libcudart*.so.{major}")):
            return path
    return ""


def folders() -> list[str]:
    """Only parts of an installation: its root may be a home folder."""
    parts = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
    roots = dict.fromkeys((sys.prefix, sys.base_prefix))
    return [os.path.join(root, part) for root in roots for part in parts] + site.getsitepackages()


def basis(arguments: list[str]) -> list[str]:
    """Installing or removing a package changes the folder that holds it."""
    packages = filter(None, map(package_folder, ("torch", "triton", "numpy")))
    files = [os.path.join(at, file) for at in packages for file in ("version.py", "__init__.py")]
    return [*sys.path, site.getusersitepackages(), *folders(), *files, *editable.basis()]


def answer(arguments: list[str]) -> str:
    # A worker has another home and none of the user's variables, so it must be told of these.
    found = (os.path.dirname(package_folder(name)) for name in ("torch", "triton", "numpy"))
    usual = site.getsitepackages()
    search = list(dict.fromkeys([PACKAGES, *(f for f in found if f and f not in usual)]))
    lines = [
        sys.executable,
        ".".join(map(str, sys.version_info[:3])),
        version("torch"),
        torch_build(),
        version("triton"),
        stated("numpy", "version.py", "version") or ("?" if package_folder("numpy") else ""),
        " ".join(name for name in TESTED if package_folder(name) and not is_tested(name)),
        cuda_runtime(),
        os.pathsep.join(dict.fromkeys([PACKAGES, *editable.search_path(), *search])),
    ]
    return "\n".join(lines + folders() + search + editable.paths())
