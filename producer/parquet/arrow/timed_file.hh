/* Tells the producer when Arrow is reading, which it could not tell from decoding otherwise. */
#ifndef SF_PRODUCER_PARQUET_ARROW_TIMED_FILE_HH
#define SF_PRODUCER_PARQUET_ARROW_TIMED_FILE_HH

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "producer/parquet/module.h"

class timed_file : public arrow::io::RandomAccessFile
{
    using count = arrow::Result<int64_t>;
    using buffer = arrow::Result<std::shared_ptr<arrow::Buffer>>;

    std::shared_ptr<RandomAccessFile> file;
    sf_read_watcher watcher;

    template <typename... Rest> auto read_at(Rest... rest)
    {
        int outer = watcher.begin();
        auto result = file->ReadAt(rest...);
        watcher.end(outer);
        return result;
    }

  public:
    timed_file(std::shared_ptr<RandomAccessFile> plain, sf_read_watcher own)
        : file(std::move(plain)), watcher(own)
    {
    }
    count ReadAt(int64_t position, int64_t bytes, bool may_be_short, void *out) override
    {
        return read_at(position, bytes, may_be_short, out);
    }
    buffer ReadAt(int64_t position, int64_t bytes, bool may_be_short) override
    {
        return read_at(position, bytes, may_be_short);
    }
    count ReadAt(int64_t position, int64_t bytes, void *out) override
    {
        return read_at(position, bytes, true, out);
    }
    buffer ReadAt(int64_t position, int64_t bytes) override
    {
        return read_at(position, bytes, true);
    }
    count Read(int64_t bytes, void *out) override
    {
        return file->Read(bytes, out);
    }
    buffer Read(int64_t bytes) override
    {
        return file->Read(bytes);
    }
    count GetSize() override
    {
        return file->GetSize();
    }
    count Tell() const override
    {
        return file->Tell();
    }
    arrow::Status Seek(int64_t position) override
    {
        return file->Seek(position);
    }
    arrow::Status Close() override
    {
        return file->Close();
    }
    bool closed() const override
    {
        return file->closed();
    }
};

#endif
