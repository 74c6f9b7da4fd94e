/* Calls a function a few times a second on a thread of its own, while the judge waits for a call.
 */
#ifndef KERNVET_TOOLS_REPORT_TICKER_H
#define KERNVET_TOOLS_REPORT_TICKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* Starts as all zeros, and must not move while it runs. */
typedef struct {
    bool runs;
    void (*tick)(void *context);
    void *context;
    pthread_t thread;
    sem_t stop;
} Ticker;

/* Does nothing if it runs already, or if the system has no thread to give. */
void ticker_start(Ticker *ticker, void (*tick)(void *context), void *context);

/* No tick follows. It need not be running. */
void ticker_stop(Ticker *ticker);

#endif
