"""A worker that starts afresh. nursery.py has those that are forked."""

import sys

from kernvet.worker.bridge import serve

serve(sys.argv[1:])
