/*
 * PTX is the assembly language that nvcc, Triton and clang compile a kernel to, and this folder is
 * kernvet's reader of it. ptx_parse turns a module's text into a tree: the module has variables and
 * functions, a function has instructions, and an instruction has words and operands. So
 * `ld.global.f32 %f1, [%rd2+4];` becomes the words "ld", "global" and "f32", a register, and an
 * address. Every name is resolved: a register to its index in the function, a label to the index of
 * an instruction, a variable or a function to its node. What an instruction means is left to
 * whoever walks the tree: the virtual GPU runs it, the sweep looks for the constants that it
 * compares with, and the worker rewrites OpenCL's kernels by it.
 */
#ifndef KERNVET_PTX_MODULE_H
#define KERNVET_PTX_MODULE_H

#include "base/arena.h"

#include <stdint.h>

typedef enum {
    CLASS_NONE,
    CLASS_PREDICATE,
    CLASS_BITS,
    CLASS_UNSIGNED,
    CLASS_SIGNED,
    CLASS_FLOAT
} PtxClass;

/* name, spelling, bits in all, class, the type of each half if it is a packed pair */
#define PTX_TYPES(X)                                                                               \
    X(PTX_NONE, "", 0, CLASS_NONE, PTX_NONE)                                                       \
    X(PTX_PRED, "pred", 1, CLASS_PREDICATE, PTX_NONE)                                              \
    X(PTX_B1, "b1", 1, CLASS_BITS, PTX_NONE)                                                       \
    X(PTX_B8, "b8", 8, CLASS_BITS, PTX_NONE)                                                       \
    X(PTX_B16, "b16", 16, CLASS_BITS, PTX_NONE)                                                    \
    X(PTX_B32, "b32", 32, CLASS_BITS, PTX_NONE)                                                    \
    X(PTX_B64, "b64", 64, CLASS_BITS, PTX_NONE)                                                    \
    X(PTX_B128, "b128", 128, CLASS_BITS, PTX_NONE)                                                 \
    X(PTX_U2, "u2", 2, CLASS_UNSIGNED, PTX_NONE)                                                   \
    X(PTX_U4, "u4", 4, CLASS_UNSIGNED, PTX_NONE)                                                   \
    X(PTX_U8, "u8", 8, CLASS_UNSIGNED, PTX_NONE)                                                   \
    X(PTX_U16, "u16", 16, CLASS_UNSIGNED, PTX_NONE)                                                \
    X(PTX_U32, "u32", 32, CLASS_UNSIGNED, PTX_NONE)                                                \
    X(PTX_U64, "u64", 64, CLASS_UNSIGNED, PTX_NONE)                                                \
    X(PTX_S2, "s2", 2, CLASS_SIGNED, PTX_NONE)                                                     \
    X(PTX_S4, "s4", 4, CLASS_SIGNED, PTX_NONE)                                                     \
    X(PTX_S8, "s8", 8, CLASS_SIGNED, PTX_NONE)                                                     \
    X(PTX_S16, "s16", 16, CLASS_SIGNED, PTX_NONE)                                                  \
    X(PTX_S32, "s32", 32, CLASS_SIGNED, PTX_NONE)                                                  \
    X(PTX_S64, "s64", 64, CLASS_SIGNED, PTX_NONE)                                                  \
    X(PTX_U16X2, "u16x2", 32, CLASS_UNSIGNED, PTX_U16)                                             \
    X(PTX_S16X2, "s16x2", 32, CLASS_SIGNED, PTX_S16)                                               \
    X(PTX_E2M1, "e2m1", 4, CLASS_FLOAT, PTX_NONE)                                                  \
    X(PTX_E2M3, "e2m3", 6, CLASS_FLOAT, PTX_NONE)                                                  \
    X(PTX_E3M2, "e3m2", 6, CLASS_FLOAT, PTX_NONE)                                                  \
    X(PTX_UE8M0, "ue8m0", 8, CLASS_FLOAT, PTX_NONE)                                                \
    X(PTX_UE4M3, "ue4m3", 8, CLASS_FLOAT, PTX_NONE)                                                \
    X(PTX_E4M3, "e4m3", 8, CLASS_FLOAT, PTX_NONE)                                                  \
    X(PTX_E5M2, "e5m2", 8, CLASS_FLOAT, PTX_NONE)                                                  \
    X(PTX_F16, "f16", 16, CLASS_FLOAT, PTX_NONE)                                                   \
    X(PTX_BF16, "bf16", 16, CLASS_FLOAT, PTX_NONE)                                                 \
    X(PTX_TF32, "tf32", 32, CLASS_FLOAT, PTX_NONE)                                                 \
    X(PTX_F32, "f32", 32, CLASS_FLOAT, PTX_NONE)                                                   \
    X(PTX_F64, "f64", 64, CLASS_FLOAT, PTX_NONE)                                                   \
    X(PTX_E2M1X2, "e2m1x2", 8, CLASS_FLOAT, PTX_E2M1)                                              \
    X(PTX_E2M3X2, "e2m3x2", 16, CLASS_FLOAT, PTX_E2M3)                                             \
    X(PTX_E3M2X2, "e3m2x2", 16, CLASS_FLOAT, PTX_E3M2)                                             \
    X(PTX_UE8M0X2, "ue8m0x2", 16, CLASS_FLOAT, PTX_UE8M0)                                          \
    X(PTX_E4M3X2, "e4m3x2", 16, CLASS_FLOAT, PTX_E4M3)                                             \
    X(PTX_E5M2X2, "e5m2x2", 16, CLASS_FLOAT, PTX_E5M2)                                             \
    X(PTX_F16X2, "f16x2", 32, CLASS_FLOAT, PTX_F16)                                                \
    X(PTX_F32X2, "f32x2", 64, CLASS_FLOAT, PTX_F32)                                                \
    X(PTX_BF16X2, "bf16x2", 32, CLASS_FLOAT, PTX_BF16)

