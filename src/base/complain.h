#ifndef SB_BASE_COMPLAIN_H
#define SB_BASE_COMPLAIN_H

/* Prints "stackbeat: " and one line of plain text on stderr. For the command only. */
void sb_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
