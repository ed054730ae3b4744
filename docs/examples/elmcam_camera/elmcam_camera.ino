// An AI-Thinker ESP32-CAM as a camera for elmcam, with a teach button for each label.
// docs/esp32-cam.md explains it. It needs the ArduinoMqttClient library, and PSRAM turned on.

#include <ArduinoMqttClient.h>
#include <WiFi.h>

#include "esp_camera.h"
#include "mbedtls/base64.h"

const char WIFI_NAME[] = "your network";
const char WIFI_PASSWORD[] = "its password";
const char BROKER[] = "192.168.1.20";
const char MQTT_USER[] = "home";
const char MQTT_PASSWORD[] = "as the installer printed it";

#define TASK "elmcam/garagepi/tasks/garage"
const char FRAMES[] = "cameras/garage/frame";
// The watch's region, such as "[0.3, 0.35, 0.7, 0.8]". "null" is the whole frame.
const char REGION[] = "null";
// Each button joins its pin to ground. A label goes into JSON as it stands here.
const struct {
  int pin;
  const char *label;
} BUTTONS[] = {{13, "open"}, {14, "closed"}};

const int LED = 33;  // the small red one, lit by LOW
const unsigned long FRAME_MS = 2000;
const unsigned long RESEND_MS = 10000;

WiFiClient network;
MqttClient mqtt(network);

// The teach message that has no receipt yet. It is sent unchanged until it has one.
char *lesson = nullptr;
size_t lessonSize = 0;
char lessonId[24];
unsigned long lessonSentAt = 0, frameSentAt = 0;

void publish(const char *topic, const uint8_t *payload, size_t size) {
  // Given the size, the library streams the payload rather than cutting it to its buffer.
  bool whole = mqtt.beginMessage(topic, size, false, 0) && mqtt.write(payload, size) == size;
  // After half a packet, the broker would take whatever came next for the rest of it.
  if (!whole || !mqtt.endMessage()) network.stop();
}

void beginLesson(const char *label) {
  camera_fb_t *frame = esp_camera_fb_get();
  if (!frame) return;
  size_t room = frame->len * 4 / 3 + 512, encoded = 0;
  lesson = (char *)ps_malloc(room);
  if (lesson) {
    // With an id of its own, a lesson that arrives twice is learned once.
    snprintf(lessonId, sizeof lessonId, "esp-%08lx%08lx", (unsigned long)esp_random(),
             (unsigned long)esp_random());
    size_t head = snprintf(lesson, room, "{\"id\":\"%s\",\"label\":\"%s\",\"region\":%s,\"image\":\"",
                           lessonId, label, REGION);
    mbedtls_base64_encode((uint8_t *)lesson + head, room - head, &encoded, frame->buf, frame->len);
    memcpy(lesson + head + encoded, "\"}", 2);
    lessonSize = head + encoded + 2;
    lessonSentAt = millis() - RESEND_MS;
  }
  esp_camera_fb_return(frame);
}

void hear(int) {
  bool isError = mqtt.messageTopic().endsWith("/error");
  String answer;
  while (mqtt.available()) answer += (char)mqtt.read();
  if (!lesson || answer.indexOf(lessonId) < 0) return;
  Serial.println(answer);
  // These pass. Any other error would come again, so the lesson is given up.
  for (const char *code : {"\"busy\"", "\"not_ready\"", "\"stopping\"", "\"storage_full\""}) {
    if (isError && answer.indexOf(code) >= 0) return;
  }
  free(lesson);
  lesson = nullptr;
}

bool connected() {
  if (mqtt.connected()) return true;
  return WiFi.status() == WL_CONNECTED && mqtt.connect(BROKER, 1883) &&
         mqtt.subscribe(TASK "/receipt") && mqtt.subscribe(TASK "/error");
}

void startCamera() {
  camera_config_t camera = {};
  camera.pin_pwdn = 32;
  camera.pin_reset = -1;
  camera.pin_xclk = 0;
  camera.pin_sccb_sda = 26;
  camera.pin_sccb_scl = 27;
  camera.pin_vsync = 25;
  camera.pin_href = 23;
  camera.pin_pclk = 22;
  camera.pin_d0 = 5;
  camera.pin_d1 = 18;
  camera.pin_d2 = 19;
  camera.pin_d3 = 21;
  camera.pin_d4 = 36;
  camera.pin_d5 = 39;
  camera.pin_d6 = 34;
  camera.pin_d7 = 35;
  camera.xclk_freq_hz = 20000000;
  camera.pixel_format = PIXFORMAT_JPEG;
  camera.frame_size = FRAMESIZE_VGA;
  camera.jpeg_quality = 12;
  camera.fb_location = CAMERA_FB_IN_PSRAM;
  // Otherwise each frame is the one that was taken just after the last was fetched.
  camera.fb_count = 2;
  camera.grab_mode = CAMERA_GRAB_LATEST;
  if (esp_camera_init(&camera) != ESP_OK) {
    Serial.println("The camera did not start. Check its cable, the supply and PSRAM.");
    delay(5000);
    ESP.restart();
  }
}

void setup() {
  Serial.begin(115200);
  pinMode(LED, OUTPUT);
  for (auto &button : BUTTONS) pinMode(button.pin, INPUT_PULLUP);
  startCamera();
  WiFi.begin(WIFI_NAME, WIFI_PASSWORD);
  WiFi.setSleep(false);
  mqtt.setId("esp32cam-" + String((unsigned long)(ESP.getEfuseMac() >> 24), HEX));
  mqtt.setUsernamePassword(MQTT_USER, MQTT_PASSWORD);
  mqtt.onMessage(hear);
}

void loop() {
  static bool wasPressed = false;
  const char *pressed = nullptr;
  for (auto &button : BUTTONS) {
    if (digitalRead(button.pin) == LOW) pressed = button.label;
  }
  if (pressed && !wasPressed && !lesson) beginLesson(pressed);
  wasPressed = pressed;
  digitalWrite(LED, lesson ? LOW : HIGH);
  delay(20);
  if (!connected()) {
    network.stop();
    delay(500);
    return;
  }
  mqtt.poll();
  if (lesson && millis() - lessonSentAt >= RESEND_MS) {
    lessonSentAt = millis();
    publish(TASK "/teach", (const uint8_t *)lesson, lessonSize);
  }
  if (millis() - frameSentAt >= FRAME_MS) {
    frameSentAt = millis();
    if (camera_fb_t *frame = esp_camera_fb_get()) {
      publish(FRAMES, frame->buf, frame->len);
      esp_camera_fb_return(frame);
    }
  }
}
