/* What ptxas makes of each instruction, roughly, and how long its result takes. */
#include "vgpu/ir/modes.h"
#include "vgpu/profile/listing.h"

#include <string.h>

/* In cycles, much the same from Ampere on. */
enum { ARITHMETIC = 4, SPECIAL = 20, DOUBLE = 12, SHUFFLE = 26, TENSOR = 32, JUMP = 10 };

/* Adds machine instructions, each of which waits for the one before. */
static void add(Step *step, Pipe pipe, float count)
{
    static const uint32_t latencies[PIPE_COUNT] = {
        [PIPE_FMA] = ARITHMETIC, [PIPE_ALU] = ARITHMETIC, [PIPE_FP16] = ARITHMETIC,
        [PIPE_FP64] = DOUBLE,    [PIPE_XU] = SPECIAL,     [PIPE_LSU] = SHUFFLE};
    step->pipes[pipe] += count;
    step->pipes[PIPE_ISSUE] += pipe == PIPE_ISSUE ? 0 : count;
    step->pipes[PIPE_WAVEFRONTS] += pipe == PIPE_LSU ? count : 0;
    step->latency += (uint32_t)(count * (float)latencies[pipe]);
}

static void make_free(Step *step)
{
    memset(step->pipes, 0, sizeof step->pipes);
    step->latency = 0;
}

static unsigned bits_in(PtxType type)
{
    return ptx_types[type].bits;
}

static bool is_floating(PtxType type)
{
    return ptx_types[type].class == CLASS_FLOAT;
}

static Pipe pipe_of_float(PtxType type)
{
    if (type == PTX_F64) {
        return PIPE_FP64;
    }
    return type == PTX_F32 ? PIPE_FMA : PIPE_FP16;
}

/* An exact quotient or root refines an approximation, and tests for the cases that are not usual.
 */
static void cost_function(Step *step, const Instruction *instruction)
{
    add(step, PIPE_XU, 1);
    if (!(instruction->flags & FLAG_APPROXIMATE) && !instruction_has_word(instruction, "full")) {
        add(step, pipe_of_float(instruction->type), instruction->type == PTX_F64 ? 8 : 5);
        add(step, PIPE_ISSUE, 4);
    } else if (instruction->type == PTX_F32 && instruction->opcode != OP_TANH) {
        add(step, PIPE_FMA, instruction->flags & FLAG_FTZ ? 0.5F : 2);
    }
}

static void cost_float(Step *step, const Instruction *instruction)
{
    Pipe pipe = pipe_of_float(instruction->type);
    switch (instruction->opcode) {
    case OP_ABS:
    case OP_NEG: break; /* a modifier of the operand */
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_FMA: add(step, pipe, 1); break;
    case OP_DIV:
    case OP_RCP ... OP_TANH: cost_function(step, instruction); break;
    case OP_SELP: add(step, PIPE_ALU, pipe == PIPE_FP64 ? 2 : 1); break;
    default: add(step, pipe == PIPE_FMA ? PIPE_ALU : pipe, 1);
    }
}

/* There is no divider. A reciprocal is estimated as a float, which several quotients can share. */
static void cost_division(Step *step, bool is_wide)
{
    add(step, PIPE_XU, 2);
    add(step, PIPE_FMA, is_wide ? 12 : 7);
    add(step, PIPE_ALU, is_wide ? 16 : 9);
    step->latency /= 2;
}

static void cost_integer(Step *step, const Instruction *instruction)
{
    bool is_wide = bits_in(instruction->type) == 64;
    switch (instruction->opcode) {
    case OP_DIV:
    case OP_REM: cost_division(step, is_wide); break;
    case OP_MUL:
    case OP_MAD:
    case OP_MADC ... OP_MAD24:
    case OP_DP4A:
    case OP_DP2A: add(step, PIPE_FMA, is_wide ? 3 : 1); break;
    case OP_POPC ... OP_BREV: add(step, PIPE_XU, is_wide ? 2 : 1); break;
    case OP_ADD:
    case OP_SUB:
    case OP_SHL:
        /* ptxas balances the two pipes by writing some of these as products. */
        add(step, PIPE_ALU, is_wide ? 1.5F : 0.75F);
        add(step, PIPE_FMA, is_wide ? 0.5F : 0.25F);
        break;
    case OP_NOT: add(step, PIPE_ALU, instruction->type != PTX_PRED); break;
    default: add(step, PIPE_ALU, is_wide ? 2 : 1);
    }
}

