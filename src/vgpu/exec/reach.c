#include "vgpu/exec/reach.h"

#include "base/text.h"
#include "vgpu/exec/warp.h"

#include <stdlib.h>
#include <string.h>

static bool is_guarded_store(const PtxInstruction *instruction)
{
    Effects effects = instruction->guard ? effects_of(instruction) : 0;
    return (effects & EFFECT_STORES) && (effects & (EFFECT_OWN_ADDRESS | EFFECT_LANDS_LATE));
}

static void mark_targets(const PtxOperand *operands, size_t count, bool *begins_block)
{
    for (size_t i = 0; i < count; i++) {
        if (operands[i].kind == OPERAND_LABEL) {
            begins_block[operands[i].index] = true;
        }
        mark_targets(operands[i].items, operands[i].count, begins_block);
    }
}

static void number_sites(Reach *reach, PtxFunction *function, Arena *scratch)
{
    bool *begins_block = ARENA_NEW(scratch, bool, function->instruction_count + 1);
    begins_block[0] = true;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const PtxInstruction *instruction = &function->instructions[i];
        begins_block[i + 1] |= (effects_of(instruction) & EFFECT_JUMPS) != 0;
        mark_targets(instruction->operands, instruction->operand_count, begins_block);
    }
    uint32_t block = 0;
    for (size_t i = 0; i < function->instruction_count; i++) {
        PtxInstruction *instruction = &function->instructions[i];
        block = begins_block[i] ? ++reach->site_count : block;
        instruction->site = is_guarded_store(instruction) ? ++reach->site_count : block;
    }
}

static uint64_t mix_text(uint64_t key, const char *text)
{
    for (; *text; text++) {
        key = random_mix(key + (uint8_t)*text);
    }
    return key;
}

static uint64_t key_at(uint64_t function_key, const PtxLocation *at)
{
    if (!at || !at->file) {
        return function_key;
    }
    uint64_t place = (uint64_t)at->line << 32 | (uint32_t)at->column;
    return mix_text(function_key ^ place, at->file);
}

typedef struct {
    uint64_t key;
    size_t position; /* in the function */
    PtxLocation location;
} Mention;

static int compare_mentions(const void *left, const void *right)
{
    const Mention *first = left;
    const Mention *second = right;
    return first->key != second->key
               ? (first->key > second->key) - (first->key < second->key)
               : (first->position > second->position) - (first->position < second->position);
}

static void add_statement(Reach *reach, const PtxFunction *function, const Mention *mention)
{
    if (reach->statement_count == MAX_STATEMENTS) {
        reach->unlisted_count++;
        return;
    }
    Statement *statement = ARENA_PUSH(&reach->arena, reach->statements, reach->statement_count);
    statement->key = mention->key;
    statement->line = mention->location.line;
    statement->in_kernel = function->is_kernel;
    const PtxLocation *first = function->instructions[0].location;
    statement->in_library = first && first->is_borrowed;
    ptx_plain_name(function->name, statement->function, sizeof statement->function);
    text_copy(statement->file, sizeof statement->file, mention->location.file);
    reach->list = random_mix(reach->list + mention->key);
}

static void add_member(Reach *reach, uint32_t site)
{
    SiteMember member = {site, (uint32_t)reach->statement_count - 1};
    bool repeated = reach->member_count > 0 &&
                    memcmp(&reach->members[reach->member_count - 1], &member, sizeof member) == 0;
    if (!repeated && reach->unlisted_count == 0) {
        *ARENA_PUSH(&reach->arena, reach->members, reach->member_count) = member;
    }
}

/* A library's function has no lines of its own, and only inherits the one that was marked last. */
static bool has_own_lines(const PtxFunction *function)
{
    const PtxLocation *first = function->instructions[0].location;
    for (size_t i = 1; first && i < function->instruction_count; i++) {
        const PtxLocation *other = function->instructions[i].location;
        if (other && (other->line != first->line || other->column != first->column)) {
            return true;
        }
    }
    return false;
}

/* Branches are left out: the compiler adds its own, and marks them with the nearest brace. */
static void list_statements(Reach *reach, const PtxFunction *function, Arena *scratch)
{
    uint64_t function_key = mix_text(0, function->name);
    if (function->is_kernel) {
        const PtxLocation *first = function->instructions[0].location;
        Mention entry = {.key = function_key,
                         .location.file = first && first->file ? first->file : ""};
        add_statement(reach, function, &entry);
        add_member(reach, function->instructions[0].site);
    }
    Mention *mentions = ARENA_NEW(scratch, Mention, function->instruction_count);
    size_t count = 0;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const PtxLocation *at = function->instructions[i].location;
        if (at && at->file && opcode_of(&function->instructions[i]) != OP_BRA) {
            mentions[count++] = (Mention){key_at(function_key, at), i, *at};
        }
    }
    qsort(mentions, count, sizeof *mentions, compare_mentions);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || mentions[i].key != mentions[i - 1].key) {
            add_statement(reach, function, &mentions[i]);
        }
        add_member(reach, function->instructions[mentions[i].position].site);
    }
}

