/*
 * Every PTX instruction that the virtual GPU runs. Any other, or any unknown modifier, is
 * undecided.
 */
#ifndef KERNVET_VGPU_IR_OPCODES_H
#define KERNVET_VGPU_IR_OPCODES_H

#include "ptx/module.h"

/* What an instruction reads, writes and orders. Analyses and checkers ask this, not its name. */
typedef enum {
    EFFECT_RESULT =
        1 << 0, /* writes its first operand, unless that is an address; reads the others */
    EFFECT_ACCUMULATES = 1 << 1, /* reads that operand too, and holds its registers until a wait */
    EFFECT_LANEWISE = 1 << 2, /* each lane's `out` is a function of that lane's `in` and `list` */
    EFFECT_COPIES = 1 << 3,   /* its result is bits of its sources, with no arithmetic */
    EFFECT_INDEXES = 1 << 4,  /* computes indices, and so is worth hoisting */
    EFFECT_LOADS = 1 << 5,
    EFFECT_STORES = 1 << 6,
    EFFECT_OWN_ADDRESS = 1 << 7, /* each lane has its address in in[0], and its data in `list` */
    EFFECT_LANDS_LATE = 1 << 8,  /* its stores are complete only after a wait */
    EFFECT_ACQUIRES =
        1 << 9, /* it orders with no modifier to say so, in shared memory by mbarriers */
    EFFECT_WAITS = 1 << 10, /* for other lanes or warps */
    EFFECT_JUMPS = 1 << 11, /* and so ends a basic block */
    EFFECT_CALLS = 1 << 12,
    EFFECT_DETACHED = 1 << 13, /* the tensor core makes its accesses; only a commit orders them */

    AS_ARITHMETIC = EFFECT_RESULT | EFFECT_LANEWISE,
    AS_LOAD = EFFECT_RESULT | EFFECT_LOADS | EFFECT_OWN_ADDRESS,
    AS_STORE = EFFECT_STORES | EFFECT_OWN_ADDRESS,
    AS_COLLECTIVE = EFFECT_RESULT | EFFECT_WAITS,
} Effect;

typedef uint16_t Effects;

