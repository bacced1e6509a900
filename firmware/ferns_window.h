/* Window features: integer statistics of a stretch of sensor samples. See docs/windows.md.
 *
 * A channel's raw values become 16-bit levels. A window has at most 2^12 of them, and they are
 * centred and scaled to at most 2^14, so that every product and sum below fits 32 bits.
 */
#ifndef FERNS_WINDOW_H
#define FERNS_WINDOW_H

#include "ferns_encode.h"

enum {
    FERNS_MEAN,
    FERNS_MINIMUM,
    FERNS_MAXIMUM,
    FERNS_STEP,
    FERNS_DEVIATION,
    FERNS_CROSSINGS,
    FERNS_TREND,
    FERNS_CORRELATION,
    FERNS_BAND
};

#define FERNS_NO_LEVEL (-32767 - 1) /* stands for NaN */

typedef struct {
    /* Two words for each channel in use: its offset; its column, and shift + 128 from bit 8. */
    const uint32_t *scales;
    /* A word each, from bit 0: statistic (4 bits), scale (6), first (11), last (11). A band spans
     * the bins first to last. A correlation is with the scale `first`, `last` samples later. */
    const uint32_t *features;
    uint16_t length, n_features;
    uint8_t channels; /* values in one raw sample */
    uint8_t n_scales;
    uint8_t log_size; /* the length, rounded up to a power of two, is 2^log_size */
    uint8_t raw_size;
    uint8_t raw_kind; /* 0: unsigned, 1: signed, 2: float */
    uint16_t kinds;   /* a bit for each statistic that may occur; the others' code folds away */
} ferns_window_t;

/* Gives one channel's levels over the window, which it may put in `spare`. */
typedef const int16_t *(*ferns_reader_t)(const void *source, unsigned scale, int16_t *spare);

typedef struct {
    int16_t mean, low, high;
    int16_t gain; /* the centred values are (level - mean) * 2^gain / 4 */
    uint32_t steps;
} ferns_summary_t;

FERNS_INLINE int ferns_uses(const ferns_window_t *window, unsigned statistic)
{
    return window->kinds >> statistic & 1;
}

/* A float comes as its bits. */
FERNS_INLINE int32_t ferns_value_at(const ferns_window_t *window, const void *x, unsigned column)
{
    if (window->raw_kind == 2) return ferns_float_bits((const float *)x + column);
    if (window->raw_size == 4) return ((const int32_t *)x)[column];
    if (window->raw_size == 2 && window->raw_kind) return ((const int16_t *)x)[column];
    if (window->raw_size == 2) return ((const uint16_t *)x)[column];
    return window->raw_kind ? ((const int8_t *)x)[column] : ((const uint8_t *)x)[column];
}

/* The level of a raw sample's value on the scale with these two words. */
FERNS_INLINE int16_t ferns_level(const ferns_window_t *window, const void *sample, int32_t offset,
                                 unsigned setting)
{
    const int32_t raw = ferns_value_at(window, sample, setting & 255);
    const int shift = (int)(setting >> 8) - 128, floats = window->raw_kind == 2;
    const int up = !floats && shift < 0 ? -shift : 0;
    const int32_t whole = floats ? ferns_float_floor(raw, shift) : raw >> (shift + up);
    const uint32_t limit = 32767u >> up;
    uint32_t level = (uint32_t)whole - (uint32_t)offset;
    if (level + limit > 2 * limit) { /* NaN ends here too, and one more than the limit marks it */
        level = floats && ferns_is_nan(raw) ? limit + 1 : whole < offset ? 0 - limit : limit;
    }
    return (int16_t)(level << up);
}

/* The levels of one channel in `count` raw samples, at least one. */
FERNS_INLINE void ferns_window_levels(const ferns_window_t *window, const void *samples,
                                      unsigned scale, int16_t *line, unsigned count)
{
    const int32_t offset = (int32_t)FERNS_READ32(window->scales + 2 * scale);
    const unsigned setting = (unsigned)FERNS_READ32(window->scales + 2 * scale + 1);
    const int16_t *const end = line + count;
    do {
        *line = ferns_level(window, samples, offset, setting);
        samples = (const char *)samples + (unsigned)window->channels * window->raw_size;
    } while (++line != end);
}

