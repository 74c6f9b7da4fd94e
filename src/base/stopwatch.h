/*
 * Time limits that neither load nor a pause can use up. The wall clock goes on while a process
 * waits for a processor, and while the user has stopped us with Ctrl-Z. A stopwatch counts only
 * the time that some processes would have taken on an idle machine. It looks at them now and then:
 * if one of their threads wants a processor, it adds the processor time that they were given, and
 * if all are asleep, it adds the time for which we ourselves were awake.
 */
#ifndef KERNVET_BASE_STOPWATCH_H
#define KERNVET_BASE_STOPWATCH_H

#include <stdbool.h>
#include <sys/types.h>

/* Whoever waits under a limit wakes at least this often, so a much longer gap was a pause. */
#define LONGEST_NAP_SECONDS 1.0

/* The seconds since `*then`, without a pause; `*then` becomes now. */
double seconds_awake_since(double *then);

/* The processor time that all threads of a process have had; 0 if it is gone. */
double processor_seconds(pid_t process);

/* Of those that we may run on. */
unsigned processor_count(void);

/* Visits the leader of a process group and all its members, whoever their parents now are. */
void group_visit(pid_t leader, void (*visit)(void *context, pid_t member), void *context);

typedef struct {
    pid_t leader;   /* watched with the group that it leads */
    pid_t server;   /* a process that works for the group, or 0 */
    double seconds; /* that they have taken */
    double served;  /* of those, while the server was at work */
    double alone;   /* of those, since the server last did anything */
    double awake;   /* that have passed, but for pauses */
    /* While a member that this accepts is at work, the time goes to `excused` alone. May be NULL.
     */
    bool (*excuses)(pid_t member);
    double excused;
    /* As of the last look. */
    bool has_looked;
    bool is_excusing;
    double looked_at;
    double group_used;
    double server_used;
} Stopwatch;

Stopwatch stopwatch_start(pid_t leader, pid_t server);

/* Brings the counts up to date. It costs nothing within a tenth of a second of the last look. */
void stopwatch_look(Stopwatch *watch);

/* Whether they get on so slowly, or are stopped for so long, that `limit` is no use to wait for. */
bool stopwatch_is_starved(const Stopwatch *watch, double limit);

#endif
