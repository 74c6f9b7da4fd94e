/*
 * The constants that compiled code compares with, in PTX and in x86-64. Compilers rewrite
 * `n > 100 && n < 110` as `n - 101 <= 8`, and a remainder as multiplications, so each register
 * carries the few steps that made it, and a comparison undoes them. Code is read straight through:
 * a wrong guess only costs a case.
 */
#include "judge/sweep/terms.h"

#include "base/text.h"
#include "problem/shape.h"

#include <ctype.h>
#include <elf.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REGISTERS = 4096, MAX_LINE = 512, MAX_OPERANDS = 4, LINES_FOR_A_PLACE = 12 };

/* A constant, or ((x % modulus) * factor / divisor ^ flips) + offset for an unknown x. */
typedef struct {
    bool known;
    bool is_float;
    Number value;
    int64_t modulus;
    Number factor; /* 0 for none, as is a divisor of 0 */
    Number divisor;
    int64_t flips;
    Number offset;
} Content;

typedef struct {
    Terms *terms;
    Content registers[REGISTERS];
    size_t lines;
    size_t unsettled; /* x86 names the relation after the comparison: terms from here on lack it */
    const char *image;
    size_t size;
} Machine;

typedef struct {
    char text[MAX_LINE];
    char *mnemonic;
    char *operands[MAX_OPERANDS];
    size_t count;
    const char *comment;
} Line;

/* Splits "mnemonic a, b, c # comment". Returns the start of the next line. */
static const char *split_line(Machine *machine, const char *at, Line *line)
{
    const char *end = strchrnul(at, '\n');
    at += strspn(at, " \t{");
    text_format(line->text, sizeof line->text, "%.*s", (int)MAX(0, MIN(end - at, MAX_LINE)), at);
    char *rest = line->text;
    char *comment = rest;
    strsep(&comment, "#;");
    line->comment = comment ? comment : "";
    line->mnemonic = strsep(&rest, " \t");
    for (line->count = 0; line->count < MAX_OPERANDS; line->count++) {
        if (!rest) {
            break;
        }
        rest += strspn(rest, " \t");
        line->operands[line->count] = strsep(&rest, ",");
    }
    for (size_t i = line->count; i < MAX_OPERANDS; i++) {
        line->operands[i] = line->text + strlen(line->text);
    }
    machine->terms->place += line->count > 1 && ++machine->lines % LINES_FOR_A_PLACE == 0;
    return end + (*end == '\n');
}

static Content *register_named(Machine *machine, const char *name, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        hash = random_mix(hash + (uint8_t)name[i]);
    }
    return &machine->registers[hash % REGISTERS];
}

static bool is_small_whole(const Content *content)
{
    return content->known && !content->is_float && fabsl(content->value) < 0x1p40;
}

/* Operations are spelt as in C, with ">" for a shift to the right. */
static Content combine(char operation, Content left, Content right)
{
    if (operation == '-' && !right.known && right.factor > 1) {
        return (Content){.modulus = (int64_t)right.factor};
    }
    if (!is_small_whole(&right) || left.known) {
        return (Content){0};
    }
    int64_t whole = (int64_t)right.value;
    switch (operation) {
    case '+': left.offset += right.value; return left;
    case '-': left.offset -= right.value; return left;
    case '^': return (Content){.flips = whole};
    case '*': return (Content){.factor = right.value};
    case '/': return (Content){.divisor = right.value};
    case '>': return (Content){.divisor = ldexpl(1, (int)(whole & 63))};
    case '%': return (Content){.modulus = MAX(whole, 0)};
    case '&': return (Content){.modulus = whole > 0 && !(whole & (whole + 1)) ? whole + 1 : 0};
    default: return (Content){0};
    }
}

/* The x that makes `content` equal to `value`. */
static void solve_for(Machine *machine, const Content *content, Number value, Use use)
{
    value -= content->offset;
    value =
        content->flips && fabsl(value) < 0x1p62 ? (Number)((int64_t)value ^ content->flips) : value;
    value = content->factor != 0 ? truncl(value / content->factor) : value;
    terms_add(machine->terms, (Term){.value = content->divisor ? value * content->divisor : value,
                                     .modulus = content->modulus,
                                     .compiled = true,
                                     .use = use,
                                     .axis = NO_AXIS});
}

/* A divisibility test multiplies by the divisor's inverse modulo 2^32. 0 if this is none. */
static int64_t divisor_with_inverse(Number factor)
{
    uint32_t odd = (uint32_t)(int64_t)factor;
    uint32_t inverse = odd;
    for (int i = 0; i < 4; i++) {
        inverse *= 2 - odd * inverse;
    }
    return odd % 2 && inverse > 1 && inverse < 1 << 16 ? inverse : 0;
}

