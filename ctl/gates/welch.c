#include "ctl/gates/welch.h"

#include <math.h>

#define CONFIDENCE 0.95
#define SIMPSON_STEPS 128
#define NEWTON_STEPS 20

void moments_add(struct moments *moments, double value)
{
	double before = value - moments->mean;
	moments->mean += before / (double)++moments->count;
	moments->squares += before * (value - moments->mean);
}

/* With t = sqrt(degrees) tan(angle), Student's density is proportional to cos(angle)^(degrees - 1).
 */
static double area_up_to(double angle, double degrees)
{
	double sum = 0;
	for (int i = 0; i <= SIMPSON_STEPS; i++)
		sum += (i == 0 || i == SIMPSON_STEPS ? 1
		        : i % 2                      ? 4
		                                     : 2) *
		       pow(cos(angle * i / SIMPSON_STEPS), degrees - 1);
	return sum * angle / SIMPSON_STEPS / 3;
}

static double critical_t(double degrees)
{
	double whole = sqrt(M_PI) / 2 * exp(lgamma(degrees / 2) - lgamma((degrees + 1) / 2));
	double angle = 0;
	double step = 1;
	for (int i = 0; i < NEWTON_STEPS && step > 1e-12; i++) {
		step = (CONFIDENCE * whole - area_up_to(angle, degrees)) /
		       pow(cos(angle), degrees - 1);
		angle += step;
	}
	return sqrt(degrees) * tan(angle);
}

double welch_margin(const struct moments *a, const struct moments *b)
{
	double freedom_a = (double)a->count - 1;
	double freedom_b = (double)b->count - 1;
	double variance_a = a->squares / freedom_a / (double)a->count;
	double variance = variance_a + b->squares / freedom_b / (double)b->count;
	if (variance == 0)
		return 0;
	double share = variance_a / variance;
	return sqrt(variance) *
	       critical_t(1 / (share * share / freedom_a + (1 - share) * (1 - share) / freedom_b));
}