/* The levels of all channels in one raw sample, a window's length apart. */
FERNS_INLINE void ferns_window_store(const ferns_window_t *window, const void *sample,
                                     int16_t *level)
{
    const uint32_t *words = window->scales;
    for (;;) {
        FERNS_OPAQUE(words);
        *level = ferns_level(window, sample, (int32_t)FERNS_READ32(words),
                             (unsigned)FERNS_READ32(words + 1));
        if ((words += 2) == window->scales + 2 * window->n_scales) return;
        level += window->length;
    }
}

/* Drop the oldest `hop` levels of each channel. */
FERNS_INLINE void ferns_window_slide(const ferns_window_t *window, int16_t *level, unsigned hop)
{
    const int16_t *const last = level + (unsigned)window->n_scales * window->length;
    for (; level != last; level += hop) {
        const int16_t *const end = level + (window->length - hop);
        do {
            FERNS_OPAQUE(level);
            *level = level[hop];
        } while (++level != end);
    }
}

/* The quotient, which must be under 2^16. Cortex-M0 would need a library for `/`. */
FERNS_FUNCTION uint32_t ferns_divide(uint32_t dividend, uint32_t divisor)
{
    uint32_t quotient = 0;
    unsigned bit = 16;
    FERNS_OPAQUE(bit);
    while (bit--) {
        quotient += quotient;
        if (dividend >> bit >= divisor) {
            dividend -= divisor << bit;
            quotient++;
        }
    }
    return quotient;
}

/* 256 * log2(value), on a straight line between powers of two; 0 for 0. */
FERNS_FUNCTION int ferns_logarithm(uint32_t value)
{
    int result = 30 * 256;
    if (!value) return 0;
    for (; value < 0x80000000; value += value) result -= 256;
    return result + (int)(value >> 23);
}

/* Summarize the levels, and write them to `line`. A missing one repeats the one before it. */
FERNS_INLINE void ferns_summarize(const ferns_window_t *window, const int16_t *levels,
                                  int16_t *line, ferns_summary_t *summary)
{
    const int16_t *const end = line + window->length;
    uint32_t sum = (uint32_t)window->length << 15, steps = 0;
    int level = *levels == FERNS_NO_LEVEL ? 0 : *levels, low = level, high = level;
    do {
        const int next = *levels++;
        if (window->raw_kind != 2 || next != FERNS_NO_LEVEL) {
            if (next > level) {
                steps += (unsigned)next - (unsigned)level;
                if (next > high) high = next;
            } else {
                steps += (unsigned)level - (unsigned)next;
                if (next < low) low = next;
            }
            level = next;
        }
        sum += (uint32_t)(int32_t)level;
        *line = (int16_t)level;
    } while (++line != end);
    summary->low = (int16_t)low;
    summary->high = (int16_t)high;
    summary->steps = ferns_uses(window, FERNS_STEP) ? steps : 0;
    summary->mean = (int16_t)((int32_t)ferns_divide(sum, window->length) - 32768);
}

/* Take the mean off the line, and scale it so that its range just fits 14 bits. */
FERNS_FUNCTION void ferns_centre(int16_t *line, unsigned length, ferns_summary_t *summary)
{
    const int32_t mean = summary->mean;
    uint32_t range = (uint32_t)((int32_t)summary->high - summary->low) | 1;
    int32_t factor = 1;
    for (summary->gain = 0; range < 0x8000; range += range, factor += factor) summary->gain++;
    do {
        *line = (int16_t)((*line - mean) * factor >> 2);
        line++;
    } while (--length);
}

/* The mean of the products, times length / 2^log_size. */
FERNS_FUNCTION int32_t ferns_dot(const int16_t *a, const int16_t *b, unsigned length,
                                 unsigned log_size)
{
    int32_t sum = 0;
    while (length--) sum += (int32_t)a[length] * b[length] >> log_size;
    return sum;
}

/* The square root, rounded down. */
FERNS_FUNCTION uint32_t ferns_root(uint32_t square)
{
    uint32_t root = 0, bit = 0x8000;
    FERNS_SETTLE(bit);
    for (; bit; bit >>= 1) {
        if ((root + bit) * (root + bit) <= square) root += bit;
    }
    return root;
}

