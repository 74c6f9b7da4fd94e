/*
 * A verification is a conversation among processes: the judge, which is trusted; a worker, which
 * holds the candidate and is not; and a device. This folder has all that they say to each other, as
 * plain data: worker.h, device.h and assembler.h are the messages, finding.h and unchecked.h the
 * words for what was found and what was not looked at. A signature, here, is how a kernel is
 * called: a list of parameters of any length, which a worker gets once and hands on to Python.
 */
#ifndef KERNVET_CONTRACT_SIGNATURE_H
#define KERNVET_CONTRACT_SIGNATURE_H

#include "tensor/type.h"

/* Nothing is sized by the first. It only turns a runaway problem file into a clear error. */
enum { MAX_ARGUMENTS = 4096, MAX_ARGUMENT_NAME = 255 };

typedef enum {
    ROLE_IN,
    ROLE_OUT,
    ROLE_ZEROED,
    ROLE_INOUT,
    ROLE_SCRATCH,
    ROLE_NULL,
    ROLE_SCALAR
} Role;

static inline const char *role_name(Role role)
{
    static const char *const names[] = {"in",      "out",  "zeroed", "inout",
                                        "scratch", "null", "scalar"};
    return names[role];
}

typedef struct {
    Role role;
    Type type;
    uint32_t gradient_of; /* 1 + the parameter that it is the gradient of, or 0 */
    char name[MAX_ARGUMENT_NAME + 1];
    char text[64]; /* the start of its line in the problem, for messages */
} SignatureEntry;

typedef struct {
    SignatureEntry *parameters;
    size_t count;
} Signature;

#endif
