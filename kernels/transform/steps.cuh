/* How a GPU thread takes several values through a program's steps. */
#ifndef SF_KERNELS_TRANSFORM_STEPS_CUH
#define SF_KERNELS_TRANSFORM_STEPS_CUH

#include "kernels/transform/program.h"

struct step_range {
    uint32_t first;
    uint32_t end;
};

/* Does nothing, and returns false, unless the step is of that operation. */
template <sf_step_operation OPERATION, uint32_t COUNT>
static __device__ __forceinline__ bool try_step(const sf_step &step, const uint64_t *tables,
                                                uint64_t (&words)[COUNT], uint32_t *faults)
{
    if (step.operation != OPERATION)
        return false;
#pragma unroll
    for (uint32_t k = 0; k < COUNT; k++) {
        words[k] = sf_apply_step(OPERATION, &step, tables, words[k]);
        *faults |= (sf_makes_floats(OPERATION) && !sf_is_finite(words[k])) << k;
    }
    return true;
}

/*
 * Takes several values through each step, so that it is chosen only once. Steps that are none of
 * OPERATIONS change nothing. Returns a bit for each value that was not finite.
 */
template <sf_step_operation... OPERATIONS, uint32_t COUNT>
static __device__ __forceinline__ uint32_t run_steps(const sf_programs &all, step_range steps,
                                                     uint64_t (&words)[COUNT])
{
    uint32_t faults = 0;
#pragma unroll 1
    for (uint32_t i = steps.first; i < steps.end; i++)
        (void)(try_step<OPERATIONS>(all.steps[i], all.tables, words, &faults) || ...);
    return faults;
}

template <uint32_t COUNT>
static __device__ __forceinline__ void run_integer_steps(const sf_programs &all, step_range steps,
                                                         uint64_t (&words)[COUNT])
{
    run_steps<SF_STEP_MOD, SF_STEP_HASH, SF_STEP_SALT, SF_STEP_VOCAB, SF_STEP_ADD_INTEGER,
              SF_STEP_CLIP_INTEGER>(all, steps, words);
}

template <uint32_t COUNT>
static __device__ __forceinline__ uint32_t run_float_steps(const sf_programs &all, step_range steps,
                                                           uint64_t (&words)[COUNT])
{
    return run_steps<SF_STEP_CLIP_FLOAT, SF_STEP_LOG1P, SF_STEP_STANDARDIZE, SF_STEP_ADD_FLOAT,
                     SF_STEP_SCALE>(all, steps, words);
}

#endif