/* Pearson's coefficient of a with b `lag` samples later, times about 1024. */
FERNS_FUNCTION int ferns_correlate(const int16_t *a, const int16_t *b, unsigned lag,
                                   unsigned length, unsigned log_size)
{
    const uint32_t first = ferns_root((uint32_t)ferns_dot(a, a, length, log_size));
    const uint32_t second = ferns_root((uint32_t)ferns_dot(b, b, length, log_size));
    const int32_t shared = ferns_dot(a, b + lag, length - lag, log_size);
    const uint32_t size = (uint32_t)(shared < 0 ? -shared : shared);
    const int ratio = (int)ferns_divide(size << 3, (first * second >> 7) + 1);
    return shared < 0 ? -ratio : ratio;
}

/* How often the sign changes. */
FERNS_FUNCTION int ferns_crossings(const int16_t *line, unsigned length)
{
    int count = 0;
    while (--length) count += (line[length] ^ line[length - 1]) < 0;
    return count;
}

/* The sum of the values, weighted from about -1 for the first to 1 for the last. */
FERNS_FUNCTION int32_t ferns_trend(const int16_t *line, unsigned length, unsigned log_size)
{
    int32_t sum = 0, weight = (int32_t)length - 1;
    for (; length--; weight -= 2) sum += line[length] * weight >> log_size;
    return sum;
}

/* 2^14 times the sine of `angle`, of which 2^14 is a right angle. It errs by less than 4. */
FERNS_FUNCTION int32_t ferns_sine(uint32_t angle)
{
    const uint32_t square = angle * angle >> 14;
    return (int32_t)(angle * (51456 - (square * (21041 - (square * 2353 >> 14)) >> 14)) >> 15);
}

/* Taper the line with a parabola, and spread it over `out` in bit-reversed order, with zeros. */
FERNS_FUNCTION void ferns_taper(const int16_t *line, unsigned length, unsigned log_size,
                                int16_t *out)
{
    unsigned time, place = 0, bit;
    for (time = 0; !(time >> log_size); time++) {
        int32_t value = 0;
        if (time < length) {
            const uint32_t weight = (uint32_t)time * (length - time) << 8 >> log_size;
            value = line[time] * (int32_t)(weight << 8 >> log_size) >> 14;
        }
        out[place] = (int16_t)value;
        for (bit = 1u << log_size >> 1; place & bit; bit >>= 1) place ^= bit;
        place |= bit;
    }
}

/* Turn each pair (*low, *high) by one angle, in every block of `step` values. */
FERNS_FUNCTION void ferns_turn(int16_t *low, int16_t *high, const int16_t *end, unsigned step,
                               uint32_t angle)
{
    const int32_t sine = ferns_sine(angle), cosine = ferns_sine(16384 - angle);
    unsigned at;
    for (at = 0; at < (unsigned)(end - low); at += step) {
        const int32_t a = low[at], b = high[at];
        low[at] = (int16_t)((a * cosine + b * sine) >> 14);
        high[at] = (int16_t)((a * sine - b * cosine) >> 14);
    }
}

/* Replace each value and the one `half` places on by half their sum and half their difference. */
FERNS_FUNCTION void ferns_butterflies(int16_t *value, const int16_t *end, unsigned half)
{
    do {
        const int16_t *const middle = value + half;
        do {
            const int32_t a = value[0], b = value[half];
            value[0] = (int16_t)((a + b) >> 1);
            value[half] = (int16_t)((a - b) >> 1);
        } while (++value != middle);
        value += half;
    } while (value != end);
}

/* The Hartley transform over its size, in place. It is real, so it needs half an FFT's memory. */
FERNS_FUNCTION void ferns_hartley(int16_t *values, unsigned size)
{
    unsigned half, k, unit = 32768;
    FERNS_OPAQUE(size);
    for (half = 1; half < size; half += half, unit >>= 1) {
        for (k = 1; k + k < half; k++) {
            ferns_turn(values + half + k, values + 2 * half - k, values + size, 2 * half, k * unit);
        }
        ferns_butterflies(values, values + size, half);
    }
}

/* The power in the bins `first` to `last`, which lie between 0 and size / 2. */
FERNS_FUNCTION uint32_t ferns_power(const int16_t *spectrum, unsigned size, unsigned first,
                                    unsigned last)
{
    uint32_t sum = 0;
    for (; first <= last; first++) {
        const int32_t a = spectrum[first], b = spectrum[size - first];
        sum += (uint32_t)(a * a) + (uint32_t)(b * b);
    }
    return sum;
}

/* Compute the features. `work` holds `length` values, and 2^log_size more if there are
 * correlations or bands. */
