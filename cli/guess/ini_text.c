#include "cli/guess/ini_text.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "cli/list_text.h"
#include "producer/config/formats.h"

#define CONTINUED " \\\n        "

/* A list's text is gathered first, since quotes inside it decide how the line is written. */
struct writer {
    FILE *out;
    size_t bytes;
    FILE *list;
    char *list_text;
    size_t list_bytes;
    bool has_failed;
    const char *unwritable; /* a name that would end its line, and go on as settings */
};

/* The INI reader stops at a closing quote, ; or #, unless other quotes enclose the whole value. */
static void write_value(FILE *out, const char *list)
{
    if (!strchr(list, '"')) {
        fputs(list, out);
    } else if (!strchr(list, '\'')) {
        fprintf(out, "'%s'", list);
    } else if (strstr(list, "\"\"")) {
        fprintf(out, "%s%s", *list == '"' ? ", " : "", list);
    } else {
        fputc('"', out);
        for (; *list; list++)
            fputs(*list == '"' ? "'" : *list == '\'' ? "''" : (char[]){ *list, 0 }, out);
        fputc('"', out);
    }
}

static bool end_list(struct writer *writer, const char *key)
{
    writer->has_failed |= fputc('\0', writer->list) == EOF || fflush(writer->list) != 0;
    writer->has_failed |= fseek(writer->list, 0, SEEK_SET) != 0;
    if (writer->has_failed || !*writer->list_text)
        return false;
    fprintf(writer->out, "%s = ", key);
    write_value(writer->out, writer->list_text);
    fputc('\n', writer->out);
    return true;
}

static void check_item(struct writer *writer, const char *item)
{
    if (strpbrk(item, "\n\r"))
        writer->unwritable = item;
}

static void add_item(struct writer *writer, const char *item, const char *gap)
{
    check_item(writer, item);
    if (ftell(writer->list) > 0)
        fputs(gap, writer->list);
    sf_write_item(writer->list, item);
}

/* Lists the slots whose bool at `flag` is set, if there are any. */
static bool write_names(struct writer *writer, const struct sf_guess *guess, size_t flag,
                        const char *key, const char *comment)
{
    for (size_t i = 0; i < guess->slot_count; i++)
        if (*((const char *)&guess->slots[i] + flag))
            add_item(writer, guess->slots[i].name, " ");
    if (ftell(writer->list) > 0)
        fprintf(writer->out, "; %s\n", comment);
    return end_list(writer, key);
}

static void write_separator(FILE *out, const char *key, char separator)
{
    const char *word = sf_choice_word(sf_separators, separator);
    fprintf(out, "%s = %s\n", key, word ? word : (char[]){ separator, 0 });
}

static void write_dialect(FILE *out, const struct sf_guess *guess)
{
    fprintf(out, "format = %s\n", sf_choice_word(sf_formats, (int)guess->format));
    if (guess->prefixes)
        fprintf(out, "prefixes = %s\n", guess->prefixes);
    if (guess->format != SF_FORMAT_DELIMITED)
        return;
    write_separator(out, "separator", guess->separator);
    if (guess->list_separator)
        write_separator(out, "list_separator", guess->list_separator);
    fprintf(out, "header = %s\n",
            guess->has_row_names ? "row_names"
            : guess->has_header  ? "yes"
                                 : "no");
    if (guess->ignores_quotes || guess->has_backslashes)
        fprintf(out, "quotes = %s\n", guess->ignores_quotes ? "no" : "backslash");
    if (guess->skip_lines)
        fprintf(out, "; The title at the top of each file.\nskip_lines = %" PRIu32 "\n",
                guess->skip_lines);
    if (guess->unit_rows)
        fprintf(out,
                "; The line under the header holds units or notes, so it is skipped in each file.\n"
                "on_bad_record = skip\nmax_bad_records = %zu\n",
                guess->unit_rows);
}

