#include "kernels/dedup/place_steps.h"

SF_EACH_DEFINE(sf_open_key_lists)
SF_EACH_DEFINE(sf_join_key_runs)
