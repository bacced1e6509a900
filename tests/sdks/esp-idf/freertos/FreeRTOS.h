#define pdFALSE 0
#define portMAX_DELAY 0xffffffffu
