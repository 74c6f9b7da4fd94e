#include "tensor/generate.h"

#include "base/arena.h"
#include "tensor/integers.h"

#include <float.h>
#include <math.h>

static const struct {
    const char *description;
    bool coherent;
    IntegerFamily integers;
} families[FAMILY_COUNT] = {
#define AS_ROW(name, description, coherent, integers) {description, coherent, integers},
    FAMILIES(AS_ROW)
#undef AS_ROW
};

const char *family_description(Family family)
{
    return families[family].description;
}

/* Each thing that is drawn has a stream of its own, which its index alone decides. */
typedef enum { STREAM_TENSOR, STREAM_ROW, STREAM_COLUMN, STREAM_CHUNK, STREAM_COUNT } Stream;

static Random stream_of(const Draw *draw, Stream stream, size_t index)
{
    return (Random){random_mix(draw->key + random_mix(index * STREAM_COUNT + stream))};
}

/* One chunk being filled. A value is offset + scale * a standard draw, reshaped by the family. */
typedef struct {
    const Draw *draw;
    Family family;
    Random *random; /* the chunk's */
    double low;
    double high;
    double huge; /* the largest scale at which honest arithmetic does not overflow */
    bool uniform;
    double scale;
    double offset;
    size_t columns;
    size_t spike_column;
    double spike;
    double density; /* of the row's values that are not zero */
} Filler;

static double log_uniform(Random *random, double low, double high)
{
    return low * pow(high / low, random_unit(random));
}

static double either_sign(Random *random, double value)
{
    return random_bits(random) & 1 ? value : -value;
}

static void use_typical(Filler *filler, const Domain *domain)
{
    filler->uniform = domain->distribution == DISTRIBUTION_UNIFORM;
    filler->offset = domain->parameters[0];
    filler->scale = domain->parameters[1] - (filler->uniform ? domain->parameters[0] : 0);
}

static void choose_scale(Filler *filler, const Domain *domain)
{
    Random stream = stream_of(filler->draw, STREAM_TENSOR, 0);
    Random *random = &stream;
    switch (filler->family) {
    case FAMILY_TYPICAL:
    case FAMILY_COLLIDING: use_typical(filler, domain); break;
    case FAMILY_TINY: filler->scale = 1e-6; break;
    case FAMILY_SMALL: filler->scale = log_uniform(random, 1e-4, 1e-1); break;
    case FAMILY_WIDE: filler->scale = log_uniform(random, 4, 40); break;
    case FAMILY_HUGE: filler->scale = filler->huge; break;
    case FAMILY_OFFSET: filler->offset = log_uniform(random, 100, 300); break;
    case FAMILY_OFFSET_NEGATIVE: filler->offset = -log_uniform(random, 210, 1000); break;
    case FAMILY_OFFSET_HUGE: filler->offset = either_sign(random, filler->huge); break;
    case FAMILY_RISING:
    case FAMILY_FALLING: filler->scale = log_uniform(random, 1, 200); break;
    case FAMILY_CONSTANT:
        filler->offset = either_sign(random, log_uniform(random, 0.1, 10));
        filler->scale = 0;
        break;
    case FAMILY_ZEROS: filler->scale = 0; break;
    default: break;
    }
}

static void begin_row(Filler *filler, size_t row, bool only_row)
{
    Random stream = stream_of(filler->draw, STREAM_ROW, row);
    Random *random = &stream;
    switch (filler->family) {
    case FAMILY_ROW_SCALES:
        filler->scale = log_uniform(random, 1e-3, filler->huge / 10);
        filler->offset = filler->scale * 3 * random_normal(random);
        break;
    case FAMILY_SPIKE_FIRST: filler->spike_column = 0; break;
    case FAMILY_SPIKE_LAST: filler->spike_column = filler->columns - 1; break;
    case FAMILY_SPIKE_ANYWHERE:
        filler->spike_column = random_below(random, filler->columns);
        filler->spike = either_sign(random, log_uniform(random, filler->huge / 50, filler->huge));
        break;
    case FAMILY_SPARSE: filler->scale = only_row || random_below(random, 4) ? 1 : 0; break;
    case FAMILY_NEEDLES:
        filler->density = fmin(log_uniform(random, 2, 16) / (double)filler->columns, 0.25);
        break;
    default: break;
    }
}

/* A fifth are halves, at which the rules for rounding differ. */
static double nearest_tie(double value)
{
    return fabs(value - rint(value)) > 0.4 ? floor(value) + 0.5 : rint(value);
}

