#include "report/noise.h"

#include <math.h>

bool sb_is_noise(const struct sb_noise_limit *limit, double before, double after)
{
    double weight = fabs(before) + fabs(after), rounding = weight * 1e-12;
    bool is_whole = weight >= limit->weight * (1 - 1e-9);
    double allowed = is_whole ? limit->margin : sqrt(limit->grain * weight) + limit->heaviest;

    return fabs(after - before) <= allowed + rounding;
}
