/* The comparisons in x86-64 code, from objdump's listing. */
#include "judge/sweep/assembly.h"

#include "base/text.h"
#include "problem/shape.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { REGISTERS = 4096, MAX_LINE = 512, MAX_OPERANDS = 4 };

typedef struct {
    Terms *terms;
    Held registers[REGISTERS];
    size_t lines;
    size_t unsettled; /* the relation is named after the comparison: terms from here on lack it */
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
    machine->terms->place += line->count > 1 && ++machine->lines % INSTRUCTIONS_FOR_A_PLACE == 0;
    return end + (*end == '\n');
}

static Held *register_named(Machine *machine, const char *name, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        hash = random_mix(hash + (uint8_t)name[i]);
    }
    return &machine->registers[hash % REGISTERS];
}

/* rax, eax, ax and al are one register; so are r8 and r8d, and xmm1 and ymm1. */
static Held *x86_register(Machine *machine, const char *name)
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
static Held x86_data(const Machine *machine, uint64_t address, size_t bytes, bool is_float)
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
            return is_float ? held_float(bits, bytes)
                            : (Held){.known = true, .value = (int32_t)bits};
        }
    }
    return (Held){0};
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

static Held x86_operand(Machine *machine, const Line *line, size_t position)
{
    const char *text = line->operands[position];
    bool is_double = is_for_floats(line->mnemonic, 'd') || text_ends_with(line->mnemonic, "ddup");
    if (strstr(text, "[rip")) {
        return x86_data(machine, strtoull(line->comment, NULL, 16), is_double ? 8 : 4,
                        is_double || is_for_floats(line->mnemonic, 's'));
    }
    if (isdigit((unsigned char)*text)) {
        return (Held){.known = true, .value = x86_immediate(text)};
    }
    return strchr(text, '[') || !*text ? (Held){0} : *x86_register(machine, text);
}

/* Of `lea target, [base - 0x65]`. */
static Held x86_address(Machine *machine, const char *text)
{
    const char *number = strstr(text, "0x");
    bool simple = *text == '[' && number && !strchr(text, '*') && !text_starts_with(text, "[rip");
    return simple ? held_combine(number[-1], *x86_register(machine, text + 1),
                                 (Held){.known = true, .value = x86_immediate(number)})
                  : (Held){0};
}

/* The instruction that uses the flags says whether the comparison before it was for equality. */
static void settle_relation(Machine *machine, const char *mnemonic)
{
    static const Meaning users[] = {{"j", 1}, {"set", 3}, {"cmov", 4}, {NULL, 0}};
    size_t stem = (size_t)meaning_find(mnemonic, users);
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
    char operation = meaning_find(line->mnemonic + (*line->mnemonic == 'v'), meanings);
    size_t first = line->count > 2;
    Held left = x86_operand(machine, line, first);
    Held right = x86_operand(machine, line, first + 1);
    Held result = operation == '=' ? right : held_combine(operation, left, right);
    if (operation == 'l') {
        result = x86_address(machine, line->operands[1]);
    }
    if (operation == '?' || operation == 't') {
        machine->unsettled = machine->terms->count;
    }
    if (operation == '?') {
        /* An immediate is the constant, whatever the register was last seen to hold. */
        left = left.known && isdigit((unsigned char)*line->operands[1]) ? (Held){0} : left;
        held_compare(machine->terms, left, right, USE_ORDERED);
    } else if (operation == 't') {
        Held tested = right.known ? held_combine('&', left, right) : left;
        held_compare(machine->terms, tested, (Held){.known = true}, USE_EQUAL);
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
