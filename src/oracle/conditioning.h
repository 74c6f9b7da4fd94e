/*
 * Some networks amplify a rounding until it is as large as their output, as when layer after layer
 * normalises a batch of two. The bound then allows nearly anything, and yet not all that honest
 * code gives. PyTorch's own result in the problem's types shows whether that is so.
 */
#ifndef KERNVET_ORACLE_CONDITIONING_H
#define KERNVET_ORACLE_CONDITIONING_H

#include "oracle/oracle.h"

/* False, with the oracle's error, if no kernel could be judged on typical values at this shape. */
bool conditioning_check(Oracle *oracle, const Shape *shape, Random *random);

#endif