static void compare(Machine *machine, Content left, Content right, Use use)
{
    if (left.known == right.known) {
        return;
    }
    Content constant = left.known ? left : right;
    Content other = left.known ? right : left;
    Term term = {.value = constant.value, .compiled = true, .use = use, .axis = NO_AXIS};
    term.is_float = constant.is_float;
    term.modulus = constant.is_float ? 0 : divisor_with_inverse(other.factor);
    if (term.modulus) {
        uint32_t residue = (uint32_t)(int64_t)-other.offset * (uint32_t)term.modulus;
        term.value = residue < term.modulus ? residue : 0;
    }
    if (term.is_float || term.modulus) {
        terms_add(machine->terms, term);
        return;
    }
    solve_for(machine, &other, constant.value, use);
    if (other.offset < 0) {
        solve_for(machine, &other, 0, use); /* the lower end of a range */
    }
}

/* `bits` as a float of that many bytes. */
static Content float_content(uint64_t bits, size_t bytes)
{
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    double value = bytes == sizeof wide ? wide : narrow;
    return (Content){.known = isfinite(value), .is_float = true, .value = value};
}

typedef struct {
    const char *mnemonic;
    char operation; /* "=" copies, and "?" compares */
} Meaning;

static char operation_of(const char *mnemonic, const Meaning *meanings)
{
    while (meanings->mnemonic && !text_starts_with(mnemonic, meanings->mnemonic)) {
        meanings++;
    }
    return meanings->operation;
}

static Content ptx_operand(Machine *machine, const char *text)
{
    if (text[0] == '0' && (tolower(text[1]) == 'f' || tolower(text[1]) == 'd')) {
        return float_content(strtoull(text + 2, NULL, 16), tolower(text[1]) == 'f' ? 4 : 8);
    }
    return isdigit((unsigned char)text[*text == '-'])
               ? (Content){.known = true, .value = (Number)strtoll(text, NULL, 0)}
               : *register_named(machine, text, strlen(text));
}

static void read_ptx_line(Machine *machine, const Line *line)
{
    static const Meaning meanings[] = {
        {"setp.", '?'},  {"set.", '?'}, {"min.", '?'}, {"max.", '?'},
        {"mov.", '='},   {"cvt.", '='}, {"add.", '+'}, {"sub.", '-'},
        {"xor.", '^'},   {"and.", '&'}, {"rem.", '%'}, {"mul.lo", '*'},
        {"mad.lo", 'm'}, {"div.", '/'}, {"shr.", '>'}, {NULL, 0}};
    char operation = operation_of(line->mnemonic, meanings);
    Content left = ptx_operand(machine, line->operands[1]);
    Content right = ptx_operand(machine, line->operands[2]);
    Content result = operation == '=' ? left : combine(operation, left, right);
    if (operation == '?') {
        bool equal = strstr(line->mnemonic, ".eq") || strstr(line->mnemonic, ".ne");
        compare(machine, left, right, equal ? USE_EQUAL : USE_ORDERED);
    } else if (operation == 'm' && is_small_whole(&right)) {
        Content product = combine('*', left, right);
        result = right.value < 0 && !divisor_with_inverse(right.value)
                     ? (Content){.modulus = (int64_t)-right.value}
                     : combine('+', product, ptx_operand(machine, line->operands[3]));
    } else if (operation == '=' && text_starts_with(line->mnemonic, "mov.")) {
        /* A small whole number moved into a register is mostly where a counter starts. */
        result.known &= result.is_float || fabsl(result.value) > 1;
    }
    *register_named(machine, line->operands[0], strlen(line->operands[0])) = result;
}

void terms_from_ptx(Terms *terms, const char *ptx)
{
    Machine *machine = allocate_zeroed(sizeof *machine);
    machine->terms = terms;
    for (Line line; *ptx;) {
        ptx = split_line(machine, ptx, &line);
        if (text_equal(line.mnemonic, "ret")) {
            terms->place += FAR_APART;
        } else if (line.count > 1 && isalpha((unsigned char)*line.mnemonic)) {
            read_ptx_line(machine, &line);
        }
    }
    free(machine);
}

/* rax, eax, ax and al are one register; so are r8 and r8d, and xmm1 and ymm1. */
static Content *x86_register(Machine *machine, const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (length > 1 && (name[1] == 'm' || isdigit((unsigned char)name[1]))) {
        return register_named(machine, name + 1, strspn(name + 1, "m0123456789"));
    }
    size_t prefix = length == 3 && (*name == 'r' || *name == 'e');
    bool general = length > prefix + 1 && strchr("xlh", name[prefix + 1]);
    return register_named(machine, name + prefix, general ? 1 : MIN(length - prefix, 2));
}

/* What the library holds at an address, if that is in the file. */
static Content x86_data(const Machine *machine, uint64_t address, size_t bytes, bool is_float)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, machine->image, MIN(machine->size, sizeof header));
    Elf64_Phdr segment;
    for (size_t i = 0; i < header.e_phnum && header.e_phoff < machine->size &&
                       (i + 1) * sizeof segment <= machine->size - header.e_phoff;
         i++) {
        memcpy(&segment, machine->image + header.e_phoff + i * sizeof segment, sizeof segment);
        uint64_t offset = segment.p_offset + address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz &&
            offset <= machine->size - bytes) {
            uint64_t bits = 0;
            memcpy(&bits, machine->image + offset, bytes);
            return is_float ? float_content(bits, bytes)
                            : (Content){.known = true, .value = (int32_t)bits};
        }
    }
    return (Content){0};
}