typedef enum {
#define AS_ENUM(name, spelling, bits, class, half) name,
    PTX_TYPES(AS_ENUM)
#undef AS_ENUM
        PTX_TYPE_COUNT
} PtxType;

typedef struct {
    const char *spelling;
    unsigned bits;
    PtxClass class;
    PtxType half;
} PtxTypeInfo;

extern const PtxTypeInfo ptx_types[PTX_TYPE_COUNT];

/* PTX_NONE when the word, without its dot, is no type. */
PtxType ptx_type_find(const char *word);

typedef enum {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_CONST,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAM
} PtxSpace;

/* SPACE_GENERIC when the word, without its dot, is no state space. */
PtxSpace ptx_space_find(const char *word);

/* A stretch of the text that was parsed, up to the next token. It is good as long as that text. */
typedef struct {
    const char *begin;
    const char *end;
} PtxSpan;

typedef struct PtxVariable PtxVariable;
typedef struct PtxFunction PtxFunction;

typedef enum {
    OPERAND_NAME, /* declared nowhere: a special register such as %tid.x, or "_" */
    OPERAND_REGISTER,
    OPERAND_INTEGER,
    OPERAND_FLOAT,  /* `value` has a float's bits */
    OPERAND_DOUBLE, /* `value` has a double's bits */
    OPERAND_VARIABLE,
    OPERAND_FUNCTION,
    OPERAND_LABEL,
    OPERAND_TARGETS, /* the labels of a .branchtargets list, as items */
    OPERAND_ADDRESS, /* [item, ...] */
    OPERAND_VECTOR,  /* {item, ...} */
    OPERAND_LIST,    /* (item, ...) */
    OPERAND_PAIR,    /* item | item */
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated;
    uint64_t value; /* a literal, or what is added to a register or a variable's address */
    size_t index;   /* of a register, or of the instruction after a label */
    const char *name;
    const PtxVariable *variable;
    const PtxFunction *function;
    struct PtxOperand *items;
    size_t count;
} PtxOperand;

struct PtxVariable {
    const char *name;
    size_t index; /* in the module's list of all variables */
    PtxSpace space;
    PtxSpace points_to; /* of a parameter with `.ptr` */
    PtxSpan qualifiers; /* the directives before its name */
    PtxType type;
    uint64_t size; /* 0 for `.extern .shared x[]` */
    uint64_t alignment;
    bool external;
    bool managed;
    PtxOperand *initial; /* a value for each of the first elements */
    size_t initial_count;
    const PtxOperand *held_in; /* of a `.reg` parameter or result: its register or vector */
};

typedef struct {
    const char *file; /* NULL when the module has no line information */
    int line;
    int column;
    bool is_borrowed; /* by a library's code, from the user's line that was marked last */
} PtxLocation;

typedef struct {
    const char *spelling; /* "ld.global.f32" */
    const char **words;   /* "ld", "global", "f32" */
    size_t word_count;
    PtxOperand *guard; /* or NULL */
    PtxOperand *operands;
    size_t operand_count;
    const PtxLocation *location; /* in the user's code, if it was inlined from a toolkit header */
    size_t scope;
    PtxSpan text;
    int text_line; /* in the PTX itself */
    uint32_t site; /* 0 as parsed; the virtual GPU numbers the stretches that run as a whole */
} PtxInstruction;

typedef struct {
    const PtxVariable **items;
    size_t count;
} PtxVariableList;

struct PtxFunction {
    const char *name;
    size_t index;
    bool is_kernel;
    bool defined;
    PtxVariableList results;
    PtxVariableList parameters;
    PtxVariableList variables; /* declared in the body */
    PtxType *registers;
    size_t register_count;
    PtxInstruction *instructions;
    size_t instruction_count;
    size_t prologue_length; /* of those; 0 as parsed, and set in a copy that has been rearranged */
    uint64_t max_threads;   /* .maxntid, or 0 */
    uint64_t required_block[3];   /* .reqntid, or zeros */
    uint64_t required_cluster[3]; /* .reqnctapercluster, or zeros */
    uint64_t max_cluster;         /* .maxclusterrank, or 0 */
};

/* A function's prototype, or its definition. */
typedef struct {
    const PtxFunction *function;
    PtxSpan text;
} PtxDeclaration;

/* Owns everything above, in its arena. */
typedef struct {
    Arena arena;
    PtxVariableList variables;
    PtxFunction **functions;
    size_t function_count;
    PtxDeclaration *declarations; /* in the order of the text */
    size_t declaration_count;
} PtxModule;

/* What the parser does not know is ERROR_UNSUPPORTED. Call ptx_free whether or not it succeeds. */
bool ptx_parse(PtxModule *module, const char *text, size_t size, Error *error);

/* Leaves out each statement or function that it does not know. Such a tree is not fit to run. */
void ptx_parse_readable(PtxModule *module, const char *text, size_t size);

void ptx_free(PtxModule *module);

const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name);

/* The last part of a mangled C++ name: "scale" for "_ZN2ns5scaleEPf". */
void ptx_plain_name(const char *mangled, char *name, size_t size);

#endif