/* From -1 to 1 along a row, strictly rising but never twice the same. */
static double ramp(Filler *filler, size_t column)
{
    return 2 * ((double)column + random_unit(filler->random)) / (double)filler->columns - 1;
}

static double reshape(Filler *filler, double draw, size_t column)
{
    switch (filler->family) {
    case FAMILY_NEGATIVE: return -fabs(draw);
    case FAMILY_POSITIVE: return fabs(draw);
    case FAMILY_COLUMN_SCALES:
        return ldexp(draw, (int)(stream_of(filler->draw, STREAM_COLUMN, column).state % 16) - 9);
    case FAMILY_HEAVY_TAILS: return draw / fmax(random_unit(filler->random), 4 / filler->huge);
    case FAMILY_SPARSE: return random_bits(filler->random) & 1 ? draw : 0;
    case FAMILY_NEEDLES: return random_unit(filler->random) < filler->density ? draw : 0;
    case FAMILY_TIES: return nearest_tie(1.5 * draw);
    case FAMILY_RISING: return ramp(filler, column);
    case FAMILY_FALLING: return -ramp(filler, column);
    default: return column == filler->spike_column ? filler->spike : draw;
    }
}

/*
 * Brings a stray value inside the promise. Mirroring at the broken end keeps values distinct, and
 * turns a signed family into a positive one for a promise such as [0, 1]. What is still outside
 * lands at a random place; every so often a value takes the end itself.
 */
static double confine(Filler *filler, double value)
{
    double end = value < filler->low ? filler->low : filler->high;
    double mirrored = end + (end - value);
    if (filler->scale == 0 ||
        (filler->family != FAMILY_TYPICAL && random_below(filler->random, 8) == 0)) {
        return end;
    }
    if (mirrored >= filler->low && mirrored <= filler->high) {
        return mirrored;
    }
    return filler->low + (filler->high - filler->low) * random_unit(filler->random);
}