void reach_add_module(Reach *reach, PtxModule *module)
{
    for (size_t i = 0; i < module->function_count; i++) {
        PtxFunction *function = module->functions[i];
        if (function->instruction_count > 0 && (function->is_kernel || has_own_lines(function))) {
            Arena scratch = {0};
            number_sites(reach, function, &scratch);
            list_statements(reach, function, &scratch);
            arena_free(&scratch);
        }
    }
}

static Probe *probe_of(const Warp *warp, const Instruction *instruction)
{
    const Program *program = warp->launch->program;
    return &program->probes[instruction - program->code];
}

static const Instruction *run_probe(Warp *warp, const Instruction *instruction);

/* Most forks that keep to one way are these two, which cost no more than their own handlers. */
static const Instruction *skip_until_true(Warp *warp, const Instruction *instruction)
{
    if (warp->mask & predicate_read(warp, instruction->guard)) {
        return run_probe(warp, instruction);
    }
    return instruction + 1;
}

static const Instruction *jump_until_false(Warp *warp, const Instruction *instruction)
{
    if (warp->mask & ~predicate_read(warp, instruction->guard)) {
        return run_probe(warp, instruction);
    }
    return instruction + instruction->jump;
}

static const Instruction *run_until_false(Warp *warp, const Instruction *instruction)
{
    const Probe *probe = probe_of(warp, instruction);
    if (warp->mask & ~predicate_read(warp, probe->predicate)) {
        return run_probe(warp, instruction);
    }
    return probe->run(warp, instruction);
}

static const Instruction *run_until_true(Warp *warp, const Instruction *instruction)
{
    const Probe *probe = probe_of(warp, instruction);
    if (warp->mask & predicate_read(warp, probe->predicate)) {
        return run_probe(warp, instruction);
    }
    return probe->run(warp, instruction);
}

static Handler handler_for_the_rest(const Probe *probe, bool went_false, bool went_true)
{
    const Instruction *instruction = probe->instruction;
    if (!probe->predicate.width || (went_false && went_true)) {
        return probe->run;
    }
    if (went_false) {
        return instruction->guard.width ? skip_until_true : run_until_true;
    }
    /* A branch that was refused has another handler under its guard. */
    bool jumps_ahead =
        instruction->opcode == OP_BRA && !instruction->unguarded && instruction->jump > 0;
    return jumps_ahead ? jump_until_false : run_until_false;
}

/* Several host threads may be here at once. At worst one leaves a handler that comes here again. */
static const Instruction *run_probe(Warp *warp, const Instruction *instruction)
{
    Probe *probe = probe_of(warp, instruction);
    LaneMask chosen = probe->predicate.width ? predicate_read(warp, probe->predicate) : ALL_LANES;
    probe_note(probe, warp->mask, chosen);
    bool went_false = probe_has_gone(probe, false);
    bool went_true = probe_has_gone(probe, true);
    if (went_false || went_true) {
        __atomic_store_n(&probe->instruction->run,
                         handler_for_the_rest(probe, went_false, went_true), __ATOMIC_RELAXED);
    }
    return probe->run(warp, instruction);
}

static Slot predicate_of(const Instruction *instruction)
{
    bool selects = instruction->opcode == OP_SELP && !instruction->guard.width &&
                   instruction->in[2].width == WIDTH_PREDICATE;
    return selects ? instruction->in[2] : instruction->guard;
}

static void add_probe(Reach *reach, Program *program, Instruction *instruction, bool *probed)
{
    uint32_t site = instruction->source->site;
    Probe probe = {.instruction = instruction,
                   .run = instruction->run,
                   .predicate = predicate_of(instruction),
                   .stands_for_site = site && !probed[site]};
    if (probe.stands_for_site || probe.predicate.width) {
        probed[site] = true;
        probe.needs_guard = is_guarded_store(instruction->source);
        Probe *kept = &program->probes[instruction - program->code];
        *kept = probe;
        *ARENA_PUSH(&reach->arena, reach->probes, reach->probe_count) = kept;
        instruction->run = run_probe;
    }
}

