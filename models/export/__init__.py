"""A label task as one ONNX file, from a picture to its probabilities."""