FERNS_INLINE void ferns_window_features(const ferns_window_t *window, ferns_reader_t read,
                                        const void *source, int16_t *work, int16_t *features)
{
    const unsigned length = window->length, log_size = window->log_size, size = 1u << log_size;
    int16_t *const other = work + length;
    ferns_summary_t summaries[2];
    unsigned i, loaded = 64, transformed = 0;
    summaries[0].mean = summaries[0].low = summaries[0].high = summaries[0].gain = 0;
    summaries[0].steps = 0;
    for (i = 0; i < window->n_features;) {
        const uint32_t word = FERNS_READ32(window->features + i);
        const unsigned statistic = (unsigned)word & 15, scale = (unsigned)word >> 4 & 63;
        const unsigned first = (unsigned)(word >> 10) & 2047, last = (unsigned)(word >> 21);
        const int fresh = scale != loaded;
        const int paired = ferns_uses(window, FERNS_CORRELATION) && statistic == FERNS_CORRELATION;
        int value;
        if (fresh || paired) { /* one call serves both channels, so that its code is there once */
            int16_t *const line = fresh ? work : other;
            ferns_summary_t *const summary = &summaries[!fresh];
            ferns_summarize(window, read(source, fresh ? scale : first, line), line, summary);
            if (window->kinds >> FERNS_DEVIATION) ferns_centre(line, length, summary);
            loaded = scale;
            transformed = 0;
            if (fresh) continue;
        }
        if (paired) {
            value = ferns_correlate(work, other, last, length, log_size);
        } else if (ferns_uses(window, FERNS_BAND) && statistic == FERNS_BAND) {
            if (!transformed) {
                ferns_taper(work, length, log_size, other);
                ferns_hartley(other, size);
                transformed = 1;
            }
            value = ferns_logarithm(ferns_power(other, size, first, last));
            value -= 512 * summaries[0].gain;
        } else if (ferns_uses(window, FERNS_DEVIATION) && statistic == FERNS_DEVIATION) {
            value = ferns_logarithm((uint32_t)ferns_dot(work, work, length, log_size));
            value -= 512 * summaries[0].gain;
        } else if (ferns_uses(window, FERNS_CROSSINGS) && statistic == FERNS_CROSSINGS) {
            value = ferns_crossings(work, length);
        } else if (ferns_uses(window, FERNS_TREND) && statistic == FERNS_TREND) {
            const int32_t trend = 4 * ferns_trend(work, length, log_size);
            value = (int)(trend >> (log_size + (unsigned)summaries[0].gain));
        } else if (ferns_uses(window, FERNS_STEP) && statistic == FERNS_STEP) {
            value = ferns_logarithm(summaries[0].steps);
        } else {
            value = statistic == FERNS_MEAN      ? summaries[0].mean
                    : statistic == FERNS_MINIMUM ? summaries[0].low
                                                 : summaries[0].high;
        }
        features[i] = (int16_t)value;
        i = ferns_next(i);
    }
}

#if defined(FERNS_FROM_BLOB)
/* Whether settings from outside keep every index and every sum within bounds. */
FERNS_INLINE int ferns_window_valid(const ferns_window_t *window)
{
    const int floats = window->raw_kind == 2;
    const uint32_t reach = floats ? 0x20000000 : 0x7fff8000;
    unsigned i;
    if (window->log_size < 1 || window->log_size > 12) return 0;
    if ((window->length - 1u) >> (window->log_size - 1) != 1 || window->n_scales > 64) return 0;
    for (i = 0; i < window->n_scales; i++) {
        const uint32_t setting = window->scales[2 * i + 1], shift = setting >> 8;
        if (window->scales[2 * i] + reach > 2 * reach) return 0;
        if ((setting & 255) >= window->channels) return 0;
        if (shift < (floats ? 128 - 100 : 128 - 14)) return 0;
        if (shift > (floats ? 128 + 96 : 128 + 31)) return 0;
    }
    for (i = 0; i < window->n_features; i++) {
        const uint32_t word = window->features[i], first = word >> 10 & 2047, last = word >> 21;
        const uint32_t statistic = word & 15;
        if (statistic > FERNS_BAND || (word >> 4 & 63) >= window->n_scales) return 0;
        if (statistic == FERNS_BAND && (!first || last >> (window->log_size - 1))) return 0;
        if (statistic == FERNS_CORRELATION && first >= window->n_scales) return 0;
        if (statistic == FERNS_CORRELATION && 2 * last >= window->length) return 0;
    }
    return 1;
}
#endif

#endif
