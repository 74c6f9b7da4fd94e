/*
 * nvcc puts <functional> and the special functions of <cmath> before every source, and reads them
 * three times, which is half of a small kernel's compile. They declare nothing outside `std`, so a
 * source that never names it is first compiled without them. If that fails, the whole command
 * decides.
 */
#ifndef KERNVET_RUN_BUILD_LEAN_H
#define KERNVET_RUN_BUILD_LEAN_H

#include "run/build/build.h"

/* The include guards of those headers in GCC's library. Any other library ignores them. */
#define LEAN_FLAGS "-D_GLIBCXX_FUNCTIONAL", "-D_GLIBCXX_BITS_SPECFUN_H"

bool lean_may_do(Build *build);

#endif
