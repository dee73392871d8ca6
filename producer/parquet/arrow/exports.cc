/* The module's one symbol. No exception gets past it. */
#include "producer/parquet/arrow/file.hh"

#include <cstdio>
#include <cstring>

namespace
{

template <typename Work> int guarded(sf_error *err, Work work) noexcept
{
    try {
        work();
        return 0;
    } catch (const std::exception &failure) {
        const char *what = failure.what();
        snprintf(err->message, sizeof err->message, "%.*s", int(strcspn(what, "\n")), what);
        return err->code = dynamic_cast<const std::bad_alloc *>(&failure) ? -ENOMEM : -EBADMSG;
    }
}

} // namespace

extern "C" __attribute__((visibility("default"))) constexpr sf_arrow slotfeed_arrow = {
    .open =
        [](int fd, sf_read_watcher watcher, sf_arrow_file **out, sf_error *err) {
            return guarded(err, [&] { *out = new sf_arrow_file(fd, watcher); });
        },
    .close = [](sf_arrow_file *file) { delete file; },
    .leaf_count = [](const sf_arrow_file *file) { return uint32_t(file->leaves.size()); },
    .leaf_name = [](const sf_arrow_file *file, uint32_t leaf) { return file->names[leaf].c_str(); },
    .leaf = [](const sf_arrow_file *file, uint32_t leaf) { return file->leaves[leaf]; },
    .group_count = [](const sf_arrow_file *file) { return uint32_t(file->group_rows.size()); },
    .group_rows = [](const sf_arrow_file *file, uint32_t group) { return file->group_rows[group]; },
    .leaf_size =
        [](const sf_arrow_file *file, uint32_t group, uint32_t leaf, sf_leaf_size *out,
           sf_error *err) { return guarded(err, [&] { *out = file->size_of(group, leaf); }); },
    .open_reader =
        [](sf_arrow_file *file, uint32_t group, uint32_t leaf, sf_arrow_reader **out,
           sf_error *err) {
            return guarded(err, [&] { *out = new sf_arrow_reader(*file, group, leaf); });
        },
    .close_reader = [](sf_arrow_reader *reader) { delete reader; },
    .seek = [](sf_arrow_reader *reader, uint64_t row,
               sf_error *err) { return guarded(err, [&] { reader->seek(row); }); },
    .read = [](sf_arrow_reader *reader, uint64_t end_row, sf_levels *out,
               sf_error *err) { return guarded(err, [&] { *out = reader->read(end_row); }); },
};