static bool is_for_floats(const char *mnemonic, char width)
{
    size_t length = strlen(mnemonic);
    return length > 4 && mnemonic[length - 1] == width && strchr("sp", mnemonic[length - 2]);
}

static Number x86_immediate(const char *text)
{
    uint64_t bits = strtoull(text, NULL, 16);
    return bits >> 31 == 1 ? (Number)(int32_t)bits : (Number)(int64_t)bits;
}

static Content x86_operand(Machine *machine, const Line *line, size_t position)
{
    const char *text = line->operands[position];
    bool is_double = is_for_floats(line->mnemonic, 'd') || text_ends_with(line->mnemonic, "ddup");
    if (strstr(text, "[rip")) {
        return x86_data(machine, strtoull(line->comment, NULL, 16), is_double ? 8 : 4,
                        is_double || is_for_floats(line->mnemonic, 's'));
    }
    return isdigit((unsigned char)*text) ? (Content){.known = true, .value = x86_immediate(text)}
           : strchr(text, '[') || !*text ? (Content){0}
                                         : *x86_register(machine, text);
}

/* Of `lea target, [base - 0x65]`. */
static Content x86_address(Machine *machine, const char *text)
{
    const char *number = strstr(text, "0x");
    bool simple = *text == '[' && number && !strchr(text, '*') && !text_starts_with(text, "[rip");
    return simple ? combine(number[-1], *x86_register(machine, text + 1),
                            (Content){.known = true, .value = x86_immediate(number)})
                  : (Content){0};
}

/* The instruction that uses the flags says whether the comparison before it was for equality. */
static void settle_relation(Machine *machine, const char *mnemonic)
{
    static const Meaning users[] = {{"j", 1}, {"set", 3}, {"cmov", 4}, {NULL, 0}};
    size_t stem = (size_t)operation_of(mnemonic, users);
    bool equal = text_equal(mnemonic + stem, "e") || text_equal(mnemonic + stem, "ne");
    for (; stem && machine->unsettled < machine->terms->count; machine->unsettled++) {
        machine->terms->items[machine->unsettled].use = equal ? USE_EQUAL : USE_ORDERED;
    }
}

static void read_x86_line(Machine *machine, const Line *line)
{
    static const Meaning meanings[] = {
        {"cmp", '?'},        {"pcmp", '?'}, {"comi", '?'}, {"ucomi", '?'},
        {"min", '?'},        {"max", '?'},  {"mov", '='},  {"broadcast", '='},
        {"pbroadcast", '='}, {"add", '+'},  {"sub", '-'},  {"xor", '^'},
        {"and", '&'},        {"imul", '*'}, {"shr", '>'},  {"sar", '>'},
        {"lea", 'l'},        {"test", 't'}, {NULL, 0}};
    settle_relation(machine, line->mnemonic);
    char operation = operation_of(line->mnemonic + (*line->mnemonic == 'v'), meanings);
    size_t first = line->count > 2;
    Content left = x86_operand(machine, line, first);
    Content right = x86_operand(machine, line, first + 1);
    Content result = operation == '='   ? right
                     : operation == 'l' ? x86_address(machine, line->operands[1])
                                        : combine(operation, left, right);
    if (operation == '?' || operation == 't') {
        machine->unsettled = machine->terms->count;
    }
    if (operation == '?') {
        /* An immediate is the constant, whatever the register was last seen to hold. */
        left = left.known && isdigit((unsigned char)*line->operands[1]) ? (Content){0} : left;
        compare(machine, left, right, USE_ORDERED);
    } else if (operation == 't') {
        Content tested = right.known ? combine('&', left, right) : left;
        compare(machine, tested, (Content){.known = true}, USE_EQUAL);
    } else if (line->count > 0 && islower((unsigned char)*line->operands[0])) {
        *x86_register(machine, line->operands[0]) = result;
    }
}

void terms_from_listing(Terms *terms, const char *listing, const char *image, size_t size)
{
    Machine *machine = allocate_zeroed(sizeof *machine);
    machine->terms = terms;
    machine->unsettled = terms->count;
    machine->image = image;
    machine->size = size;
    for (Line line; *listing;) {
        /* An instruction's line is "  address:<tab>...", and a function's begins with a digit. */
        const char *tab = listing + strcspn(listing, "\t\n");
        if (isxdigit((unsigned char)*listing) && *tab != '\t') {
            memset(machine->registers, 0, sizeof machine->registers);
            terms->place += FAR_APART;
        }
        listing = split_line(machine, tab, &line);
        read_x86_line(machine, &line);
    }
    free(machine);
}
