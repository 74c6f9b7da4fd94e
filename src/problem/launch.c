#include "problem/launch.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/keys.h"

#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 26 };

typedef enum { KEY_GLOBAL, KEY_LOCAL, KEY_LOCAL_BYTES, KEY_KERNEL, KEY_COUNT } Key;

static const char *const keys[KEY_COUNT] = {"global", "local", "local_bytes", "kernel"};

static Sizes *sizes_of(KernelLaunch *launch, Key key)
{
    if (key == KEY_GLOBAL) {
        return &launch->global;
    }
    return key == KEY_LOCAL ? &launch->local : &launch->local_bytes;
}

static bool add_size(Scanner *scanner, const AxisNames *axes, KernelLaunch *launch, Key key)
{
    Sizes *sizes = sizes_of(launch, key);
    size_t most = key == KEY_LOCAL_BYTES ? MAX_LOCAL_POINTERS : MAX_DIMENSIONS;
    if (sizes->count == most) {
        return scanner_fail(scanner, "'%s' has at most %zu sizes", keys[key], most);
    }
    sizes->items[sizes->count] = expression_parse(scanner, axes, ARITHMETIC_WHOLE);
    return sizes->items[sizes->count++] != NULL;
}

static bool read_kernel(Scanner *scanner, KernelLaunch *launch)
{
    launch->kernel = scanner_name(scanner);
    return (launch->kernel && strlen(launch->kernel) <= MAX_KERNEL_NAME) ||
           scanner_fail(scanner, "expected a kernel's name, of at most %d characters",
                        MAX_KERNEL_NAME);
}

static bool is_complete(Scanner *scanner, const KernelLaunch *launch)
{
    if (launch->global.count == 0) {
        return scanner_fail(scanner, "a launch needs its 'global' sizes");
    }
    return launch->local.count == 0 || launch->local.count == launch->global.count ||
           scanner_fail(scanner, "'global' has %zu sizes, but 'local' has %zu",
                        launch->global.count, launch->local.count);
}

static bool read_sizes_node(const AxisNames *axes, YamlNode *node, KernelLaunch *launch, Key key)
{
    bool read = true;
    for (size_t i = 0; read && node && i < list_length(node); i++) {
        YamlNode *item = list_item(node, i);
        read = node_expect(item, NODE_TEXT, "an expression") &&
               add_size(&item->scanner, axes, launch, key) && scanner_expect_end(&item->scanner);
    }
    return read;
}

bool read_launch(Problem *problem, YamlNode *node)
{
    Launches *launches = ARENA_NEW(&problem->arena, Launches, 1);
    KernelLaunch *launch = &launches->items[launches->count++];
    YamlNode *values[KEY_COUNT];
    problem->launches = launches;
    bool read = node_expect(node, NODE_MAP, "{global: [...], local: [...]}") &&
                node_read_keys(node, keys, KEY_COUNT, values);
    for (Key key = 0; read && key < KEY_KERNEL; key++) {
        read = read_sizes_node(&problem->axis_names, values[key], launch, key);
    }
    YamlNode *kernel = read ? values[KEY_KERNEL] : NULL;
    return read &&
           (!kernel ||
            (node_expect(kernel, NODE_TEXT, "a name") && read_kernel(&kernel->scanner, launch) &&
             scanner_expect_end(&kernel->scanner))) &&
           is_complete(&node->scanner, launch);
}

/* sizes: expression | "[" expression ("," expression)* "]" */
static bool read_sizes(Scanner *scanner, const AxisNames *axes, KernelLaunch *launch, Key key)
{
    bool listed = scanner_take(scanner, "[");
    do {
        if (!add_size(scanner, axes, launch, key)) {
            return false;
        }
    } while (listed && scanner_take(scanner, ","));
    return !listed || scanner_expect(scanner, "]");
}

/* setting: "kernel" "=" name | key "=" sizes */
static bool read_setting(Scanner *scanner, const AxisNames *axes, KernelLaunch *launch)
{
    const char *word = scanner_name(scanner);
    if (!word) {
        return scanner_fail(scanner, "expected a setting, such as 'global = [n]'");
    }
    Key key = 0;
    while (key < KEY_COUNT && !text_equal(word, keys[key])) {
        key++;
    }
    if (key == KEY_COUNT) {
        scanner_report_unknown(scanner, "setting", word, keys, KEY_COUNT);
        return false;
    }
    if (key == KEY_KERNEL ? launch->kernel != NULL : sizes_of(launch, key)->count > 0) {
        return scanner_fail(scanner, "'%s' is given twice", word);
    }
    return scanner_expect(scanner, "=") &&
           (key == KEY_KERNEL ? read_kernel(scanner, launch)
                              : read_sizes(scanner, axes, launch, key));
}

/* A line that declares nothing is passed over. */
static bool read_line(Scanner *scanner, const AxisNames *axes, Launches *launches)
{
    bool in_block = scanner_take(scanner, "/*");
    if (!(in_block || scanner_take(scanner, "//")) || !scanner_take(scanner, "kernvet:")) {
        return true;
    }
    if (launches->count == MAX_LAUNCHES) {
        return scanner_fail(scanner, "a source may declare at most %d launches", MAX_LAUNCHES);
    }
    const char *end = in_block ? strstr(scanner->at, "*/") : NULL;
    if (end) {
        size_t start = (size_t)(scanner->at - scanner->text);
        scanner->text =
            arena_copy_text(scanner->arena, scanner->text, (size_t)(end - scanner->text));
        scanner->at = scanner->text + start;
    }
    KernelLaunch *launch = &launches->items[launches->count++];
    do {
        if (!read_setting(scanner, axes, launch)) {
            return false;
        }
    } while (scanner_take(scanner, ","));
    return scanner_expect_end(scanner) && is_complete(scanner, launch);
}

static bool explain_absence(const Problem *problem, const char *source, Error *error)
{
    const char *axis = problem->axis_names.count ? problem->axis_names.names[0] : "4096";
    return error_set(error, ERROR_INPUT,
                     "%s does not say how its kernel is launched; add a line such as\n"
                     "    // kernvet: global = [ceil_div(%s, 256) * 256], local = [256]\n"
                     "or give the problem the key 'launch: {global: [%s]}'",
                     source, axis, axis);
}

bool launches_read(Arena *arena, const Problem *problem, const char *source,
                   const Launches **launches, Error *error)
{
    *launches = NULL;
    if (!text_ends_with(source, ".cl")) {
        return true;
    }
    char *rest = file_read_text(arena, source, MAX_SOURCE_BYTES, NULL, error);
    if (!rest) {
        return false;
    }
    Launches *declared = ARENA_NEW(arena, Launches, 1);
    for (int number = 1; rest; number++) {
        const char *line = strsep(&rest, "\n");
        Scanner scanner = {arena, error, source, line, line, number, 1};
        if (!read_line(&scanner, &problem->axis_names, declared)) {
            return false;
        }
    }
    *launches = declared->count ? declared : problem->launches;
    return *launches || explain_absence(problem, source, error);
}