/* Says why a slot is text, if it looks meant for numbers. */
static void explain_text(FILE *out, const struct sf_guessed_slot *slot)
{
    const struct sf_evidence *evidence = &slot->evidence;
    if (2 * evidence->dressed > evidence->not_float)
        fprintf(out,
                "; %s is text, because its numbers are written like $5, 5%% or 1,000,000. For\n"
                ";   quantities, save them bare, or strip them with a pipe_command.\n",
                slot->name);
    else if (evidence->not_float && 2 * evidence->not_float < evidence->values)
        fprintf(out,
                "; %s is text, because %" PRIu64 " of its %" PRIu64 " values are no numbers.\n",
                slot->name, evidence->not_float, evidence->values);
}

static void explain_slots(FILE *out, const struct sf_guess *guess, const struct sf_sample *sample)
{
    fputs("\n; id, hex and text become ids, for embeddings; float and int become dense columns;\n"
          "; a string comes back with the batch as it is; skip leaves a slot out.\n",
          out);
    if (sf_format_has_columns(guess->format))
        fputs(
            "; Small whole numbers were taken for quantities. Make those that name something id.\n",
            out);
    for (const struct sf_guessed_slot *slot = guess->slots; slot < guess->slots + guess->slot_count;
         slot++)
        if (slot->type == SF_SLOT_TEXT)
            explain_text(out, slot);
    if (guess->made_up_names)
        fputs("; The files do not name these slots, so rename them as you like.\n", out);
    if (guess->columns_left_out)
        fprintf(out, "; Columns left out, as %s, named twice or not in every file: %zu.\n",
                guess->format == SF_FORMAT_PARQUET ? "an index, unreadable" : "unnamed",
                guess->columns_left_out);
    if (sf_format_is_keyed(guess->format) && guess->format != SF_FORMAT_LIBSVM && !sample->is_whole)
        fputs("; A slot too rare to be in the sample is ignored until it is added here.\n", out);
}

static void write_slots(struct writer *writer, const struct sf_guess *guess)
{
    struct sf_slot_config *slots = calloc(guess->slot_count, sizeof *slots);
    writer->has_failed |= !slots;
    if (!slots)
        return;
    for (size_t i = 0; i < guess->slot_count; i++) {
        const struct sf_guessed_slot *slot = &guess->slots[i];
        slots[i] = (struct sf_slot_config){
            .name = (char *)slot->name,
            .type = slot->type,
            .width = slot->type == SF_SLOT_FLOAT ? (uint32_t)sf_max(slot->evidence.longest, 1) : 1
        };
    }
    sf_write_slots(writer->list, slots, guess->slot_count, CONTINUED);
    free(slots);
    end_list(writer, "slots");
    write_names(writer, guess, offsetof(struct sf_guessed_slot, is_leading), "leading",
                "The bare values that open each line.");
    write_names(writer, guess, offsetof(struct sf_guessed_slot, is_text_list), "lists",
                "Text with several values in a cell, as in a|b|c.");
    write_names(writer, guess, offsetof(struct sf_guessed_slot, is_extra), "extra",
                "In each batch, but not among the model's inputs.");
    if (!write_names(writer, guess, offsetof(struct sf_guessed_slot, is_label), "label",
                     "What the model is to predict."))
        fputs("; No slot looked like a label. If one is, name it here.\nlabel = none\n",
              writer->out);
}

static void write_feed_desc(FILE *out, const struct sf_guess_sources *sources)
{
    const char *path = sources->feed_desc;
    const char *quote = !strpbrk(path, " ;#\"'") ? "" : strchr(path, '"') ? "'" : "\"";
    fprintf(out, "\n; The slots and the batch size come from here.\nfeed_desc = %s%s%s\n", quote,
            path, quote);
    if (sources->uses_all_slots)
        fputs("; It marks no slot as used. To read only some, list them here.\nuse = all\n", out);
}

