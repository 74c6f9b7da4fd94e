#include "products.h"

#include "base/text.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

#include <math.h>

/* The buffer begins with so many words for each thread, and then has an image of shared memory. */
enum { WORDS = 32, IMAGE = 128 * WORDS * 4, B_IN_IMAGE = 4096, IMAGE_BYTES = 8192 };

/* Which word of a thread has what. */
enum { AT_SUMS = 0, AT_A = 16, AT_B = 20, AT_A_SCALES = 24, AT_B_SCALES = 28, AT_METADATA = 30 };

typedef uint32_t ThreadWords[WORDS];

unsigned product_element_bits(const ProductForm *form)
{
    return form->kind && strstr(form->kind, "f8f6f4") ? 8 : bits_of(form->a);
}

static void put_bits(void *bytes, unsigned position, unsigned count, uint32_t value)
{
    for (unsigned i = 0; i < count; i++, position++) {
        ((uint8_t *)bytes)[position / 8] |= (uint8_t)((value >> i & 1) << position % 8);
    }
}

static uint32_t in_register(const ProductForm *form, PtxType type, uint32_t bits)
{
    return type == PTX_E2M1 && product_element_bits(form) == 8 ? bits << 2 : bits;
}

/* Of one lane of mma.m16n8, in which a register has `run` elements. */
static void fill_lane(const ProductForm *form, const ProductData *data, unsigned lane,
                      uint32_t *words)
{
    unsigned bits = product_element_bits(form);
    unsigned run = 32 / bits;
    unsigned group = lane / 4;
    for (unsigned i = 0; i < 4 * run; i++) {
        unsigned index = i / run;
        unsigned k = lane % 4 * run + i % run;
        uint32_t a = data->a[group + index % 2 * 8][k + index / 2 * 4 * run];
        put_bits(&words[AT_A], i * bits, bits, in_register(form, form->a, a));
        put_bits(&words[AT_B], i * bits, bits,
                 in_register(form, form->b, data->b[group][k + index * 4 * run]));
    }
    for (unsigned i = 0; i < 4; i++) {
        put_bits(&words[AT_SUMS], i * bits_of(form->d), bits_of(form->d),
                 data->sums[group + i / 2 * 8][lane % 4 * 2 + i % 2]);
    }
    /* The selectors below name lanes 2 and 3 of each four for A, and lane 1 for B. */
    if (lane % 4 >= 2) {
        memcpy(&words[AT_A_SCALES], data->a_scales[group + lane % 2 * 8], 4);
    } else if (lane % 4 == 1) {
        memcpy(&words[AT_B_SCALES], data->b_scales[group], 4);
    }
    for (unsigned i = 0; i < 8; i++) {
        uint8_t nibble = bits <= 8 ? data->metadata[group + lane % 2 * 8][lane / 2 % 2 * 8 + i]
                                   : data->metadata[group + i / 4 * 8][lane % 2 * 4 + i % 4];
        put_bits(&words[AT_METADATA], 4 * i, 4, nibble);
    }
}

static void write_mma(const ProductForm *form, char *text, size_t size)
{
    const char *sums = form->d == PTX_F16 ? "{%r0, %r1}" : "{%r0, %r1, %r2, %r3}";
    const char *d = ptx_types[form->d].spelling;
    text_append(text, size, "mma%s.sync.aligned.m16n8k%u.row.col%s%s",
                form->is_sparse ? ".sp::ordered_metadata" : "",
                256 / product_element_bits(form) << form->is_sparse, form->kind ? ".kind::" : "",
                form->kind ? form->kind : "");
    if (form->scale_count) {
        text_append(text, size, ".block_scale.scale_vec::%uX", form->scale_count);
    }
    text_append(text, size,
                ".%s.%s.%s.%s%s%s %s, {%%r16, %%r17, %%r18, %%r19}, {%%r20, %%r21%s}, %s%s%s;", d,
                ptx_types[form->a].spelling, ptx_types[form->b].spelling, d,
                form->scale_count ? "." : "", ptx_types[form->scale].spelling, sums,
                form->is_sparse ? ", %r22, %r23" : "", sums, form->is_sparse ? ", %r30, 0" : "",
                form->scale_count ? ", %r24, {0, 1}, %r28, {0, 1}" : "");
}

/* With no swizzle: eight rows of 16 bytes lie together, and then come the next 16 bytes of them. */
static void fill_image(const ProductForm *form, PtxType type, const uint32_t *row, unsigned number,
                       unsigned chunks, uint8_t *image)
{
    unsigned length = 128 / product_element_bits(form);
    for (unsigned k = 0; k < chunks * length; k++) {
        put_bits(image + (number / 8 * chunks + k / length) * 128 + number % 8 * 16,
                 k % length * bits_of(type), bits_of(type), row[k]);
    }
}

