#include "kernels/cache/lookup_steps.h"
#include "kernels/cache/store_steps.h"

SF_LOOKUP_STEPS(SF_EACH_DEFINE, SF_MOVES_DEFINE)
SF_STORE_STEPS(SF_EACH_DEFINE, SF_MOVES_DEFINE)
