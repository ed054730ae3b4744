"""The running appliance: store, tasks, watches, HTTP, MQTT and the web page."""
