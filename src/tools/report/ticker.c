#include "tools/report/ticker.h"

#include <signal.h>
#include <time.h>

enum { TICK_NANOSECONDS = 250000000, SECOND_NANOSECONDS = 1000000000 };

static bool is_stopped_soon(Ticker *ticker)
{
    struct timespec until = {0};
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / SECOND_NANOSECONDS;
    until.tv_nsec %= SECOND_NANOSECONDS;
    return sem_timedwait(&ticker->stop, &until) == 0;
}

static void *keep_ticking(void *context)
{
    Ticker *ticker = context;
    while (!is_stopped_soon(ticker)) {
        ticker->tick(ticker->context);
    }
    return NULL;
}

/* The thread takes no signal, since the judge waits for some of them itself. */
void ticker_start(Ticker *ticker, void (*tick)(void *context), void *context)
{
    if (ticker->runs) {
        return;
    }
    *ticker = (Ticker){.tick = tick, .context = context};
    sem_init(&ticker->stop, 0, 0);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    ticker->runs = pthread_create(&ticker->thread, NULL, keep_ticking, ticker) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void ticker_stop(Ticker *ticker)
{
    if (ticker->runs) {
        sem_post(&ticker->stop);
        pthread_join(ticker->thread, NULL);
        sem_destroy(&ticker->stop);
        ticker->runs = false;
    }
}
