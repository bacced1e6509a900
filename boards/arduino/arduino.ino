// Makes any board with Serial an edgeferns device. It uses nothing but the Arduino API.
//
// That API has no storage, so a model lasts until the next reset. To keep it, give `board.storage`
// a ferns_storage_t for your board's flash or EEPROM.
#include "ferns_device.h"

const bool SMALL = sizeof(void *) < 4;  // an 8-bit chip
const size_t MEMORY_BYTES = SMALL ? 960 : 20480;
const size_t MODEL_BYTES = SMALL ? 768 : 12288;
const uint8_t PAYLOAD = SMALL ? 96 : 240;
const uint8_t WINDOW = 1;  // 2 is faster, if Serial's receive buffer holds PAYLOAD + 9 bytes
const uint8_t SENSOR_PINS[] = {A0};

static uint32_t memory[MEMORY_BYTES / 4];
static uint8_t frames[FERNS_FRAME_BYTES(PAYLOAD, WINDOW)];
static ferns_board_t board;
static ferns_device_t device;

static void sendByte(void *, uint8_t value) {
  Serial.write(value);
}

// Put your own sensor here, and set sensor_input and sensor_features to match.
static void takeSample(void *, void *sample) {
  for (size_t i = 0; i < sizeof SENSOR_PINS; i++) {
    static_cast<int16_t *>(sample)[i] = analogRead(SENSOR_PINS[i]);
  }
}

void setup() {
  Serial.begin(115200);
  board.name = "arduino";
  board.send = sendByte;
  board.sense = takeSample;
  board.sensor_input = FERNS_INT16;
  board.sensor_features = sizeof SENSOR_PINS;
  board.memory = memory;
  board.memory_bytes = MEMORY_BYTES;
  board.model_bytes = MODEL_BYTES;
  board.frames = frames;
  board.payload = PAYLOAD;
  board.window = WINDOW;
  ferns_device_start(&device, &board);
}

// Once device.model.header is set, your code may call ferns_predict(&device.model, sample) too.
void loop() {
  while (Serial.available()) ferns_device_receive(&device, Serial.read());
}
