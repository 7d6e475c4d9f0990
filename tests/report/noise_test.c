#include "base/array.h"
#include "report/noise.h"
#include "report/student.h"

#include <libgen.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_tree.h>

#include <cmocka.h>

static yajl_val read_vectors(void)
{
    static char text[1 << 16];
    char source[] = __FILE__, *path;
    FILE *file;

    assert_true(asprintf(&path, "%s/../vectors/noise.json", dirname(source)) > 0);
    file = fopen(path, "r");
    free(path);
    assert_non_null(file);
    assert_in_range(fread(text, 1, sizeof text, file), 1, sizeof text - 1);
    fclose(file);
    return yajl_tree_parse(text, NULL, 0);
}

static yajl_val member(yajl_val object, const char *name)
{
    yajl_val value = yajl_tree_get(object, (const char *[]){ name, NULL }, yajl_t_any);

    assert_non_null(value);
    return value;
}

static double number(yajl_val object, const char *name)
{
    return member(object, name)->u.number.d;
}

static void shared_vectors(void **state)
{
    yajl_val vectors = read_vectors();

    (void)state;
    assert_true(YAJL_IS_ARRAY(vectors) && vectors->u.array.len > 0);
    for (size_t i = 0; i < vectors->u.array.len; i++) {
        yajl_val vector = vectors->u.array.values[i], given = member(vector, "limit");
        struct sb_noise_limit limit = { number(given, "weight"), number(given, "margin"),
                                        number(given, "grain"), number(given, "heaviest") };

        if (sb_is_noise(&limit, number(vector, "before"), number(vector, "after")) !=
            (member(vector, "noise")->type == yajl_t_true))
            fail_msg("%s", member(vector, "name")->u.string);
    }
    yajl_tree_free(vectors);
}

static void normal_critical_values(void **state)
{
    (void)state;
    for (int digits = 1; digits <= 15; digits++) {
        double chance = pow(10, -digits);

        assert_true(fabs(erfc(sb_normal_critical(chance) / M_SQRT2) / 2 / chance - 1) < 1e-6);
    }
}

/* The chance that Student's t exceeds `t`, by adding up its density over t = tan(angle). */
static double student_tail(double t, double freedom)
{
    enum { STEPS = 20000 };
    double peak = exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(freedom * M_PI);
    double step = (M_PI_2 - atan(t)) / STEPS, tail = 0;

    for (int i = 0; i < STEPS; i++) {
        double x = tan(atan(t) + (i + 0.5) * step);

        tail += peak * pow(1 + x * x / freedom, -(freedom + 1) / 2) * (1 + x * x) * step;
    }
    return tail;
}

static void student_critical_values(void **state)
{
    static const double freedoms[] = { 1, 2, 4, 7.5, 14, 60, 5000 };

    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(freedoms); i++) {
        for (int digits = 2; digits <= 5; digits++) {
            double chance = pow(10, -digits), z = sb_normal_critical(chance);
            double ratio = student_tail(sb_student_critical(z, freedoms[i]), freedoms[i]) / chance;

            if (ratio > 1.02 || (freedoms[i] >= 4 && ratio < 0.5))
                fail_msg("%g degrees, chance %g: off by %g", freedoms[i], chance, ratio);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_vectors),
        cmocka_unit_test(normal_critical_values),
        cmocka_unit_test(student_critical_values),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
