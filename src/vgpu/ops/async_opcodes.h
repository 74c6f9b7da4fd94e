/* The part of the opcode list for asynchronous copies and what they synchronise with. */
#ifndef KERNVET_VGPU_OPS_ASYNC_OPCODES_H
#define KERNVET_VGPU_OPS_ASYNC_OPCODES_H

#define ASYNC_OPCODES(X)

#endif
