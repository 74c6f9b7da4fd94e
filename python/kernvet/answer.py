"""How the program asks this package something: `python answer.py MODULE ARGUMENTS...`.

The module's `answer(arguments)` returns text, which goes to descriptor 3, since the user's code may
print. A failure puts its message there instead, and its kind in the exit code.

A module may also have `basis(arguments)`, which lists every file and folder that could change the
answer. It is then not asked again until one of them does: see src/run/build/answers.h.
"""

import importlib
import os
import sys

ANSWER_DESCRIPTOR = 3
FAULTY, UNSUPPORTED, MISSING_TOOL, RESOURCES = range(10, 14)


def own_code() -> list[str]:
    modules = (each for name, each in sys.modules.items() if name.partition(".")[0] == "kernvet")
    return [__file__, *(module.__file__ for module in modules if module.__file__)]


def reply(name: str, arguments: list[str]) -> str:
    module = importlib.import_module(name)
    sys.dont_write_bytecode = True  # it was for our own code, and is not to lie beside the user's
    text: str = module.answer(arguments)
    if not hasattr(module, "basis"):
        return text
    return "\0".join([text, sys.executable, *own_code(), *map(str, module.basis(arguments)), ""])


def respond(module: str, arguments: list[str]) -> tuple[int, str]:
    from kernvet import errors, openmp

    try:
        return 0, reply(module, arguments)
    except errors.Faulty as error:
        return FAULTY, str(error)
    except (errors.Unsupported, errors.LibraryCall) as error:
        return UNSUPPORTED, str(error)
    except errors.MissingTool as error:
        return MISSING_TOOL, str(error)
    except (MemoryError, OSError) as error:
        return RESOURCES, str(error) or "out of memory"
    finally:
        openmp.remove_registration()


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("kernvet needs Python 3.10 or later")
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    os.environ.setdefault("KMP_TOPOLOGY_METHOD", "flat")  # see python_settings in python_build.c
    code, text = respond(sys.argv[1], sys.argv[2:])
    os.write(ANSWER_DESCRIPTOR, os.fsencode(text))
    sys.stdout.flush()
    os._exit(code)  # PyTorch takes a while to unload


if __name__ == "__main__":
    main()
