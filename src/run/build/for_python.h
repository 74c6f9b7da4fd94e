/*
 * Python builds PyTorch's extensions itself, by the same rules as a build here. It asks for them
 * through these functions of the worker's library: see python/kernvet/virtual/rules.py.
 */
#ifndef KERNVET_RUN_BUILD_FOR_PYTHON_H
#define KERNVET_RUN_BUILD_FOR_PYTHON_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)

bool kernvet_is_plain(const char *text);
bool kernvet_is_vendor_name(const char *name);
bool kernvet_may_probe_library(const char *text);

/* Stubs for those of the symbols that need one. Returns the length, as snprintf does; 0 if none. */
size_t kernvet_stubs(const char **symbols, size_t count, char *text, size_t size);

/* Returns whether the symbol's absence is the candidate's fault. */
bool kernvet_explain_symbol(const char *symbol, char *message, size_t size);

#pragma GCC visibility pop

#endif
