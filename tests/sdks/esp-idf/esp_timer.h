#include <stdint.h>

typedef struct {
    void (*callback)(void *arg);
    void *arg;
    const char *name;
} esp_timer_create_args_t;
typedef const esp_timer_create_args_t *esp_timer_handle_t;

#define ESP_ERROR_CHECK(call) (void)(call)

int esp_timer_create(const esp_timer_create_args_t *settings, esp_timer_handle_t *timer);
int esp_timer_start_periodic(esp_timer_handle_t timer, uint64_t period);
