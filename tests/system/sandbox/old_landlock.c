/* Preloaded, it makes the kernel seem to have only the first version of Landlock. */
#include <dlfcn.h>
#include <stdarg.h>
#include <unistd.h>

enum { CREATE_RULESET = 444, ASK_VERSION = 1, MOST_ARGUMENTS = 6 };

__attribute__((visibility("default"))) long syscall(long number, ...)
{
    long given[MOST_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < MOST_ARGUMENTS; i++) {
        given[i] = va_arg(list, long);
    }
    va_end(list);
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long result = next(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    return number == CREATE_RULESET && (int)given[2] == ASK_VERSION && result > 0 ? 1 : result;
}
