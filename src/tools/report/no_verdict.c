#include "tools/report/no_verdict.h"

#include "base/text.h"

const char *undecided_cause(ErrorKind kind)
{
    switch (kind) {
    case ERROR_LIBRARY: return "library";
    case ERROR_TOOLCHAIN: return "toolchain";
    case ERROR_RESOURCES:
    case ERROR_LIMIT: return "resources";
    default: return "unsupported";
    }
}

json_t *result_without_verdict(const char *message, ErrorKind kind)
{
    char text[2048];
    text_copy(text, sizeof text, message);
    text_sanitize(text, sizeof text);
    return json_pack(
        "{s:i, s:s, s:s, s:n, s:[], s:n, s:{s:s, s:b, s:s}, s:[], s:[], s:b, s:{s:s}, s:s}",
        "schema", 1, "verdict", "undecided", "seed", "0", "device", "checks", "failure",
        "undecided", "cause", undecided_cause(kind), "retryable", kind == ERROR_RESOURCES,
        "message", text, "unchecked", "stated_shapes", "timed_shape_ran", false, "speed",
        "decision", "not_timed", "error", text);
}