static void add_fork(Reach *reach, Probe *probe, uint64_t key)
{
    *ARENA_PUSH(&reach->arena, reach->forks, reach->fork_count) = probe;
    for (uint64_t way = 0; way < 2; way++) {
        *ARENA_PUSH(&reach->arena, reach->ways, reach->way_count) = key + way;
        reach->way_list = random_mix(reach->way_list + key + way);
    }
}

/* Forks of one place are told apart by their order: the compiler puts many at the nearest brace. */
static void list_ways(Reach *reach, Program *program)
{
    uint64_t kernel_key = mix_text(0, program->kernel->name);
    Mention *mentions = allocate_zeroed((program->length + 1) * sizeof *mentions);
    size_t count = 0;
    for (size_t i = 0; i < program->length; i++) {
        if (program->probes[i].predicate.width) {
            uint64_t key = key_at(kernel_key, program->code[i].source->location);
            mentions[count++] = (Mention){.key = key, .position = i};
        }
    }
    qsort(mentions, count, sizeof *mentions, compare_mentions);
    uint64_t key = 0;
    for (size_t i = 0; i < count && reach->way_count < MAX_WAYS; i++) {
        bool is_first = i == 0 || mentions[i].key != mentions[i - 1].key;
        key = random_mix(is_first ? mentions[i].key : key);
        add_fork(reach, &program->probes[mentions[i].position], key);
    }
    free(mentions);
}

/* The prologue runs on every launch, so it stands only for blocks that were moved there whole. */
void reach_add_program(Reach *reach, Program *program)
{
    program->probes = ARENA_NEW(&program->arena, Probe, program->length);
    bool *probed = allocate_zeroed((size_t)reach->site_count + 1);
    for (Instruction *at = program->code; at < program->code + program->length; at++) {
        if (at < program->prologue || at >= program->entry) {
            add_probe(reach, program, at, probed);
        }
    }
    for (const Instruction *at = program->prologue; at < program->entry; at++) {
        add_probe(reach, program, &program->code[at - program->code], probed);
    }
    free(probed);
    list_ways(reach, program);
}

void reach_reset(Reach *reach)
{
    for (size_t i = 0; i < reach->probe_count; i++) {
        memset(reach->probes[i]->has_gone, 0, sizeof reach->probes[i]->has_gone);
        reach->probes[i]->instruction->run = run_probe;
    }
}

const uint8_t *reach_save(Arena *arena, const Program *program)
{
    uint8_t *saved = ARENA_NEW(arena, uint8_t, program->length);
    for (size_t i = 0; program->probes && i < program->length; i++) {
        saved[i] = program->probes[i].has_gone[false] | program->probes[i].has_gone[true] << 1;
    }
    return saved;
}

void reach_restore(const Program *program, const uint8_t *saved)
{
    for (size_t i = 0; program->probes && i < program->length; i++) {
        Probe *probe = &program->probes[i];
        if (probe->instruction) {
            probe->has_gone[false] = saved[i] & 1;
            probe->has_gone[true] = saved[i] >> 1;
            probe->instruction->run = run_probe;
        }
    }
}

/* A select that was moved to the prologue runs even where its block does not. */
static void report_ways(const Reach *reach, const bool *sites, Reached *reached)
{
    reached->way_list = reach->way_list;
    reached->way_count = reach->way_count;
    for (size_t i = 0; i < reach->way_count; i++) {
        const Probe *fork = reach->forks[i / 2];
        uint32_t site = fork->instruction->source->site;
        bool matters = fork->instruction->guard.width || !site || sites[site];
        reached->way_bits[i / 8] |= (matters && fork->has_gone[i % 2]) << i % 8;
    }
}

void reach_report(const Reach *reach, Reached *reached)
{
    bool *sites = allocate_zeroed((size_t)reach->site_count + 1);
    for (size_t i = 0; i < reach->probe_count; i++) {
        const Probe *probe = reach->probes[i];
        bool has_run = probe->has_gone[true] || (probe->has_gone[false] && !probe->needs_guard);
        sites[probe->instruction->source->site] |= probe->stands_for_site && has_run;
    }
    *reached =
        (Reached){.list = reach->list, .count = reach->statement_count + reach->unlisted_count};
    for (size_t i = 0; i < reach->member_count; i++) {
        SiteMember member = reach->members[i];
        reached->bits[member.statement / 8] |= sites[member.site] << member.statement % 8;
    }
    report_ways(reach, sites, reached);
    free(sites);
}
