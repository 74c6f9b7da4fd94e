"""Why a kernel or a problem could not be run. Any other exception is the fault of its code."""


class Faulty(Exception):
    """The problem, the command line, or the code that was being loaded is wrong."""


class Unsupported(Exception):
    """It needs something that kernvet does not implement. The verdict is undecided."""


class MissingTool(Exception):
    """It needs a compiler or a package that this machine lacks. The verdict is undecided."""


class LibraryCall(Exception):
    """It calls a vendor's library that cannot run on this device. The verdict is undecided."""


class Refusal(Exception):
    """The candidate says in so many words that it does not take this shape."""
