/* The state that sampler.c shares with its signal handler. */
#ifndef SB_CAPTURE_SAMPLER_TABLE_H
#define SB_CAPTURE_SAMPLER_TABLE_H

#include "capture/sampler.h"
#include "capture/signal_action.h"

enum { SB_SAMPLER_CHUNK_ENTRIES = 256, SB_SAMPLER_CHUNKS = 1024 };

/* A timer's value is a ticket: the entry's index, with a generation in the high half. */
#define SB_TICKET_IN_HANDLER (UINT64_C(1) << 63)

struct sb_sampler_entry {
    _Atomic uint64_t ticket; /* 0 while free */
    uint64_t tag;
    _Atomic uintptr_t known_top;
    void *_Atomic offered_stack;
    size_t offered_stack_bytes;
    uint32_t index;
    struct sb_sampler_entry *next_free;
    struct sb_target target;
};

/* Chunks are never freed, because a signal may arrive long after its timer is gone. */
extern struct sb_sampler_entry *_Atomic sb_sampler_chunks[SB_SAMPLER_CHUNKS];
extern struct sb_signal_action sb_sampler_displaced;

void sb_sampler_handle_signal(int number, siginfo_t *info, void *context);

#endif
