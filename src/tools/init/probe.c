/* Running a draft's function once, on buffers of any size. */
#include "tools/init/learn.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/cache.h"

#include <math.h>
#include <stdlib.h>

/* What python/kernvet/worker/extension.py says of each result: its type, rank and extents. */
enum { FACTS_PER_RESULT = 2 + TENSOR_MAX_RANK, FACT_COUNT = 1 + MOST_RESULTS * FACTS_PER_RESULT };

enum { CALL_SECONDS = 60, BLOCK_BUDGET = 1 << 26 };
#define MEMORY_LIMIT (4ULL << 30)

/* Of the larger magnitude: more than another order of summation explains, even in bf16. */
#define AGREEMENT 0.02

/* In place of its results, whose sizes are unknown, a tensor launcher gives facts about them. */
static Draft draft_to_run(Prober *prober)
{
    Arena *arena = prober->arena;
    Draft copy = *prober->draft;
    if (copy.result_count > 0) {
        copy.arguments = ARENA_NEW(arena, DraftArgument, prober->count + 1);
        memcpy(copy.arguments, prober->draft->arguments, prober->count * sizeof *copy.arguments);
        copy.arguments[prober->count] =
            (DraftArgument){.name = "kernvet_facts",
                            .role = ROLE_OUT,
                            .type = TYPE_I64,
                            .sizes = {{arena_format(arena, "%d", FACT_COUNT)}, 1}};
        copy.call = arena_format(arena, "kernvet_describe(%s, %d)",
                                 draft_python_call(prober->draft, arena), MOST_RESULTS);
        copy.argument_count = prober->count + 1;
    }
    return copy;
}

static bool load_problem(Prober *prober, const char *source)
{
    Error *error = &prober->trouble;
    const char *cache = cache_folder(prober->arena, error);
    prober->scratch = (Sandbox){.arena = prober->arena, .profile = &profile_compiler};
    if (!cache || !sandbox_make_scratch(&prober->scratch, cache, error)) {
        return false;
    }
    Draft draft = draft_to_run(prober);
    const char *path = path_join(prober->arena, prober->scratch.scratch, "problem.yaml");
    const char *whole = path_join(prober->arena, current_folder(prober->arena), source);
    const char *text = draft_text(prober->arena, &draft, "draft", whole);
    return file_write(path, text, strlen(text), error) &&
           problem_load(&prober->problem, path, error);
}

bool prober_open(Prober *prober, const char *source, int architecture)
{
    Problem *problem = &prober->problem;
    prober->count = prober->draft->argument_count - prober->draft->result_count;
    if (!load_problem(prober, source)) {
        return false;
    }
    for (size_t i = 0; i < prober->count; i++) {
        Argument *argument = &problem->arguments[i];
        if (argument_is_buffer(argument)) {
            prober->has_indices |= argument_is_input(argument) && !type_is_float(argument->type);
            argument->role = ROLE_INOUT;
        }
    }
    Target target = {.kind = DEVICE_VIRTUAL, .architecture = architecture};
    bool built = build_start(&prober->build, problem->reference, &problem->reference_recipe,
                             &target, &prober->trouble) &&
                 build_finish(&prober->build, &prober->trouble);
    prober->build.listener = prober->listener;
    prober->runner = (Runner){.problem = problem,
                              .target = target,
                              .library = prober->build.binary,
                              .python = prober->build.python,
                              .nursery = &prober->nursery,
                              .memory_limit = MEMORY_LIMIT,
                              .trusted = true};
    prober->has_no_code = !built;
    return built;
}

void prober_close(Prober *prober)
{
    runner_stop(&prober->runner);
    nursery_close(&prober->nursery);
    build_free(&prober->build);
    problem_free(&prober->problem);
    if (prober->scratch.scratch) {
        folder_remove(prober->scratch.scratch);
    }
}