/* A thread's words go to its own lane of tensor memory. */
static void fill_thread(const ProductForm *form, const ProductData *data, unsigned thread,
                        uint32_t *words)
{
    memcpy(&words[AT_SUMS], data->sums[thread], sizeof data->sums[thread]);
    for (unsigned i = 0; i < 4; i++) {
        memcpy(&words[AT_A_SCALES + i], data->a_scales[i * 32 + thread % 32], 4);
    }
    memcpy(&words[AT_B_SCALES], data->b_scales[thread % 32 % PRODUCT_COLUMNS], 4);
    bool is_narrow = product_element_bits(form) <= 8;
    for (unsigned i = 0; i < (is_narrow ? 16 : 8); i++) {
        uint8_t nibble =
            is_narrow ? data->metadata[thread][i]
                      : data->metadata[(thread & ~8U) + i / 4 * 8][thread / 8 % 2 * 4 + i % 4];
        put_bits(&words[AT_METADATA], 4 * i, 4, nibble);
    }
}

static uint32_t type_code(const ProductForm *form, PtxType type)
{
    static const uint8_t codes[PTX_TYPE_COUNT] = {
        [PTX_BF16] = 1, [PTX_TF32] = 2, [PTX_S8] = 1,  [PTX_E5M2] = 1,
        [PTX_E2M3] = 3, [PTX_E3M2] = 4, [PTX_E2M1] = 5};
    return product_element_bits(form) == 4 ? 1 : codes[type];
}

#define FIRST_16                                                                                   \
    "%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15"
#define LAST_16                                                                                    \
    "%r16, %r17, %r18, %r19, %r20, %r21, %r22, %r23, %r24, %r25, %r26, %r27, %r28, %r29, %r30, "   \
    "%r31"

static const char tensor_start[] =
    ".reg .b32 %a, %at; setp.lt.u32 %p1, %t, 32; setp.eq.u32 %p2, %t, 0;"
    "@%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [place], 32;"
    "@%p2 mbarrier.init.shared.b64 [done], 1; mov.u32 %a, image; mad.lo.u32 %a, %t, 64, %a;"
    "mad.wide.u32 %d2, %t, 64, %base;"
    "ld.global.v4.b64 {%d4, %d5, %d6, %d7}, [%d2+16384]; st.shared.v4.b64 [%a], {%d4, %d5, %d6, "
    "%d7};"
    "ld.global.v4.b64 {%d4, %d5, %d6, %d7}, [%d2+16416]; st.shared.v4.b64 [%a+32], {%d4, %d5, %d6, "
    "%d7};"
    "bar.sync 0; ld.shared.u32 %at, [place];"
    "tcgen05.st.sync.aligned.32x32b.x32.b32 [%at], {" FIRST_16 ", " LAST_16 "};"
    "tcgen05.wait::st.sync.aligned; bar.sync 0; mov.u64 %d2, image; shr.u64 %d2, %d2, 4;";

static const char tensor_end[] =
    "@%p2 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];"
    "AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [done], 0; @!%p3 bra AGAIN;"
    "tcgen05.ld.sync.aligned.32x32b.x16.b32 {" FIRST_16 "}, [%at]; tcgen05.wait::ld.sync.aligned;"
    "bar.sync 0; @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %at, 32;";

static void write_tcgen05(const ProductForm *form, char *text, size_t size)
{
    uint32_t description = (uint32_t)form->is_sparse << 2 | type_code(form, form->a) << 7 |
                           type_code(form, form->b) << 10 | PRODUCT_COLUMNS / 8 << 17 |
                           PRODUCT_ROWS / 16 << 24;
    if (form->scale_count) {
        description |= (uint32_t)(form->scale == PTX_UE8M0) << 23;
    } else if (form->d != PTX_F16) {
        description |= form->d == PTX_F32 ? 1 << 4 : 2 << 4;
    }
    unsigned long long common = 1ULL << 46 | 8 << 16;
    text_append(text, size, "%s add.u64 %%d3, %%d2, %llu; add.u64 %%d2, %%d2, %llu;", tensor_start,
                common | 16ULL << form->is_sparse << 32 | B_IN_IMAGE / 16, common | 16ULL << 32);
    text_append(text, size, "@%%p2 tcgen05.mma%s.cta_group::1.kind::%s",
                form->is_sparse ? ".sp" : "", form->kind);
    if (form->scale_count) {
        text_append(text, size, ".block_scale.scale_vec::%uX", form->scale_count);
    }
    text_append(text, size, " [%%at], %%d2, %%d3, %s%u, %s%%p2; %s",
                form->is_sparse ? "[%at+30], " : "", description,
                form->scale_count ? "[%at+24], [%at+28], " : "", tensor_end);
}

