/*
 * Builds try less of the C++ library first, which is sound only if the source cannot tell. It could
 * by the library's own macros, and pasting could spell any of them.
 */
#ifndef KERNVET_SOURCE_LIBRARY_MACROS_H
#define KERNVET_SOURCE_LIBRARY_MACROS_H

#include "source/tokens.h"

/* The tokens are from tokens_split. */
bool may_probe_library(const Token *tokens);

#endif
