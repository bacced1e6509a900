/* gini_core's search, and the tree around it, tuned for a Cortex-M0+: two classes, and at most
 * 16,384 records.
 *
 * With A of N records in class 1, and L of these among the n0 on the left, the best split has the
 * highest excess^2 / (n0 n1), where excess = L N - A n0. Most positions are ruled out by a bound,
 * often 32 at a time, and only the rest are compared exactly.
 */
#include <stdint.h>

#define MAX_RECORDS 16384

/* An entry of a list is row << 2 | class << 1 | mark. A word covers 32 entries, from bit 0. */
typedef struct { uint32_t classes, marks; } word_t;
typedef struct { uint32_t attribute, position; } split_t;
typedef struct { uint32_t square_low, square_high, product, excess; split_t at; } best_t;

/* Followed by the bitmaps to search, or by the sorted lists to grow a tree from. */
typedef struct { uint32_t whole_tree, attributes, records, ones; split_t *out; } job_t;

static inline uint64_t multiply(uint32_t a, uint32_t b)
{
    uint32_t low = (a & 0xffff) * (b & 0xffff), high = (a >> 16) * (b >> 16);
    uint32_t middle = (a >> 16) * (b & 0xffff) + (low >> 16);
    uint32_t other = (a & 0xffff) * (b >> 16) + (middle & 0xffff);
    return (uint64_t)(high + (middle >> 16) + (other >> 16)) << 32 | other << 16 | (low & 0xffff);
}

static uint32_t square_root(uint32_t value)
{
    uint32_t root = 0;
    for (uint32_t bit = value >> 14 ? 1 << 13 : 1 << 6; bit; bit >>= 1)
        if ((root | bit) * (root | bit) <= value) root |= bit;
    return root;
}

static __attribute__((noinline)) int offer(best_t *best, uint32_t excess, uint32_t product,
                                           uint32_t attribute, uint32_t position)
{
    if (excess < best->excess && product >= best->product) return 0;
    uint64_t square = excess >> 16 ? multiply(excess, excess) : excess * excess;
    uint64_t ours = multiply(square, best->product), theirs = multiply(best->square_low, product);
    uint32_t ours_low = ours, theirs_low = theirs;
    ours >>= 32, theirs >>= 32;
    if (square >> 32 | best->square_high) {
        ours += multiply(square >> 32, best->product);
        theirs += multiply(best->square_high, product);
    }
    if (ours != theirs ? ours < theirs
        : ours_low != theirs_low ? ours_low < theirs_low : position >= best->at.position)
        return 0;
    *best = (best_t){square, square >> 32, product, excess, {attribute, position}};
    return 1;
}

static inline uint32_t popcount(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* The position is `records` if there is no valid split. */
static __attribute__((noinline)) split_t search(const word_t *word, uint32_t attributes,
                                                uint32_t records, uint32_t ones)
{
    uint16_t roots[MAX_RECORDS / 32]; /* of the least n0 n1 in each word */
    uint32_t words = (records + 31) / 32, rate = 0; /* at most the best excess / sqrt(n0 n1) */
    best_t best = {0, 0, 1, 0, {0, records}};
    for (uint32_t w = 0; w < words; w++) {
        uint32_t first = 32 * w + 1, after = records > 32 * w + 32 ? records - 32 * w - 32 : 1;
        uint32_t side = first < after ? first : after;
        roots[w] = square_root(side * (records - side));
    }
    for (uint32_t attribute = 0; attribute < attributes; attribute++) {
        int32_t start = 0;
        for (uint32_t w = 0; w < words; w++, word++) {
            uint32_t classes = word->classes, marks = word->marks, count = popcount(classes);
            int32_t excess = start, bar = rate * roots[w];
            int32_t rise = count * (records - ones), fall = (32 - count) * ones;
            start += rise - fall;
            if (excess + rise < bar && excess - fall > -bar) continue;
            if (w == words - 1) marks &= ~(1u << ((records - 1) & 31));
            /* Inside a run of one class, a split never beats both its neighbours. */
            marks &= ~(marks << 1 & marks >> 1 & ~(classes ^ classes >> 1));
            int better = 0;
            for (uint32_t n0 = 32 * w + 1; marks; n0++, marks >>= 1, classes >>= 1) {
                excess += (classes & 1) * records - ones;
                if (marks & 1 && (excess >= bar || excess <= -bar))
                    better |= offer(&best, excess < 0 ? -excess : excess, n0 * (records - n0),
                                    attribute, n0);
            }
            if (better) rate = best.excess / (square_root(best.product) + 1);
        }
    }
    return best.at;
}

static void pack(const uint16_t *list, uint32_t records, word_t *word)
{
    for (const uint16_t *end = list + records; list < end; list += 32) {
        uint32_t classes = 0, marks = 0;
        const uint16_t *entry = list + 32 < end ? list + 32 : end;
        do {
            uint32_t bits = *--entry;
            classes += classes + (bits << 30 >> 31), marks += marks + (bits & 1);
        } while (entry != list);
        *word++ = (word_t){classes, marks};
    }
}

static __attribute__((noinline)) void partition(uint16_t *list, uint32_t records, uint32_t lefts,
                                                const uint8_t *goes_left)
{
    uint16_t spare[records];
    uint16_t *left = spare + lefts, *right = list + records, *entry = right;
    uint32_t left_mark = 1, right_mark = 1;
    do {
        uint32_t bits = *--entry;
        if (goes_left[bits >> 2]) *--left = bits | left_mark, left_mark = 0, right_mark |= bits & 1;
        else *--right = bits | right_mark, right_mark = 0, left_mark |= bits & 1;
    } while (entry != list);
    while (list != right) *list++ = *left++;
}

/* Writes each split to job->out, in preorder. Its scratch space lies after the lists. */
static void grow(job_t *job, uint16_t *lists, uint32_t records, uint32_t ones)
{
    if (!ones || ones == records) return;
    uint32_t stride = job->records, words = (records + 31) / 32, left_ones = 0;
    word_t *bitmaps = (word_t *)(job + 1) + (job->attributes * stride + 3) / 4;
    for (uint32_t a = 0; a < job->attributes; a++)
        pack(lists + a * stride, records, bitmaps + a * words);
    split_t split = search(bitmaps, job->attributes, records, ones);
    if (split.position == records) return;
    *job->out++ = split;

    uint8_t *goes_left = (uint8_t *)bitmaps;
    const uint16_t *chosen = lists + split.attribute * stride;
    for (uint32_t i = 0; i < split.position; i++)
        goes_left[chosen[i] >> 2] = 1, left_ones += chosen[i] >> 1 & 1;
    for (uint32_t i = split.position; i < records; i++) goes_left[chosen[i] >> 2] = 0;
    for (uint32_t a = 0; a < job->attributes; a++)
        if (a != split.attribute)
            partition(lists + a * stride, records, split.position, goes_left);
    grow(job, lists, split.position, left_ones);
    grow(job, lists + split.position, records - split.position, ones - left_ones);
}

static void run(job_t *job)
{
    if (job->whole_tree) grow(job, (uint16_t *)(job + 1), job->records, job->ones);
    else *job->out = search((word_t *)(job + 1), job->attributes, job->records, job->ones);
}

__attribute__((section(".entries"), used)) void (*const entries[])(job_t *) = {run};