static void write_ini(struct writer *writer, const struct sf_guess *guess,
                      const struct sf_sample *sample, const struct sf_guess_sources *sources)
{
    FILE *out = writer->out;
    fprintf(out,
            "; Guessed by `slotfeed init` from %s %" PRIu64 " records.\n"
            "; `slotfeed check` on this file reads them all, and describes each "
            "slot.\n\n[pipeline.train]\n",
            sample->is_whole ? "all" : "a sample of", guess->records);
    for (size_t i = 0; i < sources->entries.count; i++)
        add_item(writer, sources->entries.paths[i], CONTINUED);
    end_list(writer, "files");
    write_dialect(out, guess);
    if (sources->feed_desc) {
        check_item(writer, sources->feed_desc);
        write_feed_desc(out, sources);
    } else {
        explain_slots(out, guess, sample);
        write_slots(writer, guess);
    }
    fputs("\n; batch_size = 1024\n; shuffle = yes\n", out);
}

static bool start_writing(struct writer *writer, char **out)
{
    *writer = (struct writer){ 0 };
    writer->out = open_memstream(out, &writer->bytes);
    writer->list = open_memstream(&writer->list_text, &writer->list_bytes);
    return writer->out && writer->list;
}

static int end_writing(struct writer *writer, struct sf_error *err)
{
    writer->has_failed |= !writer->list || fclose(writer->list) != 0;
    writer->has_failed |= !writer->out || fclose(writer->out) != 0;
    free(writer->list_text);
    if (writer->unwritable)
        return sf_fail(
            err, -EINVAL,
            "an INI file cannot name %s, which has a line break; rename it, or give its folder",
            writer->unwritable);
    return writer->has_failed ? sf_fail_memory(err) : 0;
}

int sf_guess_to_ini(const struct sf_guess *guess, const struct sf_sample *sample,
                    const struct sf_guess_sources *sources, char **out, struct sf_error *err)
{
    struct writer writer;
    if (start_writing(&writer, out))
        write_ini(&writer, guess, sample, sources);
    return end_writing(&writer, err);
}

static void write_items(struct writer *writer, const char *key, const struct sf_items *items,
                        const char *gap)
{
    for (size_t i = 0; i < items->count; i++)
        add_item(writer, items->each[i], gap);
    end_list(writer, key);
}

static void write_graph(struct writer *writer, const struct sf_graph_guess *guess)
{
    FILE *out = writer->out;
    fputs("; Guessed by `slotfeed init`. If these are no graph, run it with `--kind slots`.\n"
          "; `slotfeed check` on this file reads it all, and counts nodes and edges.\n\n"
          "[graph.main]\n",
          out);
    if (!guess->has_types)
        fputs("; All nodes are of one type. Where each column has its own ids, as users and items\n"
              "; may, put a type before each file: user2item:FILE\n",
              out);
    write_items(writer, "edges", &guess->edges, CONTINUED);
    if (guess->is_adjacency)
        fputs("format = adjacency\n", out);
    fprintf(out, "; Whether walks may also go against an edge.\nsymmetric = %s\n",
            guess->is_symmetric ? "yes" : "no");
    write_items(writer, "nodes", &guess->nodes, CONTINUED);
    write_items(writer, "node_slots", &guess->slots, " ");
    bool has_node_data = guess->features.count || guess->labels.count;
    if (has_node_data && guess->has_types)
        fputs("; Check the node type before each of these.\n", out);
    write_items(writer, "features", &guess->features, CONTINUED);
    write_items(writer, "labels", &guess->labels, CONTINUED);
    for (size_t i = 0; i < guess->left_out.count; i++)
        fprintf(out, "; Left out: %s\n",
                sf_excerpt(guess->left_out.each[i], strlen(guess->left_out.each[i])).text);
    fputs("\n[pipeline.train]\nkind = walks\ngraph = main\n; batch_size = 1024\n; shuffle = yes\n",
          out);
    if (has_node_data)
        fputs("; For a GNN, with the features and labels: kind = neighbors, and fanouts = 15 10\n",
              out);
}

int sf_graph_guess_to_ini(const struct sf_graph_guess *guess, char **out, struct sf_error *err)
{
    struct writer writer;
    if (start_writing(&writer, out))
        write_graph(&writer, guess);
    return end_writing(&writer, err);
}
