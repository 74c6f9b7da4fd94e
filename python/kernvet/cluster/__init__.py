"""`kernvet batch --ray`: src/batch/ray.c has the other side."""
