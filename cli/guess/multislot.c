/* Lines of groups, each a count and that many values. */
#include "cli/guess/guess.h"

#define GAPS " \t\r"

/* The groups of a line, or 0 if it is not made of groups. Adds their values to `slots`, if given.
 */
static size_t read_groups(struct sf_text line, struct sf_guessed_slot *slots)
{
    size_t groups = 0;
    for (struct sf_text word; sf_text_next_word(&line, GAPS, &word); groups++) {
        uint64_t count;
        if (!sf_text_is_count(word, &count))
            return 0;
        for (; count > 0; count--) {
            if (!sf_text_next_word(&line, GAPS, &word))
                return 0;
            if (slots)
                sf_evidence_add(&slots[groups].evidence, word);
        }
        if (slots)
            sf_evidence_end_cell(&slots[groups].evidence);
    }
    return groups;
}

/* A prefix that is a plain number cannot be told from a slot, unless a logkey follows it. */
static void find_prefixes(struct sf_guess *guess)
{
    static const char *const texts[] = { NULL, "ins_id", "ins_id content" };
    static const char *const keyed[] = { "logkey", "ins_id logkey", "ins_id content logkey" };
    size_t count = 0;
    for (size_t i = 0; i < 3 && i + 1 < guess->slot_count; i++) {
        const struct sf_evidence *evidence = &guess->slots[i].evidence;
        if (!sf_evidence_is_single(evidence, guess->records))
            break;
        if (!evidence->not_logkey) {
            guess->prefixes = keyed[i];
            count = i + 1;
        } else if (i == count && i < 2 && !sf_evidence_is_numeric(evidence)) {
            guess->prefixes = texts[++count];
        }
    }
    sf_guess_drop_slots(guess, 0, count);
}

int sf_guess_multislot(const struct sf_sample *sample, struct sf_guess *guess, struct sf_error *err)
{
    if (!sf_sample_has(sample, ' '))
        return 0;
    struct sf_vote vote = { 0 };
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        sf_vote_cast(&vote, read_groups(*line, NULL));
    size_t groups = vote.leader;
    uint64_t records = 0;
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        records += read_groups(*line, NULL) == groups;
    if (!groups || !sf_are_nearly_all(records, sample->line_count))
        return 0;

    guess->format = SF_FORMAT_MULTISLOT;
    guess->records = records;
    for (size_t i = 0; i < groups; i++)
        if (sf_guess_add_slot(guess, (struct sf_text){ 0 }, err) < 0)
            return err->code;
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        if (read_groups(*line, NULL) == groups)
            read_groups(*line, guess->slots);
    find_prefixes(guess);
    sf_guess_types(guess);
    for (size_t i = 0; i < guess->slot_count; i++)
        if (!guess->slots[i].evidence.values)
            guess->slots[i].type = SF_SLOT_ID;
    sf_guess_label(guess);
    sf_guess_make_up_names(guess, "slot", NULL);
    return 1;
}
