/* A stand-in for Zephyr's timers. One expires 40 times, and then counts as stopped. */
#include <stdint.h>

typedef struct { int64_t ticks; } k_timeout_t;
struct k_timer { int left; };
typedef void (*k_timer_expiry_t)(struct k_timer *timer);

#define K_USEC(time) ((k_timeout_t){time})
#define K_NO_WAIT K_USEC(0)

static inline void k_timer_init(struct k_timer *timer, k_timer_expiry_t expiry, k_timer_expiry_t stop)
{
    timer->left = expiry || stop ? -1 : 0;
}

static inline void k_timer_start(struct k_timer *timer, k_timeout_t duration, k_timeout_t period)
{
    timer->left = duration.ticks >= 0 && period.ticks > 0 ? 40 : 0;
}

static inline uint32_t k_timer_status_sync(struct k_timer *timer)
{
    return timer->left-- > 0;
}
