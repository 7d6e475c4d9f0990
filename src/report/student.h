/* Critical values of the normal distribution and of Student's t. */
#ifndef SB_REPORT_STUDENT_H
#define SB_REPORT_STUDENT_H

/* The value that a standard normal variable exceeds with this chance, which is in (0, 0.1]. */
double sb_normal_critical(double chance);

/* The value of t that is as rare as the normal value `z`. `freedom` may be a fraction, or infinite.
 * It errs on the large side: from 4 degrees of freedom, by under half of the chance. */
double sb_student_critical(double z, double freedom);

#endif
