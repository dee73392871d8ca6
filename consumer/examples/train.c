/* An example trainer: logistic regression on a pipeline's float and id slots. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <slotfeed.h>

#include "model.h"

enum { EPOCHS = 5 };

/* The model lives where the batches arrive. */
struct trainer {
    struct model *model;
    void *stream;
    void (*step)(struct trainer *trainer, const struct examples *batch);
    double (*read_total_loss)(struct trainer *trainer);
};

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "slotfeed-train: %s\n", message);
    exit(1);
}

static void step_on_cpu(struct trainer *trainer, const struct examples *batch)
{
    for (int64_t row = 0; row < batch->rows; row++)
        learn_row(trainer->model, batch, row);
    for (uint32_t index = 0; index < WEIGHT_COUNT; index++)
        update_weight(trainer->model, index);
}

static double read_loss_on_cpu(struct trainer *trainer)
{
    return trainer->model->total_loss;
}

#if SF_WITH_CUDA
#include <cuda_runtime_api.h>

static void check_cuda(cudaError_t status)
{
    if (status != cudaSuccess)
        fail(cudaGetErrorString(status));
}

static void step_on_gpu(struct trainer *trainer, const struct examples *batch)
{
    queue_gpu_step(trainer->model, batch, trainer->stream);
    check_cuda(cudaGetLastError());
}

static double read_loss_on_gpu(struct trainer *trainer)
{
    double loss;
    check_cuda(cudaMemcpyAsync(&loss, &trainer->model->total_loss, sizeof loss,
                               cudaMemcpyDeviceToHost, trainer->stream));
    check_cuda(cudaStreamSynchronize(trainer->stream));
    return loss;
}
#endif

static struct trainer make_trainer(const struct slotfeed_reader_info *info)
{
#if SF_WITH_CUDA
    if (info->device == SLOTFEED_DEVICE_CUDA) {
        cudaStream_t stream;
        void *model;
        check_cuda(cudaSetDevice(info->device_index));
        check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        check_cuda(cudaMalloc(&model, sizeof(struct model)));
        check_cuda(cudaMemsetAsync(model, 0, sizeof(struct model), stream));
        return (struct trainer){ model, stream, step_on_gpu, read_loss_on_gpu };
    }
#endif
    static struct model host_model;
    return (struct trainer){ &host_model, NULL, step_on_cpu, read_loss_on_cpu };
}

static size_t find_label(const struct slotfeed_reader_info *info)
{
    for (size_t slot = 0; slot < info->slot_count; slot++) {
        const struct slotfeed_slot_info *found = &info->slots[slot];
        if (found->is_label && !found->is_ragged && found->dtype == SLOTFEED_FLOAT32)
            return slot;
    }
    fail("the pipeline needs a `label` slot of type float");
}

static struct examples view_examples(const struct slotfeed_batch *batch, size_t label_slot)
{
    struct slotfeed_tensor labels, dense, ids, offsets;
    if (slotfeed_batch_slot(batch, label_slot, &labels, NULL) < 0 ||
        slotfeed_batch_tensor(batch, "dense", &dense) < 0 ||
        slotfeed_batch_tensor(batch, "values", &ids) < 0 ||
        slotfeed_batch_tensor(batch, "offsets", &offsets) < 0)
        fail("the batch lacks a tensor");
    int64_t rows = labels.shape[0];
    return (struct examples){ .rows = rows,
                              .labels = labels.data,
                              .label_stride = labels.strides[0],
                              .dense = dense.data,
                              .dense_columns = dense.shape[1],
                              .dense_stride = dense.strides[0],
                              .ids = ids.data,
                              .offsets = offsets.data,
                              .sparse_slots = (offsets.shape[0] - 1) / rows };
}

/* Returns the number of rows. */
static int64_t train_epoch(struct trainer *trainer, struct slotfeed_reader *reader)
{
    size_t label_slot = find_label(slotfeed_reader_info(reader));
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    int64_t rows = 0;
    int rc;
    while ((rc = slotfeed_reader_next(reader, -1, &batch, &err)) == 0) {
        struct examples examples = view_examples(batch, label_slot);
        trainer->step(trainer, &examples);
        rows += examples.rows;
        /* No need to wait: the batch is reused only after the queued step has run. */
        if (slotfeed_batch_release(batch, trainer->stream, &err) < 0)
            fail(err.message);
    }
    if (rc != -ENODATA)
        fail(err.message);
    return rows;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3 || argv[1][0] == '-') {
        fputs("usage: slotfeed-train SOCKET_OR_INI [PIPELINE]\n", stderr);
        return 2;
    }
    struct slotfeed_options options = SLOTFEED_OPTIONS_INIT;
    options.target = argv[1];
    options.pipeline = argv[2];
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    options.epochs = EPOCHS;

    struct slotfeed_reader *reader;
    struct slotfeed_error err;
    if (slotfeed_reader_open(&options, &reader, &err) < 0)
        fail(err.message);
    const struct slotfeed_reader_info *info = slotfeed_reader_info(reader);
    printf("training on %s\n", info->device_name);

    struct trainer trainer = make_trainer(info);
    double earlier_loss = 0;
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        int64_t rows = train_epoch(&trainer, reader);
        double loss = trainer.read_total_loss(&trainer);
        printf("epoch %d: %" PRId64 " rows, loss %.4f\n", epoch, rows,
               (loss - earlier_loss) / (double)rows);
        fflush(stdout);
        earlier_loss = loss;
    }
    slotfeed_reader_close(reader);
    return 0;
}
