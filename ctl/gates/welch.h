/* Welch's interval for the difference of two means, whose variances need not be equal. */
#pragma once

#include <stddef.h>

/* A zeroed struct has no values. */
struct moments {
	size_t count;
	double mean;
	double squares; /* of the differences from the mean */
};

void moments_add(struct moments *moments, double value);

/* Half the width of the 95% interval. Each side needs at least two values. */
double welch_margin(const struct moments *a, const struct moments *b);
