"""Programs that hold a camera in a process of their own, where a hang or a crash costs little.

They import nothing else of elmcam's, since the Pi camera's runs on the system's Python.
"""
