#include "geo/measure.h"

const char *const measure_names[MEASURE_COUNT + 1] = {"occupancy", "reports", "targets", "seconds"};
