/* File descriptors: passing one with the bytes on a Unix socket, and having many. */
#pragma once

#include <stdalign.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

struct descriptor_room {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

/* For recvmsg. */
static inline void descriptor_expect(struct msghdr *message, struct descriptor_room *room)
{
    *room = (struct descriptor_room){0};
    message->msg_control = room->bytes;
    message->msg_controllen = CMSG_LEN(sizeof(int));
}

/* For sendmsg. */
static inline void descriptor_enclose(struct msghdr *message, struct descriptor_room *room,
                                      int descriptor)
{
    descriptor_expect(message, room);
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
}

/* The descriptor that recvmsg brought, or -1. */
static inline int descriptor_received(const struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    int descriptor = -1;
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return descriptor;
}

/* The usual soft limit of 1,024 is there for select(), which nothing here uses. */
static inline void descriptor_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
