#include "base/channel.h"

#include "base/clock.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

bool channel_create(int ends[2], Error *error)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
           error_set(error, ERROR_RESOURCES, "cannot create a socket pair: %s", strerror(errno));
}

/* Decides what follows a transfer that moved nothing: CHANNEL_OK means try again. */
static ChannelStatus await(int channel, short event, ssize_t moved, double *deadline)
{
    if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
        return CHANNEL_CLOSED;
    }
    double then = clock_seconds();
    double left = *deadline - then;
    if (left <= 0) {
        return CHANNEL_TIMED_OUT;
    }
    struct pollfd watch = {.fd = channel, .events = event};
    poll(&watch, 1, isinf(left) ? -1 : (int)(1000 * fmin(left, LONGEST_NAP_SECONDS)) + 1);
    left -= seconds_awake_since(&then);
    *deadline = then + left;
    return CHANNEL_OK;
}

ChannelStatus channel_send(int channel, const void *bytes, size_t size, double deadline)
{
    ChannelStatus status = CHANNEL_OK;
    for (size_t done = 0; done < size && status == CHANNEL_OK;) {
        ssize_t moved =
            send(channel, (const char *)bytes + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (moved > 0) {
            done += (size_t)moved;
        } else {
            status = await(channel, POLLOUT, moved, &deadline);
        }
    }
    return status;
}

ChannelStatus channel_receive(int channel, void *bytes, size_t size, double deadline)
{
    ChannelStatus status = CHANNEL_OK;
    for (size_t done = 0; done < size && status == CHANNEL_OK;) {
        ssize_t moved = recv(channel, (char *)bytes + done, size - done, MSG_DONTWAIT);
        if (moved > 0) {
            done += (size_t)moved;
        } else {
            status = await(channel, POLLIN, moved, &deadline);
        }
    }
    return status;
}

/* One byte, with room for a descriptor. */
typedef struct {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} Envelope;

static struct cmsghdr *open_envelope(Envelope *envelope)
{
    *envelope = (Envelope){.part = {&envelope->byte, 1},
                           .message = {.msg_iov = &envelope->part,
                                       .msg_iovlen = 1,
                                       .msg_control = envelope->control,
                                       .msg_controllen = sizeof envelope->control}};
    return (struct cmsghdr *)envelope->control;
}

bool channel_send_descriptor(int channel, int descriptor)
{
    Envelope envelope;
    struct cmsghdr *header = open_envelope(&envelope);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    return TEMP_FAILURE_RETRY(sendmsg(channel, &envelope.message, MSG_NOSIGNAL)) == 1;
}

int channel_receive_descriptor(int channel)
{
    Envelope envelope;
    const struct cmsghdr *header = open_envelope(&envelope);
    int descriptor = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &envelope.message, MSG_CMSG_CLOEXEC)) == 1 &&
        header->cmsg_len == CMSG_LEN(sizeof descriptor) && header->cmsg_type == SCM_RIGHTS) {
        memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    }
    return descriptor;
}

int shared_file_create(const char *name, size_t size, Error *error)
{
    int file = memfd_create(name, MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)size) != 0) {
        error_format(error, ERROR_RESOURCES, "cannot create shared memory: %s", strerror(errno));
        descriptor_close(&file);
    }
    return file;
}

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
    }
    *descriptor = -1;
}
