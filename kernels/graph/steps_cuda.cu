#include "kernels/graph/given_steps.h"
#include "kernels/graph/line_steps.h"
#include "kernels/graph/row_steps.h"

SF_ID_STEPS(SF_EACH_DEFINE)
SF_LINE_STEPS(SF_EACH_DEFINE)
SF_ROW_STEPS(SF_EACH_DEFINE)
SF_GIVEN_STEPS(SF_EACH_DEFINE)
