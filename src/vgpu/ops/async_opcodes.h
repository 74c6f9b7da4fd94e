/* The part of the opcode list for asynchronous copies and what they synchronise with. */
#ifndef KERNVET_VGPU_OPS_ASYNC_OPCODES_H
#define KERNVET_VGPU_OPS_ASYNC_OPCODES_H

#define ASYNC_OPCODES(X)                                                                           \
    X(OP_CP, "cp", decode_async_copy, "cp.async, cp.async.bulk and tiled TMA copies")              \
    X(OP_MBARRIER, "mbarrier", decode_mbarrier, "a barrier object in shared memory")               \
    X(OP_MAPA, "mapa", decode_mapa, "a shared address in another block of the cluster")            \
    X(OP_GETCTARANK, "getctarank", decode_mapa, "the block that a shared address is in")           \
    X(OP_GRIDDEPCONTROL, "griddepcontrol", decode_hint, "no effect, since launches never overlap")

#endif
