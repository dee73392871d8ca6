#include "producer/graph/first_line.h"

#include <ctype.h>
#include <string.h>

static bool are_alike_but_for_digits(struct sf_text a, struct sf_text b)
{
    for (size_t i = 0, k = 0;; i++, k++) {
        while (i < a.length && isdigit((unsigned char)a.at[i]))
            i++;
        while (k < b.length && isdigit((unsigned char)b.at[k]))
            k++;
        if (i == a.length || k == b.length || a.at[i] != b.at[k])
            return i == a.length && k == b.length;
    }
}

bool sf_first_words_recur(const struct sf_graph_sample *sample, uint8_t separator)
{
    const struct sf_cells first = sf_cut_line(sample->lines->whole, separator);
    for (size_t i = 1; i < sample->count; i++) {
        struct sf_cells cells = sf_cut_line(sample->lines[i].whole, separator);
        for (uint32_t a = 0; a < sf_min(first.count, SF_MAX_EDGE_COLUMNS); a++)
            for (uint32_t b = 0;
                 first.each[a].length && b < sf_min(cells.count, SF_MAX_EDGE_COLUMNS); b++)
                if (are_alike_but_for_digits(first.each[a], cells.each[b]))
                    return true;
    }
    return false;
}

static bool could_be_a_name(struct sf_text word)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.length; i++) {
        digits += isdigit((unsigned char)word.at[i]) != 0;
        if (strchr("/@", word.at[i]))
            return false;
    }
    return digits < 3 && !sf_word_is_number(word);
}

bool sf_could_be_names(const struct sf_cells *cells)
{
    for (uint32_t i = 0; i < sf_min(cells->count, SF_MAX_EDGE_COLUMNS); i++)
        if (!could_be_a_name(cells->each[i]))
            return false;
    return true;
}

bool sf_has_pandas_header(const struct sf_graph_sample *sample, uint8_t separator)
{
    const struct sf_cells first = sf_cut_line(sample->lines->whole, separator);
    if (first.count > 2 && !first.each[0].length)
        return true;
    for (uint32_t i = 0; i < sf_min(first.count, SF_MAX_EDGE_COLUMNS); i++)
        if (!sf_word_spells(first.each[i], i))
            return false;
    /* Above numbers, nothing tells these from ids. */
    return sf_column_is_text(sample, separator, 0) || sf_column_is_text(sample, separator, 1);
}
