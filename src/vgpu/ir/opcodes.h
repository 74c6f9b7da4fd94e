/* Every PTX instruction that the virtual GPU runs. Any other, or any unknown modifier, is
 * undecided. */
#ifndef KERNVET_VGPU_IR_OPCODES_H
#define KERNVET_VGPU_IR_OPCODES_H

/* name, mnemonic, decoder, meaning */
#define OPCODES(X)                                                                                 \
    X(OP_ADD, "add", decode_arithmetic, "a + b")                                                   \
    X(OP_SUB, "sub", decode_arithmetic, "a - b")                                                   \
    X(OP_MUL, "mul", decode_arithmetic, "a * b")                                                   \
    X(OP_MAD, "mad", decode_arithmetic, "a * b + c")                                               \
    X(OP_DIV, "div", decode_arithmetic, "a / b")                                                   \
    X(OP_ABS, "abs", decode_arithmetic, "the magnitude of a")                                      \
    X(OP_NEG, "neg", decode_arithmetic, "-a")                                                      \
    X(OP_MIN, "min", decode_arithmetic, "the lesser of a and b")                                   \
    X(OP_MAX, "max", decode_arithmetic, "the greater of a and b")                                  \
    X(OP_REM, "rem", decode_integer, "the remainder of a / b")                                     \
    X(OP_ADDC, "addc", decode_integer, "a + b + carry")                                            \
    X(OP_SUBC, "subc", decode_integer, "a - b - borrow")                                           \
    X(OP_MADC, "madc", decode_integer, "a * b + c + carry")                                        \
    X(OP_MUL24, "mul24", decode_integer, "a product of 24-bit integers")                           \
    X(OP_MAD24, "mad24", decode_integer, "a product of 24-bit integers, plus c")                   \
    X(OP_SAD, "sad", decode_integer, "c plus the distance from a to b")                            \
    X(OP_DP4A, "dp4a", decode_dot_product, "c plus a dot product of four bytes")                   \
    X(OP_DP2A, "dp2a", decode_dot_product, "c plus a dot product of two halves and two bytes")     \
    X(OP_FMA, "fma", decode_float, "a * b + c, rounded once")                                      \
    X(OP_RCP, "rcp", decode_float, "1 / a")                                                        \
    X(OP_SQRT, "sqrt", decode_float, "the square root")                                            \
    X(OP_RSQRT, "rsqrt", decode_float, "1 / the square root")                                      \
    X(OP_SIN, "sin", decode_float, "the sine")                                                     \
    X(OP_COS, "cos", decode_float, "the cosine")                                                   \
    X(OP_LG2, "lg2", decode_float, "the logarithm to base 2")                                      \
    X(OP_EX2, "ex2", decode_float, "2 to the power a")                                             \
    X(OP_TANH, "tanh", decode_float, "the hyperbolic tangent")                                     \
    X(OP_COPYSIGN, "copysign", decode_float, "b with the sign of a")                               \
    X(OP_AND, "and", decode_logic, "bitwise and")                                                  \
    X(OP_OR, "or", decode_logic, "bitwise or")                                                     \
    X(OP_XOR, "xor", decode_logic, "bitwise exclusive or")                                         \
    X(OP_NOT, "not", decode_logic, "bitwise complement")                                           \
    X(OP_CNOT, "cnot", decode_logic, "1 if a is 0, else 0")                                        \
    X(OP_LOP3, "lop3", decode_logic, "any function of three bits, by table")                       \
    X(OP_SHL, "shl", decode_bits, "shift left")                                                    \
    X(OP_SHR, "shr", decode_bits, "shift right")                                                   \
    X(OP_SHF, "shf", decode_bits, "funnel shift")                                                  \
    X(OP_POPC, "popc", decode_bits, "count the set bits")                                          \
    X(OP_CLZ, "clz", decode_bits, "count the leading zeros")                                       \
    X(OP_BFIND, "bfind", decode_bits, "find the top bit that differs from the sign")               \
    X(OP_FNS, "fns", decode_bits, "find the n-th set bit")                                         \
    X(OP_BREV, "brev", decode_bits, "reverse the bits")                                            \
    X(OP_BFE, "bfe", decode_bits, "extract a bit field")                                           \
    X(OP_BFI, "bfi", decode_bits, "insert a bit field")                                            \
    X(OP_BMSK, "bmsk", decode_bits, "make a bit mask")                                             \
    X(OP_SZEXT, "szext", decode_bits, "extend the low bits")                                       \
    X(OP_PRMT, "prmt", decode_bits, "pick four of eight bytes")                                    \
    X(OP_VADD, "vadd", decode_video, "a + b, as a video instruction")                              \
    X(OP_VADD2, "vadd2", decode_video, "a + b, in each half")                                      \
    X(OP_VADD4, "vadd4", decode_video, "a + b, in each byte")                                      \
    X(OP_VSUB, "vsub", decode_video, "a - b, as a video instruction")                              \
    X(OP_VSUB2, "vsub2", decode_video, "a - b, in each half")                                      \
    X(OP_VSUB4, "vsub4", decode_video, "a - b, in each byte")                                      \
    X(OP_VABSDIFF, "vabsdiff", decode_video, "the distance from a to b, as a video instruction")   \
    X(OP_VABSDIFF2, "vabsdiff2", decode_video, "the distance from a to b, in each half")           \
    X(OP_VABSDIFF4, "vabsdiff4", decode_video, "the distance from a to b, in each byte")           \
    X(OP_VMIN, "vmin", decode_video, "the lesser of a and b, as a video instruction")              \
    X(OP_VMIN2, "vmin2", decode_video, "the lesser of a and b, in each half")                      \
    X(OP_VMIN4, "vmin4", decode_video, "the lesser of a and b, in each byte")                      \
    X(OP_VMAX, "vmax", decode_video, "the greater of a and b, as a video instruction")             \
    X(OP_VMAX2, "vmax2", decode_video, "the greater of a and b, in each half")                     \
    X(OP_VMAX4, "vmax4", decode_video, "the greater of a and b, in each byte")                     \
    X(OP_VAVRG2, "vavrg2", decode_video, "the mean of a and b, in each half")                      \
    X(OP_VAVRG4, "vavrg4", decode_video, "the mean of a and b, in each byte")                      \
    X(OP_VSHL, "vshl", decode_video, "shift left, as a video instruction")                         \
    X(OP_VSHR, "vshr", decode_video, "shift right, as a video instruction")                        \
    X(OP_SETP, "setp", decode_setp, "compare, into predicates")                                    \
    X(OP_SET, "set", decode_set, "compare, into a number")                                         \
    X(OP_TESTP, "testp", decode_testp, "classify a float")                                         \
    X(OP_SELP, "selp", decode_selp, "a or b, by a predicate")                                      \
    X(OP_SLCT, "slct", decode_slct, "a or b, by the sign of c")                                    \
    X(OP_CVT, "cvt", decode_cvt, "convert between types")                                          \
    X(OP_MOV, "mov", decode_mov, "copy, pack or unpack; read a special register")                  \
    X(OP_CVTA, "cvta", decode_cvta, "convert to or from a generic address")                        \
    X(OP_ISSPACEP, "isspacep", decode_isspacep, "whether an address is in a state space")          \
    X(OP_LD, "ld", decode_load_store, "load")                                                      \
    X(OP_LDU, "ldu", decode_load_store, "load from a uniform address")                             \
    X(OP_ST, "st", decode_load_store, "store")                                                     \
    X(OP_PREFETCH, "prefetch", decode_hint, "a cache hint, with no effect")                        \
    X(OP_PREFETCHU, "prefetchu", decode_hint, "a cache hint, with no effect")                      \
    X(OP_CREATEPOLICY, "createpolicy", decode_hint, "a cache hint, with no effect")                \
    X(OP_ATOM, "atom", decode_atomic, "atomic update that returns the old value")                  \
    X(OP_RED, "red", decode_atomic, "atomic update")                                               \
    X(OP_MEMBAR, "membar", decode_fence, "memory fence")                                           \
    X(OP_FENCE, "fence", decode_fence, "memory fence")                                             \
    X(OP_BAR, "bar", decode_barrier, "barrier of a block, or of a warp")                           \
    X(OP_BARRIER, "barrier", decode_barrier, "barrier of a block")                                 \
    X(OP_SHFL, "shfl", decode_shuffle, "read another lane's value")                                \
    X(OP_VOTE, "vote", decode_vote, "combine the lanes' predicates")                               \
    X(OP_MATCH, "match", decode_match, "find the lanes with the same value")                       \
    X(OP_REDUX, "redux", decode_redux, "reduce the lanes' integers")                               \
    X(OP_ELECT, "elect", decode_elect, "choose one of the lanes")                                  \
    X(OP_ACTIVEMASK, "activemask", decode_activemask, "the lanes that are executing")              \
    X(OP_WMMA, "wmma", decode_wmma, "load, multiply or store a warp's matrix")                     \
    X(OP_MMA, "mma", decode_mma, "a warp's matrix product, dense")                                 \
    X(OP_LDMATRIX, "ldmatrix", decode_square_access, "load 8 by 8 matrices")                       \
    X(OP_STMATRIX, "stmatrix", decode_square_access, "store 8 by 8 matrices")                      \
    X(OP_MOVMATRIX, "movmatrix", decode_movmatrix, "transpose an 8 by 8 matrix")                   \
    X(OP_WGMMA, "wgmma", decode_wgmma, "a warpgroup's matrix product, dense")                      \
    X(OP_SETMAXNREG, "setmaxnreg", decode_setmaxnreg, "share out the registers of a block")        \
    X(OP_BRA, "bra", decode_branch, "branch")                                                      \
    X(OP_BRX, "brx", decode_indexed_branch, "branch through a table")                              \
    X(OP_CALL, "call", decode_call, "direct or indirect call; printf, assert, malloc and free")    \
    X(OP_RET, "ret", decode_return, "return")                                                      \
    X(OP_EXIT, "exit", decode_exit, "end the thread")                                              \
    X(OP_TRAP, "trap", decode_trap, "abort the kernel")                                            \
    X(OP_CP, "cp", decode_async_copy, "cp.async, cp.async.bulk and tiled TMA copies")              \
    X(OP_TENSORMAP, "tensormap", decode_tensor_map, "change or publish a tensor map")              \
    X(OP_MBARRIER, "mbarrier", decode_mbarrier, "a barrier object in shared memory")               \
    X(OP_MAPA, "mapa", decode_mapa, "a shared address in another block of the cluster")            \
    X(OP_GETCTARANK, "getctarank", decode_mapa, "the block that a shared address is in")           \
    X(OP_GRIDDEPCONTROL, "griddepcontrol", decode_griddepcontrol, "order a dependent launch")      \
    X(OP_NANOSLEEP, "nanosleep", decode_nanosleep, "let other threads run")

typedef enum {
#define AS_ENUM(name, mnemonic, decoder, meaning) name,
    OPCODES(AS_ENUM)
#undef AS_ENUM
        OP_COUNT
} Opcode;

#endif
