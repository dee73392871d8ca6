#include "kernels/rows/gather_step.h"

SF_MOVES_DEFINE(sf_pick_rows)
