#include "kernels/graph/node_slot_steps.h"

SF_EACH_DEFINE(sf_count_features)
SF_EACH_DEFINE(sf_place_features)
