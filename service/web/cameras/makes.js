// Example addresses. What is in capitals is for the user to replace.

export const PLACEHOLDER = /\b(HOST|NAME|TOPIC)\b/;
const HOST = "Put the camera's IP address in place of HOST.";

/** Each is a make, its address, and what else the user must know. */
export const MAKES = [
  [
    "Home Assistant",
    "http://homeassistant.local:8123/api/camera_proxy/camera.NAME",
    "Put the camera's entity in place of camera.NAME. For the token, open your profile in Home Assistant, then Security, and create a long-lived access token.",
  ],
  ["Amcrest or Dahua", "http://HOST/cgi-bin/snapshot.cgi", HOST],
  ["Axis", "http://HOST/axis-cgi/jpg/image.cgi", HOST],
  ["ESP32-CAM", "http://HOST/capture", HOST],
  ["ESPHome", "http://HOST:8081/", `${HOST} Use the port of its snapshot web server.`],
  ["Foscam", "rtsp://HOST:88/videoSub", HOST],
  [
    "Frigate",
    "http://HOST:5000/api/NAME/latest.jpg",
    "Put Frigate's IP address in place of HOST, and its name for the camera in place of NAME.",
  ],
  ["Hikvision", "http://HOST/ISAPI/Streaming/channels/101/picture", HOST],
  ["Reolink", "rtsp://HOST:554/h264Preview_01_sub", `${HOST} Turn RTSP on in its settings.`],
  ["TP-Link Tapo", "rtsp://HOST:554/stream2", `${HOST} Log in with its camera account.`],
  ["UniFi", "http://HOST/snap.jpeg", `${HOST} Turn anonymous snapshots on in its settings.`],
  ["Pictures over MQTT", "mqtt:TOPIC", "Put the topic that they arrive on in place of TOPIC."],
];
