"""One number from the answers about several parts."""
