enum { STEPS = 165 };
#include "kernel.h"
