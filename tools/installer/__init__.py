"""What `tools/install` does. It has only the standard library until its environment is built."""
