/*
 * The stages of the error bound, which bound.c runs in order. Each takes suspects off the list: as
 * right, or as beyond judging.
 */
#ifndef KERNVET_ORACLE_INQUIRY_H
#define KERNVET_ORACLE_INQUIRY_H

#include "oracle/bound.h"
#include "oracle/rule.h"

/* The clearing of one trial's suspects. */
typedef struct {
    Suspects *suspects;
    Oracle *oracle;
    const Problem *problem;
    Trial *trial;
    const Values *actual; /* NULL where two runs of the reference are compared */
    Trial jittered;
    Jitter jitter;
    Arena arena;
    /* For each argument. */
    double *fan_in;
    Rule *rules;
    double *largest_output;
} Inquiry;

/* terms.c: measures how large each suspect's terms are. False if the reference fails. */
bool clear_by_terms(Inquiry *inquiry);

/* Before the terms are measured, a suspect that a twin cannot excuse may still prove right. */
typedef enum { TWINS_EXCUSE, TWINS_EXCUSE_OR_VOID } TwinPowers;

/* twin_error.c: asks how the reference's own formula fares in the problem's types. */
void clear_by_twins(Inquiry *inquiry, TwinPowers powers);

/* quantised.c: finds the elements that lie beside a boundary between two values of their type. */
bool clear_quantised(Inquiry *inquiry);

/* rounded_integers.c */
bool clear_rounded_integers(Inquiry *inquiry);

#endif