static void cost_conversion(Step *step, const Instruction *instruction, int architecture)
{
    PtxType to = instruction->type;
    PtxType from = instruction->source_type;
    if (!is_floating(to) && !is_floating(from)) {
        bool extends_sign = ptx_types[from].class == CLASS_SIGNED && bits_in(to) > bits_in(from);
        add(step, PIPE_ALU, extends_sign);
    } else if (to == PTX_F64 || from == PTX_F64) {
        add(step, PIPE_FP64, 1);
    } else if (is_floating(to) && is_floating(from)) {
        add(step, instruction->flags & FLAG_TO_INTEGRAL ? PIPE_XU : PIPE_ALU, 1);
    } else {
        bool is_quick = architecture > 80 && to == PTX_F32 && bits_in(from) == 32;
        add(step, is_quick ? PIPE_ALU : PIPE_XU, 1);
    }
}

/* The cost of a FLOP, beside one of f16. */
static float tensor_weight(const Instruction *instruction)
{
    static const struct {
        const char *word;
        float weight;
    } weights[] = {{"tf32", 2},           {"kind::tf32", 2},        {"e4m3", 0.5F},
                   {"e5m2", 0.5F},        {"kind::f8f6f4", 0.5F},   {"kind::mxf8f6f4", 0.5F},
                   {"kind::mxf4", 0.25F}, {"kind::mxf4nvf4", 0.25F}};
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        if (instruction_has_word(instruction, weights[i].word)) {
            return weights[i].weight;
        }
    }
    return 1;
}

static void cost_product(Step *step, const Instruction *instruction, Pipe pipe)
{
    add(step, PIPE_ISSUE, instruction->opcode == OP_WMMA ? 2 : 1);
    step->latency = pipe == PIPE_TENSOR ? TENSOR : 0;
    if (instruction_has_word(instruction, "f64")) {
        step->pipes[PIPE_TENSOR] = 16;
    } else {
        step->pipes[pipe] = tensor_weight(instruction);
    }
}

/* What it asks of L1 is counted as it runs. */
static void cost_access(Step *step, const Instruction *instruction, const Needs *needs)
{
    bool is_constant = instruction_has_word(instruction, "const");
    if (instruction_has_word(instruction, "param") || (is_constant && step->reads.count == 0)) {
        return; /* an operand of whatever uses it */
    }
    if (is_constant) {
        add(step, PIPE_ISSUE, 1);
        step->latency = SHUFFLE;
    } else if (instruction->space != SPACE_LOCAL) {
        add(step, PIPE_ISSUE, 1);
        step->kind = STEP_ACCESS;
        step->is_read_only =
            instruction_has_word(instruction, "nc") || instruction->opcode == OP_CP;
        step->skips_l1 =
            (instruction->flags & FLAG_STRONG) || instruction_has_word(instruction, "cg");
    } else if (needs->stack_bytes > 0 || needs->registers == 0) { /* else it is in registers */
        add(step, PIPE_LSU, 1);
        unsigned bits = bits_in(instruction->type) * instruction->list_count;
        step->pipes[PIPE_WAVEFRONTS] = (float)howmany(bits, 32);
        step->kind = STEP_LOCAL;
    }
}

static void cost_copy(Step *step, const Instruction *instruction, const Needs *needs)
{
    if (instruction_has_word(instruction, "bulk") ||
        instruction_has_word(instruction, "mbarrier")) {
        add(step, PIPE_ISSUE, 1);
    } else if (instruction_has_word(instruction, "global")) {
        cost_access(step, instruction, needs);
    } else {
        add(step, PIPE_ISSUE, 1);
        step->kind = instruction_has_word(instruction, "commit_group") ? STEP_COMMIT : STEP_WAIT;
    }
}

static void cost_control(Step *step, const Instruction *instruction)
{
    bool is_barrier = instruction->opcode == OP_BAR || instruction->opcode == OP_BARRIER;
    bool is_for_some = instruction_has_word(instruction, "warp") ||
                       instruction_has_word(instruction, "arrive") || instruction->in[1].width;
    add(step, PIPE_ISSUE, 1);
    step->latency = JUMP;
    step->kind = is_barrier && !is_for_some ? STEP_BARRIER : STEP_JUMP;
}

