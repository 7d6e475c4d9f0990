#include "report/student.h"

#include <math.h>

enum { NEWTON_STEPS = 4 };

/* Newton's method, on the logarithm of the tail, which is nearly a parabola. */
double sb_normal_critical(double chance)
{
    double z = sqrt(-2 * log(chance));

    for (int step = 0; step < NEWTON_STEPS; step++) {
        double tail = erfc(z / M_SQRT2) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);

        z += log(tail / chance) * tail / density;
    }
    return z;
}

/* Wallace's approximation, z = (8f + 1) / (8f + 3) * sqrt(f * ln(1 + t^2 / f)), solved for t. */
double sb_student_critical(double z, double freedom)
{
    double stretched = z * (1 + 2 / (8 * freedom + 1));

    return isinf(freedom) ? z : sqrt(freedom * expm1(stretched * stretched / freedom));
}
