/* Validating a blob. Nothing in it is trusted until this has passed. */
#include "ferns_blob.h"
#include "ferns_sparse.h"

typedef struct {
    const uint8_t *at;
    uint32_t left;
    uint32_t reach; /* what the tables may still add to a score */
} reader_t;

/* The next bytes, or NULL if the blob ends first. */
static const void *take(reader_t *reader, uint32_t bytes)
{
    const uint8_t *start = reader->at;
    if (bytes > reader->left) return NULL;
    reader->at += bytes;
    reader->left -= bytes;
    return start;
}

static int channel_is_valid(reader_t *reader, unsigned input, unsigned columns, unsigned kind)
{
    const ferns_channel_t *channel = take(reader, sizeof *channel);
    const int32_t *list = channel ? take(reader, ferns_channel_bytes(channel, kind) - 4) : NULL;
    unsigned i;
    if (!list || channel->column >= columns) return 0;
    if (kind == FERNS_LINEAR) {
        const int shift = (int8_t)channel->detail;
        if (input != FERNS_FLOAT32) return shift >= 0 && shift < 32;
        return shift >= -100 && shift <= 96 && *list >= -FERNS_MOST_OFFSET
            && *list < FERNS_MOST_OFFSET;
    }
    for (i = 1; kind == FERNS_BORDERS && i < channel->detail; i++) {
        if (list[i] <= list[i - 1]) return 0;
    }
    return channel->detail;
}

static int shape_is_valid(const ferns_stored_group_t *stored, unsigned classes)
{
    const unsigned log_bits = stored->log_bits, log_lane = stored->log_lane;
    const unsigned usual_lane = log_bits < 2 ? 3 : log_bits + 1;
    const uint32_t pairs = stored->differences | stored->sums;
    return stored->ferns && stored->depth && stored->depth <= (log_lane ? 12 : 30)
        && log_bits <= 4 && (!log_lane || log_lane == usual_lane || (log_lane == 2 && !log_bits))
        && stored->shift < 30 && stored->terms <= 64
        && !((uint32_t)stored->empty >> (1u << log_bits))
        && !(stored->differences & stored->sums) && !(pairs >> (stored->terms ? 0 : stored->depth))
        && (stored->columns == classes || (stored->columns == 1 && classes == 2));
}

/* Pass over one fern's nodes. */
static int nodes_are_valid(const ferns_group_t *group, ferns_cursor_t *at, uint16_t n_codes)
{
    unsigned level, i;
    for (level = 0; level < group->depth; level++) {
        const unsigned sum = group->sums >> level & 1, difference = group->differences >> level & 1;
        const unsigned operands = group->terms ? group->terms : 1 + sum + difference;
        for (i = 0; i < operands; i++) {
            /* The threshold comes after a sum's codes, and otherwise before the last. */
            if (!group->terms && !sum && i == difference) at->bytes++;
            if ((group->wide ? *at->indices++ : *at->bytes++) >= n_codes) return 0;
            if (group->terms && *at->bytes++ > 2) return 0;
        }
        at->bytes += sum;
        at->indices += group->terms != 0;
    }
    return 1;
}

/* The words of one sparse table, or 0 if it is malformed. */
static uint32_t sparse_words(const ferns_group_t *group, const uint32_t *words, uint32_t left)
{
    const unsigned log_leaf = group->depth > 16 ? 5 : 4;
    const uint32_t rows = left ? words[0] : 0;
    uint32_t row, size, next = 0;
    if (!rows || rows > UINT32_C(0x100000)) return 0;
    size =
        1 + ((rows << log_leaf) + 31) / 32 + ((rows * group->columns << group->log_bits) + 31) / 32;
    if (size > left) return 0;
    for (row = 0; row < rows; row++) {
        const uint32_t leaf = ferns_field(words + 1, row, log_leaf);
        if (leaf < next || leaf >> group->depth) return 0;
        next = leaf + 1;
    }
    return size;
}

static const ferns_stored_group_t *take_group(reader_t *reader, unsigned classes, uint16_t n_codes)
{
    const ferns_stored_group_t *stored = take(reader, sizeof *stored);
    ferns_view_t view;
    const ferns_group_t *const group = &view.group;
    ferns_cursor_t at;
    uint32_t fern, left, reach;

    if (!stored || !shape_is_valid(stored, classes) || stored->words > reader->left / 4) {
        return NULL;
    }
    /* A dry run, so that no pointer is formed before the sizes are known to fit. */
    if (!take(reader, ferns_view(NULL, stored, n_codes) - sizeof *stored)) return NULL;
    ferns_view(&view, stored, n_codes);
    reach = group->ferns * ((UINT32_C(1) << (1u << group->log_bits)) - 1);
    if (reach > reader->reach >> group->shift) return NULL;
    reader->reach -= reach << group->shift;
    if (stored->exits) {
        const ferns_exit_t *exit = take(reader, sizeof *exit);
        if (!exit) return NULL;
        reach = exit->offset < 0 ? 0 - (uint32_t)exit->offset : (uint32_t)exit->offset;
        if (reach > reader->reach) return NULL;
        reader->reach -= reach;
    }

    for (fern = 0, left = stored->words; fern < group->ferns; fern++) {
        uint32_t words;
        ferns_seek(&view, &at, (unsigned)fern);
        if (!nodes_are_valid(group, &at, n_codes)) return NULL;
        if (group->log_lane) {
            words = ((uint32_t)group->columns << group->log_lane) / 32 << ferns_row_levels(group);
        } else if (!(words = sparse_words(group, group->words + (stored->words - left), left))) {
            return NULL;
        }
        if (words > left) return NULL;
        left -= words;
    }
    return left ? NULL : stored;
}

