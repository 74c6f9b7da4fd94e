"""Learns a problem from PyTorch code, and writes it as a problem file. It knows no format.

A problem file says which sizes may vary, how each buffer's extents follow from them, which values
an input may hold, and what a call costs. Other people's formats say little of that, so we find it
out by experiment. An importer supplies a function that runs the problem's code at given sizes. A
`Prober` calls it at many sizes, and keeps what was seen and which sizes were refused (probing.py).
If an output had 6, 14 and 30 rows when `height` was 8, 16 and 32, then `fit` answers `height - 2`
(fitting.py). A `Tracer` watches the operators meanwhile, to see which inputs are plain random
numbers and how much work is done (tracing.py). From those come each input's `Values` (values.py,
structures.py) and the cost (cost.py). The importer puts its `Axis` and `Argument` objects in a
`Description`, and `write` makes the document and the files that it names (document.py).

A step that cannot learn says so with data, and the importer decides what to do instead: `fit`
returns None, and a `Probe` has a `failure`. Sizes that no machine could hold run on the meta
device, where values are computed only if the code reads them (deferred.py).

PyTorch takes seconds to import, so only tracing.py, deferred.py, structures.py and rewrite.py do
so as they load. A format that states its shapes is translated without it.
"""