/* A register that has one value needs no copy. One that has several gets two zeros at a time. */
static void cost_move(const Listing *listing, Step *step)
{
    bool has_several =
        step->writes.count == 1 && listing->registers[step->writes.items[0]].definitions > 1;
    add(step, PIPE_ISSUE, has_several ? 0.5F : 0);
}

static void cost_step(const Listing *listing, size_t position, int architecture)
{
    const Instruction *instruction = &listing->program->code[position];
    const Needs *needs = &listing->program->needs;
    Step *step = &listing->steps[position];
    switch (instruction->opcode) {
    case OP_MOV: cost_move(listing, step); break;
    case OP_CVTA: break;
    case OP_CVT: cost_conversion(step, instruction, architecture); break;
    case OP_LD ... OP_ST:
    case OP_ATOM:
    case OP_RED:
    case OP_LDMATRIX:
    case OP_STMATRIX: cost_access(step, instruction, needs); break;
    case OP_CP: cost_copy(step, instruction, needs); break;
    case OP_SHFL:
    case OP_MOVMATRIX: add(step, PIPE_LSU, 1); break;
    case OP_WMMA:
    case OP_MMA:
        if (instruction_has_word(instruction, "load") ||
            instruction_has_word(instruction, "store")) {
            cost_access(step, instruction, needs);
        } else {
            cost_product(step, instruction, PIPE_TENSOR);
        }
        break;
    case OP_WGMMA:
    case OP_TCGEN05: cost_product(step, instruction, PIPE_ASYNC_TENSOR); break;
    case OP_BAR:
    case OP_BARRIER:
    case OP_BRA ... OP_BRKPT: cost_control(step, instruction); break;
    default:
        if (!(instruction->effects & EFFECT_LANEWISE)) {
            add(step, PIPE_ALU, 1);
        } else if (is_floating(instruction->type)) {
            cost_float(step, instruction);
        } else {
            cost_integer(step, instruction);
        }
    }
}

static bool is_sum(const Instruction *instruction)
{
    return instruction->opcode == OP_ADD || instruction->opcode == OP_SUB;
}

static bool is_logic(const Instruction *instruction)
{
    return instruction->opcode >= OP_AND && instruction->opcode <= OP_NOT;
}

/* Machine instructions have three sources: a*b + c, (a << n) + b, a + b + c, any logic of three. */
static bool can_absorb(const Instruction *user, const Instruction *maker)
{
    if (is_logic(user)) {
        return is_logic(maker) || maker->opcode == OP_SETP;
    }
    if (is_floating(user->type)) {
        return is_sum(user) && maker->opcode == OP_MUL && !instruction_has_word(user, "rn") &&
               !instruction_has_word(maker, "rn");
    }
    return is_sum(user) && (is_sum(maker) || maker->opcode == OP_SHL || maker->opcode == OP_MUL);
}

/* A product or a comparison keeps its own cost, and it is the other that goes. */
static void absorb_source(Listing *listing, size_t position)
{
    const Instruction *code = listing->program->code;
    Step *step = &listing->steps[position];
    for (size_t i = 0; i < step->reads.count && !step->is_absorbing; i++) {
        const RegisterFacts *facts = &listing->registers[step->reads.items[i]];
        const Instruction *maker = &code[facts->definer];
        Step *earlier = &listing->steps[facts->definer];
        bool is_alone = facts->definitions == 1 && facts->uses == 1 && !earlier->is_absorbing;
        if (is_alone && maker->source->site == code[position].source->site &&
            can_absorb(&code[position], maker)) {
            make_free(maker->opcode == OP_MUL || maker->opcode == OP_SETP ? step : earlier);
            step->is_absorbing = true;
        }
    }
}

/* An access adds a literal to its address for nothing. */
static bool is_displacement(const Listing *listing, size_t position)
{
    const Step *step = &listing->steps[position];
    if (!is_sum(&listing->program->code[position]) || step->reads.count != 1 ||
        step->writes.count != 1) {
        return false;
    }
    const RegisterFacts *facts = &listing->registers[step->writes.items[0]];
    return facts->definitions == 1 && facts->uses == facts->uses_as_address;
}

void costs_assign(Listing *listing, int architecture)
{
    for (size_t i = 0; i < listing->program->length; i++) {
        cost_step(listing, i, architecture);
    }
    for (size_t i = 0; i < listing->program->length; i++) {
        if (is_displacement(listing, i)) {
            make_free(&listing->steps[i]);
        } else {
            absorb_source(listing, i);
        }
    }
}