static void draw_standard(Filler *filler, double *values, size_t count)
{
    if (!filler->uniform) {
        random_normals(filler->random, values, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = random_unit(filler->random);
    }
}

static double huge_in(Type type)
{
    double usual = type == TYPE_F16 || type == TYPE_F8E5M2 ? 1e3 : 1e4;
    return fmin(usual, (double)type_info(type)->highest / 2);
}

static Filler filler_for(const Draw *draw, const Tensor *layout, Random *random)
{
    Filler filler = {
        .draw = draw,
        .family = draw->family,
        .random = random,
        .low = (double)draw->domain.low,
        .high = (double)draw->domain.high,
        .huge = huge_in(layout->type),
        .scale = 1,
        .columns = layout->rank ? layout->extent[layout->rank - 1] : 1,
        .spike_column = SIZE_MAX,
    };
    filler.spike = filler.huge;
    choose_scale(&filler, &draw->domain);
    return filler;
}

static size_t fill_floats(Filler *filler, const Tensor *layout, size_t start, Tensor *chunk)
{
    bool plain = filler->family <= FAMILY_SIGNED;
    size_t strays = 0;
    size_t row = start / filler->columns;
    size_t column = start % filler->columns;
    double values[TENSOR_CHUNK];
    draw_standard(filler, values, chunk->count);
    for (size_t i = 0; i < chunk->count; i++) {
        if (!plain) {
            if (i == 0 || column == 0) {
                begin_row(filler, row++, filler->columns == layout->count);
            }
            values[i] = reshape(filler, values[i], column);
            column = column + 1 == filler->columns ? 0 : column + 1;
        }
        values[i] = filler->offset + filler->scale * values[i];
        if (values[i] < filler->low || values[i] > filler->high) {
            values[i] = confine(filler, values[i]);
            strays++;
        }
    }
    tensor_write_chunk(chunk, 0, values);
    return strays;
}

Draw draw_choose(const Domain *domain, Family family, Random *random)
{
    Draw draw = {random_bits(random), family, *domain};
    draw.domain.recording = NULL;
    return draw;
}

size_t draw_chunk(const Draw *draw, const Tensor *layout, size_t start, void *elements)
{
    Tensor chunk = {.type = layout->type, .count = tensor_chunk(layout, start), .data = elements};
    Random random = stream_of(draw, STREAM_CHUNK, start / TENSOR_CHUNK);
    if (type_is_float(layout->type)) {
        Filler filler = filler_for(draw, layout, &random);
        return fill_floats(&filler, layout, start, &chunk);
    }
    IntegerDraw integers = {.domain = &draw->domain,
                            .family = families[draw->family].integers,
                            .count = layout->count,
                            .tensor = stream_of(draw, STREAM_TENSOR, 0)};
    generate_integers(&integers, start, &chunk, &random);
    return 0;
}

bool generate(Tensor *tensor, const Domain *domain, Family family, Random *random)
{
    if (tensor->count == 0) {
        return false;
    }
    if (domain->recording && family == FAMILY_TYPICAL) {
        generate_recorded(tensor, domain, random);
        return true; /* nothing is known of them */
    }
    Draw draw = draw_choose(domain, family, random);
    size_t strays = 0;
    for (size_t start = 0; start < tensor->count; start += TENSOR_CHUNK) {
        strays += draw_chunk(&draw, tensor, start, tensor_element(tensor, start));
    }
    if (!type_is_float(tensor->type)) {
        return false;
    }
    Filler filler = filler_for(&draw, tensor, NULL);
    bool off_centre = fabs(filler.offset) > 8 * fabs(filler.scale);
    return families[family].coherent || off_centre ||
           (family != FAMILY_TYPICAL && strays > tensor->count / 16);
}

void generate_scalar(Tensor *scalar, const Domain *domain, Random *random)
{
    /* An open or huge end stands for a large value that honest arithmetic can still bear. */
    Number low = fminl(fmaxl(domain->low, -1e3), domain->high);
    Number high = fmaxl(fminl(domain->high, 1e3), domain->low);
    Number any = low + (high - low) * random_unit(random);
    const Number choices[] = {low, high, 0, 1, any, any, any, any};
    Number value = fminl(fmaxl(choices[random_below(random, COUNT_OF(choices))], low), high);
    tensor_set(scalar, 0, type_is_float(scalar->type) ? value : rintl(value));
}

void generate_change(Tensor *tensor, const Domain *domain, size_t index, double scale,
                     Random *random)
{
    Number old = tensor_get(tensor, index);
    if (!type_is_float(tensor->type)) {
        tensor_set(tensor, index, integer_other_than(old, domain, random));
        return;
    }
    /* Upwards where there is room: a maximum or a rectifier then passes the change on. */
    Number step = (fabsl(old) + 3 * scale) * (1 + random_unit(random));
    Number above = domain->high - old;
    Number below = old - domain->low;
    Number share = 0.5 + random_unit(random) / 2;
    bool upwards = above >= step || above >= below;
    tensor_set(tensor, index,
               upwards ? old + fminl(step, above * share) : old - fminl(step, below * share));
}

/*
 * Drawing costs more than all the rest, so a large tensor reuses a pool of noise. Each chunk takes
 * it from another place and with another sign, which keeps the variance of any sum.
 */
void generate_jitter(Tensor *jittered, const Tensor *tensor, const Domain *domain, double size,
                     double least, Random *random)
{
    double low = (double)domain->low;
    double high = (double)domain->high;
    double unit = size * sqrt(6) * 0x1p-32; /* a sum of two uniform values, of variance 1 */
    double pool[8 * TENSOR_CHUNK] = {0};
    size_t pooled = MIN(tensor->count, COUNT_OF(pool));
    for (size_t i = 0; i < pooled; i++) {
        uint64_t bits = random_bits(random);
        pool[i] = unit * ((double)(int32_t)bits + (double)(int32_t)(bits >> 32));
    }
    double values[TENSOR_CHUNK];
    for (size_t start = 0; start < tensor->count; start += TENSOR_CHUNK) {
        size_t count = tensor_read_chunk(tensor, start, values);
        bool reuses = start >= pooled;
        const double *noise = pool + (reuses ? random_below(random, pooled - count + 1) : start);
        double sign = reuses ? either_sign(random, 1) : 1;
        for (size_t i = 0; i < count; i++) {
            double size_here = fabs(values[i]) > least ? fabs(values[i]) : least;
            double moved = values[i] + size_here * sign * noise[i];
            moved = moved < high ? moved : high;
            moved = moved > low ? moved : low;
            bool stays = (values[i] == 0) | !(fabs(values[i]) <= DBL_MAX);
            values[i] = stays ? values[i] : moved;
        }
        tensor_write_chunk(jittered, start, values);
    }
}
