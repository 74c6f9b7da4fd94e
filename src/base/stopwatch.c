#include "base/stopwatch.h"

#include "base/clock.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_SECONDS 0.1
#define PAUSE_SECONDS (1.5 * LONGEST_NAP_SECONDS)

/* With less than this part of a processor, the machine is in trouble. */
#define LEAST_SHARE 0.02

/* The fields of /proc/PID/stat that hold its own and its reaped children's processor time. */
enum { STATE_FIELD = 3, FIRST_TIME_FIELD = 14, LAST_TIME_FIELD = 17, STAT_BYTES = 1024 };

typedef struct {
    double used;   /* processor time */
    unsigned busy; /* threads that run, or that the machine or the user holds up */
    bool (*excuses)(pid_t member);
    bool is_excused;
} Activity;

double seconds_awake_since(double *then)
{
    double now = clock_seconds();
    double gap = now - *then;
    *then = now;
    return gap > PAUSE_SECONDS ? LOOK_SECONDS : gap;
}

double processor_seconds(pid_t process)
{
    clockid_t clock = 0;
    return clock_getcpuclockid(process, &clock) == 0 ? clock_read(clock) : 0;
}

unsigned processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

/* From the state on, since the name before it may hold anything. Empty if the process is gone. */
static char *read_stat(const char *path, char text[STAT_BYTES])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, STAT_BYTES - 1);
    if (file >= 0) {
        close(file);
    }
    text[length > 0 ? length : 0] = '\0';
    char *name_end = strrchr(text, ')');
    return name_end && name_end[1] ? name_end + 2 : strchr(text, '\0');
}

static double used_with_children(pid_t process)
{
    char path[64];
    char text[STAT_BYTES];
    text_format(path, sizeof path, "/proc/%d/stat", process);
    char *rest = read_stat(path, text);
    double ticks = 0;
    for (int number = STATE_FIELD; rest && number <= LAST_TIME_FIELD; number++) {
        const char *field = strsep(&rest, " ");
        ticks += number >= FIRST_TIME_FIELD ? strtod(field, NULL) : 0;
    }
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

/* The parent of a vfork is shown as held up, but it only sleeps until its own child goes on. */
static bool awaits_child(pid_t process, const char *thread)
{
    char path[320];
    char place[64] = "";
    text_format(path, sizeof path, "/proc/%d/task/%s/wchan", process, thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool known = file >= 0 && read(file, place, sizeof place - 1) > 0;
    if (file >= 0) {
        close(file);
    }
    return known && (strstr(place, "clone") || strstr(place, "fork"));
}

static unsigned count_busy_threads(pid_t process)
{
    char path[320];
    char text[STAT_BYTES];
    text_format(path, sizeof path, "/proc/%d/task", process);
    DIR *listing = opendir(path);
    unsigned count = 0;
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        if (*entry->d_name != '.') {
            text_format(path, sizeof path, "/proc/%d/task/%s/stat", process, entry->d_name);
            const char *state = read_stat(path, text);
            count +=
                *state == 'D' ? !awaits_child(process, entry->d_name) : strspn(state, "RTt") > 0;
        }
    }
    if (listing) {
        closedir(listing);
    }
    return count;
}

void group_visit(pid_t leader, void (*visit)(void *context, pid_t member), void *context)
{
    DIR *listing = opendir("/proc");
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && (id == leader || getpgid(id) == leader)) {
            visit(context, id);
        }
    }
    if (listing) {
        closedir(listing);
    }
}

static void add_activity(void *context, pid_t member)
{
    Activity *activity = context;
    unsigned busy = count_busy_threads(member);
    activity->used += used_with_children(member);
    activity->busy += busy;
    activity->is_excused |= busy > 0 && activity->excuses && activity->excuses(member);
}

Stopwatch stopwatch_start(pid_t leader, pid_t server)
{
    return (Stopwatch){.leader = leader, .server = server, .looked_at = clock_seconds()};
}

void stopwatch_look(Stopwatch *watch)
{
    if (clock_seconds() < watch->looked_at + LOOK_SECONDS) {
        return;
    }
    double awake = seconds_awake_since(&watch->looked_at);
    Activity group = {.excuses = watch->excuses};
    group_visit(watch->leader, add_activity, &group);
    Activity server = {0};
    if (watch->server) {
        server = (Activity){.used = processor_seconds(watch->server),
                            .busy = count_busy_threads(watch->server)};
    }
    /* Most waits end before the first look, which therefore only notes where they stand. */
    if (watch->has_looked) {
        double served = fmax(server.used - watch->server_used, 0);
        double used = fmax(group.used - watch->group_used, 0) + served;
        unsigned busy = group.busy + server.busy;
        double taken = busy > 0 ? used / fmin(busy, processor_count()) : awake;
        watch->excused += group.is_excused ? taken : 0;
        taken = group.is_excused ? 0 : taken;
        watch->seconds += taken;
        bool is_served = served > 0 || server.busy > 0;
        watch->served += is_served ? taken : 0;
        watch->alone = is_served ? 0 : watch->alone + taken;
    }
    watch->awake += awake;
    watch->has_looked = true;
    watch->is_excusing = group.is_excused;
    watch->group_used = group.used;
    watch->server_used = server.used;
}

bool stopwatch_is_starved(const Stopwatch *watch, double limit)
{
    return LEAST_SHARE * watch->awake > limit + LOOK_SECONDS;
}