/* name, mnemonic, decoder, effects, meaning. A decoder adjusts the effects for an unusual form. */
#define OPCODES(X)                                                                                 \
    X(OP_ADD, "add", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "a + b")                   \
    X(OP_SUB, "sub", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "a - b")                   \
    X(OP_MUL, "mul", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "a * b")                   \
    X(OP_MAD, "mad", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "a * b + c")               \
    X(OP_DIV, "div", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "a / b")                   \
    X(OP_ABS, "abs", decode_arithmetic, AS_ARITHMETIC, "the magnitude of a")                       \
    X(OP_NEG, "neg", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "-a")                      \
    X(OP_MIN, "min", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "the lesser of a and b")   \
    X(OP_MAX, "max", decode_arithmetic, AS_ARITHMETIC | EFFECT_INDEXES, "the greater of a and b")  \
    X(OP_REM, "rem", decode_integer, AS_ARITHMETIC | EFFECT_INDEXES, "the remainder of a / b")     \
    X(OP_ADDC, "addc", decode_integer, AS_ARITHMETIC, "a + b + carry")                             \
    X(OP_SUBC, "subc", decode_integer, AS_ARITHMETIC, "a - b - borrow")                            \
    X(OP_MADC, "madc", decode_integer, AS_ARITHMETIC, "a * b + c + carry")                         \
    X(OP_MUL24, "mul24", decode_integer, AS_ARITHMETIC, "a product of 24-bit integers")            \
    X(OP_MAD24, "mad24", decode_integer, AS_ARITHMETIC, "a product of 24-bit integers, plus c")    \
    X(OP_SAD, "sad", decode_integer, AS_ARITHMETIC, "c plus the distance from a to b")             \
    X(OP_DP4A, "dp4a", decode_dot_product, AS_ARITHMETIC, "c plus a dot product of four bytes")    \
    X(OP_DP2A, "dp2a", decode_dot_product, AS_ARITHMETIC,                                          \
      "c plus a dot product of two halves and two bytes")                                          \
    X(OP_FMA, "fma", decode_arithmetic, AS_ARITHMETIC, "a * b + c, rounded once")                  \
    X(OP_RCP, "rcp", decode_float, AS_ARITHMETIC, "1 / a")                                         \
    X(OP_SQRT, "sqrt", decode_float, AS_ARITHMETIC, "the square root")                             \
    X(OP_RSQRT, "rsqrt", decode_float, AS_ARITHMETIC, "1 / the square root")                       \
    X(OP_SIN, "sin", decode_float, AS_ARITHMETIC, "the sine")                                      \
    X(OP_COS, "cos", decode_float, AS_ARITHMETIC, "the cosine")                                    \
    X(OP_LG2, "lg2", decode_float, AS_ARITHMETIC, "the logarithm to base 2")                       \
    X(OP_EX2, "ex2", decode_float, AS_ARITHMETIC, "2 to the power a")                              \
    X(OP_TANH, "tanh", decode_float, AS_ARITHMETIC, "the hyperbolic tangent")                      \
    X(OP_COPYSIGN, "copysign", decode_float, AS_ARITHMETIC, "b with the sign of a")                \
    X(OP_AND, "and", decode_logic, AS_ARITHMETIC | EFFECT_INDEXES, "bitwise and")                  \
    X(OP_OR, "or", decode_logic, AS_ARITHMETIC | EFFECT_INDEXES, "bitwise or")                     \
    X(OP_XOR, "xor", decode_logic, AS_ARITHMETIC | EFFECT_INDEXES, "bitwise exclusive or")         \
    X(OP_NOT, "not", decode_logic, AS_ARITHMETIC | EFFECT_INDEXES, "bitwise complement")           \
    X(OP_CNOT, "cnot", decode_logic, AS_ARITHMETIC, "1 if a is 0, else 0")                         \
    X(OP_LOP3, "lop3", decode_logic, AS_ARITHMETIC, "any function of three bits, by table")        \
    X(OP_SHL, "shl", decode_bits, AS_ARITHMETIC | EFFECT_INDEXES, "shift left")                    \
    X(OP_SHR, "shr", decode_bits, AS_ARITHMETIC | EFFECT_INDEXES, "shift right")                   \
    X(OP_SHF, "shf", decode_bits, AS_ARITHMETIC, "funnel shift")                                   \
    X(OP_POPC, "popc", decode_bits, AS_ARITHMETIC, "count the set bits")                           \
    X(OP_CLZ, "clz", decode_bits, AS_ARITHMETIC, "count the leading zeros")                        \
    X(OP_BFIND, "bfind", decode_bits, AS_ARITHMETIC,                                               \
      "find the top bit that differs from the sign")                                               \
    X(OP_FNS, "fns", decode_bits, AS_ARITHMETIC, "find the n-th set bit")                          \
    X(OP_BREV, "brev", decode_bits, AS_ARITHMETIC, "reverse the bits")                             \
    X(OP_BFE, "bfe", decode_bits, AS_ARITHMETIC, "extract a bit field")                            \
    X(OP_BFI, "bfi", decode_bits, AS_ARITHMETIC, "insert a bit field")                             \
    X(OP_BMSK, "bmsk", decode_bits, AS_ARITHMETIC, "make a bit mask")                              \
    X(OP_SZEXT, "szext", decode_bits, AS_ARITHMETIC, "extend the low bits")                        \
    X(OP_PRMT, "prmt", decode_bits, AS_ARITHMETIC, "pick four of eight bytes")                     \
    X(OP_VADD, "vadd", decode_video, AS_ARITHMETIC, "a + b, as a video instruction")               \
    X(OP_VADD2, "vadd2", decode_video, AS_ARITHMETIC, "a + b, in each half")                       \
    X(OP_VADD4, "vadd4", decode_video, AS_ARITHMETIC, "a + b, in each byte")                       \
    X(OP_VSUB, "vsub", decode_video, AS_ARITHMETIC, "a - b, as a video instruction")               \
    X(OP_VSUB2, "vsub2", decode_video, AS_ARITHMETIC, "a - b, in each half")                       \
    X(OP_VSUB4, "vsub4", decode_video, AS_ARITHMETIC, "a - b, in each byte")                       \
    X(OP_VABSDIFF, "vabsdiff", decode_video, AS_ARITHMETIC,                                        \
      "the distance from a to b, as a video instruction")                                          \
    X(OP_VABSDIFF2, "vabsdiff2", decode_video, AS_ARITHMETIC,                                      \
      "the distance from a to b, in each half")                                                    \
    X(OP_VABSDIFF4, "vabsdiff4", decode_video, AS_ARITHMETIC,                                      \
      "the distance from a to b, in each byte")                                                    \
    X(OP_VMIN, "vmin", decode_video, AS_ARITHMETIC,                                                \
      "the lesser of a and b, as a video instruction")                                             \
    X(OP_VMIN2, "vmin2", decode_video, AS_ARITHMETIC, "the lesser of a and b, in each half")       \
    X(OP_VMIN4, "vmin4", decode_video, AS_ARITHMETIC, "the lesser of a and b, in each byte")       \
    X(OP_VMAX, "vmax", decode_video, AS_ARITHMETIC,                                                \
      "the greater of a and b, as a video instruction")                                            \
    X(OP_VMAX2, "vmax2", decode_video, AS_ARITHMETIC, "the greater of a and b, in each half")      \
    X(OP_VMAX4, "vmax4", decode_video, AS_ARITHMETIC, "the greater of a and b, in each byte")      \
    X(OP_VAVRG2, "vavrg2", decode_video, AS_ARITHMETIC, "the mean of a and b, in each half")       \
    X(OP_VAVRG4, "vavrg4", decode_video, AS_ARITHMETIC, "the mean of a and b, in each byte")       \
    X(OP_VSHL, "vshl", decode_video, AS_ARITHMETIC, "shift left, as a video instruction")          \
    X(OP_VSHR, "vshr", decode_video, AS_ARITHMETIC, "shift right, as a video instruction")         \
    X(OP_SETP, "setp", decode_setp, AS_ARITHMETIC | EFFECT_INDEXES, "compare, into predicates")    \
    X(OP_SET, "set", decode_set, AS_ARITHMETIC, "compare, into a number")                          \
    X(OP_TESTP, "testp", decode_testp, AS_ARITHMETIC, "classify a float")                          \
    X(OP_SELP, "selp", decode_selp, AS_ARITHMETIC | EFFECT_INDEXES | EFFECT_COPIES,                \
      "a or b, by a predicate")                                                                    \
    X(OP_SLCT, "slct", decode_slct, AS_ARITHMETIC, "a or b, by the sign of c")                     \
    X(OP_CVT, "cvt", decode_cvt, AS_ARITHMETIC | EFFECT_INDEXES, "convert between types")          \
    X(OP_MOV, "mov", decode_mov, AS_ARITHMETIC | EFFECT_INDEXES | EFFECT_COPIES,                   \
      "copy, pack or unpack; read a special register")                                             \
    X(OP_CVTA, "cvta", decode_cvta, AS_ARITHMETIC | EFFECT_INDEXES,                                \
      "convert to or from a generic address")                                                      \
    X(OP_ISSPACEP, "isspacep", decode_isspacep, AS_ARITHMETIC,                                     \
      "whether an address is in a state space")                                                    \
    X(OP_LD, "ld", decode_load_store, AS_LOAD | EFFECT_INDEXES, "load")                            \
    X(OP_LDU, "ldu", decode_load_store, AS_LOAD, "load from a uniform address")                    \
    X(OP_ST, "st", decode_load_store, AS_STORE, "store")                                           \
    X(OP_DISCARD, "discard", decode_discard, EFFECT_STORES, "leave garbage in a line of memory")   \
    X(OP_PREFETCH, "prefetch", decode_hint, 0, "a cache hint, with no effect")                     \
    X(OP_PREFETCHU, "prefetchu", decode_hint, 0, "a cache hint, with no effect")                   \
    X(OP_APPLYPRIORITY, "applypriority", decode_hint, 0, "a cache hint, with no effect")           \
    X(OP_PMEVENT, "pmevent", decode_hint, 0, "a mark for profilers, with no effect")               \
    X(OP_CREATEPOLICY, "createpolicy", decode_hint, EFFECT_RESULT, "a cache hint, with no effect") \
    X(OP_ATOM, "atom", decode_atomic, AS_LOAD | AS_STORE,                                          \
      "atomic update that returns the old value")                                                  \
    X(OP_RED, "red", decode_atomic, AS_STORE | EFFECT_LOADS, "atomic update")                      \
    X(OP_MEMBAR, "membar", decode_fence, 0, "memory fence")                                        \
    X(OP_FENCE, "fence", decode_fence, 0, "memory fence")                                          \
    X(OP_BAR, "bar", decode_barrier, EFFECT_WAITS, "barrier of a block, or of a warp")             \
    X(OP_BARRIER, "barrier", decode_barrier, EFFECT_WAITS, "barrier of a block")                   \
    X(OP_SHFL, "shfl", decode_shuffle, AS_COLLECTIVE, "read another lane's value")                 \
    X(OP_VOTE, "vote", decode_vote, AS_COLLECTIVE, "combine the lanes' predicates")                \
    X(OP_MATCH, "match", decode_match, AS_COLLECTIVE, "find the lanes with the same value")        \
    X(OP_REDUX, "redux", decode_redux, AS_COLLECTIVE, "reduce the lanes' values")                  \
    X(OP_ELECT, "elect", decode_elect, AS_COLLECTIVE, "choose one of the lanes")                   \
    X(OP_ACTIVEMASK, "activemask", decode_activemask, EFFECT_RESULT,                               \
      "the lanes that are executing")                                                              \
    X(OP_WMMA, "wmma", decode_wmma, AS_COLLECTIVE | EFFECT_LOADS | EFFECT_STORES,                  \
      "load, multiply or store a warp's matrix")                                                   \
    X(OP_MMA, "mma", decode_mma, AS_COLLECTIVE,                                                    \
      "a warp's matrix product: dense, sparse or block-scaled")                                    \
    X(OP_LDMATRIX, "ldmatrix", decode_square_access, AS_COLLECTIVE | EFFECT_LOADS,                 \
      "load small matrices")                                                                       \
    X(OP_STMATRIX, "stmatrix", decode_square_access, EFFECT_WAITS | EFFECT_STORES,                 \
      "store small matrices")                                                                      \
    X(OP_MOVMATRIX, "movmatrix", decode_movmatrix, AS_COLLECTIVE, "transpose an 8 by 8 matrix")    \
    X(OP_WGMMA, "wgmma", decode_wgmma, AS_COLLECTIVE | EFFECT_LOADS | EFFECT_ACCUMULATES,          \
      "a warpgroup's matrix product, dense or sparse")                                             \
    X(OP_TCGEN05, "tcgen05", decode_tcgen05, EFFECT_LOADS | EFFECT_STORES,                         \
      "tensor memory, and the products that sum into it")                                          \
    X(OP_SETMAXNREG, "setmaxnreg", decode_setmaxnreg, EFFECT_WAITS,                                \
      "share out the registers of a block")                                                        \
    X(OP_BRA, "bra", decode_branch, EFFECT_JUMPS, "branch")                                        \
    X(OP_BRX, "brx", decode_indexed_branch, EFFECT_JUMPS, "branch through a table")                \
    X(OP_CALL, "call", decode_call, EFFECT_RESULT | EFFECT_CALLS,                                  \
      "direct or indirect call; printf, assert, malloc and free")                                  \
    X(OP_RET, "ret", decode_return, EFFECT_JUMPS, "return")                                        \
    X(OP_EXIT, "exit", decode_exit, EFFECT_JUMPS, "end the thread")                                \
    X(OP_TRAP, "trap", decode_trap, EFFECT_JUMPS, "abort the kernel")                              \
    X(OP_BRKPT, "brkpt", decode_trap, EFFECT_JUMPS, "abort the kernel, as without a debugger")     \
    X(OP_CP, "cp", decode_async_copy,                                                              \
      EFFECT_LOADS | EFFECT_STORES | EFFECT_ACQUIRES | EFFECT_LANDS_LATE,                          \
      "cp.async, cp.async.bulk and TMA copies")                                                    \
    X(OP_TENSORMAP, "tensormap", decode_tensor_map, EFFECT_LOADS | EFFECT_STORES,                  \
      "change or publish a tensor map")                                                            \
    X(OP_MBARRIER, "mbarrier", decode_mbarrier,                                                    \
      EFFECT_RESULT | EFFECT_LOADS | EFFECT_STORES | EFFECT_ACQUIRES,                              \
      "a barrier object in shared memory")                                                         \
    X(OP_MAPA, "mapa", decode_mapa, EFFECT_RESULT,                                                 \
      "a shared address in another block of the cluster")                                          \
    X(OP_GETCTARANK, "getctarank", decode_mapa, EFFECT_RESULT,                                     \
      "the block that a shared address is in")                                                     \
    X(OP_CLUSTERLAUNCHCONTROL, "clusterlaunchcontrol", decode_launch_control, EFFECT_RESULT,       \
      "take over a cluster that has not started")                                                  \
    X(OP_GRIDDEPCONTROL, "griddepcontrol", decode_griddepcontrol, 0, "order a dependent launch")   \
    X(OP_NANOSLEEP, "nanosleep", decode_nanosleep, 0, "let other threads run")

typedef enum {
#define AS_ENUM(name, mnemonic, decoder, effects, meaning) name,
    OPCODES(AS_ENUM)
#undef AS_ENUM
        OP_COUNT
} Opcode;

/* OP_COUNT if there is none of that name. */
Opcode opcode_of(const PtxInstruction *source);

Effects opcode_effects(Opcode opcode);

/* For an instruction that is not decoded yet. */
static inline Effects effects_of(const PtxInstruction *source)
{
    return opcode_effects(opcode_of(source));
}

#endif
