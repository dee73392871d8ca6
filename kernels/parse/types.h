/* The formats and slot types that the parser knows, and its limits. */
#ifndef SF_KERNELS_PARSE_TYPES_H
#define SF_KERNELS_PARSE_TYPES_H

/* Positions store these numbers, and those of the types. */
enum sf_format {
    SF_FORMAT_DELIMITED,
    SF_FORMAT_MULTISLOT,
    SF_FORMAT_SLOT_VALUE, /* keyed, as are the next three: each token names its slot */
    SF_FORMAT_VALUE_SLOT,
    SF_FORMAT_LIBSVM,
    SF_FORMAT_LIBFFM,
    SF_FORMAT_PARQUET, /* no text, so the parser never meets it */
};

enum sf_slot_type {
    SF_SLOT_SKIP,
    SF_SLOT_ID,
    SF_SLOT_HEX,
    SF_SLOT_TEXT,
    SF_SLOT_FLOATS,
    SF_SLOT_FLOAT, /* dense, as is the next */
    SF_SLOT_INT,
    SF_SLOT_STRING, /* one text a record, kept as it is: 8 bytes to a ragged int64, padded with NULs
                     */
    SF_SLOT_LOGKEY, /* a string that also fills the three int slots after it */
};

enum {
    SF_MAX_SLOTS = 65536,            /* also the most columns in a file */
    SF_MAX_DENSE_VALUES = 1 << 20,   /* in a record, over all its dense slots */
    SF_MAX_RECORD_BYTES = 128 << 20, /* line end included */
    SF_MAX_CHUNK_BYTES = 64 << 20,
    SF_MAX_STRING_SLOTS = 16,
};

#endif
