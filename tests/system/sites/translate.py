"""Translates many problems in one process, since PyTorch takes seconds to import.

Reads a JSON map of [path, sizes, shapes]; writes a map of documents or of errors.
"""

import json
import sys
import tempfile
from pathlib import Path

from kernvet.formats import Request, translation

documents = {}
for name, (path, sizes, shapes) in json.load(sys.stdin).items():
    with tempfile.TemporaryDirectory() as folder:
        try:
            request = Request(Path(path), Path(folder), sizes, None, None, shapes)
            documents[name] = translation.run_importer(request)
        except Exception as error:
            documents[name] = f"{type(error).__name__}: {error}"
json.dump(documents, sys.stdout)