static void run_kernel(const ProductForm *form, Rig *rig)
{
    char text[8192] = "mad.wide.u32 %d1, %t, 128, %base;";
    for (unsigned i = 0; i < WORDS; i++) {
        text_append(text, sizeof text, "ld.global.u32 %%r%u, [%%d1+%u];", i, 4 * i);
    }
    (form->in_tensor_memory ? write_tcgen05 : write_mma)(form, text, sizeof text);
    for (unsigned i = 0; i < PRODUCT_COLUMNS; i++) {
        text_append(text, sizeof text, "st.global.u32 [%%d1+%u], %%r%u;", 4 * i, i);
    }
    const Finding *fault =
        rig_run(rig, ".shared .align 128 .b8 image[8192]; .shared .b32 place; .shared .b64 done;",
                text, 1, form->in_tensor_memory ? 128 : 32);
    assert_string_equal(fault->error.message, "");
}

void product_run(const ProductForm *form, ProductData *data)
{
    Rig *rig = rig_create_for(form->architecture, IMAGE + IMAGE_BYTES, false, 0);
    ThreadWords *words = rig->bytes;
    uint8_t *image = (uint8_t *)rig->bytes + IMAGE;
    for (unsigned i = 0; i < (form->in_tensor_memory ? PRODUCT_ROWS : 32); i++) {
        (form->in_tensor_memory ? fill_thread : fill_lane)(form, data, i, words[i]);
        fill_image(form, form->a, data->a[i], i, 2, image);
    }
    for (unsigned i = 0; i < PRODUCT_COLUMNS; i++) {
        fill_image(form, form->b, data->b[i], i, 2 << form->is_sparse, image + B_IN_IMAGE);
    }
    run_kernel(form, rig);
    size_t size = bits_of(form->d) / 8;
    for (unsigned i = 0; i < (form->in_tensor_memory ? PRODUCT_ROWS : 32 * 4); i++) {
        if (form->in_tensor_memory) {
            memcpy(data->sums[i], words[i], sizeof data->sums[i]);
        } else {
            memcpy(&data->sums[i / 16 + i / 2 % 2 * 8][i / 4 % 4 * 2 + i % 2],
                   (char *)words[i / 4] + i % 4 * size, size);
        }
    }
    rig_destroy(rig);
}

static uint32_t draw_element(Random *random, PtxType type, unsigned spread)
{
    uint32_t bits = (uint32_t)low_bits(random_bits(random), bits_of(type));
    if (!is_float(type) || bits_of(type) < 8) {
        return bits;
    }
    int exponent = (int)random_below(random, 1U << spread) - (1 << spread) / 2;
    double value = ldexp((double)(int32_t)random_bits(random), exponent - 31);
    Instruction rounding = {.type = type == PTX_TF32 ? PTX_F32 : type, .flags = FLAG_SATFINITE};
    return (uint32_t)low_bits(float_result(&rounding, bits % 16 == 0 ? 0 : value), bits_of(type));
}

void product_draw(const ProductForm *form, uint64_t seed, unsigned spread, ProductData *data)
{
    static const uint8_t orders[] = {4, 14, 8, 9, 12, 13};
    Random random = {seed};
    for (unsigned i = 0; i < PRODUCT_ROWS; i++) {
        for (unsigned k = 0; k < PRODUCT_DEPTH; k++) {
            data->a[i][k] = draw_element(&random, form->a, spread);
            data->b[i % PRODUCT_COLUMNS][k] = draw_element(&random, form->b, spread);
        }
        for (unsigned j = 0; j < PRODUCT_COLUMNS; j++) {
            data->sums[i][j] = draw_element(&random, form->d, spread);
            data->metadata[i][j] = orders[random_below(&random, form->a == PTX_TF32 ? 2 : 6)];
        }
        for (unsigned j = 0; form->scale_count && j < 4; j++) {
            data->a_scales[i][j] = (uint8_t)draw_element(&random, form->scale, spread);
            data->b_scales[i % PRODUCT_COLUMNS][j] =
                (uint8_t)draw_element(&random, form->scale, spread);
        }
    }
}
