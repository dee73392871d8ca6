#include "kernels/topk/steps.h"

SF_TOPK_STEPS(SF_EACH_DEFINE)
