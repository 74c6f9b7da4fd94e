#include "tools/report/no_verdict.h"

#include "base/text.h"

const char *undecided_cause(ErrorKind kind)
{
    return kind == ERROR_LIBRARY                            ? "library"
           : kind == ERROR_TOOLCHAIN                        ? "toolchain"
           : kind == ERROR_RESOURCES || kind == ERROR_LIMIT ? "resources"
                                                            : "unsupported";
}

json_t *result_without_verdict(const char *message, ErrorKind kind)
{
    char text[2048];
    text_copy(text, sizeof text, message);
    text_sanitize(text, sizeof text);
    return json_pack("{s:i, s:s, s:s, s:n, s:[], s:n, s:{s:s, s:b, s:s}, s:[], s:b, s:{s:s}, s:s}",
                     "schema", 1, "verdict", "undecided", "seed", "0", "device", "checks",
                     "failure", "undecided", "cause", undecided_cause(kind), "retryable",
                     kind == ERROR_RESOURCES, "message", text, "unchecked", "timed_shape_ran",
                     false, "speed", "decision", "not_timed", "error", text);
}