/* Integers may be indices, so without a promised range they are all 0. */
static bool draw_argument(Prober *prober, Run *run, size_t index, size_t room)
{
    const Argument *argument = &prober->problem.arguments[index];
    Tensor *tensor = &run->inputs.of[index];
    *tensor = (Tensor){.type = argument->type, .rank = 1, .extent = {room}};
    if (!argument_is_buffer(argument) || index == prober->count) {
        *tensor = argument_layout(argument, &run->shape);
    } else if (room == 0) {
        *tensor = draft_layout(prober->draft, prober->arena, index, &run->shape);
    }
    if (argument->role == ROLE_NULL || argument->role == ROLE_OUT) {
        return true;
    }
    if (!tensor_allocate(tensor, &prober->trouble) || tensor->count == 0) {
        return false;
    }
    Domain domain = argument_domain(argument, &run->shape);
    if (argument->fixed) {
        tensor_set(tensor, 0, expression_value(argument->fixed, &run->shape));
    } else if (type_is_float(tensor->type) || (argument->within[0] && domain.low <= domain.high)) {
        generate(tensor, &domain, FAMILY_TYPICAL, &(Random){index});
    } else {
        memset(tensor->data, 0, tensor_bytes(tensor));
    }
    return true;
}

bool run_draw(Prober *prober, Run *run, const Shape *shape, size_t room)
{
    values_reset(&run->inputs, prober->problem.argument_count);
    run->shape = run->inputs.shape = *shape;
    bool drawn = true;
    for (size_t i = 0; drawn && i < run->inputs.count; i++) {
        drawn = draw_argument(prober, run, i, room);
    }
    return drawn;
}

static Usage measure_usage(const Tensor *touches, Type type)
{
    const uint8_t *marks = touches->data;
    size_t size = type_info(type)->size;
    Usage usage = {0};
    for (size_t i = 0; i < touches->count / size; i++) {
        uint8_t mark = marks[i * size];
        usage.reach = mark ? i + 1 : usage.reach;
        usage.touched += mark != 0;
        usage.read += (mark & (TOUCH_DEVICE_READ | TOUCH_HOST_READ)) != 0;
        usage.written += (mark & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE)) != 0;
    }
    return usage;
}

/* A type comes as the bytes of its name. None of this is trusted. */
static void read_facts(Run *run, const Tensor *facts)
{
    const uint64_t *numbers = facts->data;
    run->result_count = MIN(numbers[0], MOST_RESULTS);
    for (size_t i = 0; i < run->result_count; i++) {
        const uint64_t *own = &numbers[1 + i * FACTS_PER_RESULT];
        char name[sizeof *own + 1] = "";
        memcpy(name, own, sizeof *own);
        Tensor *result = &run->results[i];
        *result = (Tensor){.type = TYPE_F32, .rank = (int)MIN(own[1], TENSOR_MAX_RANK)};
        type_find(name, &result->type);
        memcpy(result->extent, &own[2], sizeof result->extent);
    }
}

bool run_call(Prober *prober, Run *run, bool observed)
{
    CallOptions options = {
        .poison = UINT8_MAX, .timeout = CALL_SECONDS, .observed = observed, .budget = BLOCK_BUDGET};
    /* A launcher may keep what it made for its first call, but Python is slow to start. */
    if (!prober->keeps_process && !prober->runner.python) {
        runner_stop(&prober->runner);
    }
    prober->has_no_code = !runner_load(&prober->runner, &options, &run->outcome.fault);
    if (prober->has_no_code ||
        !runner_call(&prober->runner, &run->inputs, &options, &run->outcome)) {
        prober->trouble = run->outcome.fault.error;
        prober->has_no_code |= run->outcome.fault.kind == FINDING_BUILD;
        return false;
    }
    run->usage = ARENA_NEW(prober->arena, Usage, prober->count);
    for (size_t i = 0; observed && i < prober->count; i++) {
        run->usage[i] = measure_usage(&run->outcome.touches.of[i], run->inputs.of[i].type);
    }
    if (prober->count < run->inputs.count) {
        read_facts(run, &run->outcome.outputs.of[prober->count]);
    }
    return true;
}

void run_free(Run *run)
{
    values_free(&run->inputs);
    outcome_free(&run->outcome);
}

bool run_values_agree(const Tensor *left, size_t left_start, const Tensor *right,
                      size_t right_start, size_t count)
{
    double largest = 0;
    double difference = 0;
    for (size_t i = 0; i < count; i++) {
        double one = (double)tensor_get(left, left_start + i);
        double other = (double)tensor_get(right, right_start + i);
        if (isfinite(one) != isfinite(other)) {
            return false;
        }
        largest = isfinite(one) ? fmax(largest, fabs(one)) : largest;
        difference = isfinite(one) ? fmax(difference, fabs(one - other)) : difference;
    }
    return difference <= (type_is_float(left->type) ? AGREEMENT * largest : 0);
}
