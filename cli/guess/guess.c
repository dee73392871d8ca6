#include "cli/guess/guess.h"

#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/values.h"

bool sf_are_nearly_all(uint64_t some, uint64_t all)
{
    enum { FEWEST_WITH_A_FAULT = 5 };
    return some * 10 >= all * 9 || (all >= FEWEST_WITH_A_FAULT && some + 1 == all);
}

void sf_vote_cast(struct sf_vote *vote, size_t number)
{
    if (vote->lead == 0)
        vote->leader = number;
    vote->lead = number == vote->leader ? vote->lead + 1 : vote->lead - 1;
}

int sf_guess_add_slot(struct sf_guess *guess, struct sf_text name, struct sf_error *err)
{
    if (guess->slot_count == SF_MAX_SLOTS)
        return sf_fail(err, -E2BIG, "the files have more than %d slots or columns, the limit",
                       SF_MAX_SLOTS);
    struct sf_guessed_slot *slot = &guess->slots[guess->slot_count++];
    *slot = (struct sf_guessed_slot){ 0 };
    snprintf(slot->name, sizeof slot->name, "%.*s", (int)name.length, name.length ? name.at : "");
    return 0;
}

void sf_guess_drop_slots(struct sf_guess *guess, size_t first, size_t count)
{
    guess->slot_count -= count;
    memmove(guess->slots + first, guess->slots + first + count,
            (guess->slot_count - first) * sizeof *guess->slots);
}

void sf_guess_types(struct sf_guess *guess)
{
    for (size_t i = 0; i < guess->slot_count; i++)
        guess->slots[i].type = sf_evidence_type(&guess->slots[i].evidence);
}

static bool could_be_label(const struct sf_guess *guess, const struct sf_guessed_slot *slot)
{
    return slot->type != SF_SLOT_SKIP && sf_evidence_is_numeric(&slot->evidence) &&
           sf_evidence_is_single(&slot->evidence, guess->records) && !slot->evidence.large;
}

static const struct {
    const char *name;
    bool must_be_binary; /* a `target` is as often the item on offer */
} usual[] = { { "label", false },    { "click", false },   { "clk", false },
              { "is_click", false }, { "clicked", false }, { "y", true },
              { "target", true },    { "class", true },    { "rating", false } };

static struct sf_guessed_slot *label_by_name(struct sf_guess *guess)
{
    for (size_t rank = 0; rank < SF_COUNT_OF(usual); rank++)
        for (struct sf_guessed_slot *slot = guess->slots; slot < guess->slots + guess->slot_count;
             slot++)
            if (strcasecmp(slot->name, usual[rank].name) == 0 && could_be_label(guess, slot) &&
                !(usual[rank].must_be_binary && slot->evidence.not_binary))
                return slot;
    return NULL;
}

/* Where a name says nothing: 0s and 1s near the front, or else at the very end. */
static struct sf_guessed_slot *label_by_values(struct sf_guess *guess)
{
    enum { FRONT = 3 };
    for (size_t i = 0; i < guess->slot_count; i++) {
        struct sf_guessed_slot *slot = &guess->slots[i];
        bool is_nameless = !slot->name[strspn(slot->name, SF_DIGITS)];
        bool is_placed = i < FRONT || i + 1 == guess->slot_count;
        if (is_nameless && is_placed && could_be_label(guess, slot) && !slot->evidence.not_binary &&
            slot->evidence.not_one)
            return slot;
    }
    for (size_t i = guess->slot_count; i-- > 0;)
        if (guess->slots[i].is_leading && could_be_label(guess, &guess->slots[i]))
            return &guess->slots[i];
    return NULL;
}

static void name_if_free(struct sf_guess *guess, struct sf_guessed_slot *slot, const char *name)
{
    for (size_t i = 0; i < guess->slot_count; i++)
        if (strcasecmp(guess->slots[i].name, name) == 0)
            return;
    if (!*slot->name)
        snprintf(slot->name, sizeof slot->name, "%s", name);
}

/* One with words or gaps cannot be the label, but a model must not see it either. */
static void set_unusable_labels_aside(struct sf_guess *guess)
{
    for (size_t rank = 0; rank < SF_COUNT_OF(usual) && !usual[rank].must_be_binary; rank++)
        for (struct sf_guessed_slot *slot = guess->slots; slot < guess->slots + guess->slot_count;
             slot++)
            slot->is_extra |= strcasecmp(slot->name, usual[rank].name) == 0 &&
                              slot->type != SF_SLOT_SKIP && !slot->evidence.lists &&
                              !could_be_label(guess, slot);
}

void sf_guess_label(struct sf_guess *guess)
{
    set_unusable_labels_aside(guess);
    struct sf_guessed_slot *label = label_by_name(guess);
    label = label ? label : label_by_values(guess);
    if (!label)
        return;
    label->is_label = true;
    label->type = SF_SLOT_FLOAT;
    /* Paddle's records open with a show, which is always 1, and a click. */
    bool follows_show = guess->format != SF_FORMAT_DELIMITED && label > guess->slots &&
                        could_be_label(guess, label - 1) && !label[-1].evidence.not_one;
    if (follows_show)
        name_if_free(guess, label - 1, "show");
    name_if_free(guess, label, follows_show ? "click" : "label");
}

void sf_guess_make_up_names(struct sf_guess *guess, const char *stem, const char *float_stem)
{
    size_t floats = 0;
    size_t others = 0;
    for (struct sf_guessed_slot *slot = guess->slots; slot < guess->slots + guess->slot_count;
         slot++) {
        if (slot->type == SF_SLOT_STRING)
            name_if_free(guess, slot, "ins_id");
        if (*slot->name)
            continue;
        bool is_float = float_stem && (slot->type == SF_SLOT_FLOAT || slot->type == SF_SLOT_FLOATS);
        snprintf(slot->name, sizeof slot->name, "%s%zu", is_float ? float_stem : stem,
                 is_float ? ++floats : ++others);
        guess->made_up_names = true;
    }
}
