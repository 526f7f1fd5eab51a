#include "formats/date_scout.h"

#include "formats/date_survey.h"

struct date_scout {
    const struct format *format;
    struct intake intake;
    struct date_survey survey;
    void *state;
    uint64_t offset; /* Of what it has not read yet. */
    bool has_finished;
};

struct date_scout *date_scout_new(const struct format *format, const struct intake *real,
                                  struct text head, struct error *error) {
    struct date_scout *scout = g_new0(struct date_scout, 1);
    scout->format = format;
    intake_init(&scout->intake, &real->reading, real->locator);
    date_survey_start(&scout->survey, &scout->intake);
    if (!(scout->state = format->open(&scout->intake, head, &(size_t){0}, error)))
        g_clear_pointer(&scout, date_scout_free);
    return scout;
}

void date_scout_free(struct date_scout *scout) {
    if (!scout)
        return;
    g_clear_pointer(&scout->state, scout->format->close);
    if (!scout->has_finished)
        date_survey_finish(&scout->survey, &(struct error){0});
    intake_destroy(&scout->intake);
    g_free(scout);
}

enum scouting date_scout_look(struct date_scout *scout, struct scouted ahead,
                              enum date_order *order, struct error *error) {
    struct date_survey *survey = &scout->survey;
    scout->offset = MAX(scout->offset, ahead.offset);
    struct text block =
        text_after(ahead.bytes, MIN(scout->offset - ahead.offset, ahead.bytes.length));
    if (block.length > 0)
        block.length = scout->format->frame(scout->state, block, ahead.is_last);
    if (block.length > 0)
        scout->format->read(scout->state, block);
    intake_flush(&scout->intake);
    scout->offset += block.length;

    bool is_open = ahead.may_grow && date_survey_is_open(survey);
    if (survey->ambiguous_date.kind && is_open) {
        *error = survey->ambiguous_date;
        return SCOUTING_STUCK;
    }
    /* Once a feed has spelt a time another way, one stray date must not hold it up. */
    if (is_open || (ahead.may_grow && survey->times == 0 && !survey->ambiguous_date.kind))
        return SCOUTING_CLEAR;
    scout->has_finished = true;
    if (!date_survey_finish(survey, error))
        return SCOUTING_FAILED;
    *order = scout->intake.times.order;
    return SCOUTING_DONE;
}
