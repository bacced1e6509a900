/* A stand-in for ESP-IDF's timer and FreeRTOS's notifications. A timer fires 40 times at once. */
#include "esp_timer.h"
#include "freertos/task.h"

static struct task { uint32_t notified; } main_task;

TaskHandle_t xTaskGetCurrentTaskHandle(void)
{
    return &main_task;
}

void xTaskNotifyGive(TaskHandle_t task)
{
    task->notified++;
}

uint32_t ulTaskNotifyTake(int clear, uint32_t wait)
{
    const uint32_t before = main_task.notified;
    main_task.notified = clear || !before ? 0 : before - 1;
    return wait ? before : 0;
}

int esp_timer_create(const esp_timer_create_args_t *settings, esp_timer_handle_t *timer)
{
    *timer = settings;
    return 0;
}

int esp_timer_start_periodic(esp_timer_handle_t timer, uint64_t period)
{
    for (int turn = 0; period && turn < 40; turn++) timer->callback(timer->arg);
    return 0;
}

void app_main(void);

int main(void)
{
    app_main();
    return 0;
}
