"""`kernvet batch --ray`: src/tools/batch/ray.c has the other side."""
