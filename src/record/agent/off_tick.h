/* Samples single threads of the agent's processes through ptrace, whose clock is off the tick. */
#ifndef SB_RECORD_AGENT_OFF_TICK_H
#define SB_RECORD_AGENT_OFF_TICK_H

#include "record/recorder.h"

struct sb_off_tick;

/* The recording owns it. It costs nothing until it is given a thread. */
int sb_off_tick_add(struct sb_recorder *recorder, struct sb_off_tick **out);

/* Takes an sb_off_tick. Returns whether it samples the thread from now on. */
bool sb_off_tick_take(void *off_tick, const struct sb_process *process, uint32_t tid);

#endif