static int learner_is_valid(reader_t *reader, ferns_model_t *model, const ferns_header_t *header)
{
    const unsigned classes = header->classes;
    const ferns_stored_group_t *stored;
    if (header->head) {
        const ferns_baseline_t *baseline = take(reader, sizeof *baseline);
        if (!baseline || baseline->level >> 16 >= 255 || header->groups) return 0;
        model->state = model->channels;
    } else if (!take(reader, classes * sizeof(ferns_class_t) + sizeof(ferns_stream_t))) {
        return 0;
    }
    model->learner = reader->at;
    stored = take_group(reader, classes, model->n_codes);
    if (!stored || stored->log_bits != 3 || !stored->log_lane || stored->columns != classes
        || stored->depth > 8 || stored->exits || (stored->terms && !header->groups)
        || (header->head && stored->ferns > 255)) {
        return 0;
    }
    if (header->learns == 1) return 1;
    stored = take_group(reader, 1, model->n_codes); /* a detector's guards */
    return stored && !stored->log_bits && stored->log_lane == 3 && stored->depth == 2
        && !(stored->exits | stored->terms | stored->differences | stored->sums);
}

/* Returns the scratch that it needs, or 0 if it is malformed. */
static uint32_t take_window(reader_t *reader, ferns_model_t *model, const ferns_header_t *header)
{
#if FERNS_WINDOWS
    const ferns_stored_window_t *window = model->window = take(reader, sizeof *window);
    if (window && take(reader, 4 * (UINT32_C(2) * window->scales + window->features))
        && (uint32_t)window->length * window->channels == header->features
        && ferns_window_is_valid(model, header->input)) {
        return FERNS_WINDOW_BYTES(window->length, window->log_size, window->features);
    }
#else
    (void)reader, (void)model, (void)header;
#endif
    return 0;
}

static int header_is_valid(const ferns_header_t *header)
{
    const unsigned head = header->head;
    const unsigned most_learners = head == FERNS_HEAD_ANOMALY ? 2 : head == FERNS_HEAD_CLASS;
    return (header->magic == FERNS_MAGIC(1) || header->magic == FERNS_MAGIC(2)) && header->features
        && head <= FERNS_HEAD_ANOMALY && (head ? header->classes == 1 : header->classes > 1)
        && header->input <= FERNS_FLOAT32 && header->learns <= most_learners
        && (header->groups | header->learns);
}

ferns_status_t ferns_open(ferns_model_t *model, const void *blob, size_t size, void *scratch,
                          size_t scratch_bytes)
{
    reader_t reader;
    const ferns_header_t *header;
    uint32_t channels = 0, need = 0;
    unsigned columns, kind, i;

    model->header = NULL;
    model->window = NULL;
    model->writable = NULL;
    reader.at = blob;
    reader.left = (uint32_t)size;
    reader.reach = FERNS_MOST_REACH;
    if (FERNS_MISALIGNED(blob) || FERNS_MISALIGNED(scratch)) return FERNS_BAD_MODEL;
    header = take(&reader, sizeof *header);
    if (!header || header->size != size || !header_is_valid(header)) return FERNS_BAD_MODEL;
    model->input = header->input;
    columns = header->features;
    if (header->windowed) {
        if (!(need = take_window(&reader, model, header))) return FERNS_BAD_MODEL;
        model->input = FERNS_INT16;
        columns = model->window->features;
    }
    if (!take(&reader, FERNS_ALIGNED((uint32_t)header->notes))) return FERNS_BAD_MODEL;
    model->channels = reader.at;
    for (kind = FERNS_LINEAR; kind <= FERNS_MAP; kind++) {
        for (i = 0; i < header->channels[kind]; i++, channels++) {
            if (!channel_is_valid(&reader, model->input, columns, kind)) return FERNS_BAD_MODEL;
        }
    }
    if (channels ? channels > 0xffff : model->input != FERNS_UINT8) return FERNS_BAD_MODEL;
    model->n_codes = channels ? (uint16_t)channels : header->features;

    model->groups = reader.at;
    for (i = 0; i < header->groups; i++) {
        if (!take_group(&reader, header->classes, model->n_codes)) return FERNS_BAD_MODEL;
    }
    if (header->head == FERNS_HEAD_VALUE && !take(&reader, sizeof(ferns_scale_t))) {
        return FERNS_BAD_MODEL;
    }
    model->state = reader.at;
    if (!(model->bias = take(&reader, 4u * header->classes))) return FERNS_BAD_MODEL;
    for (i = 0; i < header->classes; i++) {
        const int32_t bias = model->bias[i];
        if (bias < -FERNS_MOST_BIAS || bias > FERNS_MOST_BIAS) return FERNS_BAD_MODEL;
    }
    if ((header->learns && !learner_is_valid(&reader, model, header)) || reader.left) {
        return FERNS_BAD_MODEL;
    }
    need += FERNS_SCRATCH_BYTES(header->classes, channels);
    if (scratch_bytes < need) return FERNS_TOO_LARGE;
    model->state_bytes = (size_t)(reader.at - model->state);
    model->scratch_bytes = (size_t)need;
    model->scores = scratch;
    model->header = header;
    return FERNS_OK;
}
