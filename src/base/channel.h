/* Messages between processes, over a stream socket. A dead peer is a status, never a signal. */
#ifndef KERNVET_BASE_CHANNEL_H
#define KERNVET_BASE_CHANNEL_H

#include "base/error.h"

#include <stddef.h>

typedef enum { CHANNEL_OK, CHANNEL_CLOSED, CHANNEL_TIMED_OUT } ChannelStatus;

bool channel_create(int ends[2], Error *error);
ChannelStatus channel_send(int channel, const void *bytes, size_t size, double deadline);
ChannelStatus channel_receive(int channel, void *bytes, size_t size, double deadline);

/* Both wait as long as it takes. What is received is closed on exec, or is -1. */
bool channel_send_descriptor(int channel, int descriptor);
int channel_receive_descriptor(int channel);

/* An anonymous file of zeros for bulk data, or -1. It takes memory only where it is written. */
int shared_file_create(const char *name, size_t size, Error *error);

/* Closes a descriptor unless it is -1, and sets it to -1. */
void descriptor_close(int *descriptor);

#endif
