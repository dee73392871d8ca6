/* Logistic regression with Adagrad. The CPU and the GPU both compile these per-element steps. */
#ifndef EXAMPLE_MODEL_H
#define EXAMPLE_MODEL_H

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define MODEL_STEP static __device__ inline
#define ACCUMULATE(sum, value) atomicAdd(&(sum), (value))
#else
#define MODEL_STEP static inline
#define ACCUMULATE(sum, value) ((sum) += (value))
#endif

enum { WEIGHT_BITS = 18, WEIGHT_COUNT = 1 << WEIGHT_BITS, BIAS = 0 };

/* Starts as all zeros. */
struct model {
    float weights[WEIGHT_COUNT];
    float gradients[WEIGHT_COUNT]; /* of the current batch */
    float squared_gradients[WEIGHT_COUNT];
    double total_loss;
};

/* A batch's tensors, where slotfeed put them. */
struct examples {
    int64_t rows;
    const float *labels;
    int64_t label_stride;
    const float *dense;
    int64_t dense_columns, dense_stride;
    const int64_t *ids;
    const int32_t *offsets; /* of (slot, row) in ids */
    int64_t sparse_slots;
};

/* Every feature hashes into one table of weights. */
MODEL_STEP uint32_t weight_of(int64_t slot, int64_t id)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    return (uint32_t)(((uint64_t)id * odd + (uint64_t)slot + 1) * odd >> (64 - WEIGHT_BITS));
}

/* Counts span many orders of magnitude. */
MODEL_STEP float dense_feature(const struct examples *batch, int64_t row, int64_t column)
{
    return 0.25F * log1pf(fmaxf(batch->dense[row * batch->dense_stride + column], 0));
}

/* Adds one row's loss and gradient to the model's sums. */
MODEL_STEP void learn_row(struct model *model, const struct examples *batch, int64_t row)
{
    float logit = model->weights[BIAS];
    for (int64_t column = 0; column < batch->dense_columns; column++)
        logit += model->weights[weight_of(-1, column + 1)] * dense_feature(batch, row, column);
    for (int64_t slot = 0; slot < batch->sparse_slots; slot++) {
        const int32_t *range = &batch->offsets[slot * batch->rows + row];
        for (int32_t i = range[0]; i < range[1]; i++)
            logit += model->weights[weight_of(slot, batch->ids[i])];
    }

    float label = batch->labels[row * batch->label_stride];
    float loss = fmaxf(logit, 0) - logit * label + log1pf(expf(-fabsf(logit)));
    float error = 1 / (1 + expf(-logit)) - label;
    ACCUMULATE(model->total_loss, (double)loss);

    ACCUMULATE(model->gradients[BIAS], error);
    for (int64_t column = 0; column < batch->dense_columns; column++)
        ACCUMULATE(model->gradients[weight_of(-1, column + 1)],
                   error * dense_feature(batch, row, column));
    for (int64_t slot = 0; slot < batch->sparse_slots; slot++) {
        const int32_t *range = &batch->offsets[slot * batch->rows + row];
        for (int32_t i = range[0]; i < range[1]; i++)
            ACCUMULATE(model->gradients[weight_of(slot, batch->ids[i])], error);
    }
}

/* Applies one weight's gradient, after every row of the batch has been seen. */
MODEL_STEP void update_weight(struct model *model, uint32_t index)
{
    const float learning_rate = 0.1F;
    float gradient = model->gradients[index];
    model->gradients[index] = 0;
    model->squared_gradients[index] += gradient * gradient;
    model->weights[index] -= learning_rate * gradient / sqrtf(1 + model->squared_gradients[index]);
}

#ifdef __cplusplus
extern "C" {
#endif
/* Queues one step on a cudaStream_t. The model is in device memory. */
void queue_gpu_step(struct model *model, const struct examples *batch, void *stream);
#ifdef __cplusplus
}
#endif

#endif
