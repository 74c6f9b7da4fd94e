/* 165 / 150: a true speedup of 1.10. */
enum { STEPS = 150 };
#include "kernel.h"
