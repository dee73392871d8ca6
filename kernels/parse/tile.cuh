/* A tile's text and its tokens' ends, staged in shared memory by the warp that works on it. */
#ifndef SF_KERNELS_PARSE_TILE_CUH
#define SF_KERNELS_PARSE_TILE_CUH

#include "kernels/parse/work.cuh"

/* The text before a tile that is staged with it, which is enough for any usual token. */
constexpr uint32_t HALO_BYTES = 32;

static __host__ __device__ uint32_t spans_of(const sf_chunk &chunk)
{
    return (chunk.end + SF_SPAN_BYTES - 1) / SF_SPAN_BYTES - chunk.begin / SF_SPAN_BYTES;
}

static __host__ __device__ uint32_t tiles_of(const sf_chunk &chunk)
{
    return (spans_of(chunk) + WARP - 1) / WARP;
}

static __device__ uint32_t span_base(const sf_chunk &chunk, uint32_t span)
{
    return (chunk.begin / SF_SPAN_BYTES + span) * SF_SPAN_BYTES;
}

/* Both counts of the lanes up to this one, the groups' in the upper half. */
static __device__ uint32_t count_up_to_lane(sf_span_note marks)
{
    return sum_up_to_lane(sf_count_bits(marks.tokens) | sf_count_bits(marks.groups) << 16);
}

/* Keeps the marks of a lane's span for filling, and counts the tile's. The whole warp calls it. */
static __device__ __forceinline__ void note_marks(const parse_work &work, const sf_chunk &chunk,
                                                  uint32_t index, uint32_t tile,
                                                  const sf_marks &marks)
{
    const sf_span_note note = { marks.tokens, marks.groups };
    uint32_t span = tile * WARP + lane_index();
    if (span < spans_of(chunk))
        work.spans[work.starts(SF_START_SPAN)[index] + span] = note;
    uint32_t both = count_up_to_lane(note);
    if (lane_index() == WARP - 1)
        work.tile_sums[work.starts(SF_START_TILE)[index] + tile] = { both & 0xffff, both >> 16 };
}

struct tile_storage {
    uint4 text[(HALO_BYTES + SF_TILE_BYTES) / sizeof(uint4) +
               1];                /* one more, for reading past a token */
    uint16_t ends[SF_TILE_BYTES]; /* as offsets in `text` */
};

struct staged_tile {
    uint32_t origin; /* the offset in the job's text of the storage's first byte; may wrap */
    uint32_t tokens;
    sf_counts before; /* the tile, in its chunk */
    sf_span_note lane_marks;
    sf_counts before_lane; /* in the tile */
};

/* What a warp works on. */
struct warp_tile {
    uint32_t index; /* of its chunk */
    uint32_t tile;
    sf_chunk chunk;
};

static __device__ __forceinline__ warp_tile find_tile(const parse_work &work)
{
    uint32_t tile;
    uint32_t index = work.chunk_of_warp(SF_START_TILE, &tile);
    return { index, tile, work.chunks[index] };
}

static __device__ __forceinline__ tile_storage &storage_of_warp()
{
    __shared__ tile_storage storages[BLOCK_WARPS];
    return storages[threadIdx.x / WARP];
}

/* The whole warp calls it. */
static __device__ __forceinline__ staged_tile stage_tile(const parse_work &work,
                                                         const sf_chunk &chunk, uint32_t index,
                                                         uint32_t tile, bool with_text)
{
    tile_storage &storage = storage_of_warp();
    constexpr uint32_t PIECES = (HALO_BYTES + SF_TILE_BYTES) / sizeof(uint4);
    constexpr uint32_t STEPS = (PIECES + WARP - 1) / WARP;
    staged_tile staged;
    staged.origin = span_base(chunk, tile * WARP) - HALO_BYTES;
    staged.before = work.tile_sums[warp_index()];
    uint32_t span = tile * WARP + lane_index();
    staged.lane_marks = span < spans_of(chunk)
                            ? work.spans[work.starts(SF_START_SPAN)[index] + span]
                            : sf_span_note{ 0, 0 };

    /* Asked for now and stored last, so that the rest is done while it comes. */
    uint4 pieces[STEPS];
#pragma unroll
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t piece = step * WARP + lane_index();
        uint32_t at = staged.origin + piece * sizeof(uint4);
        pieces[step] = with_text && piece < PIECES && at < chunk.end
                           ? __ldg((const uint4 *)(work.text + at))
                           : uint4{};
    }

    uint32_t both = count_up_to_lane(staged.lane_marks);
    uint32_t token = both & 0xffff;
    for (int half = 1; half >= 0; half--) {
        uint32_t position = HALO_BYTES + lane_index() * SF_SPAN_BYTES + 32 * half;
        for (uint32_t rest = (uint32_t)(staged.lane_marks.tokens >> 32 * half); rest;) {
            uint32_t highest = 31 - __clz(rest);
            storage.ends[--token] = (uint16_t)(position + highest);
            rest ^= 1U << highest;
        }
    }
    staged.before_lane = { token, (both >> 16) - sf_count_bits(staged.lane_marks.groups) };
    staged.tokens = __shfl_sync(ALL_LANES, both, WARP - 1) & 0xffff;

#pragma unroll
    for (uint32_t step = 0; step < STEPS; step++)
        if (with_text && step * WARP + lane_index() <= PIECES)
            storage.text[step * WARP + lane_index()] = pieces[step];
    __syncwarp();
    return staged;
}

/* Where in the job's text a tile's first token begins, however far back. The whole warp calls it.
 */
static __device__ __forceinline__ uint32_t first_token_begin(const parse_work &work,
                                                             const sf_chunk &chunk, uint32_t index,
                                                             uint32_t tile)
{
    const sf_span_note *spans = work.spans + work.starts(SF_START_SPAN)[index];
    while (tile-- > 0) {
        uint32_t span = tile * WARP + lane_index();
        uint64_t marks = spans[span].tokens;
        uint32_t lanes = __ballot_sync(ALL_LANES, marks != 0);
        uint32_t after_last = span_base(chunk, span) + 64 - __clzll((long long)marks);
        if (lanes)
            return __shfl_sync(ALL_LANES, after_last, 31 - __clz(lanes));
    }
    return chunk.begin;
}

#endif
