/* A static program can set a seccomp filter that no wrapper sees, and then exec a dynamic one. So
 * its environment says how many filters the recorder has, and an agent that finds more stays out.
 */
#ifndef SB_AGENT_PROTOCOL_FILTERS_H
#define SB_AGENT_PROTOCOL_FILTERS_H

#define SB_FILTERS_VARIABLE "STACKBEAT_FILTERS"

enum { SB_FILTERS_ENTRY_BYTES = 32 };

/* Of process `pid`, or of this one if it is 0. Before Linux 5.9, any number counts as one. Where
 * there is /proc, it makes only calls that the loader makes too. */
unsigned sb_count_filters(int pid);

/* Writes "NAME=COUNT". */
void sb_filters_entry(unsigned count, char out[SB_FILTERS_ENTRY_BYTES]);

#endif
